"""`lockstep iozone` beside IOzone itself, cell by cell."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from frame import Bench, Comparison, Peer, case, within
from frame.bench import Unavailable, Word

# The table's columns.
WRITES = (0, 1, 5, 7, 9, 10)
READS = (2, 3, 4, 6, 8, 11, 12)


def cells(bench: Bench, size: str, path: Path, *program: Word) -> tuple[float, float]:
    """The geometric means of the cells that write and of those that read, in bytes a second."""
    out = bench.run(*program, "-a", "-n", size, "-g", size, "-f", path).stdout
    rows = [line.split()[2:] for line in out.splitlines() if re.fullmatch(r"( +\d+){15}\s*", line)]
    writes, reads = (
        geometric_mean(1024 * int(row[column]) for row in rows for column in columns)
        for columns in (WRITES, READS)
    )
    return writes, reads


def compare_size(bench: Bench, size: str, name: str) -> Iterator[Comparison]:
    if "Lockstep" in bench.run("iozone", "-v").stdout:
        raise Unavailable("the iozone on the PATH is Lockstep's; put IOzone's own before it")
    path = bench.directory() / "data"
    our_reads: list[float] = []
    their_reads: list[float] = []

    def with_lockstep() -> float:
        writes, reads = cells(bench, size, path, bench.program, "iozone")
        our_reads.append(reads)
        return writes

    def with_iozone() -> float:
        writes, reads = cells(bench, size, path, "iozone")
        their_reads.append(reads)
        return writes

    work = f"`iozone -a`, {name} file"
    peer = Peer("IOzone", with_iozone, within(0.15))
    yield Comparison(f"{work}: writes", "B/s", with_lockstep, [peer])
    # The reads are of the same rounds.
    peer = Peer("IOzone", partial(their_reads.pop, 0), within(0.15))
    yield Comparison(f"{work}: reads", "B/s", partial(our_reads.pop, 0), [peer])


@case("iozone.small", needs=["iozone"])
def small_cells(bench: Bench) -> Iterator[Comparison]:
    yield from compare_size(bench, "64k", "64 KiB")
    yield from compare_size(bench, "1m", "1 MiB")


@case("iozone.large", needs=["iozone"])
def large_cells(bench: Bench) -> Iterator[Comparison]:
    yield from compare_size(bench, "8m", "8 MiB")
