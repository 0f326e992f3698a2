"""Who may use an agent, what a host file does, and how a run survives its hosts."""

import json
import os
import random
import signal
import socket
from contextlib import suppress
from pathlib import Path

import grpc
import pytest

from harness import LOCKSTEP, MIB, Agents, Keys, host_list, is_running, lockstep, start, wait_until
from harness.channels import plain_channel, secure_channel
from harness.checks import has_data, wait_for_data
from harness.processes import runners
from harness.tripwire import Tripwire

PROTOCOL = 2
SMALL = ["--size", "1m"]
ENDLESS = ["--size", "1m", "--block", "4k", "--rate", "1m", "--duration", "100s"]
RUN_METHOD = "/lockstep.pb.Agent/Run"


def converse(channel: grpc.Channel, *messages: bytes) -> bytes:
    with channel:
        return b"".join(channel.stream_stream(RUN_METHOD)(iter(messages), timeout=30))


def _threads(pid: int) -> int:
    """A process keeps its files, and their locks, until its last thread has gone."""
    with suppress(OSError):
        return len(os.listdir(f"/proc/{pid}/task"))
    return 0


def version() -> bytes:
    return lockstep("--version", save=False).stdout.split()[-1].encode()


def hello(protocol: int, version: bytes) -> bytes:
    fields = bytes([0x08, protocol, 0x12, len(version)]) + version
    return bytes([0x0A, len(fields)]) + fields


def test_only_this_clusters_controller_key_is_served(
    agents: Agents, keys: Keys, tmp_path: Path, target: Path
) -> None:
    agent = agents.start(allow=target, key=keys.agent)
    lockstep("keygen", tmp_path / "other", save=False)

    def greet(key_file: Path | None) -> bytes:
        return converse(secure_channel(agent, keys.agent, key_file), hello(99, b"9"))

    assert greet(keys.controller)
    for stranger in (None, keys.agent, tmp_path / "other/controller.pem"):
        with pytest.raises(grpc.RpcError):
            greet(stranger)
    command = ["disk", target, *SMALL, "--hosts", agent.address]
    assert "--key" in lockstep(*command, "--insecure", status=1).stderr
    assert "key" in lockstep(*command, "--key", tmp_path / "other/controller.pem", status=1).stderr
    lockstep(*command, "--key", keys.controller)


