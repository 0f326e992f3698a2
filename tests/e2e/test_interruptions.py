"""However a run is cut short, it ends, says why, and leaves nothing behind."""

import json
import os
import signal
from pathlib import Path

import pytest

from harness import LOCKSTEP, Agents, host_list, is_running, lockstep, start, wait_until
from harness.checks import contents, wait_for_data
from harness.processes import descendants

LONG_JOB = ["--size", "1m", "--duration", "60s"]


@pytest.mark.parametrize("victim", ["agent", "runner"])
def test_a_host_killed_mid_run_is_named_within_5_s(
    target: Path, agents: Agents, tmp_path: Path, victim: str
) -> None:
    fleet = agents.start_many(3, allow=target)
    file = tmp_path / "result.json"
    hosts = ["--hosts", host_list(fleet), "--insecure"]
    with start(LOCKSTEP, "disk", target, *LONG_JOB, "--rate", "1m", *hosts, "--json", file) as run:
        wait_for_data(target, files=3)
        agent = fleet[1].process.pid
        os.kill(agent if victim == "agent" else descendants(agent)[0], signal.SIGKILL)
        _, stderr = run.communicate(timeout=5)
    assert run.returncode == 1
    assert fleet[1].address in stderr.decode()
    saved = json.loads(file.read_text())
    assert saved["status"] == "failed"
    assert [error["host"] for error in saved["errors"]] == [fleet[1].address]
    assert [result.get("value") for result in saved["results"]] == [None]
    wait_until(lambda: not os.listdir(target), "the files to be removed")


def test_agents_clean_up_after_a_killed_controller_and_take_new_work(
    target: Path, agents: Agents, tmp_path: Path
) -> None:
    hosts = ["--hosts", host_list(agents.start_many(2, allow=target)), "--insecure"]
    file = tmp_path / "result.json"
    with start(LOCKSTEP, "disk", target, *LONG_JOB, *hosts, "--json", file) as run:
        wait_for_data(target, files=2)
        run.kill()
    wait_until(lambda: not os.listdir(target), "the files to be removed")
    assert json.loads(file.read_text())["status"] == "running"
    assert lockstep("disk", target, "--size", "1m", *hosts).json["status"] == "ok"


def test_private_agents_never_outlive_a_killed_controller(target: Path) -> None:
    with start(LOCKSTEP, "disk", target, *LONG_JOB, "--local", 2) as run:
        wait_for_data(target, files=2)
        family = descendants(run.pid)
        run.kill()
    assert len(family) >= 2
    wait_until(lambda: not any(map(is_running, family)), "the agents to end")
    assert contents(target) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "term"])
def test_an_interrupt_keeps_the_finished_phases(
    target: Path, tmp_path: Path, number: signal.Signals
) -> None:
    file = tmp_path / "result.json"
    job = ["--local", 2, "--size", "1m", "--duration", "300ms", "--repeat", 1000, "--json", file]
    with start(LOCKSTEP, "disk", target, *job, start_new_session=True) as run:
        wait_until(lambda: file.exists() and json.loads(file.read_text())["results"], "a phase")
        family = descendants(run.pid)
        os.killpg(run.pid, number)  # as a terminal does
        stdout, _ = run.communicate(timeout=30)
    assert run.returncode == 130
    saved = json.loads(file.read_text())
    assert saved["status"] == "interrupted"
    assert saved["results"][0]["value"] > 0 and b"write" in stdout
    assert contents(target) == []
    wait_until(lambda: not any(map(is_running, family)), "the agents to end")


def test_an_interrupted_climb_is_judged_on_the_steps_that_it_finished(
    target: Path, tmp_path: Path
) -> None:
    file = tmp_path / "result.json"
    job = ["--local", 8, "--saturate", "--tests", "write", "--size", "1m", "--duration", "1s"]
    with start(LOCKSTEP, "disk", target, *job, "--json", file) as run:
        wait_until(lambda: file.exists() and json.loads(file.read_text())["results"][1:], "2 steps")
        run.terminate()
        stdout, _ = run.communicate(timeout=30)
    assert run.returncode == 130
    marks = [mark for step in json.loads(file.read_text())["results"] for mark in step["marks"]]
    assert sorted(marks) == ["knee", "peak"]
    assert b"cut short" in stdout
