"""A large private fleet is forked in batches, and behaves as agents that were started singly."""

import json
import os
import signal
from pathlib import Path

from harness import KIB, LOCKSTEP, is_running, lockstep, start, wait_until
from harness.checks import contents, wait_for_data
from harness.processes import command_lines, descendants

# One whole batch, and a part of another.
AGENTS = 35
FILES = ["--local", AGENTS, "--size", "16k", "--block", "4k"]
ENDLESS = [*FILES, "--rate", "16k", "--duration", "100s"]


def test_every_agent_does_its_own_work_with_its_own_data(target: Path) -> None:
    outcome = lockstep("disk", target, *FILES, "--verify", "--no-stonewall", "--keep", "own")
    for result in outcome.results:
        assert len({host["name"] for host in result["hosts"]}) == AGENTS
        assert result["bytes"] == AGENTS * 16 * KIB
    kept = [file for file in target.rglob("*") if file.stat().st_size == 16 * KIB]
    assert len({file.read_bytes() for file in kept}) == AGENTS
    wait_until(lambda: not command_lines(target), "the agents to end")


def test_none_outlives_a_killed_controller(target: Path) -> None:
    with start(LOCKSTEP, "disk", target, *ENDLESS) as run:
        wait_for_data(target, files=AGENTS)
        family = descendants(run.pid)
        run.kill()
    assert len(family) >= 2 * AGENTS
    wait_until(lambda: not any(map(is_running, family)), "the agents to end")
    assert contents(target) == []


def test_a_killed_runner_costs_one_host_and_no_file(target: Path, tmp_path: Path) -> None:
    file = tmp_path / "result.json"
    with start(LOCKSTEP, "disk", target, *ENDLESS, "--json", file) as run:
        wait_for_data(target, files=AGENTS)
        names = {pid: Path(f"/proc/{pid}/comm").read_text() for pid in descendants(run.pid)}
        os.kill(next(pid for pid, name in names.items() if "runner" in name), signal.SIGKILL)
        assert run.wait(60) == 1
    [error] = json.loads(file.read_text())["errors"]
    assert "killed by signal 9" in error["message"]
    assert contents(target) == []
