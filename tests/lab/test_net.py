"""Network tests between hosts in namespaces, over links whose true behaviour is known."""

import re
import subprocess
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from harness import Agents, Outcome, lockstep, run, start, wait_until
from harness.checks import holds_in_the_median_of_three
from harness.network import (
    MBIT,
    PAYLOAD_SHARE,
    Cluster,
    add_host,
    cap,
    drop,
    iperf3_rate,
    named,
    on,
    pairs,
    sh,
    shares_of_iperf3,
)

# The rig has hosts 1 to 3 on a bridge, and caps host 1 both ways.
pytestmark = [pytest.mark.rig("with-capped-link", "200mbit"), pytest.mark.time_limit(480)]

BANDWIDTH = ("--tests", "bandwidth", "--duration", "300ms")


def has_device(host: int, device: str) -> bool:
    return run("ip", "-n", f"nl-{host}", "link", "show", device, status=None).status == 0


def culprits(outcome: Outcome) -> list[tuple[str, list[int]]]:
    return named(outcome, "slow-host", "slow-link", "oversubscribed")


@pytest.mark.timed
def test_a_capped_host_matches_iperf3_and_is_named_alone(agents: Agents) -> None:
    cluster = Cluster(agents, 1, 2, 3)

    def iperf3():
        return {"iperf3": iperf3_rate(2, 1, "-C", "reno")}  # BBR makes so short a run uneven.

    def mesh():
        outcome = cluster.net("--tests", "bandwidth", "--duration", "700ms", "--congestion", "reno")
        assert culprits(outcome) == [("slow-host", [1])], outcome.stdout
        return {ends: pair["value"] for ends, pair in pairs(outcome).items() if 1 in ends}

    def incast():
        outcome = cluster.net("--tests", "bandwidth", "--duration", "2s", "--pattern", "incast")
        assert set(pairs(outcome)) == {(2, 1), (3, 1)}
        return {"incast": outcome.results[0]["value"]}

    shares = shares_of_iperf3(lambda: iperf3() | mesh() | incast())
    assert list(shares.values()) == pytest.approx([1] * 5, rel=0.03), shares


@pytest.mark.timed
def test_a_cap_on_one_direction_of_one_pair_is_that_link(agents: Agents) -> None:
    add_host(4)
    # The healthy pairs are capped too, so that no figure depends on who gets the CPU.
    for host in (3, 4):
        cap(f"nl-{host}", "nl-eth", "200mbit")
    sh("""tc -n nl-2 qdisc add dev nl-eth root handle 1: htb default 2
        tc -n nl-2 class add dev nl-eth parent 1: classid 1:2 htb rate 200mbit quantum 1514
        tc -n nl-2 class add dev nl-eth parent 1: classid 1:1 htb rate 50mbit quantum 1514
        tc -n nl-2 filter add dev nl-eth parent 1: u32 match ip dst 10.77.0.3 flowid 1:1""")
    cluster = Cluster(agents, 2, 3, 4)
    assert culprits(cluster.net(*BANDWIDTH)) == [("slow-link", [2, 3])]


@pytest.mark.timed
def test_eight_hosts_with_equal_caps_give_no_finding(agents: Agents) -> None:
    for host in range(4, 9):
        add_host(host)
    for host in range(1, 9):
        cap(f"nl-{host}", "nl-eth", "100mbit")
        cap("nl-sw", f"nl-p{host}", "100mbit")
    cluster = Cluster(agents, *range(1, 9))

    def check(timing):
        outcome = cluster.net(*BANDWIDTH)
        assert len(pairs(outcome)) == 56
        with timing:
            assert outcome.results[0]["value"] == pytest.approx(
                100 * MBIT * PAYLOAD_SHARE, rel=0.05
            )
            assert "retransmits" not in outcome.findings()
        # Two are about the test's own short rounds, and a pause makes TCP send again.
        assert outcome.findings() <= {"short-run", "late-start", "retransmits"}

    holds_in_the_median_of_three(check)


