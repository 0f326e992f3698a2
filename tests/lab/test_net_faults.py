"""Paths that die, drop large packets or take another interface, between hosts in namespaces."""

import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness import Agents, Json, Keys, Outcome, host_list, lockstep, run, start
from harness.network import Cluster, add_host, drop, named, on, pairs, sh, stop_dropping

pytestmark = [pytest.mark.rig("with-capped-link", "300mbit"), pytest.mark.timed]

NEW_CODES = ("mtu", "path-failed", "wrong-interface")
ONE_PAIR = ("--pattern", "fanout")
STREAM = ("--tests", "bandwidth", *ONE_PAIR)
TEST_TRAFFIC = "ip saddr 10.77.0.1 th sport != 7440"


def message(outcome: Outcome, code: str) -> str:
    (found,) = (f for f in outcome.results[0]["findings"] if f["code"] == code)
    return str(found["message"])


def set_mtu(mtu: int, *hosts: int) -> None:
    for host in hosts:
        sh(f"ip -n nl-{host} link set nl-eth mtu {mtu}; ip -n nl-sw link set nl-p{host} mtu {mtu}")


def make_black_hole(*hosts: int) -> None:
    """The first host's port drops what every interface sends, with no offload to slip through."""
    set_mtu(9000, *hosts)
    sh(f"ip -n nl-sw link set nl-p{hosts[0]} mtu 1500")
    for host in hosts:
        sh(f"ip -n nl-{host} link set nl-eth gso_max_segs 1")


@pytest.mark.parametrize(
    "options",
    [
        "--tests bandwidth --streams 2",
        "--tests bandwidth --protocol udp --rate 20mbit",
        "--tests connect --rate 200iops",
    ],
)
def test_an_outage_is_placed_and_timed(agents: Agents, options: str) -> None:
    command = ("net", *options.split(), *ONE_PAIR, "--duration", "3.5s")
    with Cluster(agents, 1, 2).during(2, *command) as running:
        drop(2, TEST_TRAFFIC)
        began = time.monotonic()
        time.sleep(2)
        stop_dropping(2)
        lasted = time.monotonic() - began
    outcome = running.result()
    assert named(outcome, *NEW_CODES, "slow-link") == [("path-failed", [1, 2])]
    assert "then recovered" in message(outcome, "path-failed")
    evidence = pairs(outcome)[1, 2]["evidence"]
    assert evidence["outage_at_s"] == pytest.approx(0.6, abs=0.5)
    # TCP itself would try again only after 3 s.
    assert evidence["outage_s"] == pytest.approx(lasted, abs=0.4)


def test_a_path_that_stays_dead_fails_a_check_that_its_figure_passes(
    agents: Agents, tmp_path: Path
) -> None:
    plan = tmp_path / "plan.toml"
    plan.write_text("""
        [[test]]
        family = "net"
        tests = "bandwidth"
        pattern = "fanout"
        duration = "2s"
        [[check]]
        test = "net.bandwidth"
        at-least = "1mbit"
    """)
    with Cluster(agents, 1, 2).during(2, "run", plan, status=3) as running:
        drop(2, TEST_TRAFFIC)
    outcome = running.result()
    assert "did not recover" in message(outcome, "path-failed")
    assert "path-failed" in outcome.json["checks"][0]["detail"]


def test_a_frozen_agent_is_not_blamed_on_the_path(agents: Agents) -> None:
    cluster = Cluster(agents, 1, 2)
    with cluster.during(2, "net", *STREAM, "--duration", "2.5s") as running:
        runner = int(run("pgrep", "-P", cluster.agents[0].process.pid).stdout)
        os.kill(runner, signal.SIGSTOP)
        time.sleep(1.4)
        os.kill(runner, signal.SIGCONT)
    assert named(running.result(), *NEW_CODES, "stalled") == [("stalled", [1, 2])]


def test_one_small_port_names_its_host_and_the_control_connection_survives(
    agents: Agents, keys: Keys
) -> None:
    add_host(4)
    make_black_hole(2, 1, 3, 4)
    started = [
        agents.start(listen=f"10.77.0.{host}:7440", under=on(host), key=keys.agent)
        for host in (1, 2, 3, 4)
    ]
    where = ("--hosts", host_list(started), "--key", keys.controller)
    outcome = lockstep("net", "--tests", "mtu", *where, under=on(4))
    assert len(pairs(outcome)) == 12
    for ends, pair in pairs(outcome).items():
        assert pair["value"] == pytest.approx(1500 if 2 in ends else 9000, abs=4)
    assert named(outcome, *NEW_CODES) == [("mtu", [2])]
    assert outcome.json["elapsed_s"] < 10


