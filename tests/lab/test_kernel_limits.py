"""The kernels under cgroup limits, and major faults on a real disk."""

import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from harness import MIB, Agents, host_list, lockstep, wait_until

CGROUPS = Path("/sys/fs/cgroup")
# Takes a controller, and its limit as a file and a value in versions 1 and 2. Gives a prefix that
# runs a command under that limit.
Limit = Callable[[str, tuple[str, object], tuple[str, object]], list[object]]


@pytest.fixture
def limited(agents: Agents) -> Iterator[Limit]:
    groups: list[Path] = []

    def make(controller: str, old: tuple[str, object], new: tuple[str, object]) -> list[object]:
        unified = (CGROUPS / "cgroup.controllers").exists()
        if unified:
            (CGROUPS / "cgroup.subtree_control").write_text(f"+{controller}")
        parent = CGROUPS if unified else CGROUPS / controller
        groups.append(Path(tempfile.mkdtemp(prefix="lockstep-test-", dir=parent)))
        file, value = new if unified else old
        (groups[-1] / file).write_text(str(value))
        return ["sh", "-c", 'echo $$ > "$0" && exec "$@"', groups[-1] / "cgroup.procs"]

    def removed() -> bool:
        try:
            while groups:
                groups[-1].rmdir()
                groups.pop()
        except OSError:
            return False
        return True

    yield make
    agents.close()
    wait_until(removed, "the cgroups to empty")


def share_of_a_core(limited: Limit, percent: int) -> list[object]:
    quota_us = 1000 * percent
    return limited("cpu", ("cpu.cfs_quota_us", quota_us), ("cpu.max", f"{quota_us} 100000"))


def test_a_cpu_test_names_the_agent_held_to_a_quarter_core(agents: Agents, limited: Limit) -> None:
    free, held = agents.start(), agents.start(under=share_of_a_core(limited, 25))
    hosts = ("--hosts", host_list([free, held]), "--insecure")
    result = lockstep("cpu", "--case", "f64", "--duration", "300ms", *hosts).result("cpu.flops")
    named = [finding["hosts"] for finding in result["findings"] if finding["code"] == "slow-host"]
    assert named == [[held.address]]


@pytest.mark.timed
def test_survey_retests_a_slow_host_and_says_how_it_differs(agents: Agents, limited: Limit) -> None:
    # The free host stands out only while it gets well over this share of a core.
    free, held = (
        agents.start(under=["env", "LOCKSTEP_LAPACK=none"]),
        agents.start(under=[*share_of_a_core(limited, 5), "env", "LOCKSTEP_LAPACK=none"]),
    )
    hosts = ("--hosts", host_list([free, held]), "--insecure")
    run = lockstep("survey", "--skip", "mem,os,net", "--duration", "1s", *hosts)
    (finding,) = (f for f in run.result("cpu.flops")["findings"] if f["code"] == "slow-host")
    assert finding["hosts"] == [held.address]
    assert "retested" in finding["message"]
    assert "limited by a CPU quota: the agent's cgroup allows 0.05 CPUs" in finding["message"]


def test_arrays_keep_within_a_memory_limit(limited: Limit) -> None:
    limit = 200 * MIB
    under = limited("memory", ("memory.limit_in_bytes", limit), ("memory.max", limit))
    triad = ("mem", "--tests", "triad", "--duration", "10ms", "--local", 2)
    assert lockstep(*triad, under=under).result("mem.triad")["working_set"] <= limit / 2
    refused = lockstep(*triad, "--size", "120m", "--threads", 1, under=under, status=2)
    assert "is available" in refused.stderr


@pytest.mark.rig("with-slow-disk", 100)
def test_major_faults_come_from_the_disk_and_leave_no_file() -> None:
    disk = Path(os.environ["SLOW_DIR"])
    before = set(disk.iterdir())
    run = lockstep("mem", "--case", "major", "--dir", disk, "--size", "1m", "--duration", "50ms")
    assert run.result("mem.faults", case="major")["evidence"]["faults_per_touch"] > 0.5
    assert set(disk.iterdir()) == before


def test_a_cpu_quota_is_a_finding_and_the_limit_in_every_family(agents, limited, target):
    held = [agents.start(allow=target, under=share_of_a_core(limited, 10)) for _ in range(2)]
    hosts = ("--hosts", host_list(held), "--insecure", "--duration", "1s")
    for command in (
        ("disk", target, "--tests", "read", "--size", "4m", "--cache", "warm", "--why"),
        ("files", target, "--tests", "read", "--files", 20, "--cache", "warm"),
        ("meta", target, "--tests", "stat", "--files", 20),
        ("net", "--tests", "bandwidth", "--pattern", "fanout"),
    ):
        outcome = lockstep(*command, *hosts)
        assert "cpu-quota" in outcome.findings(), command
        assert outcome.results[0]["limit"]["code"] == "cpu-quota", command
