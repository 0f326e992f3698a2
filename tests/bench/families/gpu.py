"""The gpu family beside clpeak, on the first device of the first OpenCL platform."""

import re
from collections.abc import Iterator
from functools import partial

from frame import Bench, Comparison, Peer, at_least, at_most, case

FIRST = ("--device-type", "any", "--devices", "0")


def clpeak(bench: Bench, test: str, lines: str) -> float:
    """The best of the figures on those lines, which clpeak gives in units of 10^9."""
    out = bench.run("clpeak", "-p", 0, "-d", 0, "--use-event-timer", test).stdout
    return 1e9 * max(map(float, re.findall(rf"(?m)^\s*(?:{lines})\s*: ([\d.]+)", out)))


@case("gpu.flops", needs=["clpeak"])
def flops(bench: Bench) -> Iterator[Comparison]:
    for name, test, lines in (("f32", "sp", r"float\d*"), ("f64", "dp", r"double\d*")):
        work = ("--tests", "flops", "--case", name)
        peers = [Peer("clpeak", partial(clpeak, bench, f"--compute-{test}", lines), at_least(0.95))]
        (tried,) = bench.results("gpu", *FIRST, *work, "--duration", "10ms")
        if tried["hosts"][0]["devices"][0]["name"].startswith(("pthread", "cpu")):
            own = partial(bench.value, "cpu", *work)
            peers.append(Peer("`lockstep cpu`, the processor's peak", own, at_most(1.05)))
        ours = partial(bench.value, "gpu", *FIRST, *work)
        yield Comparison(f"{name} multiply-adds", "FLOP/s", ours, peers)


@case("gpu.transfers", needs=["clpeak"])
def transfers(bench: Bench) -> Iterator[Comparison]:
    for test, call in (("upload", "enqueueWriteBuffer"), ("download", "enqueueReadBuffer")):
        peer = partial(clpeak, bench, "--transfer-bandwidth", f"{call}(?: non-blocking)?")
        ours = partial(bench.value, "gpu", *FIRST, "--tests", test, "--size", "512m")
        yield Comparison(f"{test} of 512 MiB", "B/s", ours, [Peer("clpeak", peer, at_least(0.95))])
