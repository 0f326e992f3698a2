"""Disk tests beside fio and a bare loop of system calls."""

import csv
import json
import mmap
import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from frame import Accuracy, Bench, Comparison, Peer, at_least, at_most, case
from frame.bench import Unavailable, Word

MIB = 2**20
SECONDS = 0.5
FOR_A_TIME = ("--time_based", f"--runtime={SECONDS * 1000:.0f}ms")
NULL_ENGINE = f"--engine null --size 1g --cache warm --duration {SECONDS}s".split()
# fio at its best, short of giving up its latency histogram.
IN_BATCHES = [
    "--iodepth_batch_submit=32",
    "--iodepth_batch_complete_max=32",
    "--norandommap",
    "--disable_slat=1",
]
TUNED_URING = ["--ioengine=io_uring", "--iodepth=32", "--fixedbufs", "--registerfiles", *IN_BATCHES]


def fio(bench: Bench, *flags: Word, under: Sequence[Word] = ()) -> dict[str, Any]:
    """fio's report on all of its jobs together."""
    command = ("fio", "--name=bench", "--output-format=json", "--group_reporting", *flags)
    out = bench.run(*under, *command).stdout
    job: dict[str, Any] = json.loads(out[out.index("{") :])["jobs"][0]
    return job


def elbencho(bench: Bench, column: str, *flags: Word) -> float:
    """A column of its last phase, with one thread that records every latency."""
    report = bench.directory() / "report.csv"
    bench.run("elbencho", "--nolive", "-t", 1, "--lat", "--lathisto", "--csvfile", report, *flags)
    with report.open() as rows:
        return float(list(csv.DictReader(rows))[-1][column])


def make_file(bench: Bench, size: str) -> Path:
    """A file of noise, on the disk and in the cache."""
    path = bench.directory() / "data"
    fio(bench, f"--filename={path}", f"--size={size}", "--rw=write", "--bs=1m", "--end_fsync=1")
    bench.run("dd", f"if={path}", "of=/dev/null", "bs=1M")
    return path


def cached_reads(
    bench: Bench, work: str, mode: str, block: int, fio_target: float, bare_target: float
) -> Comparison:
    """All read one file, since the size of its pages in the cache sways the rate."""
    path = make_file(bench, "1g")
    bare = bench.compile("file_loop.cc", "-luring")
    test = "read" if mode == "read" else "randread"
    ours = ["--tests", test, "--block", str(block), "--cache", "warm", "--duration", f"{SECONDS}s"]
    theirs = [f"--filename={path}", f"--rw={test}", f"--bs={block}", "--invalidate=0", *FOR_A_TIME]
    peers = [
        Peer("fio", lambda: float(fio(bench, *theirs)["read"]["iops"]), at_least(fio_target)),
        Peer(
            "bare loop",
            lambda: float(bench.run(bare, mode, path, block, SECONDS).stdout),
            at_least(bare_target),
        ),
    ]
    if mode == "uring":
        ours += ["--engine", "uring", "--depth", "32"]
        theirs += TUNED_URING
    else:
        order = ["--rand"] if test == "randread" else []
        flags = ["-r", "-b", str(block), "--infloop", "--timelimit", "1", *order, str(path)]
        measure = partial(elbencho, bench, "IOPS [last]", *flags)
        peers.append(Peer("elbencho", measure, at_least(1.2), needs="elbencho"))
    return Comparison(work, "op/s", partial(ops_per_s, bench, path, *ours), peers)


def ops_per_s(bench: Bench, target: Path, *flags: Word) -> float:
    return float(bench.results("disk", target, *flags)[0]["ops_per_s"])


@case("disk.randread", needs=["fio", "g++"])
def random_reads(bench: Bench) -> Iterator[Comparison]:
    yield cached_reads(bench, "4 KiB random read, cached, psync", "randread", 4096, 1.15, 0.97)


@case("disk.smallread", needs=["fio", "g++"])
def small_reads(bench: Bench) -> Iterator[Comparison]:
    yield cached_reads(bench, "512 B sequential read, cached", "read", 512, 1.4, 0.95)


@case("disk.uring", needs=["fio", "g++"])
def uring_reads(bench: Bench) -> Iterator[Comparison]:
    work = "4 KiB random read, cached, io_uring, depth 32"
    yield cached_reads(bench, work, "uring", 4096, 1.25, 0.97)


