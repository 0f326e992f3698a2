"""Bad input that takes a real mount, or another user."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import AGENT, LOCKSTEP, MIB, Outcome, lockstep, run, start
from harness.checks import assert_one_line_names, contents, wait_for_data

# The rig also keeps these tests' mounts private.
pytestmark = pytest.mark.rig("with-slow-disk", 100)


@pytest.fixture
def small_disk(target: Path) -> Iterator[Path]:
    run("mount", "-t", "tmpfs", "-o", "size=64m", "small", target)
    yield target
    run("umount", "--lazy", target)


def test_a_read_only_directory(small_disk: Path) -> None:
    run("mount", "-o", "remount,ro", small_disk)
    outcome = lockstep("disk", small_disk, "--size", "1m", status=2)
    assert_one_line_names(outcome, "local", small_disk, "read-only", "ReadWritePaths")


def test_space_is_checked_for_all_workers_that_share_a_file_system(small_disk: Path) -> None:
    assert "cached" in lockstep("disk", small_disk, "--size", "20m", "--threads", 2).findings()
    outcome = lockstep("disk", small_disk, "--size", "20m", "--threads", 2, "--local", 2, status=2)
    assert_one_line_names(outcome, "local", "80 MiB", "--size")
    assert outcome.results == []
    assert contents(small_disk) == []


def test_iozone_checks_space_before_it_writes(small_disk: Path) -> None:
    files = [small_disk / "a", small_disk / "b"]
    outcome = lockstep("iozone", "-t", 2, "-s", "40m", "-F", *files, status=2)
    assert "needs 80 MiB" in outcome.stderr
    assert contents(small_disk) == []


def test_a_disk_that_fills_mid_run(small_disk: Path) -> None:
    with start(LOCKSTEP, "disk", small_disk, "--size", "60m", "--rate", "2m") as process:
        wait_for_data(small_disk)
        run("dd", "if=/dev/zero", f"of={small_disk}/filler", "bs=1M", "count=65", status=1)
        _, stderr = process.communicate(timeout=60)
    assert process.returncode == 1
    assert_one_line_names(Outcome(1, "", stderr.decode()), "local", "full", "--size")
    assert contents(small_disk) == ["filler"]


def test_another_user_gets_cold_reads_and_a_refusal_where_they_may_not_write() -> None:
    with tempfile.TemporaryDirectory(dir=os.environ["SLOW_DIR"]) as name:
        # The checkout may be closed to other users.
        home = Path(name)
        home.chmod(0o777)
        for program in (LOCKSTEP, AGENT):
            shutil.copy(program, home)
        (home / "closed").mkdir(0o755)
        nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", home / "lockstep"]
        env = dict.fromkeys(["HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"], home / "state")

        refused = run(*nobody, "disk", home / "closed", "--size", "1m", env=env, status=2)
        assert_one_line_names(refused, "local", "permission")
        done = run(*nobody, "disk", home, "--size", "16m", "--json", "-", env=env)
        done.saved = json.loads(done.stdout)
        assert done.result("disk.read")["evidence"]["device_read_bytes"] >= 16 * MIB
