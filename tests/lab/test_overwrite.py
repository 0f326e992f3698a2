"""--overwrite, on loop devices that these tests make."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import MIB, Agents, lockstep, run, start, wait_until
from harness.checks import assert_one_line_names
from harness.fio import fio, fio_json

pytestmark = pytest.mark.root

SIZE = 16 * MIB


@pytest.fixture
def image(tmp_path: Path) -> Path:
    (tmp_path / "image").write_bytes(bytes(SIZE))
    return tmp_path / "image"


def is_open(path: Path) -> bool:
    return bool(run("sh", "-c", 'find /proc/[0-9]*/fd -lname "$0" || true', path).stdout)


@pytest.fixture
def device(image: Path) -> Iterator[Path]:
    path = Path(run("losetup", "--direct-io=on", "--find", "--show", image).stdout.strip())
    # Another test's losetup that lost the race for this device holds it open for a moment.
    wait_until(lambda: not is_open(path), f"others to close {path}")
    yield path
    run("losetup", "--detach", path)


def assert_refused(path: Path, *phrases: object, under: tuple[object, ...] = ()) -> None:
    outcome = lockstep("disk", path, "--overwrite", path, status=2, under=under)
    assert_one_line_names(outcome, path, *phrases)


@pytest.mark.parametrize("engine", ["psync", "libaio --depth 4 --direct", "mmap"])
def test_every_worker_writes_its_own_part(device: Path, image: Path, engine: str) -> None:
    flags = ["--local", 2, "--threads", 4, "--block", "64k", "--verify", "--no-stonewall"]
    flags += ["--tests", "write,read,randwrite,write", "--engine", *engine.split()]
    outcome = lockstep("disk", device, "--overwrite", device, *flags)
    assert [result["bytes"] for result in outcome.results] == 4 * [SIZE]
    assert outcome.results[0]["source"] == "device"
    data = image.read_bytes()
    assert len({data[at : at + 4096] for at in range(0, len(data), 4096)}) == SIZE // 4096


def test_nothing_is_written_unless_it_is_named(device: Path, image: Path, target: Path) -> None:
    assert_one_line_names(lockstep("disk", device, status=2), f"--overwrite {device}")
    assert_one_line_names(lockstep("disk", device, "--overwrite", image, status=2), "no TARGET")
    assert_refused(target, "not a file or a block device")
    assert image.read_bytes() == bytes(SIZE)


def test_a_running_agent_must_allow_it(device: Path, image: Path, agents: Agents) -> None:
    flags = ["disk", device, "--overwrite", device, "--size", "1m", "--insecure", "--hosts"]
    refused = lockstep(*flags, agents.start(allow=device).address, status=2)
    assert_one_line_names(refused, f"--allow-overwrite {device}")
    assert image.read_bytes() == bytes(SIZE)
    lockstep(*flags, agents.start("--allow-overwrite", device).address)
    assert image.read_bytes()[MIB:] == bytes(SIZE - MIB)


@pytest.mark.parametrize(("maker", "name"), [("mkfs.ext4", "ext4"), ("mkswap", "swap")])
def test_a_signature_is_refused_until_wiped(device: Path, maker: str, name: str) -> None:
    run(maker, device)
    before = device.read_bytes()
    assert_refused(device, name, f"wipefs -a {device}")
    assert device.read_bytes() == before
    run("wipefs", "-a", device)
    lockstep("disk", device, "--overwrite", device, "--size", "1m")


def test_a_partition_table_in_a_file_is_refused(image: Path) -> None:
    entry = bytes([0, 0, 0, 0, 0x83, 0, 0, 0, 0, 8, 0, 0, 0, 8, 0, 0])
    image.write_bytes((bytes(446) + entry + bytes(48) + b"\x55\xaa").ljust(SIZE, b"\0"))
    assert_refused(image, "dos", "wipefs")


def test_what_is_in_use_is_refused(device: Path, image: Path, target: Path) -> None:
    assert_refused(image, "in use", device)
    held = os.open(device, os.O_RDONLY | os.O_EXCL)
    try:
        assert_refused(device, "in use")
    finally:
        os.close(held)
    with device.open("r+b") as file, start("sleep", 60, stdout=file):
        assert_refused(device, "in use by")
    assert image.read_bytes() == bytes(SIZE)
    run("mkfs.ext4", device)
    mounted = ("unshare", "--mount", "sh", "-c", f'mount {device} {target} && exec "$@"', "sh")
    assert_refused(device, f"mounted at {target}", under=mounted)


def test_a_file_keeps_its_length_and_what_lies_past_the_size(image: Path) -> None:
    lockstep("disk", image, "--overwrite", "image", "--size", "1m", cwd=image.parent)
    data = image.read_bytes()
    assert data[MIB:] == bytes(SIZE - MIB) and data[:MIB].count(0) < MIB // 100


def test_a_fio_job_reads_a_device_and_changes_it_only_when_named(device: Path, image: Path) -> None:
    where = f"--filename={device} --direct=1 --ioengine=libaio --iodepth=4 --bs=64k"
    assert fio_json(image.parent, "--name=r", where)["jobs"][0]["read"]["io_bytes"] == SIZE
    jobs = "--name=w --rw=randwrite --verify=crc32c --name=t --stonewall --rw=trim --offset=50%"
    assert f"--overwrite {device}" in fio(image.parent, where, jobs, status=2).stderr
    assert image.read_bytes() == bytes(SIZE)
    written, trimmed = fio_json(image.parent, where, jobs, "--overwrite", device)["jobs"]
    assert written["write"]["io_bytes"] == written["read"]["io_bytes"] == SIZE
    assert trimmed["trim"]["io_bytes"] == SIZE // 2
    data = image.read_bytes()
    assert (bytes(4096) in data[: SIZE // 2], data[SIZE // 2 :]) == (False, bytes(SIZE // 2))