def test_rubbish_leaves_the_agent_serving(agents: Agents, target: Path) -> None:
    agent = agents.start(allow=target)
    chance = random.Random(7)
    for opening in (b"", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\x16\x03\x01") * 5:
        with socket.create_connection(("127.0.0.1", agent.port), 30) as peer, suppress(OSError):
            peer.sendall(opening + chance.randbytes(chance.randrange(1, 70_000)))
    malformed = [
        [chance.randbytes(200)],
        [b""],
        [hello(PROTOCOL, version()), b"\x2a\x00", b"\x22\x00", b"\xff"],
    ]
    for messages in [*malformed, [bytes(80 * MIB)]]:
        with suppress(grpc.RpcError):
            converse(plain_channel(agent), *messages)
    wait_until(lambda: agent.log.count("began") == agent.log.count("ended"), "the agent to be free")
    lockstep("disk", target, *SMALL, "--hosts", agent.address, "--insecure")


@pytest.mark.parametrize("protocol", [PROTOCOL, 99])
def test_a_version_mismatch_names_both_versions(agents: Agents, protocol: int) -> None:
    refusal = converse(plain_channel(agents.start()), hello(protocol, b"9.8.7"))
    assert b"9.8.7" in refusal
    assert version() in refusal


def test_a_host_file_sets_each_hosts_directory_threads_and_labels(
    agents: Agents, tmp_path: Path, target: Path
) -> None:
    own = tmp_path / "own place"
    own.mkdir()
    first, second = agents.start(allow=target), agents.start(allow=own)
    hosts = tmp_path / "hosts"
    text = f'\ufeff# ours\r\n{first.address}\r\n\r\n{second.address} dir="{own}" slots=3 rack=b\r\n'
    hosts.write_bytes(text.encode())
    outcome = lockstep("disk", target, *SMALL, "--no-stonewall", "--hostfile", hosts, "--insecure")
    assert [len(host["workers"]) for host in outcome.result("disk.write")["hosts"]] == [1, 3]
    assert outcome.json["hosts"][1]["labels"] == {"rack": "b"}
    assert "threads 3, " in outcome.stdout and "fewest threads 1" in outcome.stdout

    on_hosts = (*SMALL, "--hostfile", hosts, "--insecure")
    write = lockstep("disk", target, *on_hosts, "--threads", 2).result("disk.write")
    assert [len(host["workers"]) for host in write["hosts"]] == [2, 2]
    assert "every TARGET" in lockstep("disk", target, own, *on_hosts, status=2).stderr


def test_keep_going_marks_the_phase_and_measures_the_survivors(
    agents: Agents, target: Path
) -> None:
    victim, survivor = agents.start_many(2, allow=target)
    tripwire = Tripwire(victim.port, ["Start"], victim.process.kill)
    lost = f"127.0.0.1:{tripwire.port}"
    hosts = ["--hosts", f"{lost},{survivor.address}", "--insecure"]
    outcome = lockstep("disk", target, *SMALL, *hosts, "--keep-going", status=1)
    assert outcome.result("disk.write").get("value") is None
    assert outcome.result("disk.write")["lost_hosts"] == [lost]
    assert [host["name"] for host in outcome.result("disk.read")["hosts"]] == [survivor.address]
    assert outcome.result("disk.read")["params"]["clients"] == 1
    wait_until(lambda: not list(target.iterdir()), "the files to go")


@pytest.mark.parametrize("work", ["os --tests loop,timer", "net --pattern ring"])
def test_every_family_counts_the_survivors(agents: Agents, work: str) -> None:
    victim, *survivors = agents.start_many(3)
    tripwire = Tripwire(victim.port, ["Start"], victim.process.kill)
    hosts = ["--hosts", f"127.0.0.1:{tripwire.port},{host_list(survivors)}", "--insecure"]
    outcome = lockstep(*work.split(), "--duration", "50ms", *hosts, "--keep-going", status=1)
    assert [outcome.results[at]["params"]["clients"] for at in (0, -1)] == [3, 2]
    assert "No findings" not in outcome.stdout


def test_a_restarted_agent_clears_what_its_last_life_left(
    agents: Agents, tmp_path: Path, target: Path
) -> None:
    state = tmp_path / "state"
    state.mkdir()
    (target / "mine").write_text("a user's file")
    agent = agents.start("--state-dir", state, allow=target)
    hosts = ["--hosts", host_list([agent]), "--insecure", "--json", tmp_path / "result.json"]
    with start(LOCKSTEP, "disk", target, *ENDLESS, *hosts) as controller:
        wait_for_data(target)
        agents.start("--state-dir", state, allow=target)
        assert has_data(target), "a neighbour that starts must leave a live run alone"

        # As in a power cut, nothing gets the chance to clear up.
        [runner] = runners(target)
        agent.process.send_signal(signal.SIGSTOP)
        os.waitpid(agent.process.pid, os.WUNTRACED)
        os.kill(runner, signal.SIGKILL)
        agent.process.kill()
        assert controller.wait(30) == 1
    assert json.loads((tmp_path / "result.json").read_text())["status"] == "failed"
    wait_until(lambda: not is_running(runner) and _threads(runner) <= 1, "the runner to end")
    assert has_data(target)

    agents.start("--state-dir", state, allow=target)
    wait_until(lambda: not list(state.iterdir()), "the journal to go")
    assert [file.name for file in target.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--launch", "ssh"], "--hosts"),
        (["--launch", "ssh", "--hosts", "a", "--ssh-command", "/nowhere/ssh"], "--ssh-command"),
        (["--launch", "ssh", "--hosts", "a", "--ssh-command", "false 'x"], "open quote"),
        (["--launch", "ssh", "--hosts=-oProxyCommand=x", "--ssh-command", "false"], "not a host"),
        (["--launch", "slurm"], "salloc"),
        (["--launch", "ssh", "--local", "2"], "--local"),
        (["--push"], "--launch"),
    ],
)
def test_a_wrong_launch_says_why(
    flags: list[str], cause: str, target: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.delenv("SLURM_JOB_NODELIST", raising=False)
    assert cause in lockstep("disk", target, *SMALL, *flags, status=2).stderr
