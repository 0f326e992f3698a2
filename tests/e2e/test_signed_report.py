"""The cover, the checks that a contract needs, --redact and --junit."""

import json
import platform
import re
import socket
import zipfile
from xml.etree import ElementTree

import openpyxl
import pytest

from harness import host_list, lockstep
from harness.checks import assert_one_line_names

TITLE = 'Filer <b> & "co"'
PACED = "family = 'disk'\nengine = 'null'\ntests = 'read'\nblock = '4k'\nrate = '1000iops'\n"


def plan_of(directory, text):
    (directory / "plan.toml").write_text(text)
    return directory / "plan.toml"


def test_promises_stand_beside_what_was_measured(target, tmp_path):
    checks = "[[check]]\nops-at-least = 500\n[[check]]\nops-at-least = 4000\n"
    checks += "[[check]]\nworst-interval-at-least = '5000iops'\ntime-at-most = '1m'\n"
    plan = plan_of(tmp_path, f"interval = '200ms'\n[[test]]\n{PACED}duration = '1s'\n{checks}")
    files = {kind: tmp_path / f"out.{kind}" for kind in ("html", "xlsx", "junit")}
    flags = [word for kind, path in files.items() for word in (f"--{kind}", path)]
    outcome = lockstep("run", plan, target, "--title", TITLE, *flags, status=3)

    kept, missed, *rest = outcome.json["checks"]
    assert (kept["passed"], kept["margin"]) == (True, pytest.approx(1, abs=0.3))
    assert (missed["passed"], missed["margin"]) == (False, pytest.approx(-0.75, abs=0.05))
    assert {check["promised"]: check["passed"] for check in rest} == {
        "no interval under 5000iops": False,
        "done within 1m": True,
    }
    cover = files["html"].read_text().partition("<body>")[2].partition('class="cards"')[0]
    date = outcome.json["started"][:10]
    for text in (
        "Filer &lt;b&gt;",
        target,
        "local-1",
        date,
        "2 of 4 promises",
        "at least 4000 op/s",
    ):
        assert str(text) in cover
    book = openpyxl.load_workbook(files["xlsx"])
    assert book.worksheets[0]["A1"].value == TITLE
    assert {"ops_per_s", "p99_ns"} <= {cell.value for cell in book["Summary"][1]}
    suite = ElementTree.parse(files["junit"]).find("testsuite")
    assert (suite.get("name"), suite.get("tests"), suite.get("failures")) == (TITLE, "4", "2")
    assert len(suite.findall("testcase/failure")) == 2


def test_a_run_that_fails_is_an_error_for_ci(tmp_path):
    lockstep("disk", tmp_path / "absent", "--junit", tmp_path / "out.xml", status=2)
    (error,) = ElementTree.parse(tmp_path / "out.xml").findall("testsuite/testcase/error")
    assert "absent" in error.get("message")


@pytest.mark.parametrize(
    ("check", "phrase"),
    [
        ("interference-at-most = 1.5", "interference = true"),
        ("ops-at-least = '5MiB/s'", "5000"),
        ("worst-interval-at-least = 80", "no unit"),
        ("worst-interval-at-least = '0.8%'", "80%"),
    ],
)
def test_a_limit_that_makes_no_sense(check, phrase, target, tmp_path):
    plan = plan_of(tmp_path, f"[[test]]\n{PACED}[[check]]\n{check}\n")
    assert_one_line_names(lockstep("run", plan, target, status=2), "line 8", phrase)


def test_a_redacted_copy_has_the_figures_and_no_names(agents, tmp_path):
    target = tmp_path / "secret project"
    target.mkdir()
    fleet = agents.start_many(2, allow=target)
    files = {
        kind: tmp_path / f"out.{kind}" for kind in ("json", "html", "xlsx", "host-csv", "junit")
    }
    flags = [word for kind, path in files.items() for word in (f"--{kind}", path)]
    work = ("--size", "64k", "--keep", "kept", "--cache", "warm")
    lockstep("disk", target, *work, "--hosts", host_list(fleet), "--insecure", "--redact", *flags)

    whole = json.loads(lockstep("report", "last", "--json", "-").stdout)
    copy = json.loads(files["json"].read_text())
    assert [r["value"] for r in copy["results"]] == [r["value"] for r in whole["results"]]
    assert [host["name"] for host in copy["results"][0]["hosts"]] == ["host-1", "host-2"]
    with zipfile.ZipFile(files.pop("xlsx")) as book:
        text = "".join(
            book.read(name).decode() for name in book.namelist() if name.endswith(".xml")
        )
    text += "".join(re.sub(r'id="plotly".*', "", file.read_text()) for file in files.values())
    secrets = [
        "127.0.0.1",
        "secret",
        "project",
        platform.release(),
        whole["hosts"][0]["machine_id"],
    ]
    for secret in [*secrets, f'"{socket.gethostname()}"', str(tmp_path)]:
        assert secret in json.dumps(whole)
        assert secret not in text
    assert lockstep("run", files["json"], target).result("disk.read")["params"]["size"] == 65536


def test_an_observer_is_not_counted_as_a_host(target, agents, tmp_path):
    client, server = agents.start_many(2, allow=target)
    command = ("disk", target, "--size", "64k", "--hosts", client.address, "--insecure")
    command += ("--observe", server.address)
    assert "on 1 host" in lockstep(*command, "--dry-run", save=False).stdout
    outcome = lockstep(*command, "--html", tmp_path / "page")
    assert outcome.stdout.split("Setup\n  ")[1].startswith(f"1 host, observed by {server.address}")
    assert ">1 host<" in (tmp_path / "page").read_text()
    assert lockstep("runs").json["runs"][0]["hosts"] == 1