@case("disk.libaio", needs=["fio"])
def libaio_reads(bench: Bench) -> Iterator[Comparison]:
    path = make_file(bench, "1g")
    ours = f"--tests randread --block 4k --cache warm --duration {SECONDS}s"
    ours += " --engine libaio --depth 32"
    usual = [f"--filename={path}", "--rw=randread", "--bs=4k", "--invalidate=0", *FOR_A_TIME]
    usual += ["--ioengine=libaio", "--iodepth=32"]

    def with_fio(*flags: str) -> float:
        return float(fio(bench, *usual, *flags)["read"]["iops"])

    yield Comparison(
        "4 KiB random read, cached, libaio, depth 32",
        "op/s",
        partial(ops_per_s, bench, path, *ours.split()),
        [
            Peer("fio", with_fio, at_least(1.1)),
            Peer("fio, in batches", partial(with_fio, *IN_BATCHES), at_least(1.1)),
        ],
    )


def touch_free_memory() -> None:
    """A virtual machine hands idle memory back, and whoever uses it next pays to fetch it."""
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE
    mmap.mmap(-1, 1280 * MIB, flags=flags).close()


@case("disk.tmpfs", needs=["fio", "g++"], needs_root=True)
def tmpfs_writes(bench: Bench) -> Iterator[Comparison]:
    directory = bench.memory_directory()
    path = directory / "data"
    bare = bench.compile("file_loop.cc", "-luring")

    def with_lockstep() -> float:
        touch_free_memory()
        return bench.value("disk", directory, "--tests", "write", "--size", "1g")

    def with_fio() -> float:
        touch_free_memory()
        # By default fio allocates every page before its clock starts.
        flags = "--rw=write --bs=1m --size=1g --refill_buffers --fallocate=none --unlink=1"
        return float(fio(bench, f"--filename={path}", *flags.split())["write"]["bw_bytes"])

    def with_bare_loop() -> float:
        touch_free_memory()
        rate = float(bench.run(bare, "write", path, MIB, 0).stdout) * MIB
        path.unlink()
        return rate

    def with_elbencho() -> float:
        touch_free_memory()
        flags = ("-w", "-b", "1m", "-s", "1g", "--blockvarpct", 100, path)
        rate = elbencho(bench, "MiB/s [last]", *flags) * MIB
        path.unlink()
        return rate

    yield Comparison(
        "1 MiB writes of unique data to tmpfs",
        "B/s",
        with_lockstep,
        [
            Peer("fio, `refill_buffers`", with_fio, at_least(1.1)),
            Peer("bare loop, one constant buffer", with_bare_loop, at_least(0.9)),
            Peer("elbencho", with_elbencho, at_least(1.2), needs="elbencho"),
        ],
    )


@case("disk.null", needs=["fio"])
def null_engine(bench: Bench) -> Iterator[Comparison]:
    directory = bench.directory()
    ours = f"--tests read --engine null --block 4k --size 64m --cache warm --duration {SECONDS}s"
    theirs = ("--ioengine=null", "--rw=read", "--bs=4k", "--size=64m", *FOR_A_TIME)
    yield Comparison(
        "null engine",
        "op/s",
        partial(ops_per_s, bench, directory, *ours.split()),
        [
            Peer("fio", lambda: float(fio(bench, *theirs)["read"]["iops"]), at_least(3)),
            Peer("50 ns an operation", lambda: 1e9 / 50, at_least(1)),
        ],
    )


@case("disk.released")
def null_engine_beside_the_release(bench: Bench) -> Iterator[Comparison]:
    if "RELEASED_SOURCE" not in os.environ:
        raise Unavailable("needs RELEASED_SOURCE; see tests/extended/released-programs")
    released = Path(os.environ["RELEASED_SOURCE"], "build", "bin", "lockstep")
    directory = bench.directory()

    def with_release(flags: list[str]) -> float:
        out = bench.run(released, "disk", directory, *flags, "--json", "-").stdout
        return float(json.loads(out)["results"][0]["ops_per_s"])

    for test, order in (("read", "sequential"), ("randread", "random")):
        flags = [*NULL_ENGINE, "--tests", test, "--block", "4k"]
        yield Comparison(
            f"null engine, {order}",
            "op/s",
            partial(ops_per_s, bench, directory, *flags),
            [Peer("the last release", partial(with_release, flags), at_least(0.95))],
        )