def test_a_stream_into_a_black_hole_says_so(agents: Agents) -> None:
    make_black_hole(2, 3)
    outcome = Cluster(agents, 2, 3).net(*STREAM, "--duration", "600ms", status=1)
    said = "packets over 1,500 bytes are dropped between 10.77.0.2:7440 and 10.77.0.3:7440"
    assert said in message(outcome, "mtu")
    assert said in outcome.stderr
    assert named(outcome, "path-failed", "slow-link") == []


def test_a_host_with_a_smaller_mtu_is_named_over_ipv6_despite_loss(agents: Agents) -> None:
    set_mtu(9000, 1, 3)
    for host in (1, 2, 3):
        sh(f"ip -n nl-{host} addr add fd77::{host}/64 dev nl-eth nodad")
    drop(3, "udp dport 7441 numgen inc mod 5 == 2")
    outcome = Cluster(agents, 1, 2, 3).net("--tests", "mtu", "--network", "fd77::/64")
    for ends, pair in pairs(outcome).items():
        assert pair["value"] == pytest.approx(1500 if 2 in ends else 9000, abs=4)
    assert named(outcome, *NEW_CODES) == [("mtu", [2])]
    assert "nl-eth of 10.77.0.2:7440 has MTU 1,500" in message(outcome, "mtu")


def test_a_router_that_refuses_large_datagrams_is_not_called_unreachable(agents: Agents) -> None:
    sh("""ip -n nl-2 link add far type veth peer name far netns nl-1
        ip -n nl-1 link add near mtu 1300 type veth peer name far mtu 1300 netns nl-3
        ip -n nl-2 addr add 10.2.0.2/24 dev far; ip -n nl-1 addr add 10.2.0.1/24 dev far
        ip -n nl-3 addr add 10.3.0.3/24 dev far; ip -n nl-1 addr add 10.3.0.1/24 dev near
        for host in 1 2 3; do ip -n nl-$host link set far up; done; ip -n nl-1 link set near up
        ip -n nl-2 route add 10.3.0.0/24 via 10.2.0.1; ip -n nl-3 route add 10.2.0.0/24 via 10.3.0.1
        ip netns exec nl-1 sysctl -q net.ipv4.ip_forward=1""")
    udp = ("--protocol", "udp", "--rate", "10mbit", "--network", "far", "--duration", "300ms")
    outcome = Cluster(agents, 2, 3).net(*STREAM, *udp, status=1)
    assert "lower --block to 1272" in outcome.stderr
    assert "unreachable" not in outcome.stderr
    assert named(outcome, *NEW_CODES) == [("mtu", [2, 3])]


def add_second_interfaces(arp_ignore: int) -> None:
    for host in (2, 3):
        sh(f"""ip -n nl-sw link add nl-q{host} type veth peer name eth1 netns nl-{host}
            ip -n nl-sw link set nl-q{host} master nl-br up
            ip -n nl-{host} addr add 10.77.0.1{host}/24 dev eth1
            ip -n nl-{host} link set eth1 up
            ip netns exec nl-{host} sysctl -q net.ipv4.conf.all.arp_ignore={arp_ignore}
            ip netns exec nl-{host} sysctl -q net.ipv4.conf.all.arp_announce=2""")


def counted(host: int, way: str) -> int:
    return int(sh(f"ip netns exec nl-{host} cat /sys/class/net/eth1/statistics/{way}_bytes"))


SECOND_INTERFACE = (*STREAM, "--network", "eth1", "--rate", "80mbit", "--duration", "300ms")


def test_the_named_one_of_two_interfaces_on_a_subnet_is_measured(agents: Agents) -> None:
    add_second_interfaces(arp_ignore=1)
    outcome = Cluster(agents, 2, 3).net(*SECOND_INTERFACE)
    result: Json = outcome.results[0]
    assert min(counted(2, "tx"), counted(3, "rx")) >= result["bytes"] > 1e6
    assert result["evidence"]["interface_sent_bytes"] >= result["bytes"]
    assert named(outcome, *NEW_CODES) == []


