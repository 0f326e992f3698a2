"""Small files beside a bare loop of system calls, in memory so that no device hides the tool."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from frame import Bench, Comparison, Peer, at_least, case

from families.disk import elbencho, touch_free_memory

FILES = 50_000
BYTES = 4096


@case("files.small", needs=["g++"], needs_root=True)
def small_files(bench: Bench) -> Iterator[Comparison]:
    bare = bench.compile("tree_loop.cc")
    memory = bench.memory_directory()

    def in_fresh_directory(measure: Callable[[Path], float]) -> float:
        touch_free_memory()
        with tempfile.TemporaryDirectory(dir=memory) as directory:
            return measure(Path(directory))

    def with_lockstep(test: str, directory: Path) -> float:
        flags = f"--tests {test} --files {FILES} --size {BYTES} --per-directory 1000 --cache warm"
        return float(bench.results("files", directory, *flags.split())[0]["ops_per_s"])

    def with_bare_loop(test: str, directory: Path) -> float:
        return float(bench.run(bare, test, directory, FILES, BYTES).stdout)

    def with_elbencho(directory: Path) -> float:
        flags = f"-d -w -n {FILES // 1000} -N 1000 -s {BYTES} -b {BYTES}"
        return elbencho(bench, "entries/s [last]", *flags.split(), directory)

    for test, work in (("write", "creating 4 KiB files"), ("read", "reading them, shuffled")):
        loop = partial(in_fresh_directory, partial(with_bare_loop, test))
        peers = [Peer("bare loop", loop, at_least(0.95))]
        if test == "write":
            theirs = partial(in_fresh_directory, with_elbencho)
            peers.append(Peer("elbencho", theirs, at_least(1.4), needs="elbencho"))
        ours = partial(in_fresh_directory, partial(with_lockstep, test))
        yield Comparison(f"{work}, on tmpfs", "op/s", ours, peers)
