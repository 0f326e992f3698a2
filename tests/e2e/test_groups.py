"""Tests of a plan that run at the same time, on chosen hosts."""

import csv

import pytest

from harness import lockstep
from harness.checks import assert_one_line_names, contents

SYSCALL = 'family = "os"\ntests = "syscall"\ncase = "getuid"\nduration = "20ms"\n'


@pytest.fixture
def run_plan(tmp_path):
    def run(text, *arguments, **options):
        (tmp_path / "plan.toml").write_text(text)
        return lockstep("run", tmp_path / "plan.toml", *arguments, **options)

    return run


def hosts_of(result):
    return [host["name"] for host in result["hosts"]]


def test_a_disk_group_runs_beside_a_net_group(run_plan, target, tmp_path):
    plan = """
        local = 3
        interference = true
        duration = "400ms"
        interval = "100ms"
        [[test]]
        family = "disk"
        name = "store"
        on = "local-3"
        size = "1m"
        rate = "20m"
        [[test]]
        family = "net"
        name = "ping"
        on = "local-[1-2]"
        with = "store"
        tests = "rtt"
        pattern = "fanout"
        [[check]]
        where = { name = "ping", company = "together" }
        p50-at-most = "1s"
    """
    series, page = tmp_path / "series.csv", tmp_path / "report.html"
    outcome = run_plan(plan, target, "--series", series, "--html", page)
    assert [(r["test"], r["params"]["name"], r["params"]["company"]) for r in outcome.results] == [
        ("disk.write", "store", "alone"),
        ("disk.read", "store", "alone"),
        ("net.rtt", "ping", "alone"),
        ("disk.write", "store", "together"),
        ("net.rtt", "ping", "together"),
        ("disk.read", "store", "together"),
    ]
    assert hosts_of(outcome.result("disk.read", company="together")) == ["local-3"]
    (pair,) = outcome.result("net.rtt", company="together")["pairs"]
    assert (pair["from"], pair["to"]) == ("local-1", "local-2")
    with series.open() as file:
        first = {
            row["name"]: row["elapsed_s"]
            for row in reversed(list(csv.DictReader(file)))
            if row["company"] == "together"
        }
    assert first["store"] == first["ping"]
    assert "Alone and together" in outcome.stdout
    assert "Alone and together" in page.read_text()
    assert contents(target) == []


def test_hosts_are_chosen_by_label(run_plan, agents, tmp_path):
    fleet = agents.start_many(3)
    lines = [f"{agent.address} rack={rack}\n" for agent, rack in zip(fleet, "abb", strict=True)]
    (tmp_path / "hosts").write_text("".join(lines))
    plan = f'[[test]]\n{SYSCALL}on = " Rack = B "\n'
    (result,) = run_plan(plan, "--hostfile", tmp_path / "hosts", "--insecure").results
    assert hosts_of(result) == [agent.address for agent in fleet[1:]]


@pytest.mark.timed
def test_company_that_leaves_early_is_a_finding(run_plan, target):
    reader = 'family = "disk"\ntests = "read"\nengine = "null"\nduration = "1200ms"\n'
    first = SYSCALL.replace("20ms", "300ms")
    plan = f'[[test]]\n{first}name = "a"\n[[test]]\n{reader}with = "a"\n'
    outlasting = run_plan(plan + "no-stonewall = true", target)
    assert outlasting.findings("disk.read") == {"company-left"}
    cut_short = run_plan(plan, target).result("disk.read")
    assert cut_short["window_s"] < 0.9
    assert any("stopped after" in note for note in cut_short["notes"])


@pytest.mark.parametrize(
    ("keys", "phrases"),
    [
        ('with = "frist"', ["line 9", "did you mean 'first'"]),
        ('on = "local-2"', ["line 9", "local-2", "no host of this run"]),
        ('on = "rack=b"', ["line 9", "rack=b", "labels"]),
        ('on = "node[1-999999999]"', ["line 9", "more hosts"]),
        ("interference = true", ["line 9", "whole run"]),
    ],
)
def test_a_mistake_is_refused_with_its_line(run_plan, keys, phrases):
    plan = f'[[test]]\n{SYSCALL}name = "first"\n[[test]]\nfamily = "os"\n{keys}\n'
    assert_one_line_names(run_plan(plan, status=2), *phrases)
