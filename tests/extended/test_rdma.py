"""RDMA on soft-RoCE. It changes the machine's network, so `networks` runs it in the guest."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import host_list, lockstep, run, start, wait_until
from harness.network import MBIT, sh

pytestmark = [
    pytest.mark.time_limit(900),
    pytest.mark.skipif(not Path("/run/io/guest").exists(), reason="needs with-full-kernel"),
]

ADAPTERS = (1, 2, 3)
VERBS = ("write", "read", "send")
ONE_PAIR = ("--pattern", "fanout", "--clients", 2)
STREAM = ("--tests", "bandwidth", "--rate", "16mbit")


@pytest.fixture(scope="module", autouse=True)
def fabric():
    """Three adapters on a bridge. Soft-RoCE knows no namespaces, so rules send packets outside."""
    sh("""modprobe -a crc32_generic rdma_rxe ib_uverbs veth bridge sch_tbf
        ip rule add pref 100 lookup local; ip rule del pref 0
        sysctl -q net.ipv4.conf.all.accept_local=1 net.ipv4.conf.all.arp_ignore=1
        ip netns add fabric; ip -n fabric link add switch up type bridge""")
    for own in ADAPTERS:
        sh(f"""ip link add roce{own} mtu 9000 type veth peer name port{own} mtu 9000 netns fabric
            ip -n fabric link set port{own} master switch up
            ip addr add 10.9.0.{own}/24 dev roce{own}; ip link set roce{own} up
            ip route add 10.9.0.0/24 dev roce{own} table {own}
            rdma link add rxe{own} type rxe netdev roce{own}""")
        for peer in set(ADAPTERS) - {own}:
            sh(f"ip rule add pref 10 iif lo from 10.9.0.{own} to 10.9.0.{peer} lookup {own}")
    sh("chmod 666 /dev/infiniband/*")
    yield
    for own in ADAPTERS:
        sh(f"rdma link del rxe{own}; ip link del roce{own}")
    sh("ip netns del fabric; ip rule add pref 0 lookup local; ip rule del pref 100")
    sh("while ip rule del pref 10 2>/dev/null; do :; done")


class Fabric:
    """An agent for each adapter."""

    def __init__(self, agents, directory):
        self.agents = agents.start_many(len(ADAPTERS))
        self.names = [agent.address for agent in self.agents]
        self.file = directory / "hosts"
        lines = (f"{name} data=10.9.0.{own}\n" for own, name in enumerate(self.names, 1))
        self.file.write_text("".join(lines))

    def net(self, *options, status=0):
        where = ("--hostfile", self.file, "--insecure", "--protocol", "rdma")
        return lockstep("net", *where, *options, status=status, timeout=400)

    def struck(self, fault, *options, status=0):
        """Runs the test, and calls `fault` once a megabyte of it has crossed."""

        def crossed():
            return int(Path("/sys/class/net/roce2/statistics/rx_bytes").read_text())

        before = crossed()
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(self.net, *options, status=status)
            wait_until(lambda: running.done() or crossed() > before + 1e6, "RDMA traffic")
            fault()
        return running.result()


@pytest.fixture
def hosts(agents, tmp_path):
    return Fabric(agents, tmp_path)


def blamed(result, code):
    return [finding["hosts"] for finding in result["findings"] if finding["code"] == code]


def test_every_verb_keeps_its_pace_and_the_counters_agree(hosts):
    outcome = hosts.net(*STREAM, *ONE_PAIR, "--verb", ",".join(VERBS), "--queue-pairs", 2)
    for verb in VERBS:
        result = outcome.result("net.bandwidth", verb=verb)
        print(f"{verb}: paced at 16 Mbit/s, {result['value'] / MBIT:.2f}")
        assert result["value"] == pytest.approx(16 * MBIT, rel=0.03)
        sender = result["hosts"][0]["evidence"]
        assert sender["rdma_sent_packets"] * 4096 == pytest.approx(result["bytes"], rel=0.1)
        assert result["method"]["rdma_device"] == "rxe1 | rxe2"
        assert result["method"]["rdma_gid_type"] == "RoCE v2"
    assert not outcome.findings()
    assert "Gb/sec" in outcome.json["hosts"][0]["inventory"]["rdma.rxe1:1.rate"]


def perftest(program, *options):
    """The figures of its one row."""
    command = (program, "-F", "-x", 1, "-d", "rxe1", *options)
    with start(*command):
        wait_until(lambda: sh("ss -Htln sport 18515"), "perftest to listen")
        lines = run(*command, "127.0.0.1").stdout.splitlines()
    heading = next(place for place, line in enumerate(lines) if "#bytes" in line)
    return [float(word) for word in lines[heading + 1].split()]


@pytest.mark.parametrize("verb", VERBS)
def test_figures_agree_with_perftest(agents, verb):
    """On one adapter: at full speed the bridge reorders packets, and neither tool is steady."""
    where = ("--hosts", host_list(agents.start_many(2)), "--insecure", "--rdma-device", "rxe1")
    command = ("net", *where, "--protocol", "rdma", *ONE_PAIR, "--verb", verb, "--duration", "2s")
    speeds, trips = [], []
    for _ in range(5):
        speed = perftest(f"ib_{verb}_bw", "-D", 3)[3] * 2**20
        # Only for a read does perftest give the whole trip.
        trip = perftest(f"ib_{verb}_lat", "-s", 64, "-n", 5000)[4] * (
            1e3 if verb == "read" else 2e3
        )
        outcome = lockstep(*command)
        speeds.append(outcome.result("net.bandwidth")["value"] / speed)
        trips.append(outcome.result("net.rtt")["value"] / trip)
    for name, ratios in (("bandwidth", speeds), ("round trip", trips)):
        print(f"{verb} {name}, times perftest's:", *(f"{ratio:.2f}" for ratio in sorted(ratios)))
    assert statistics.median(speeds) >= 0.9
    assert statistics.median(trips) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize(
    ("pattern", "count"), [("ring", 3), ("incast", 2), ("bisect", 1), ("all-to-all", 6)]
)
def test_each_pattern_adds_up(hosts, pattern, count):
    (result,) = hosts.net("--tests", "bandwidth", "--rate", "8mbit", "--pattern", pattern).results
    assert len(result["pairs"]) == count
    assert result["value"] == pytest.approx(count * 8 * MBIT, rel=0.1)


def test_a_host_behind_a_slow_port_is_named_at_its_true_rate(hosts):
    sh("tc -n fabric qdisc add dev port3 root tbf rate 4mbit burst 16kb limit 4mb")
    try:
        (result,) = hosts.net(*STREAM, "--block", "16k", "--depth", 8, "--duration", "2s").results
    finally:
        sh("tc -n fabric qdisc del dev port3 root")
    assert blamed(result, "slow-host") == [[hosts.names[2]]]
    slow = [pair["value"] for pair in result["pairs"] if pair["to"] == hosts.names[2]]
    assert slow == pytest.approx([4 * MBIT] * 2, rel=0.08)


def test_a_peer_that_is_killed_is_named(hosts):
    options = (*STREAM, *ONE_PAIR, "--duration", "60s")
    outcome = hosts.struck(hosts.agents[1].process.kill, *options, status=1)
    assert f"{hosts.names[1]}: dead" in outcome.stderr
    assert outcome.json["elapsed_s"] < 30


def test_an_outage_is_placed(hosts):
    def cut():
        sh("""ip -n fabric link set port2 nomaster; sleep 2
            ip -n fabric link set port2 master switch""")

    (result,) = hosts.struck(cut, *STREAM, *ONE_PAIR, "--duration", "6s").results
    assert blamed(result, "path-failed") == [sorted(hosts.names[:2])]
    assert result["pairs"][0]["evidence"]["outage_s"] == pytest.approx(2.3, abs=1)


def test_a_port_that_drops_large_packets_is_named(hosts):
    sh("ip -n fabric link set port2 mtu 1500")
    try:
        outcome = hosts.net(*STREAM, "--duration", "300ms", status=1)
    finally:
        sh("ip -n fabric link set port2 mtu 9000")
    assert blamed(outcome.results[0], "mtu") == [[hosts.names[1]]]
    assert "packets that carry 4,096 bytes are dropped" in outcome.stderr


def test_hosts_with_no_path_between_them_are_told_so(hosts):
    sh("ip -n fabric link set port2 nomaster")
    try:
        outcome = hosts.net("--tests", "rtt", *ONE_PAIR, status=1)
    finally:
        sh("ip -n fabric link set port2 master switch")
    assert f"-> {hosts.names[1]} is unreachable" in outcome.stderr
    assert "one fabric" in outcome.stderr


def local(*options, **checks):
    """Both agents see every adapter."""
    return lockstep("net", "--protocol", "rdma", *STREAM, *ONE_PAIR, *options, **checks)


def test_several_adapters_are_measured_rail_by_rail_and_one_that_is_down_is_named():
    sh("ip -n fabric link set port3 down")
    try:
        time.sleep(2)
        outcome = local("--duration", "2s")
        assert [result["params"]["rail"] for result in outcome.results] == ["rxe1", "rxe2"]
        assert "rxe3:1 is down" in outcome.stdout
        assert "rxe3:1 is down; check its cable" in local("--rdma-device", "rxe3", status=2).stderr
        assert "rxe3:1 is down" in local("--rdma-device", "rxe1,rxe3", status=1).stderr
    finally:
        sh("ip -n fabric link set port3 up")
        time.sleep(2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--rdma-device mlx5_0", "rxe1:1, rxe2:1"),
        ("--rdma-device rxe1,rex2", "no host has the RDMA device rex2"),
        ("--rdma-gid 77", "no such GID"),
        ("--network lo", "no RDMA port has an address"),
        ("--verb send --depth 16384", "--depth 16384 is beyond rxe1"),
    ],
)
def test_bad_input_gets_one_line(options, cause):
    last_line = local(*options.split(), status=2).stderr.splitlines()[-1]
    assert cause in last_line


def test_a_low_memlock_limit_names_its_host(agents):
    limited = ("prlimit", "--memlock=65536", "setpriv", "--bounding-set=-ipc_lock")
    both = [agents.start(), agents.start(under=limited)]
    errors = local("--hosts", host_list(both), "--insecure", status=2).stderr
    assert f"{both[1].address}: cannot pin RDMA" in errors
    assert "ulimit -l" in errors
