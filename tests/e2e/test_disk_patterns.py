"""Each pattern's real offsets, each engine's real calls, and the data that they move."""

import hashlib
import lzma
import re

import pytest

from harness import KIB, MIB, lockstep

EVERY_TEST = "write,read,rewrite,reread,randread,randwrite,backread,strideread,recrewrite,mixed"
ENGINES = ["psync", "sync", "vector", "stdio", "mmap", "posixaio", "uring", "libaio"]
BLOCKS = 20


def traced(target, calls, *flags, name="data", blocks=BLOCKS, tampering=()):
    """The (call, arguments) that a run makes on its file, once that file is written and kept."""
    size = ["--size", blocks * 4 * KIB, "--block", "4k", "--keep", "trace"]
    lockstep("disk", target, "--tests", "write", *size)
    log = target.parent / "strace.log"
    strace = ["strace", "-ff", "-y", "-s0", "-qq", "-e", f"trace={calls}", "-o", log]
    lockstep("disk", target, *size, *flags, under=[*strace, *tampering])
    pattern = re.compile(rf"^(\w+)\(\d+<[^>]*/lockstep\.{name}\.1\.1>(.*)\) += ", re.MULTILINE)
    found = [
        call
        for part in log.parent.glob("strace.log.*")
        for call in pattern.findall(part.read_text())
    ]
    # Looking for kept files reads the last byte of each.
    return [(call, arguments) for call, arguments in found if '""..., 1, ' not in arguments]


def blocks_of(calls: list[tuple[str, str]]) -> list[int]:
    return [int(arguments.split(", ")[-1]) // (4 * KIB) for _, arguments in calls]


@pytest.mark.parametrize(
    ("test", "call", "blocks"),
    [
        ("write", "pwrite64", list(range(BLOCKS))),
        ("rewrite", "pwrite64", list(range(BLOCKS))),
        ("read", "pread64", list(range(BLOCKS))),
        ("reread", "pread64", 2 * list(range(BLOCKS))),
        ("backread", "pread64", list(reversed(range(BLOCKS)))),
        ("strideread", "pread64", [b for start in range(7) for b in range(start, BLOCKS, 7)]),
        ("recrewrite", "pwrite64", BLOCKS * [0]),
    ],
)
def test_a_regular_pattern_visits_its_offsets(target, test, call, blocks):
    calls = traced(target, "pread64,pwrite64", "--tests", test, "--stride", 7)
    assert {name for name, _ in calls} == {call}
    rehearsal = rehearsal_in(calls)
    # A worker that wakes late goes without.
    assert blocks_of(rehearsal) in ([[0, 16], []] if test == "reread" else [[]])
    assert blocks_of([one for one in calls if one not in rehearsal]) == blocks


def rehearsal_in(calls):
    return [one for one in calls if ", 4096, " not in one[1]]


@pytest.mark.timed
def test_a_small_cached_file_is_read_once_more_off_the_clock_in_larger_pieces(target):
    # A long round trip puts the start further off, and the largest such file is read earliest.
    slow = ["--inject=sendmsg:delay_enter=10ms"]
    flags = ("--tests", "reread", "--repeat", 12)
    calls = traced(target, "pread64,sendmsg", *flags, blocks=2048, tampering=slow)
    blocks = blocks_of(rehearsal_in(calls))
    # A worker that wakes late goes without, so only some of the repeats need have one.
    assert blocks in [list(range(0, 2048, 16)) * times for times in range(1, 13)]


@pytest.mark.parametrize(
    ("test", "names"),
    [("randread", {"pread64"}), ("randwrite", {"pwrite64"}), ("mixed", {"pread64", "pwrite64"})],
)
def test_a_random_pattern_visits_every_block_once(target, test, names):
    calls = traced(target, "pread64,pwrite64", "--tests", test, "--seed", 5)
    assert {name for name, _ in calls} == names
    assert sorted(blocks_of(calls)) == list(range(BLOCKS)) != blocks_of(calls)


def test_each_pass_of_a_random_pattern_has_a_new_order(target):
    blocks = blocks_of(traced(target, "pread64", "--tests", "randread", "--ops", 2 * BLOCKS))
    assert sorted(blocks[:BLOCKS]) == sorted(blocks[BLOCKS:]) == list(range(BLOCKS))
    assert blocks[:BLOCKS] != blocks[BLOCKS:]


@pytest.mark.parametrize("call", ["fsync", "fdatasync"])
def test_each_kind_of_flush_makes_its_own_call(target, call):
    calls = traced(target, f"pwrite64,{call}", "--tests", "write", f"--{call}-every", 5)
    assert [name for name, _ in calls][:24] == 4 * (5 * ["pwrite64"] + [call])


def test_copy_writes_each_block_to_a_second_file(target):
    assert blocks_of(traced(target, "pwrite64", "--tests", "copy", name="copy")) == list(
        range(BLOCKS)
    )
    kept = target / "lockstep-trace"
    assert (kept / "lockstep.copy.1.1").read_bytes() == (kept / "lockstep.data.1.1").read_bytes()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--engine sync --tests backread", {"read": BLOCKS, "lseek": BLOCKS}),
        ("--engine sync --tests rewrite", {"write": BLOCKS}),
        ("--engine vector --tests read", {"preadv": BLOCKS}),
        ("--engine vector --tests rewrite", {"pwritev": BLOCKS}),
        ("--engine mmap --tests read", {"lseek": 1}),
        ("--engine uring --tests read", {}),
        ("--engine libaio --tests read", {}),
    ],
)
def test_an_engine_makes_its_own_calls(target, flags, expected):
    calls = traced(target, "read,write,lseek,pread64,pwrite64,preadv,pwritev", *flags.split())
    names = [name for name, _ in calls]
    assert {name: names.count(name) for name in names} == expected


