"""`lockstep net` beside iperf3 and sockperf, on loopback and on a capped link."""

import json
import re
import shlex
import socket
import subprocess
import time
from collections.abc import Iterator
from functools import partial

from frame import Accuracy, Bench, Comparison, Peer, Unavailable, at_least, at_most, case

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
            Peer("`iperf3 -Z -l 1M`", partial(iperf3, "-Z", "-l", "1M"), at_least(1)),
        ],
    )
    yield Comparison(
        "one TCP stream, `--no-zerocopy`",
        "bit/s",
        partial(own_bit_rate, bench, "--no-zerocopy"),
        [Peer("`iperf3`", iperf3)],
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


def across_the_cap(bench: Bench, server: str, client: str) -> str:
    """What a client prints, with its server behind a 200 Mbit/s link. Both use port 7440."""
    script = f"""ip netns exec nl-1 {server} >/dev/null 2>&1 &
        until ip netns exec nl-1 ss -Hlt 'sport = 7440' | grep -q .; do sleep 0.02; done
        ip netns exec nl-2 sh -c {shlex.quote(client)}"""
    return bench.run(bench.lab / "with-capped-link", "200mbit", "sh", "-c", script).stdout


@case("net.accuracy", needs=["iperf3", "fio", "ss", "tc"], needs_root=True)
def capped_link(bench: Bench) -> Iterator[Accuracy]:
    agent = f"{shlex.quote(str(bench.agent))} --insecure"

    def with_lockstep(flags: str = "") -> float:
        client = f"""{agent} >/dev/null 2>&1 &
            until ss -Hlt 'sport = 7440' | grep -q .; do sleep 0.02; done
            {shlex.quote(str(bench.program))} {" ".join(ONE_WAY)} --tests bandwidth {flags} \
                --hosts 10.77.0.2,10.77.0.1 --insecure --json -"""
        return 8 * float(json.loads(across_the_cap(bench, agent, client))["results"][0]["value"])

    def with_iperf3(end: str) -> float:
        client = f"iperf3 -c 10.77.0.1 -p 7440 -t {SECONDS} --json"
        report = json.loads(across_the_cap(bench, "iperf3 --server -p 7440", client))
        return float(report["end"][end]["bits_per_second"])

    def with_fio(flags: str = "") -> float:
        both = "fio --name=bench --ioengine=net --port=7440 --bs=64k --size=1t"
        sender = f"--rw=write --hostname=10.77.0.1 --runtime={SECONDS} --output-format=json"
        out = across_the_cap(bench, f"{both} --rw=read --listen", f"{both} {sender} {flags}")
        return 8 * float(json.loads(out[out.index("{") :])["jobs"][0]["write"]["bw_bytes"])

    yield Accuracy(
        "capped link, TCP",
        "bit/s",
        # What the headers leave of each frame.
        200e6 * 1448 / 1514,
        {
            "Lockstep": with_lockstep,
            "Lockstep, `--streams 4`": partial(with_lockstep, "--streams 4"),
            "iperf3, at the sender": partial(with_iperf3, "sum_sent"),
            "iperf3, at the receiver": partial(with_iperf3, "sum_received"),
            "fio": with_fio,
            "fio, `ramp_time`": partial(with_fio, "--ramp_time=1"),
        },
        most_rounds=3,
    )
