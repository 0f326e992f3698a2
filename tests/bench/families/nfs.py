"""Reads over nfs://, beside a bare libnfs loop, from NFS-Ganesha on loopback."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from frame import Bench, Comparison, Peer, at_least, case

SIZE = 64 << 20
SECONDS = 2


def beside_a_server(bench: Bench, arguments: str) -> list[str | Path]:
    """A prefix that starts a server, then runs the words after it as `arguments` arranges them."""
    return [bench.lab / "with-nfs-server", "sh", "-c", arguments]


def lockstep_rate(bench: Bench, block: int, depth: int, by_cpu: bool) -> float:
    [read] = bench.results(
        *("disk", "--tests", "read", "--size", SIZE, "--block", block, "--depth", depth),
        *("--duration", SECONDS),
        under=beside_a_server(bench, '"$0" "$@" "$NFS3_URL"'),
    )
    cpu_s = read["hosts"][0]["workers"][0]["cpu_seconds"]
    return float(read["bytes"] / cpu_s if by_cpu else read["value"])


def bare_rate(bench: Bench, loop: Path, block: int, depth: int, by_cpu: bool) -> float:
    prefix = beside_a_server(bench, '"$0" "$NFS3_URL" "$@"')
    return float(bench.run(*prefix, loop, SIZE, block, depth, SECONDS).stdout.split()[by_cpu])


@case("nfs.read", needs=["ganesha.nfsd", "rpcbind", "nfs-ls"], needs_root=True)
def reads(bench: Bench) -> Iterator[Comparison]:
    loop = bench.compile("nfs_loop.cc", "-lnfs")
    for name, block, depth in (("1 MiB", 1 << 20, 8), ("4 KiB", 4096, 16)):
        for by_cpu in (False, True):
            bare = partial(bare_rate, bench, loop, block, depth, by_cpu)
            yield Comparison(
                f"nfs:// reads of {name}, depth {depth}{', for each CPU second' * by_cpu}",
                "B/s",
                partial(lockstep_rate, bench, block, depth, by_cpu),
                [Peer("bare libnfs loop", bare, at_least(1.5 if by_cpu else 0.95))],
            )
