"""Kills, freezes and cuts off each side of a run, in each stage of its second phase."""

import json
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from harness import LOCKSTEP, Agent, Agents, host_list, lockstep, run, start, wait_until
from harness.processes import runners
from harness.tripwire import Tripwire

# What has passed between the controller and one agent when the fault comes.
STAGES = {
    "prepare": ["Record", "Prepare"],
    "barrier": ["Record", "Ready"],
    "run": ["Record", "Start", "Progress"],
    "collect": ["Record", "Collect"],
}
SILENCE_S = 5
KILL_LIMIT_S = 5
# Beyond the silence, the controller waits a little for hosts to confirm that they have cleared up.
SILENCE_LIMIT_S = SILENCE_S + 10


class Trial:
    """One run on two agents, of which the first is reached through a tripwire."""

    def __init__(self, folder: Path, agents: Agents, side: str, fault: str, stage: str) -> None:
        self.side, self.fault, self.stage = side, fault, stage
        self.target, self.result_file = folder / "target", folder / "result.json"
        self.target.mkdir()
        self.agents: list[Agent] = agents.start_many(2, allow=self.target)
        self.tripwire = Tripwire(self.agents[0].port, STAGES[stage], self.strike)
        self.name = f"127.0.0.1:{self.tripwire.port}"
        self.controller: subprocess.Popen[bytes] | None = None
        self.struck_at = 0.0

    @property
    def victim(self) -> subprocess.Popen[bytes]:
        controller = wait_until(lambda: self.controller, "the controller to start")
        return self.agents[0].process if self.side == "agent" else controller

    def strike(self) -> None:
        if self.fault == "partition":
            cut_off = self.agents[:1] if self.side == "agent" else self.agents
            ports = ", ".join(
                str(port) for port in [self.tripwire.port, *(a.port for a in cut_off)]
            )
            rules = f"tcp dport {{ {ports} }} drop; tcp sport {{ {ports} }} drop;"
            chain = f"chain input {{ type filter hook input priority 0; {rules} }}"
            run("nft", f"table ip cut{self.tripwire.port} {{ {chain}; }}")
        elif self.fault == "kill":
            self.victim.kill()
        else:
            self.victim.send_signal(signal.SIGSTOP)
            # Its other threads run on until one of them has taken the signal.
            os.waitid(os.P_PID, self.victim.pid, os.WSTOPPED | os.WNOWAIT)
        self.struck_at = time.monotonic()

    def mend(self) -> None:
        if self.fault == "partition":
            run("nft", f"delete table ip cut{self.tripwire.port}")
        else:
            self.victim.send_signal(signal.SIGCONT)

    def is_clear(self) -> bool:
        return not list(self.target.iterdir()) and not runners(self.target)

    def play(self) -> None:
        # After a kill, only the closed connection can explain an end within the limit.
        silence = 60 if self.fault == "kill" else SILENCE_S
        with start(
            *[LOCKSTEP, "disk", self.target, "--size", "1m", "--block", "64k", "--rate", "1m"],
            *["--hosts", f"{self.name},{self.agents[1].address}", "--insecure"],
            *["--silence-timeout", silence, "--json", self.result_file],
        ) as self.controller:
            assert self.tripwire.fired.wait(60), "the run never reached the stage"
            if self.side == "controller":
                wait_until(self.is_clear, "the agents to clear up by themselves")
            if (self.side, self.fault) != ("controller", "stop"):
                self.controller.wait(60)
            took = time.monotonic() - self.struck_at
            self.mend()
            status = self.controller.wait(60)
        assert took < (KILL_LIMIT_S if self.fault == "kill" else SILENCE_LIMIT_S)
        self.check_result(status)
        wait_until(self.is_clear, "the files and the runners to go")
        alive = [agent for agent in self.agents if agent.process.poll() is None]
        lockstep("disk", self.target, "--size", "1m", "--hosts", host_list(alive), "--insecure")

    def check_result(self, status: int) -> None:
        result = json.loads(self.result_file.read_text())
        if (self.side, self.fault) == ("controller", "kill"):
            assert result["status"] == "running"
            return
        values = {phase["test"]: phase.get("value") for phase in result["results"]}
        assert values["disk.write"] > 0
        if (self.side, self.fault, self.stage) == ("controller", "stop", "collect"):
            # The last records may have been waiting for it when it woke.
            assert (status, result["status"]) in [(0, "ok"), (1, "failed")]
            return
        assert (status, result["status"]) == (1, "failed")
        assert values.get("disk.read") is None
        if self.side == "agent":
            assert [error["host"] for error in result["errors"]] == [self.name]
            diagnosis = "dead" if self.fault == "kill" else "unreachable"
            assert result["errors"][0]["message"].startswith(diagnosis)


@pytest.mark.rig("with-private-network")
@pytest.mark.parametrize("fault", ["kill", "stop", "partition"])
def test_every_stage_ends_in_time_and_leaves_nothing(fault: str, tmp_path: Path) -> None:
    def play(case: tuple[str, str]) -> None:
        folder = tmp_path / "-".join(case)
        folder.mkdir()
        with closing(Agents(folder)) as agents:
            try:
                Trial(folder, agents, case[0], fault, case[1]).play()
            except Exception as error:
                error.add_note(f"{fault} of the {case[0]} in {case[1]}")
                raise

    # The trials spend their time waiting, so they run side by side.
    cases = [(side, stage) for side in ("agent", "controller") for stage in STAGES]
    with ThreadPoolExecutor(len(cases)) as pool:
        list(pool.map(play, cases))


@pytest.mark.rig("with-private-network")
def test_a_dns_entry_takes_every_address_of_the_name(
    agents: Agents, tmp_path: Path, target: Path
) -> None:
    addresses = ["127.0.0.2", "127.0.0.3"]
    (tmp_path / "hosts").write_text("".join(f"{address} nl-agents\n" for address in addresses))
    run("mount", "--bind", tmp_path / "hosts", "/etc/hosts")
    for address in addresses:
        agents.start(allow=target, listen=f"{address}:7000")
    outcome = lockstep(
        "disk", target, "--size", "1m", "--hosts", "dns:nl-agents:7000", "--insecure"
    )
    assert [host["name"] for host in outcome.json["hosts"]] == [f"{a}:7000" for a in addresses]
