"""A file that Lockstep did not make is never filled by a read, removed, or called corrupt."""

import os

import pytest

from harness import LOCKSTEP, MIB, lockstep, run, start, wait_until
from harness.checks import assert_one_line_names, contents
from harness.fio import REAL, fio


@pytest.fixture
def empty(target):
    (target / "log").touch()
    return target / "log"


@pytest.mark.parametrize("flags", ["", "--unlink=1", "--create_only=1", "--verify=crc32c"])
def test_a_read_leaves_an_empty_file_as_it_is(empty, flags):
    before = empty.stat()
    outcome = fio(empty.parent, f"--name=r --filename=log --rw=read --size=1m {flags}", status=2)
    assert_one_line_names(outcome, empty, "did not make")
    assert empty.stat() == before


@pytest.mark.parametrize(
    "command",
    [
        "fio --name=w --filename=log --rw=write --size=1m --unlink=1",
        "disk . --file log --size 1m --unlink --local 2",
        "iozone -i 0 -i 1 -s 64 -s 128 -r 4 -f log",
    ],
)
def test_a_write_borrows_an_empty_file_and_gives_it_back(empty, command):
    inode = empty.stat().st_ino
    assert lockstep(*command.split(), cwd=empty.parent).results[0]["bytes"] > 0
    assert (empty.stat().st_ino, empty.stat().st_size) == (inode, 0)
    assert os.listxattr(empty) == []


def test_a_later_run_does_not_remove_a_borrowed_file_either(empty):
    fio(empty.parent, "--name=w --filename=log --rw=write --size=1m")
    assert empty.stat().st_size == MIB
    fio(empty.parent, "--name=r --filename=log --rw=read --size=1m --unlink=1")
    assert empty.stat().st_size == 0


def test_a_killed_run_gives_a_borrowed_file_back(empty):
    work = ("--file", "log", "--size", "1m", "--rate", "1m", "--block", "4k", "--duration", "1h")
    with start(LOCKSTEP, "disk", empty.parent, *work, "--unlink") as controller:
        wait_until(lambda: empty.stat().st_size, "the first write")
        controller.kill()
    wait_until(lambda: empty.stat().st_size == 0, "the file to be emptied")


def test_empty_files_of_our_own_are_removed(target):
    fio(target, "--name=w --rw=write --size=1m --nrfiles=8 --io_size=4k --fallocate=none")
    fio(target, "--name=w --rw=read --size=1m --nrfiles=8 --unlink=1")
    lockstep(
        "disk",
        target,
        "--file",
        "a{file}",
        "--files-per-worker",
        8,
        "--size",
        "1m",
        "--block",
        "4k",
        "--ops",
        1,
        "--tests",
        "write",
        "--unlink",
        "--local",
        3,
    )
    assert contents(target) == []


@pytest.mark.parametrize(
    "flag", ["--output=deep.inc", "--output=link", "--json=common.inc", "--output=second"]
)
def test_no_output_replaces_a_file_that_the_job_reads(target, flag):
    files = {
        "job.fio": "[a]\ninclude common.inc\nfilename=first:second\n",
        "common.inc": "include deep.inc\n",
        "deep.inc": "size=8k\n",
        "first": "x" * 4096,
        "second": "y" * 4096,
    }
    for name, text in files.items():
        (target / name).write_text(text)
    (target / "link").hardlink_to(target / "deep.inc")
    assert_one_line_names(fio(target, "job.fio", flag, status=2), flag.partition("=")[2])
    assert {name: (target / name).read_text() for name in files} == files


def test_a_sound_file_that_cannot_be_checked_is_not_called_corrupt(target):
    job = "--name=a --filename=f --size=1m --verify=crc32c"
    fio(target, f"{job} --rw=write", program=REAL)
    lockstep("disk", target, "--file", "ours", "--size", "1m", "--tests", "write")
    (target / "renamed").write_bytes((target / "ours").read_bytes())
    verify = ("disk", target, "--tests", "read", "--verify", "--file")
    for refusal in (
        fio(target, f"{job} --rw=read", status=2),
        lockstep(*verify, "renamed", status=2),
        lockstep(*verify, "ours", "--compressible", 50, status=2),
    ):
        assert_one_line_names(refusal, "cannot be verified")
        assert "block" not in refusal.stderr
    assert lockstep(*verify, "ours").results[0]["bytes"] == MIB


def test_damage_at_the_very_start_of_a_file_is_still_damage(target):
    lockstep("disk", target, "--file", "f", "--size", "1m", "--tests", "write")
    with (target / "f").open("r+b") as file:
        file.write(os.urandom(64 * 1024))
    outcome = lockstep("disk", target, "--file", "f", "--tests", "read", "--verify", status=1)
    assert_one_line_names(outcome, "corrupt block", "offset")


def test_files_of_one_name_do_not_hold_the_same_bytes(target):
    lockstep("disk", target, "--file", "{host}/f", "--size", "1m", "--tests", "write", "--local", 2)
    run("cmp", "-s", *target.glob("*/f"), status=1)


@pytest.mark.parametrize("order", [(), ("--skew", "hot:20:99")], ids=["passes", "skewed"])
def test_a_read_of_files_that_vanish_ends_and_says_so(target, tmp_path, order):
    for number in range(20):
        (target / str(number)).write_bytes(os.urandom(4096))
    series, saved = tmp_path / "series", tmp_path / "saved"
    work = ("--existing", "--duration", "1h", "--interval", "50ms", "--series", series, *order)
    with start(LOCKSTEP, "files", target, *work, "--json", saved) as controller:
        wait_until(lambda: series.exists() and series.read_text().count("\n") > 4, "reads")
        for file in target.iterdir():
            file.unlink()
        assert controller.wait(30) == 0
    outcome = lockstep("report", saved)
    assert "files-vanished" in outcome.findings()
    assert outcome.results[0]["window_s"] < 30
