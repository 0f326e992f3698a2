"""Hosts in the namespaces of the rig with-capped-link."""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median

from harness.agents import Agents, host_list
from harness.commands import Json, Outcome, lockstep, run, start
from harness.waiting import wait_until

MBIT = 1e6 / 8
# What is left of a link for TCP's payload, after every header.
PAYLOAD_SHARE = 1448 / 1514


def sh(command: str) -> str:
    return run("sh", "-ec", command).stdout


def on(host: int) -> list[str]:
    """Real hosts have CPUs of their own, so these go before the machine's other work."""
    return ["nice", "-n", "-15", "ip", "netns", "exec", f"nl-{host}"]


def add_host(host: int, bridge: str = "nl-br") -> None:
    sh(f"""ip netns add nl-{host}
        ip -n nl-sw link add nl-p{host} type veth peer name nl-eth netns nl-{host}
        ip -n nl-sw link set nl-p{host} master {bridge} up
        ip -n nl-{host} addr add 10.77.0.{host}/24 dev nl-eth
        ip -n nl-{host} link set nl-eth up
        ip -n nl-{host} link set lo up""")


def cap(namespace: str, device: str, rate: str, queue: str = "20ms") -> None:
    bucket = f"tbf rate {rate} burst 64kb latency {queue}"
    sh(f"tc -n {namespace} qdisc replace dev {device} root {bucket}")


def drop(host: int, match: str) -> None:
    """Drops what arrives at the host and matches."""
    chain = f"chain in {{ type filter hook input priority 0; {match} drop; }}"
    run(*on(host), "nft", f"table inet faults {{ {chain}; }}")


def stop_dropping(host: int) -> None:
    run(*on(host), "nft", "delete table inet faults")


def iperf3_rate(source: int, sink: int, *options: str, seconds: int = 1) -> float:
    with start(*on(sink), "iperf3", "--server", "--one-off"):
        wait_until(lambda: ":5201" in run(*on(sink), "ss", "-ltn").stdout, "iperf3 to listen")
        client = ("iperf3", "-c", f"10.77.0.{sink}", "-t", seconds, "--json")
        report = run(*on(source), *client, *options).stdout
    return float(json.loads(report)["end"]["sum_received"]["bits_per_second"]) / 8


def shares_of_iperf3(read_rates: Callable[[], dict[object, float]]) -> dict[object, float]:
    """Each named rate over the one named "iperf3", from three rounds of readings.

    A pause spoils one reading, iperf3's as easily as ours, so each has a median of its own.
    """
    rounds = [read_rates() for _ in range(3)]
    print(rounds)
    rates = {name: median(readings[name] for readings in rounds) for name in rounds[0]}
    truth = rates.pop("iperf3")
    return {name: rate / truth for name, rate in rates.items()}


def number(name: str) -> int:
    return int(name.removesuffix(":7440").rpartition(".")[2])


def pairs(outcome: Outcome) -> dict[tuple[int, int], Json]:
    return {(number(p["from"]), number(p["to"])): p for p in outcome.results[0]["pairs"]}


def named(outcome: Outcome, *codes: str) -> list[tuple[str, list[int]]]:
    """The first result's findings that have one of the codes, with their hosts."""
    findings = [f for f in outcome.results[0].get("findings", []) if f["code"] in codes]
    return [(f["code"], [number(host) for host in f.get("hosts", [])]) for f in findings]


class Cluster:
    """An agent on each of the hosts, and a controller on the last."""

    def __init__(self, agents: Agents, *hosts: int) -> None:
        self.agents = [
            agents.start(listen=f"10.77.0.{host}:7440", under=on(host)) for host in hosts
        ]
        self.where = ("--hosts", host_list(self.agents), "--insecure")
        self.under = on(hosts[-1])

    def lockstep(self, *arguments: object, status: int = 0) -> Outcome:
        return lockstep(*arguments, *self.where, under=self.under, status=status, timeout=110)

    def net(self, *options: object, status: int = 0) -> Outcome:
        return self.lockstep("net", *options, status=status)

    @contextmanager
    def during(self, host: int, *arguments: object, status: int = 0) -> Iterator[Future[Outcome]]:
        """Runs a command, and enters half a second after the host has begun its test traffic."""
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(self.lockstep, *arguments, status=status)
            flows = (
                *on(host),
                "ss",
                "-Htun",
                "state",
                "established",
                "( sport 7441 or dport 7441 )",
            )
            wait_until(lambda: running.done() or run(*flows).stdout, "a flow")
            time.sleep(0.5)
            yield running
