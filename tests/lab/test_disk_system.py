"""Disk tests that need root: a memory cgroup, a block device, the system's caches."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import MIB, lockstep, run, wait_until

LIMIT = 192 * MIB


@pytest.fixture
def small_memory() -> Iterator[list[object]]:
    """A command prefix that runs in a cgroup with LIMIT bytes of memory."""
    version_1 = Path("/sys/fs/cgroup/memory")
    group = (version_1 if version_1.is_dir() else version_1.parent) / f"lockstep-{os.getpid()}"
    group.mkdir()
    (group / ("memory.limit_in_bytes" if version_1.is_dir() else "memory.max")).write_text(
        str(LIMIT)
    )
    yield ["sh", "-c", 'echo $$ > "$0/cgroup.procs"; exec "$@"', group]
    wait_until(lambda: not (group / "cgroup.procs").read_text(), "the cgroup to empty")
    group.rmdir()


def test_cachesize_finds_the_limit_of_a_memory_cgroup(target, small_memory):
    result = lockstep("disk", target, "--tests", "cachesize", under=small_memory).result(
        "disk.cachesize"
    )
    assert result["unit"] == "B"
    assert 0.6 * LIMIT <= result["value"] <= 1.1 * LIMIT
    assert list(target.iterdir()) == []


def test_buffers_beyond_the_cgroups_memory_are_refused(target, small_memory):
    refusal = lockstep(
        "disk", target, "--block", "256m", "--size", "256m", under=small_memory, status=2
    )
    assert "of memory" in refusal.stderr


def test_a_block_device_is_read_with_proof(tmp_path):
    image = tmp_path / "image"
    image.write_bytes(os.urandom(8 * MIB))
    device = run("losetup", "--find", "--show", "--read-only", image).stdout.strip()
    try:
        result = lockstep("disk", device, "--tests", "read", "--direct").result("disk.read")
    finally:
        run("losetup", "--detach", device)
    assert result["bytes"] == result["evidence"]["device_read_bytes"] == 8 * MIB


@pytest.mark.rig("with-slow-disk", 20)
def test_an_automatic_size_is_found_beside_cachesize_too():
    # Little free space ends the search for the cache's size early.
    run("fallocate", "--length", "1850M", Path(os.environ["SLOW_DIR"], "filler"))
    flags = ("--size", "auto", "--tests", "cachesize,read")
    outcome = lockstep("disk", os.environ["SLOW_DIR"], *flags, timeout=110)
    assert outcome.result("disk.read")["bytes"] > 50 * MIB
