"""A command, the plan that it saves and the plan that its result carries are one plan."""

import json
import random

import pytest

from harness import ROOT, lockstep
from harness.checks import assert_one_line_names

# For each family: what keeps it short, and options to draw from.
SHORT = {"--duration": "5ms"}
FAMILIES = {
    "disk": (
        {"--size": "256k"},
        {
            "--tests": ["write,read", "randread", "mixed"],
            "--block": ["4k..16k", "64K", "4k,32k"],
            "--engine": ["psync", "mmap"],
            "--rate": ["100MB/s", "900Mb/s"],
            "--no-stonewall": [None],
            "--repeat": ["2"],
        },
    ),
    "meta": ({"--files": "5"}, {"--tests": ["create,stat", "mkdir"], "--threads": ["1,2"]}),
    "net": (SHORT, {"--tests": ["rtt", "bandwidth"], "--pattern": ["ring", "incast"]}),
    "mem": (SHORT | {"--tests": "triad", "--size": "1m"}, {"--threads": ["1", "1..2"]}),
    "cpu": (SHORT | {"--tests": "flops"}, {"--case": ["f64", "f32,f64"], "--threads": ["1"]}),
    "os": (SHORT | {"--tests": "syscall"}, {"--case": ["getuid"], "--repeat": ["2"]}),
    "gpu": (SHORT | {"--device-type": "any", "--warmup": "0"}, {"--tests": ["launch"]}),
    "survey": (SHORT | {"--skip": "cpu,mem,net,disk"}, {"--margin": ["98", "99%"]}),
    "xor": ({}, {"--local": ["2"]}),
}
TARGETS = {"disk": ["target"], "meta": ["target"], "xor": [ROOT / "README.md"]}


def drawn_command(family, chance):
    options, choices = FAMILIES[family]
    chosen = chance.sample(sorted(choices), chance.randint(1, len(choices)))
    options = options | {flag: chance.choice(choices[flag]) for flag in chosen}
    words = [word for pair in options.items() for word in pair if word is not None]
    return [family, *TARGETS.get(family, []), *words]


def phases(outcome):
    return [(result["test"], result["params"]) for result in outcome.results]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_command_its_saved_plan_and_its_result_run_the_same_phases(family, target, tmp_path):
    chance = random.Random(family)
    for trial in range(6):
        command = drawn_command(family, chance)
        plan = tmp_path / f"plan.{'json' if trial % 2 else 'toml'}"
        listed = lockstep(*command, "--dry-run", "--save-plan", plan, save=False, cwd=tmp_path)
        assert lockstep("run", plan, "--dry-run", save=False).stdout == listed.stdout, command

    first = lockstep(*command, cwd=tmp_path)
    (tmp_path / "result.json").write_text(json.dumps(first.json, sort_keys=True))
    assert phases(first)
    for source in (plan, tmp_path / "result.json"):
        again = lockstep("run", source)
        assert phases(again) == phases(first), command
        assert again.json["plan"] == first.json["plan"]


def test_a_plan_with_groups_and_checks_survives_saving(tmp_path):
    awkward = 'a "b" \\ é\t#'
    plan = {
        "local": 2,
        "interference": True,
        "test": [
            {"family": "os", "name": awkward, "on": ["local-1"], "once": True},
            {"family": "cpu", "with": awkward},
        ],
        "check": [
            {"test": "os", "where": {"case": "getuid"}, "at-most": "1s", "no-findings": True}
        ],
    }
    (tmp_path / "0.json").write_text(json.dumps(plan))
    for source, copy in (("0.json", "1.toml"), ("1.toml", "2.json")):
        lockstep("run", source, "--dry-run", "--save-plan", copy, save=False, cwd=tmp_path)
    selection = {"test": "os", "where": {"case": "getuid"}}
    assert json.loads((tmp_path / "2.json").read_text()) == {
        "local": "2",
        "interference": True,
        "test": [plan["test"][0] | {"on": "local-1"}, plan["test"][1]],
        "check": [selection | {"at-most": "1s"}, selection | {"no-findings": "true"}],
    }


def test_the_last_run_can_go_again_elsewhere(target, tmp_path):
    (tmp_path / "other").mkdir()
    lockstep("disk", target, "--size", "64k")
    again = lockstep("run", "last", tmp_path / "other", "--local", 2)
    assert again.json["plan"]["tests"][0]["targets"] == [str(tmp_path / "other")]
    assert again.result("disk.read")["params"]["clients"] == 2


def test_a_result_of_the_first_release_says_that_it_has_no_plan():
    outcome = lockstep("run", ROOT / "tests/e2e/results/format-1.json", status=2)
    assert_one_line_names(outcome, "carries no tests", "lockstep")
