"""Clearing up spares a live run where there are no locks, and finds a dead run's files."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from harness import LOCKSTEP, lockstep, run, start, wait_until
from harness.checks import assert_one_line_names, contents, wait_for_data
from harness.processes import command_lines, is_running

ENDLESS = ("--size", "1m", "--block", "4k", "--rate", "100k", "--duration", "1h")


def cut_the_power(mentioning):
    """Ends the agents and their runners, with no chance to clear up."""
    lines = {pid: line for pid, line in command_lines(mentioning).items() if "--allow" in line}
    # Runners go first, since the kernel wakes a stopped process whose parent has died.
    ours = sorted(lines, key=lambda pid: " --runner " not in lines[pid])
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in ours:
            with suppress(ProcessLookupError):
                os.kill(pid, number)
    wait_until(lambda: not any(map(is_running, ours)), "their end")


def clean(place, *flags):
    return lockstep("clean", place, *flags, save=False).stdout


@pytest.mark.rig("with-nfs-server")
@pytest.mark.parametrize("runs_on", ["NFS3_URL", "NFS_EXPORT_DIR"])
def test_clean_spares_a_live_run_whose_lock_it_cannot_see(runs_on):
    export = Path(os.environ["NFS_EXPORT_DIR"])
    with start(LOCKSTEP, "disk", os.environ[runs_on], *ENDLESS, "--keep", "a") as controller:
        wait_until(lambda: any(export.glob("*/lockstep.data.1.1")), "the file")
        for place in (os.environ["NFS3_URL"], export):
            assert "a run is using it" in clean(place, "--only", "a")
        assert any(export.glob("*/lockstep.data.1.1"))
        assert controller.poll() is None
    assert (export / "lockstep-a/.lockstep-scratch").stat().st_size == 0
    assert "removed" in clean(os.environ["NFS3_URL"])


@pytest.mark.long
@pytest.mark.rig("with-nfs-server")
def test_clean_removes_the_files_of_a_run_that_does_not_answer():
    export = Path(os.environ["NFS_EXPORT_DIR"])
    with start(LOCKSTEP, "disk", os.environ["NFS3_URL"], *ENDLESS):
        wait_for_data(export)
        cut_the_power(export)
    assert "removed" in clean(os.environ["NFS3_URL"])
    assert contents(export) == []


@pytest.mark.parametrize("keep", [(), ("--keep", "a")], ids=["scratch", "kept"])
def test_the_next_run_clears_up_after_a_power_cut_but_leaves_what_was_kept(target, keep):
    with start(LOCKSTEP, "disk", target, *ENDLESS, *keep):
        wait_for_data(target)
        lockstep("disk", target, "--size", "64k")
        assert len(list(target.iterdir())) == 1
        cut_the_power(target)
    lockstep("disk", target, "--size", "64k")
    assert [entry.name for entry in target.iterdir()] == (["lockstep-a"] if keep else [])


@pytest.mark.rig("with-sshd")
def test_a_launched_agent_clears_up_after_its_last_life(target):
    run("mount", "-t", "tmpfs", "own", "/var/tmp")
    ssh = ("--launch", "ssh", "--ssh-command", f"ssh -F {os.environ['SSH_CONFIG']}")
    launch = ("disk", target, *ssh, "--hosts", "nl-host")
    # Nothing but a journal tells that a named file was to be removed.
    with start(LOCKSTEP, *launch, *ENDLESS, "--file", "named", "--unlink"):
        wait_until(lambda: any(f.stat().st_size > 8192 for f in target.iterdir()), "the file")
        cut_the_power(target)
    assert contents(target) == ["named"]
    lockstep(*launch, "--size", "64k")
    assert contents(target) == contents(Path("/var/tmp")) == []


@pytest.mark.rig("with-private-network")
def test_a_job_with_too_many_files_takes_no_inode(target):
    run("mount", "-t", "tmpfs", "-o", "nr_inodes=100", "small", target)
    job = ("--rw=write", "--size=1m", "--nrfiles=60", "--name=a")
    refusal = lockstep("fio", *job, "--name=b", "--stonewall", cwd=target, status=2)
    assert_one_line_names(refusal, "inodes", "120", "nrfiles")
    # The directories that a name implies are not counted beforehand, so this fails halfway.
    lockstep(
        "disk",
        target,
        "--file",
        "{file}/f",
        "--files-per-worker",
        60,
        "--size",
        "1m",
        "--block",
        "4k",
        status=2,
    )
    assert [path for path in target.rglob("*") if path.is_file()] == []
    run("umount", target)
