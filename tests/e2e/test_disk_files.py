"""Kept files, verification, a user's own files, and clean."""

import os
import signal
from pathlib import Path

import pytest

from harness import LOCKSTEP, MIB, lockstep, start, wait_until


@pytest.fixture
def kept(target: Path) -> Path:
    lockstep("disk", target, "--tests", "write", "--size", "1m", "--keep", "base")
    return target / "lockstep-base" / "lockstep.data.1.1"


def read_kept(target: Path, status: int = 0):
    return lockstep("disk", target, "--tests", "read", "--keep", "base", "--verify", status=status)


def overwrite(file: Path, offset: int, data: bytes) -> None:
    with file.open("r+b") as opened:
        opened.seek(offset)
        opened.write(data)


def slow_write(target: Path, *flags: object):
    work = ["--tests", "write", "--size", "1m", "--block", "4k", "--rate", "40k"]
    return start(LOCKSTEP, "disk", target, *work, *flags)


def test_a_later_run_reads_kept_files_at_their_own_size(target, kept):
    before = kept.read_bytes()
    assert read_kept(target).result("disk.read")["bytes"] == MIB
    assert kept.read_bytes() == before


def test_one_flipped_byte_is_found_and_located(target, kept):
    overwrite(kept, 777_777, bytes([kept.read_bytes()[777_777] ^ 1]))
    error = read_kept(target, status=1).stderr
    assert f"local-1: verify failed in {kept} at offset 777777: corrupt" in error


def test_empty_misplaced_and_stale_blocks_are_told_apart(target, kept):
    old = kept.read_bytes()
    lockstep("disk", target, "--tests", "rewrite", "--keep", "base")
    new = kept.read_bytes()
    damages = {"empty": bytes(4096), "misplaced": new[:4096], "stale": old[8192:12288]}
    for kind, damage in damages.items():
        overwrite(kept, 8192, damage)
        assert f": {kind} block" in read_kept(target, status=1).stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--threads 2", "data.1.2 is missing"),
        ("--local 2 --verify", "data.2.1 is missing"),
        ("--size 2m", "has 1 MiB, not 2 MiB"),
        ("--compressible 50", "written with --compressible 0"),
    ],
)
def test_a_read_never_replaces_the_files_of_an_earlier_run(target, kept, flags, cause):
    before = kept.read_bytes()
    run = lockstep("disk", target, "--tests", "read", "--keep", "base", *flags.split(), status=2)
    assert cause in run.stderr
    assert kept.read_bytes() == before


def test_a_mistyped_name_does_not_verify(target):
    assert "no whole files to verify" in read_kept(target, status=2).stderr
    assert list(target.iterdir()) == []


def test_a_sweep_may_outgrow_the_files_that_it_keeps(target):
    sweep = ("--tests", "read", "--size", "64k,128k", "--threads", "1,2", "--keep", "new")
    assert len(lockstep("disk", target, *sweep).results) == 4


def test_a_truncated_kept_file_is_an_error(target, kept):
    os.truncate(kept, MIB - 1)
    assert "shorter than when it was written" in read_kept(target, status=1).stderr


def test_a_half_written_file_is_never_read_as_whole(target, kept):
    with slow_write(target, "--keep", "base") as writer:
        wait_until(lambda: [f for f in target.glob("*/*.1") if 0 < size_of(f) < MIB], "a rewrite")
        writer.send_signal(signal.SIGINT)
        assert writer.wait(20) == 130
    assert "no whole files to verify" in read_kept(target, status=2).stderr
    run = lockstep("disk", target, "--tests", "read", "--keep", "base", "--size", "1m")
    assert run.result("disk.read")["bytes"] == MIB
    assert "written off the clock" in run.stdout


def test_a_name_serves_one_run_at_a_time(target, kept):
    with slow_write(target, "--keep", "base"):
        wait_until(lambda: 0 < size_of(kept) < MIB, "a rewrite")
        assert "another run is using" in lockstep("disk", target, "--keep", "base", status=2).stderr
    lockstep("disk", target, "--size", "64k", "--keep", "base", "--local", 3)


