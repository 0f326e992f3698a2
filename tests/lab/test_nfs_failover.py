"""nfs:// targets whose server restarts, loses writes, or asks for patience."""

import itertools
import json
import os
import signal
import time
from pathlib import Path

import pytest

from harness import LOCKSTEP, MIB, Outcome, is_running, lockstep, run, start, wait_until
from harness import nfs_proxy as nfs
from harness.checks import contents

pytestmark = pytest.mark.rig("with-nfs-server")


def export() -> Path:
    return Path(os.environ["NFS_EXPORT_DIR"])


def through(meddle: nfs.Meddler) -> str:
    return f"{os.environ['NFS3_URL']}&nfsport={nfs.start_nfs_proxy(meddle)}"


def kill_server() -> None:
    server = int(os.environ["NFS_SERVER_PID"])
    os.kill(server, signal.SIGKILL)
    wait_until(lambda: not is_running(server), "the server to die")


def written_file(least: int) -> Path:
    def find() -> Path | None:
        return next((f for f in export().glob("*/lockstep.*") if f.stat().st_size >= least), None)

    return wait_until(find, "writes to arrive")


def test_direct_writes_are_stable_ones() -> None:
    stabilities = []

    def watch(call, forward):
        if call.procedure == nfs.WRITE:
            stabilities.append(call.stability)
        return forward()

    job = ("disk", through(watch), "--size", "1m", "--block", "64k", "--tests", "write")
    lockstep(*job, "--direct")
    assert len(stabilities) >= 16 and nfs.UNSTABLE not in stabilities
    lockstep(*job)
    assert stabilities.count(nfs.UNSTABLE) >= 16


def forgetful_server(spared_writes: int = 0) -> str:
    """It loses the writes up to the next flush, and from then on has another verifier."""
    writes, restarted = 0, False

    def meddle(call, forward):
        nonlocal writes, restarted
        writes += call.procedure == nfs.WRITE
        losing = writes > spared_writes and not restarted
        restarted |= losing and call.procedure == nfs.COMMIT and call.count == 0
        if losing and call.procedure == nfs.WRITE:
            call.blank_data()
        answer = forward()
        if call.procedure in (nfs.WRITE, nfs.COMMIT) and restarted:
            answer[-1] ^= 1
        return answer

    return through(meddle)


@pytest.mark.parametrize("test", ["rewrite", "randwrite", "copy"])
def test_each_kind_of_write_is_sent_again_as_it_was(test: str) -> None:
    job = ("--size", "1m", "--block", "16k", "--tests", f"write,{test}", "--verify")
    outcome = lockstep("disk", forgetful_server(spared_writes=64), *job)
    assert outcome.result(f"disk.{test}")["evidence"]["resent_bytes"] == MIB


def test_writes_that_a_commit_shows_to_be_lost_are_sent_again() -> None:
    job = ("--size", "2m", "--block", "64k", "--depth", 4, "--tests", "write,read", "--verify")
    outcome = lockstep("disk", forgetful_server(), *job)
    assert outcome.result("disk.write")["evidence"]["resent_bytes"] == 2 * MIB
    assert "outage" in outcome.findings("disk.write")
    assert "outage" not in outcome.findings("disk.read")


def test_calls_that_are_put_off_are_repeated() -> None:
    turns = itertools.count()
    kinds = (nfs.LOOKUP, nfs.READ, nfs.WRITE, nfs.CREATE, nfs.REMOVE, nfs.COMMIT)

    def put_off_some(call, forward):
        return call.jukebox() if call.procedure in kinds and next(turns) % 7 == 0 else forward()

    url = through(put_off_some)
    outcome = lockstep("disk", url, "--size", "1m", "--block", "64k", "--depth", 4, "--verify")
    assert outcome.result("disk.read")["evidence"]["rpc_delays"] > 0
    lockstep("meta", url, "--files", 8, "--size", 10)
    assert contents(export()) == []


@pytest.mark.parametrize("fault", ["stalled", "in a row"])
def test_a_server_that_never_takes_a_write_ends_the_run(fault: str) -> None:
    def refuse(call, forward):
        if call.procedure != nfs.WRITE:
            return forward()
        return call.jukebox() if fault == "stalled" else None

    job = ("--size", "1m", "--stall-timeout", "2s" if fault == "stalled" else "60s")
    assert fault in lockstep("disk", through(refuse), *job, status=1).stderr
    wait_until(lambda: not contents(export()), "the files to go")


def test_a_change_whose_answer_was_lost_counts_once() -> None:
    turns = {nfs.CREATE: itertools.count(), nfs.REMOVE: itertools.count()}

    def lose_answers(call, forward):
        answer = forward()
        return None if call.procedure in turns and next(turns[call.procedure]) == 5 else answer

    outcome = lockstep("meta", through(lose_answers), "--files", 20, "--size", 10, "--threads", 1)
    assert {result["ops"] for result in outcome.results} == {20}
    assert "outage" in outcome.findings("meta.create")


@pytest.mark.parametrize("version", [3, 4])
@pytest.mark.timed
def test_a_restart_is_timed_and_costs_no_data(version: int, tmp_path: Path) -> None:
    url = os.environ[f"NFS{version}_URL"]
    if "older than 5.0" in lockstep("disk", url, "--size", "4k", status=None).stderr:
        pytest.skip("this build's libnfs has no NFSv4; tests/extended/portable runs this")
    saved = tmp_path / "result.json"
    job = ("--size", "3m", "--block", "64k", "--rate", "2m", "--tests", "write", "--verify")
    with start(LOCKSTEP, "disk", url, *job, "--json", saved) as process:
        file = written_file(MIB // 2)
        began = time.monotonic()
        kill_server()
        os.truncate(file, 0)  # what a power cut does to the server's cache
        time.sleep(1.5)
        run("sh", "-c", os.environ["NFS_START_SERVER"])
        away_s = time.monotonic() - began
        stdout, stderr = process.communicate(timeout=60)
    assert process.returncode == 0, stderr
    outcome = Outcome(0, stdout.decode(), "", json.loads(saved.read_text()))
    evidence = outcome.result("disk.write")["evidence"]
    assert 1.4 <= evidence["outage_s"] <= away_s + 2
    assert evidence["resent_bytes"] >= MIB // 2
    assert "outage" in outcome.findings()
    assert contents(export()) == []


def test_files_go_when_a_server_returns_after_the_run_gave_up() -> None:
    job = ("--size", "60m", "--block", "64k", "--rate", "1m", "--stall-timeout", "1s")
    with start(LOCKSTEP, "disk", os.environ["NFS3_URL"], *job) as process:
        written_file(1)
        kill_server()
        _, stderr = process.communicate(timeout=60)
    assert process.returncode == 1
    assert b"the agent keeps trying" in stderr
    assert contents(export())
    run("sh", "-c", os.environ["NFS_START_SERVER"])
    wait_until(lambda: not contents(export()), "the files to go")