def test_traffic_that_arrives_by_another_interface_is_flagged(agents: Agents) -> None:
    add_second_interfaces(arp_ignore=0)
    # As when the first interface answers ARP for the second's address.
    first = sh("ip netns exec nl-3 cat /sys/class/net/nl-eth/address").strip()
    for device in ("nl-eth", "eth1"):
        sh(f"ip -n nl-2 neigh replace 10.77.0.13 lladdr {first} dev {device}")
    outcome = Cluster(agents, 2, 3).net(*SECOND_INTERFACE)
    assert counted(3, "rx") < outcome.results[0]["bytes"] / 2
    assert ("wrong-interface", [3]) in named(outcome, *NEW_CODES)
    assert "received by nl-eth, not by eth1" in outcome.stdout


def test_a_healthy_mesh_gives_none_of_these_findings(agents: Agents) -> None:
    tests = ("--tests", "rtt,bandwidth,connect,mtu", "--duration", "100ms")
    outcome = Cluster(agents, 1, 2, 3).net(*tests, "--network", "nl-eth")
    assert outcome.result("net.mtu")["value"] == 1500
    assert not outcome.findings() & set(NEW_CODES)


def test_a_watch_names_when_and_where_latency_and_loss_changed(
    agents: Agents, tmp_path: Path
) -> None:
    add_host(4)
    series = tmp_path / "watch.csv"
    watch = ("net", "--tests", "watch", "--rate", "50iops", "--interval", "500ms")
    cluster = Cluster(agents, 1, 2, 3, 4)
    with cluster.during(2, *watch, "--duration", "7s", "--series", series) as running:
        time.sleep(2)
        drop(3, "udp dport 7441 numgen inc mod 5 == 0")
        # A queue that is kept full, and has room for every probe.
        sh("tc -n nl-sw qdisc replace dev nl-p2 root tbf rate 50mbit burst 32kb limit 16mb")
        with start(*on(1), "ping", "-qf", "-l", 6, "-s", 30000, "-w", 6, "10.77.0.2"):
            running.result()
    outcome = running.result()
    found = named(outcome, *NEW_CODES, "latency-changed", "loss")
    assert found == [("latency-changed", [2]), ("loss", [3])]
    for code in ("latency-changed", "loss"):
        began = re.search(r"from (\S+) s to the end", message(outcome, code))
        assert began
        assert float(began[1]) == pytest.approx(2.6, abs=1.2)
    assert series.read_text().count(",net.watch,") >= 14


def test_the_congestion_profile_shows_a_queue_that_the_probes_share(agents: Agents) -> None:
    """Every host's traffic leaves by one capped port."""
    sh("tc -n nl-2 qdisc add dev lo root tbf rate 100mbit burst 64kb limit 16mb")
    sh("ip -n nl-2 link set lo mtu 1500")
    profile = ("profile", "congestion", "--quick", "--local", 6, "--duration", "700ms")
    outcome = lockstep(*profile, under=on(2))
    idle = outcome.result("net.rtt", company="alone")["latency_ns"]
    loaded = outcome.result("net.rtt", company="together")["latency_ns"]
    assert idle["p50"] < 2e6 < loaded["p50"]
    row = next(line for line in outcome.stdout.splitlines() if "probes: net.rtt  " in line)
    assert f" {loaded['p99'] / idle['p99']:.2f} " in row
    assert row.endswith(f" {loaded['mean'] / idle['mean']:.2f}")
    assert "company-left" not in outcome.findings()


def test_a_timetable_measures_again_a_pair_that_missed_its_turn(agents: Agents) -> None:
    hosts = [agents.start(listen="10.77.0.2:0", under=on(2)) for _ in range(16)]
    hosts.append(agents.start(listen="10.77.0.3:0", under=on(3)))
    # The first echo, which is not timed, outlasts a turn.
    sh("tc -n nl-3 qdisc add dev nl-eth root tbf rate 8mbit burst 4kb limit 1mb")
    options = ("--tests", "rtt", "--sample", 3, "--block", "32k", "--duration", "20ms")
    outcome = lockstep("net", "--hosts", host_list(hosts), "--insecure", *options, under=on(2))
    (result,) = outcome.results
    far = [pair for pair in result["pairs"] if hosts[-1].address in (pair["from"], pair["to"])]
    assert far
    assert all(pair["value"] > 20e6 for pair in far)
    assert "so they had another" in outcome.stdout