@pytest.mark.timed
def test_pairs_that_are_slow_only_together_share_an_uplink(agents: Agents) -> None:
    sh("""ip -n nl-sw link add nl-rack up type bridge
        ip -n nl-sw link add nl-up type veth peer name nl-down
        ip -n nl-sw link set nl-up master nl-br up
        ip -n nl-sw link set nl-down master nl-rack up""")
    cap("nl-sw", "nl-up", "100mbit")
    add_host(4, "nl-rack")
    add_host(5, "nl-rack")
    cluster = Cluster(agents, 2, 3, 4, 5)
    # Which pair gets the larger part, and by how much, changes from round to round.
    for _ in range(5):
        outcome = cluster.net(*BANDWIDTH, "--pattern", "bisect")
        assert [code for code, _ in culprits(outcome)] == ["oversubscribed"], outcome.stdout


def test_an_unreachable_pair_is_named_and_the_rest_are_measured(agents: Agents) -> None:
    drop(2, "ip saddr 10.77.0.1 tcp dport 7441")
    outcome = Cluster(agents, 1, 2, 3).net("--tests", "rtt", "--duration", "50ms", status=1)
    assert [ends for ends, pair in pairs(outcome).items() if pair.get("value") is None] == [(1, 2)]
    assert len(pairs(outcome)) == 6
    assert "10.77.0.1:7440 -> 10.77.0.2:7440 is unreachable" in outcome.stderr


@pytest.mark.timed
def test_injected_loss_is_measured_and_placed_on_the_path(agents: Agents) -> None:
    drop(3, "udp dport 7441 numgen inc mod 50 == 49")
    cluster = Cluster(agents, 2, 3)
    udp = ("--tests", "bandwidth", "--protocol", "udp", "--no-offload", "--pattern", "fanout")
    # A busy machine needs longer to send enough.
    for seconds in (1, 4, 16):
        outcome = cluster.net(*udp, "--block", 200, "--rate", "80000iops", "--duration", seconds)
        evidence = outcome.results[0]["evidence"]
        if evidence["datagrams"] >= 50_000:
            break
    assert evidence["datagrams"] >= 50_000
    assert 0.015 <= evidence["path_loss_share"] <= 0.025
    assert "loss" in outcome.findings()


@pytest.mark.timed
def test_udp_paced_below_the_cap_loses_next_to_nothing(agents: Agents) -> None:
    cluster = Cluster(agents, 1, 2)

    def check(timing):
        udp = ("--protocol", "udp", "--rate", "160mbit", "--duration", "1s")
        for pair in pairs(cluster.net("--tests", "bandwidth", *udp)).values():
            with timing:
                assert pair["evidence"]["loss_share"] < 0.001
                assert pair["value"] == pytest.approx(160 * MBIT, rel=0.03)

    holds_in_the_median_of_three(check)


@pytest.mark.timed
def test_load_fills_the_queue_and_shows_in_the_round_trip(agents: Agents) -> None:
    rtt = ("--tests", "rtt", "--pattern", "incast", "--duration", "500ms", "--congestion", "reno")
    cluster = Cluster(agents, 1, 2)

    def check(timing):
        idle = cluster.net(*rtt).results[0]["value"]
        loaded = cluster.net(*rtt, "--load").results[0]
        assert loaded["ops"] < 550
        with timing:
            assert loaded["value"] > max(2e6, 5 * idle)

    holds_in_the_median_of_three(check)


