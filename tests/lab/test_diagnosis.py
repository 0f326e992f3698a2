"""A stalled host and a host behind a full link are each taken for what they are."""

import json
import os
from pathlib import Path

import pytest

from harness import LOCKSTEP, Agents, host_list, lockstep, run, start, wait_until
from harness.checks import wait_for_data
from harness.processes import runners

pytestmark = [pytest.mark.timed]


@pytest.mark.rig("with-slow-disk", 100)
def test_a_frozen_file_system_is_a_stall_and_not_a_death(agents: Agents, tmp_path: Path) -> None:
    target = Path(os.environ["SLOW_DIR"], "target")
    target.mkdir()
    agent = agents.start(allow=target)
    flags = ["--size", "1m", "--block", "4k", "--rate", "1m", "--duration", "100s"]
    flags += ["--hosts", agent.address, "--insecure", "--stall-timeout", "3s"]
    with start(LOCKSTEP, "disk", target, *flags, "--json", tmp_path / "out.json") as controller:
        wait_for_data(target)
        run("fsfreeze", "--freeze", target.parent)
        try:
            assert controller.wait(60) == 1
        finally:
            run("fsfreeze", "--unfreeze", target.parent)
    error = json.loads((tmp_path / "out.json").read_text())["errors"][0]
    assert (error["host"], error["message"].split()[0]) == (agent.address, "stalled")
    wait_until(lambda: not list(target.iterdir()) and not runners(target), "the agent to clear up")


@pytest.mark.rig("with-capped-link", "20mbit")
def test_a_host_behind_a_saturated_link_is_not_taken_for_dead(agents: Agents) -> None:
    fleet = [
        agents.start(listen=f"10.77.0.{number}:7440", under=["ip", "netns", "exec", f"nl-{number}"])
        for number in (1, 2)
    ]
    outcome = lockstep(
        *["net", "--tests", "bandwidth", "--pattern", "ring", "--streams", 4, "--duration", "9s"],
        *["--hosts", host_list(fleet), "--insecure", "--silence-timeout", "8s"],
        under=["ip", "netns", "exec", "nl-3"],
    )
    assert outcome.result("net.bandwidth")["value"] > 0
