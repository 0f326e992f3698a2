"""nfs:// targets, against NFS-Ganesha."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import LOCKSTEP, ROOT, Agents, Outcome, host_list, lockstep, run, start
from harness.checks import contents, wait_for_data
from harness.network import iperf3_rate, on, shares_of_iperf3

beside_ganesha = pytest.mark.rig("with-nfs-server", shared=True)


def url() -> str:
    return os.environ["NFS3_URL"]


def export() -> Path:
    return Path(os.environ["NFS_EXPORT_DIR"])


def signal_server(number: int) -> None:
    os.kill(int(os.environ["NFS_SERVER_PID"]), number)


@beside_ganesha
def test_files_and_metadata_need_no_mount() -> None:
    (export() / "mine").write_text("a user's file")
    # The block exceeds what one call may move, and the size is no multiple of it.
    outcome = lockstep(
        *("disk", url(), "--local", 2, "--threads", 2, "--depth", 4, "--verify", "--no-stonewall"),
        *("--size", "7000k", "--block", "1536k", "--tests", "write,read,randread,mixed"),
    )
    total = 4 * 7000 * 1024
    write, read = outcome.result("disk.write"), outcome.result("disk.read")
    assert write["evidence"]["server_written_bytes"] == write["bytes"] == total
    assert write["evidence"]["rpc_commit_calls"] == 4
    assert read["evidence"]["server_read_bytes"] == total
    assert not outcome.findings() & {"cached", "unflushed"}

    lockstep("disk", url(), "--size", "2m", "--tests", "copy", "--verify")

    rates = lockstep("meta", url(), "--local", 2, "--files", 300, "--size", 99, "--no-stonewall")
    assert {result["ops"] for result in rates.results} == {600}
    assert len(rates.results) == 8
    assert [entry.name for entry in export().iterdir()] == ["mine"]


@beside_ganesha
def test_verify_finds_a_byte_changed_on_the_server() -> None:
    kept = ("disk", url(), "--size", "1m", "--keep", "set")
    lockstep(*kept, "--tests", "write")
    data = max(export().glob("*/lockstep.*"), key=lambda file: file.stat().st_size)
    content = bytearray(data.read_bytes())
    content[70000] ^= 1
    data.write_bytes(content)
    assert "70000" in lockstep(*kept, "--tests", "read", "--verify", status=1).stderr


@pytest.mark.rig("with-nfs-server")
def test_clean_says_what_became_of_the_directory() -> None:
    def clean() -> str:
        return lockstep("clean", url(), "--only", "set", save=False).stdout

    assert "Nothing of Lockstep's" in clean()
    lockstep("disk", url(), "--size", "64k", "--tests", "write", "--keep", "set")
    mine = export() / "lockstep-set" / "mine"
    mine.write_text("a user's file")
    assert "the others stay" in clean()
    assert contents(mine.parent) == [".lockstep-scratch", "mine"]
    mine.unlink()
    assert "lockstep-set: removed" in clean()
    assert contents(export()) == []


@beside_ganesha
def test_what_cannot_be_reached_is_explained(agents: Agents) -> None:
    (export() / "inner").mkdir()
    agent = agents.start(allow=f"nfs://127.0.0.1{export()}/inner")
    there = ("--hosts", agent.address, "--insecure", "--size", "1m")
    lockstep("disk", f"NFS://127.0.0.1:{export()}//inner/", *there)
    for outside in ("", "/inner2", "/inner?uid=7"):
        refused = lockstep("disk", f"nfs://127.0.0.1{export()}{outside}", *there, status=2)
        assert "--allow" in refused.stderr
    assert (
        "'..'" in lockstep("disk", f"nfs://127.0.0.1{export()}/inner/..", *there, status=2).stderr
    )
    assert "cannot mount" in lockstep("disk", "nfs://127.0.0.1/absent", status=2).stderr

    version_4 = lockstep("disk", os.environ["NFS4_URL"], "--size", "2m", "--verify", status=None)
    if run("pkg-config", "--atleast-version=5", "libnfs", status=None).status == 0:
        assert version_4.status == 0
    else:
        assert version_4.status == 2
        assert "use version=3, or mount the export" in version_4.stderr


def while_writing(tmp_path: Path, fault: Callable[[], None], *flags: object) -> Outcome:
    """Causes the fault once the timed writes have begun."""
    saved = tmp_path / "result.json"
    command = ("disk", url(), "--tests", "write", "--block", "64k", "--rate", "1m", "--json", saved)
    with start(LOCKSTEP, *command, *flags) as process:
        wait_for_data(export())
        fault()
        stdout, stderr = process.communicate(timeout=90)
    return Outcome(
        process.returncode, stdout.decode(), stderr.decode(), json.loads(saved.read_text())
    )


@beside_ganesha
def test_a_frozen_server_is_a_stall_of_that_length(tmp_path: Path) -> None:
    frozen_s = []

    def freeze() -> None:
        began = time.monotonic()
        signal_server(signal.SIGSTOP)
        time.sleep(3)
        signal_server(signal.SIGCONT)
        frozen_s.append(time.monotonic() - began)

    outcome = while_writing(tmp_path, freeze, "--size", "3m")
    assert outcome.status == 0, outcome.stderr
    assert "stalled" in outcome.findings()
    stall_s = outcome.result("disk.write")["evidence"]["longest_stall_s"]
    assert 2 <= stall_s <= frozen_s[0] + 2
    [worker] = outcome.result("disk.write")["hosts"][0]["workers"]
    assert worker["cpu_seconds"] < 1, "it should sleep while it waits"


@contextmanager
def ganesha_behind_the_link() -> Iterator[str]:
    """Gives its URL. The export is in memory, so that a busy disk cannot be the limit."""
    rig = ("env", "NFS_THIS_NETWORK=1", "NFS_IN_MEMORY=1", ROOT / "tests/lab/with-nfs-server")
    serve = ("sh", "-c", 'echo "$NFS_EXPORT_DIR"; exec cat')
    with start(*on(1), *rig, *serve, stdin=subprocess.PIPE, stderr=None) as server:
        assert server.stdout
        yield "nfs://10.77.0.1" + server.stdout.readline().decode().strip()


@pytest.mark.rig("with-capped-link", "200mbit")
@pytest.mark.time_limit(400)
@pytest.mark.timed
def test_the_aggregate_is_what_the_link_carries(agents: Agents) -> None:
    with ganesha_behind_the_link() as target:
        clients = [
            agents.start(allow=target, listen=f"10.77.0.{host}:0", under=on(host))
            for host in (2, 3)
        ]

        def disk(*flags: object) -> Outcome:
            hosts = ("--hosts", host_list(clients), "--insecure")
            return lockstep("disk", target, *hosts, "--block", "128k", *flags, under=on(2))

        def iperf3():
            return {"iperf3": iperf3_rate(2, 1, seconds=2)}

        def write_and_read():
            outcome = disk("--size", "20m", "--depth", 4)
            return {test: outcome.result(test)["value"] for test in ("disk.write", "disk.read")}

        def peak():
            outcome = disk("--saturate", "--size", "4m", "--duration", "1s", "--tests", "write")
            (top,) = (result for result in outcome.results if "peak" in result.get("marks", []))
            assert sum("knee" in result.get("marks", []) for result in outcome.results) == 1
            assert {result["params"]["clients"] for result in outcome.results} == {1, 2}
            assert "limit" in top["method"]
            return {"peak": top["value"]}

        shares = shares_of_iperf3(lambda: iperf3() | write_and_read() | peak())
        assert list(shares.values()) == pytest.approx([1] * 3, rel=0.05), shares
