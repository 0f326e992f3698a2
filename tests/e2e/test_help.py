"""What a newcomer meets first: -h, explain, --check and the summary."""

import re

import pytest

from harness import ROOT, lockstep


def says(*arguments, **options):
    return lockstep(*arguments, save=False, **options).stdout


def test_every_command_has_a_short_help_with_examples_first():
    commands = re.findall(r"^  ([a-z]+) ", says("--help"), re.MULTILINE)
    assert len(commands) > 25
    for text in [says("-h")] + [says(command, "-h") for command in commands]:
        assert len(text.splitlines()) <= 40, text
        assert max(map(len, text.splitlines())) <= 100, text
    for command in commands:
        text = says(command, "-h")
        assert text.index("Examples:") < text.index("Usage:"), command
    assert "--wear-out" in says("disk", "--help")
    assert "--wear-out" not in says("disk", "-h")


def test_explain_knows_every_finding_of_the_manual_and_every_column(target):
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    findings = re.split(r",\s*", says("explain", "findings").split("\n\n")[0].split(":")[1].strip())
    assert [code for code in findings if f"`{code}`" not in manual] == []
    heading = says("disk", target, "--size", "1m", "--repeat", 2).splitlines()[0]
    for column in re.split(r"\s{2,}", heading)[1:]:
        assert says("explain", column).startswith(f"{column} (a column)")
    assert "What to do:" in says("explain", "Server_Cached")
    assert "did you mean straggler?" in lockstep("explain", "stragler", save=False, status=2).stderr


def test_the_counters_are_behind_v(target):
    assert "Evidence" not in says("disk", target, "--size", "1m")
    assert "counted 1 MiB" in says("report", "last", "-v")
    assert "counted 1 MiB" in says("disk", target, "--size", "1m", "-v")


def test_checks_as_flags_are_those_of_a_plan(target, tmp_path):
    checks = [
        "disk.read:at-least=1KiB/s",
        "Source = unproven,memory,device",
        "disk:p99-at-most=1ns",
    ]
    flags = [word for check in checks for word in ("--check", check)]
    plan = tmp_path / "plan.toml"
    first = lockstep("disk", target, "--size", "1m", *flags, "--save-plan", plan, status=3)
    again = lockstep("run", plan, "--check", "disk.write:at-most=1TB/s", status=3)
    assert [check["passed"] for check in first.json["checks"]][1:] == [True, False]
    assert len(again.json["checks"]) == 4
    assert again.json["checks"][1]["passed"]


@pytest.mark.parametrize(
    ("check", "words"),
    [
        ("disk.read:at-least", "has no limit"),
        ("disk.read:at-least=500", "has no unit"),
        ("disk.read:at-least=1,5GB/s", "1,5GB/s"),
        ("disk.raed:at-least=1GB/s", "disk.read"),
        ("atleast=1GB/s", "at-least"),
    ],
)
def test_a_wrong_check_is_refused_before_any_load(target, check, words):
    outcome = lockstep("disk", target, "--check", check, status=2)
    assert words in outcome.stderr
    assert not list(target.iterdir())