def size_of(file: Path) -> int:
    try:
        return file.stat().st_size
    except FileNotFoundError:
        return 0


def test_files_kept_by_the_first_release_still_verify(target):
    fixture = Path(__file__).with_name("kept-format-1")
    directory = target / "lockstep-base"
    directory.mkdir()
    for file in fixture.iterdir():
        (directory / file.name).write_bytes(file.read_bytes())
    run = read_kept(target)
    assert run.result("disk.read")["bytes"] == 5000
    assert "off the clock" not in run.stdout


def test_a_users_files_and_links_survive_every_command(target, kept, tmp_path):
    outside = tmp_path / "outside"
    (outside / "lockstep-x").mkdir(parents=True)
    (target / "lockstep-mine").mkdir()
    files = [
        outside / "lockstep.data.1.1",
        outside / ".lockstep-scratch",
        target / "lockstep.data.1.1",
        target / "lockstep-mine" / "lockstep.data.1.1",
        kept.with_name("notes.txt"),
        kept.with_name("lockstep.json"),
    ]
    links = {target / "lockstep-link": outside, kept.with_name("lockstep.data.2.1"): files[0]}
    for file in files:
        file.write_text("precious")
    for link, destination in links.items():
        link.symlink_to(destination)

    small = ["--size", "64k", "--local", 2]
    lockstep("disk", target, *small)
    for name in ("mine", "link", "base"):
        assert lockstep("disk", target, *small, "--keep", name, status=None).status in (1, 2)
    lockstep("clean", target, save=False)

    assert [file.read_text() for file in files] == len(files) * ["precious"]
    assert all(link.is_symlink() for link in links)
    assert not kept.exists()


def test_clean_spares_a_live_run(target, kept):
    with slow_write(target):
        live = wait_until(lambda: set(target.glob("*/lockstep.data.1.1")) - {kept}, "a file").pop()
        output = lockstep("clean", target, save=False).stdout
        assert "a run is using it" in output
        assert list(target.iterdir()) == [live.parent]
        assert live.exists()


def test_clean_never_takes_a_listing_that_failed_for_an_empty_one(target, kept, tmp_path):
    failing = ["strace", "-fo", tmp_path / "trace", "-P", kept.parent]
    failing += ["--inject=getdents64:error=EIO"]
    outcome = lockstep("clean", target, under=failing, save=False, status=1)
    assert f"cannot list {kept.parent}" in outcome.stderr
    lockstep("clean", target, save=False)
    assert list(target.iterdir()) == []


def test_a_users_own_file_is_read_and_never_written(tmp_path):
    file = tmp_path / "résumé 'of' \"mine\""
    content = os.urandom(MIB)
    file.write_bytes(content)
    flags = ["--block", "64k", "--threads", 2, "--no-stonewall"]
    run = lockstep("disk", file, "--tests", "read,randread", *flags)
    assert run.result("disk.randread")["bytes"] == MIB
    assert "never writes" in lockstep("disk", file, "--tests", "rewrite", status=2).stderr
    assert file.read_bytes() == content


def test_no_report_replaces_a_file_that_the_run_reads(target, keys):
    data, hosts, key = target / "data", target / "hosts", target / "key.pem"
    contents = {data: "precious", hosts: "127.0.0.1:1", key: keys.controller.read_text()}
    for file, text in contents.items():
        file.write_text(text)
    on_hosts = ["os", "--hostfile", hosts, "--key", key]
    for command in (
        ["disk", data, "--tests", "read", "--json", data],
        ["xor", data, "--csv", data],
        [*on_hosts, "--html", hosts],
        [*on_hosts, "--json", key],
    ):
        assert "would replace" in lockstep(*command, save=False, status=2).stderr
    assert {file: file.read_text() for file in contents} == contents


@pytest.mark.parametrize("data", [("--data-pattern", "deadbeef"), ("--duplicates", 50)])
def test_files_written_off_the_clock_hold_the_data_asked_for(target, data):
    run = lockstep("disk", target, "--tests", "read", "--size", "1m", "--verify", *data)
    assert run.result("disk.read")["bytes"] == MIB
