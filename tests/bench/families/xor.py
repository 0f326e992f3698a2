"""`lockstep xor` beside dd, which only reads."""

import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from frame import Bench, Comparison, Peer, at_least, case

MIB = 2**20


def make_file(bench: Bench, mebibytes: int) -> Path:
    path = bench.directory() / "data"
    noise = os.urandom(MIB)
    with path.open("wb") as file:
        for _ in range(mebibytes):
            file.write(noise)
        os.fsync(file.fileno())
    return path


def whole_command_rate(bench: Bench, path: Path, cold: bool, *command: str | Path) -> float:
    """By the time that a user waits, so Lockstep pays for starting its agent."""
    if cold:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    began = time.monotonic()
    bench.run(*command)
    return path.stat().st_size / (time.monotonic() - began)


@case("xor.cached")
def cached(bench: Bench) -> Iterator[Comparison]:
    path = make_file(bench, 2048)
    timed = partial(whole_command_rate, bench, path, False)
    with_dd = partial(timed, "dd", f"if={path}", "of=/dev/null", "bs=1M")
    yield Comparison(
        "`xor` of a cached 2 GiB file",
        "B/s",
        lambda: bench.value("xor", path),
        [Peer("`dd bs=1M`", with_dd, at_least(1.5))],
    )
    yield Comparison(
        "the same, start-up included",
        "B/s",
        partial(timed, bench.program, "xor", path),
        [Peer("`dd bs=1M`", with_dd, at_least(1.4))],
    )


@case("xor.cold")
def cold(bench: Bench) -> Iterator[Comparison]:
    path = make_file(bench, 1024)
    timed = partial(whole_command_rate, bench, path, True)
    yield Comparison(
        "`xor` of a cold 1 GiB file, start-up included",
        "B/s",
        partial(timed, bench.program, "xor", path),
        [Peer("`dd bs=1M`", partial(timed, "dd", f"if={path}", "of=/dev/null", "bs=1M"))],
    )