@pytest.mark.timed
def test_an_added_delay_reads_as_ping_reads_it(agents: Agents, tmp_path: Path) -> None:
    with ExitStack() as running:
        for host in (2, 3):
            plug = tmp_path / str(host)
            switch = ("vde_switch", "--sock", plug, "--tap", "far")
            running.enter_context(start(*on(host), *switch, stdin=subprocess.PIPE))
            wait_until((plug / "ctl").exists, "the switch")
            wait_until(partial(has_device, host, "far"), "the tap")
            sh(f"ip -n nl-{host} addr add 10.88.0.{host}/24 dev far")
            sh(f"ip -n nl-{host} link set far up")
        wire = f"{tmp_path / '2'}:{tmp_path / '3'}"
        running.enter_context(start("wirefilter", "-d", "40", "-v", wire, stdin=subprocess.PIPE))
        ping = (*on(2), "ping", "-n", "-i", "0.05", "10.88.0.3")
        wait_until(lambda: run(*ping, "-c", "1", "-W", "1", status=None).status == 0, "the wire")
        cluster = Cluster(agents, 2, 3)

        # The wire is a process, and a busy machine adds to all but the shortest round trips.
        def check(protocol, timing):
            times_ms = re.findall(r"time=([\d.]+)", run(*ping, "-c", "6").stdout)
            truth_ns = min(map(float, times_ms)) * 1e6
            assert truth_ns > 76e6
            rtt = ("--tests", "rtt", "--pattern", "fanout", "--duration", "700ms")
            (result,) = cluster.net(*rtt, "--protocol", protocol, "--network", "far").results
            with timing:
                assert result["latency_ns"]["min"] == pytest.approx(truth_ns, rel=0.05)

        for protocol in ("tcp", "udp", "icmp"):
            holds_in_the_median_of_three(partial(check, protocol))


def test_ipv6_and_second_addresses_carry_every_protocol(agents: Agents, tmp_path: Path) -> None:
    for host in (2, 3):
        sh(f"ip -n nl-{host} addr add fd77::{host}/64 dev nl-eth nodad")
        sh(f"ip -n nl-{host} addr add 10.77.0.1{host}/24 dev nl-eth")
    sh("ip netns exec nl-2 sh -c 'echo 0 0 > /proc/sys/net/ipv4/ping_group_range'")
    cluster = Cluster(agents, 2, 3)
    for protocol in ("tcp", "udp", "icmp"):
        outcome = cluster.net(
            "--protocol", protocol, "--network", "fd77::/64", "--duration", "50ms"
        )
        assert all(result["value"] > 0 for result in outcome.results)
    assert set(outcome.results[0]["method"]["icmp_socket"].split(" | ")) == {"raw", "unprivileged"}

    # Left to itself, the kernel would answer these from each host's first address.
    hosts = tmp_path / "hosts"
    hosts.write_text("10.77.0.2 data=10.77.0.12\n10.77.0.3 data=10.77.0.13\n")
    drop(3, "ip daddr 10.77.0.3 udp dport 7441")
    udp = ("--tests", "rtt", "--protocol", "udp", "--duration", "50ms")
    outcome = lockstep("net", "--hostfile", hosts, "--insecure", *udp, under=on(3))
    assert all(pair["value"] > 0 for pair in outcome.results[0]["pairs"])


def test_icmp_says_what_it_needs() -> None:
    powerless = [*on(2), "setpriv", "--bounding-set", "-net_raw"]
    outcome = lockstep("net", "--protocol", "icmp", under=powerless, status=1)
    assert "ping_group_range" in outcome.stderr


def test_a_mesh_of_64_hosts_is_whole(agents: Agents) -> None:
    for host in range(4, 65):
        add_host(host)
    # Namespaces share the kernel's table of neighbours, which holds only 1,024 that it learns.
    for host in range(1, 65):
        known = "".join(
            f"neigh replace 10.77.0.{peer} lladdr 02:00:00:00:00:{peer:02x} dev nl-eth\n"
            for peer in range(1, 65)
        )
        own = f"link set nl-eth address 02:00:00:00:00:{host:02x}\n"
        sh(f"printf '{own}{known}' | ip -n nl-{host} -batch -")
    cluster = Cluster(agents, *range(1, 65))
    outcome = cluster.net("--tests", "rtt")
    assert sum(pair["value"] > 0 for pair in pairs(outcome).values()) == 64 * 63
    assert outcome.json["elapsed_s"] < 60
    assert len(outcome.stdout.splitlines()) < 40
