"""The mem, cpu and os families beside likwid-bench, perf bench and plain programs."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from frame import Bench, Comparison, Peer, Unavailable, at_least, at_most, case

CPUS = sorted(os.sched_getaffinity(0))
THREADS = len(CPUS)
ONE_CPU = CPUS[-1]


def likwid_suffix() -> str:
    flags = Path("/proc/cpuinfo").read_text().split()
    if "avx512f" in flags:
        return "avx512_fma"
    if "fma" in flags:
        return "avx_fma"
    raise Unavailable("likwid-bench's kernels need an x86 CPU with FMA")


def number_in(text: str, pattern: str) -> float:
    found = re.search(pattern, text)
    if found is None:
        raise ValueError(f"no {pattern!r} in {text!r}")
    return float(found[1])


def likwid(bench: Bench, kernel: str, size: str, iterations: int, figure: str) -> float:
    group = f"N:{size}:{THREADS}"
    out = bench.run("likwid-bench", "-t", kernel, "-w", group, "-i", iterations).stdout
    return 1e6 * number_in(out, rf"{figure}:\s+([\d.]+)")


def perf_bench_ns(bench: Bench, *arguments: str | int) -> float:
    out = bench.run("taskset", "-c", ONE_CPU, "perf", "bench", *arguments).stdout
    return 1e3 * number_in(out, r"([\d.]+) usecs/op")


@case("mem.triad", needs=["likwid-bench"])
def triad(bench: Bench) -> Iterator[Comparison]:
    total = 1_200_000_000
    plain = bench.compile("triad.cc", "-O3", "-fopenmp")
    with_openmp = ["env", f"OMP_NUM_THREADS={THREADS}", "OMP_PROC_BIND=true", str(plain)]
    # The AVX-512 twin with streaming stores has no _fma in its name.
    kernel = "stream_mem_" + likwid_suffix().replace("512_fma", "512")
    work = ["--tests", "triad", "--threads", str(THREADS), "--total-size", str(total)]
    openmp = Peer(
        "OpenMP, `-O3 -march=native`", lambda: float(bench.run(*with_openmp, total // 24, 1).stdout)
    )
    yield Comparison(
        f"triad over 1.2 GB, {THREADS} threads",
        "B/s",
        partial(bench.value, "mem", *work),
        [
            replace(openmp, target=at_least(1.2)),
            Peer(
                f"`likwid-bench -t {kernel}`",
                partial(likwid, bench, kernel, "1200MB", 40, "MByte/s"),
                at_least(0.97),
            ),
        ],
    )
    cached = partial(bench.value, "mem", *work, "--stores", "cached")
    yield Comparison("the same, `--stores cached`", "B/s", cached, [openmp])


@case("cpu.flops", needs=["likwid-bench"])
def flops(bench: Bench) -> Iterator[Comparison]:
    kernel = "peakflops_" + likwid_suffix()
    peer = partial(likwid, bench, kernel, f"{16 * THREADS}kB", 700_000, "MFlops/s")
    yield Comparison(
        f"f64 multiply-adds, {THREADS} threads",
        "FLOP/s",
        partial(bench.value, "cpu", "--tests", "flops", "--case", "f64", "--threads", THREADS),
        [
            Peer(f"`likwid-bench -t {kernel}`", peer, at_least(0.97)),
            Peer("the same, as a ceiling", peer, at_most(1.1)),
        ],
    )


@case("cpu.linpack")
def linpack(bench: Bench) -> Iterator[Comparison]:
    order = 5000
    direct = bench.compile("dgesv.cc", "-l:libopenblas.so.0")
    command = ["env", f"OPENBLAS_NUM_THREADS={THREADS}", str(direct), str(order)]
    yield Comparison(
        f"dense solve of order {order}, {THREADS} threads",
        "FLOP/s",
        partial(bench.value, "cpu", "--tests", "linpack", "--order", order, "--threads", THREADS),
        [Peer("`dgesv`", lambda: float(bench.run(*command).stdout), at_least(0.95))],
    )


def agreeing_with_perf(bench: Bench, *arguments: str | int) -> list[Peer]:
    peer = partial(perf_bench_ns, bench, *arguments)
    return [
        Peer(f"`perf bench {arguments[0]} {arguments[1]}`", peer, at_most(1.15)),
        Peer("the same, as a floor", peer, at_least(0.85)),
    ]


@case("os.syscall", needs=["perf", "taskset"])
def syscall(bench: Bench) -> Iterator[Comparison]:
    yield Comparison(
        "getppid",
        "ns",
        partial(bench.value, "os", "--tests", "syscall", "--case", "getppid", "--cpus", ONE_CPU),
        agreeing_with_perf(bench, "syscall", "basic", "-l", 3_000_000),
    )


@case("os.switch", needs=["perf", "taskset"])
def switch(bench: Bench) -> Iterator[Comparison]:
    def round_trip_ns(kind: str) -> float:
        """What perf reports: two switches, with the pipes' cost left in."""
        (result,) = bench.results("os", "--tests", "switch", "--case", kind, "--cpus", ONE_CPU)
        return 2 * (float(result["value"]) + float(result["evidence"]["pipe_cost_ns"]))

    for kind, flags in (("process", []), ("thread", ["--threaded"])):
        yield Comparison(
            f"round trip through two pipes on one CPU, by {kind}",
            "ns",
            partial(round_trip_ns, kind),
            agreeing_with_perf(bench, "sched", "pipe", "-l", 100_000, *flags),
        )
