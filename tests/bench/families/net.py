"""`lockstep net` beside iperf3 and sockperf, on loopback."""

import json
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from functools import partial

from frame import Bench, Comparison, Peer, Unavailable, at_least, at_most, case

SECONDS = 2
LOOPBACK = "127.0.0.1"
ONE_WAY = ("net", "--pattern", "fanout", "--duration", f"{SECONDS}s")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


def serve(bench: Bench, port: int, *command: str | int) -> subprocess.Popen[str]:
    """Starts a server, and returns once it listens."""
    server = bench.start(*command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    for _ in range(200):
        if bench.run("ss", "-Hltun", f"sport = {port}").stdout:
            return server
        time.sleep(0.02)
    raise Unavailable(f"{command[0]} did not listen")


def iperf3_bit_rate(bench: Bench, *options: str) -> float:
    """Counted at the receiver, as Lockstep's is."""
    port = free_port()
    serve(bench, port, "iperf3", "--server", "--one-off", "-B", LOOPBACK, "-p", port)
    report = bench.run("iperf3", "-c", LOOPBACK, "-p", port, "-t", SECONDS, "--json", *options)
    return float(json.loads(report.stdout)["end"]["sum_received"]["bits_per_second"])


def own_bit_rate(bench: Bench, *options: str) -> float:
    return 8 * bench.value(*ONE_WAY, "--tests", "bandwidth", *options)


def sockperf_median_ns(bench: Bench, *options: str) -> float:
    port = free_port()
    both = ("-i", LOOPBACK, "-p", str(port), *options)
    server = serve(bench, port, "sockperf", "server", *both)
    report = bench.run("sockperf", "ping-pong", *both, "--full-rtt", "-m", 64, "-t", SECONDS)
    # A polling server would take a CPU from the next contender.
    server.kill()
    server.wait()
    return 1000 * float(re.findall(r"percentile 50\.000 =\s*([\d.]+)", report.stdout)[0])


@case("net.tcp", needs=["iperf3", "ss"])
def tcp(bench: Bench) -> Iterator[Comparison]:
    iperf3 = partial(iperf3_bit_rate, bench)
    yield Comparison(
        "one TCP stream",
        "bit/s",
        partial(own_bit_rate, bench),
        [
            Peer("`iperf3`", iperf3, at_least(1.5)),
            Peer("`iperf3 -Z -l 1M`", partial(iperf3, "-Z", "-l", "1M"), at_least(0.97)),
        ],
    )


@case("net.udp", needs=["iperf3", "ss"])
def udp(bench: Bench) -> Iterator[Comparison]:
    iperf3 = partial(iperf3_bit_rate, bench, "-u", "-b", "0", "-l", "1400")
    own = partial(own_bit_rate, bench, "--protocol", "udp")
    name = "`iperf3 -u -b 0 -l 1400`"
    yield Comparison("1,400-byte UDP", "bit/s", own, [Peer(name, iperf3, at_least(5))])
    yield Comparison(
        "1,400-byte UDP, `--no-offload`",
        "bit/s",
        partial(own, "--no-offload"),
        [Peer(name, iperf3)],
    )


@case("net.rtt", needs=["sockperf", "ss"])
def rtt(bench: Bench) -> Iterator[Comparison]:
    for how, ours, theirs in (("blocking", [], []), ("polling", ["--poll"], ["--nonblocked"])):
        sockperf = partial(sockperf_median_ns, bench, "--tcp", *theirs)
        yield Comparison(
            f"median TCP round trip, {how}",
            "ns",
            partial(bench.value, *ONE_WAY, "--tests", "rtt", *ours),
            [Peer("`sockperf --full-rtt`", sockperf, at_most(1.05))],
        )