@case("disk.shapes")
def cost_of_shapes(bench: Bench) -> Iterator[Comparison]:
    directory = bench.directory()

    def ns_each(*shape: str, more_ns: float = 0) -> float:
        flags = [*NULL_ENGINE, "--tests", "randread", *shape]
        return 1e9 / ops_per_s(bench, directory, *flags) + more_ns

    plain = partial(ns_each, "--block", "4k", more_ns=15)
    for shape in ("4k:70+64k:30", "4k --skew zipf:1.2", "4k --skew hot:20:80"):
        yield Comparison(
            f"null engine, `--block {shape}`",
            "ns",
            partial(ns_each, "--block", *shape.split()),
            [Peer("plain random order and 15 ns", plain, at_most(1))],
        )


@case("disk.direct", needs=["fio"])
def direct_reads(bench: Bench) -> Iterator[Comparison]:
    path = make_file(bench, "256m")
    ours = f"--tests randread --block 4k --direct --duration {SECONDS}s".split()
    theirs = (f"--filename={path}", "--rw=randread", "--bs=4k", "--direct=1", *FOR_A_TIME)
    our_cpu_ns: list[float] = []
    fio_cpu_ns: list[float] = []
    our_rates: list[float] = []
    fio_rates: list[float] = []

    def with_lockstep() -> float:
        result = bench.results("disk", path, *ours)[0]
        worker = result["hosts"][0]["workers"][0]
        our_cpu_ns.append(worker["cpu_seconds"] * 1e9 / worker["ops"])
        our_rates.append(result["ops_per_s"])
        return our_rates[-1]

    def with_fio() -> float:
        job = fio(bench, *theirs)
        fio_rates.append(job["read"]["iops"])
        fio_cpu_ns.append((job["usr_cpu"] + job["sys_cpu"]) / 100 * 1e9 / fio_rates[-1])
        return fio_rates[-1]

    work = "4 KiB random read, direct"
    yield Comparison(work, "op/s", with_lockstep, [Peer("fio", with_fio)])
    # The other rows read the same rounds again.
    slowest, fastest = min(fio_rates), max(fio_rates)
    bounds = [
        Peer("fio's slowest round", lambda: slowest, at_least(1)),
        Peer("fio's fastest round", lambda: fastest, at_most(1)),
    ]
    yield Comparison(f"{work}: agreement", "op/s", partial(median, our_rates), bounds)
    cpu_peer = Peer("fio", partial(fio_cpu_ns.pop, 0), at_most(1))
    yield Comparison(f"{work}: CPU an operation", "ns", partial(our_cpu_ns.pop, 0), [cpu_peer])


@case("disk.accuracy", needs=["fio", "mkfs.ext4"], needs_root=True)
def capped_disk(bench: Bench) -> Iterator[Accuracy]:
    # The rig names its mount in SLOW_DIR; every tool then works in ".".
    rig = (bench.lab / "with-slow-disk", 100, "sh", "-c", 'cd "$SLOW_DIR" && exec "$@"', "sh")

    def with_lockstep(test: str, *flags: str) -> float:
        sizes = ("--threads", "4", "--size", "96m")
        return bench.value("disk", ".", "--tests", test, *sizes, *flags, under=rig)

    def with_fio(test: str, *flags: str) -> float:
        sizes = ("--numjobs=4", "--size=96m", "--bs=1m")
        return float(fio(bench, f"--rw={test}", *sizes, *flags, under=rig)[test]["bw_bytes"])

    yield Accuracy(
        "capped disk, 4 writers",
        "B/s",
        100 * MIB,
        {
            "Lockstep": partial(with_lockstep, "write"),
            "Lockstep, `--direct`": partial(with_lockstep, "write", "--direct"),
            "fio": partial(with_fio, "write"),
            "fio, `end_fsync`": partial(with_fio, "write", "--end_fsync=1"),
            "fio, `direct`": partial(with_fio, "write", "--direct=1"),
        },
        most_rounds=3,
    )
    yield Accuracy(
        "capped disk, 4 readers",
        "B/s",
        100 * MIB,
        {"Lockstep": partial(with_lockstep, "read"), "fio": partial(with_fio, "read")},
    )
