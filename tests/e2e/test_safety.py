"""Keys, and the limits on what an agent will do."""

import os
import stat
from contextlib import suppress
from pathlib import Path

import grpc
import pytest

from harness import LOCKSTEP, Agent, Agents, Keys, lockstep, start
from harness.channels import secure_channel
from harness.checks import assert_one_line_names, contents, wait_for_data
from harness.processes import descendants


def test_keys_are_private_and_never_overwritten(tmp_path: Path) -> None:
    lockstep("keygen", tmp_path / "new", save=False)
    files = [tmp_path / "new" / name for name in ("agent.pem", "controller.pem")]
    assert [stat.S_IMODE(file.stat().st_mode) for file in files] == [0o600, 0o600]
    before = [file.read_text() for file in files]
    assert_one_line_names(lockstep("keygen", tmp_path / "new", save=False, status=2), ".pem")
    assert [file.read_text() for file in files] == before


def test_a_wrong_key_or_none_is_refused(
    target: Path, agents: Agents, keys: Keys, tmp_path: Path
) -> None:
    lockstep("keygen", tmp_path / "other", save=False)
    agent = agents.start(allow=target, key=keys.agent)
    host = agent.address
    job = ["disk", target, "--size", "1m", "--hosts", host]
    other_key = tmp_path / "other" / "controller.pem"
    assert_one_line_names(lockstep(*job, "--key", other_key, status=1), host, "key")
    assert_one_line_names(lockstep(*job, "--insecure", status=1), host, "--key")
    assert_one_line_names(lockstep(*job, "--key", keys.agent, status=2), "controller.pem")
    assert_one_line_names(lockstep(*job, status=2), "--key", "--insecure")
    assert "began" not in agent.log


def answers_holder_of(key_file: Path, agent: Agent) -> bool:
    with secure_channel(agent, key_file, key_file) as channel:
        try:
            channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=20)
        except grpc.RpcError:
            return False
    return True


def test_the_agent_itself_refuses_an_agents_key(agents: Agents, keys: Keys) -> None:
    agent = agents.start(key=keys.agent)
    assert answers_holder_of(keys.controller, agent)
    assert not answers_holder_of(keys.agent, agent)


@pytest.mark.parametrize("path", ["outside", "allowed/../outside", "allowed/link", "allowed-too"])
def test_an_agent_stays_beneath_its_allowed_directory(
    target: Path, agents: Agents, path: str
) -> None:
    for name in ("allowed", "allowed-too", "outside"):
        (target / name).mkdir()
    (target / "allowed" / "link").symlink_to(target / "outside")
    before = contents(target)
    host = agents.start(allow=target / "allowed").address
    job = ["disk", target / path, "--size", "1m", "--hosts", host, "--insecure"]
    assert_one_line_names(lockstep(*job, status=2), host, "--allow")
    assert contents(target) == before


def test_an_agent_with_no_allowed_directory_touches_none(target: Path, agents: Agents) -> None:
    job = ["disk", target, "--size", "1m", "--hosts", agents.start().address, "--insecure"]
    assert_one_line_names(lockstep(*job, status=2), "--allow")


def listening_sockets(pid: int) -> set[str]:
    """The TCP and Unix sockets on which a process takes connections."""
    listening = set()
    for table in Path("/proc/net").glob("tcp*"):
        rows = [line.split() for line in table.read_text().splitlines()]
        listening |= {row[9] for row in rows if row[3] == "0A"}
    rows = [
        line.split() for line in Path("/proc/net/unix").read_bytes().decode("latin1").split("\n")
    ]
    listening |= {row[6] for row in rows if row[3:4] == ["00010000"]}
    held = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            held.add(os.readlink(descriptor))
    return held & {f"socket:[{inode}]" for inode in listening}


def test_private_agents_listen_nowhere(target: Path, agents: Agents) -> None:
    assert listening_sockets(agents.start().process.pid)
    with start(LOCKSTEP, "disk", target, "--local", 2, "--size", "1m", "--duration", "60s") as run:
        wait_for_data(target, files=2)
        family = descendants(run.pid)
        assert len(family) >= 2
        assert not any(listening_sockets(pid) for pid in [run.pid, *family])