def test_posix_aio_gives_each_slot_a_descriptor_so_that_glibc_overlaps_them(target):
    traced(target, "pread64", "--engine", "posixaio", "--depth", 8, "--tests", "read")
    text = "".join(part.read_text() for part in target.parent.glob("strace.log.*"))
    assert len(set(re.findall(r"pread64\((\d+)<.*data\.1\.1>.*, 4096, ", text))) == 8


def test_flushes_and_record_locks_come_as_often_as_asked(target):
    flags = ["--tests", "write", "--fsync-every", 5, "--lock", "record"]
    calls = traced(target, "fsync,fcntl", *flags)
    assert sum("F_WRLCK" in arguments for _, arguments in calls) == BLOCKS
    last_lock = max(i for i, (_, arguments) in enumerate(calls) if "F_WRLCK" in arguments)
    assert sum(name == "fsync" for name, _ in calls[:last_lock]) == BLOCKS // 5 - 1


@pytest.mark.parametrize("engine", ENGINES)
def test_every_pattern_verifies_on_every_engine_with_a_short_tail(target, engine):
    queued = engine in ("posixaio", "uring", "libaio")
    tests = EVERY_TEST + (",read" if queued else ",copy")
    flags = ["--engine", engine, "--depth", 4 if queued else 1, "--size", 100_001, "--block", 3000]
    run = lockstep(
        "disk", target, "--tests", tests, "--verify", "--no-stonewall", "--local", 2, *flags
    )
    for test in ("rewrite", "randread", "randwrite", "backread", "strideread"):
        assert run.result(f"disk.{test}")["bytes"] == 2 * 100_001
    assert list(target.iterdir()) == []


@pytest.mark.parametrize(
    "flags",
    [
        "--shared-file --lock record",
        "--shared-file --engine mmap --msync sync",
        "--engine mmap --msync async --close",
        "--engine stdio --lock record --close",
        "--sync --lock file",
        "--dsync --purge-cpu-cache --numa-nodes 0",
        "--duration 50ms --warmup 20ms",
        "--duration 50ms --engine uring --depth 8 --close",
        "--compressible 50 --cache warm",
        "--no-flush --block 1 --size 300",
        "--files-per-worker 3 --engine uring --depth 4 --fdatasync-every 3 --close",
        "--files-per-worker 2 --file-by-file --engine libaio --depth 4 --direct --cache warm",
        "--files-per-worker 4 --engine mmap --fsync-every 2 --think 10us",
        "--ops 5 --total-rate 4000iops --arrivals poisson",
    ],
)
def test_each_variation_verifies(target, flags):
    common = ["--size", "64k", "--block", "4k", "--local", 2, "--threads", 2, "--verify"]
    run = lockstep("disk", target, "--tests", "write,read,mixed,randread", *common, *flags.split())
    assert run.result("disk.randread")["value"] > 0
    assert list(target.iterdir()) == []


def test_mixed_reports_reads_and_writes_apart(target):
    flags = ["--tests", "mixed", "--read-percent", 25, "--size", "4m", "--block", "4k"]
    run = lockstep("disk", target, *flags)
    reads, writes = (run.result("disk.mixed", case=case)["ops"] for case in ("read", "write"))
    assert reads + writes == 1024 == run.result("disk.mixed", case="total")["ops"]
    assert reads == pytest.approx(256, abs=5)


def test_no_page_repeats_or_compresses_across_files_and_runs(target):
    for name in ("one", "two"):
        lockstep("disk", target, "--tests", "write", "--size", "256k", "--local", 2, "--keep", name)
    data = b"".join(file.read_bytes() for file in target.glob("*/lockstep.data.?.1"))
    pages = {hashlib.sha1(data[at : at + 4096]).digest() for at in range(0, len(data), 4096)}
    assert len(pages) * 4096 == len(data) == MIB
    assert len(lzma.compress(data)) > 0.99 * len(data)


def test_compressible_data_shrinks_by_the_share_asked_for(target):
    lockstep(
        "disk", target, "--tests", "write", "--size", "1m", "--compressible", 75, "--keep", "c"
    )
    data = (target / "lockstep-c" / "lockstep.data.1.1").read_bytes()
    assert len(lzma.compress(data)) == pytest.approx(MIB / 4, rel=0.05)
