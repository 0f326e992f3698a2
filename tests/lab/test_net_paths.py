"""Long paths, racks, several routes and large datagrams, between hosts in namespaces."""

import os
import random

import pytest

from harness import ROOT, lockstep, start
from harness.checks import holds_in_the_median_of_three
from harness.network import MBIT, PAYLOAD_SHARE, Cluster, add_host, cap, named, on, pairs, sh

pytestmark = [pytest.mark.rig("with-capped-link", "100mbit"), pytest.mark.timed]
extended = pytest.mark.extended

STREAM = ("--tests", "bandwidth", "--pattern", "fanout")
TRIES = int(os.environ.get("LOCKSTEP_TRIES", 1))


def messages(outcome):
    findings = outcome.results[0].get("findings", [])
    # Rounds this short, by a dozen agents on a few CPUs, can start unevenly.
    return [f["message"] for f in findings if f["code"] not in ("short-run", "late-start")]


@pytest.mark.parametrize(
    ("round_trip_ms", "congestion"),
    [
        pytest.param(ms, name, marks=[] if (ms, name) == (150, "cubic") else [extended])
        for ms in (20, 70, 150)
        for name in ("cubic", "default")
    ],
)
def test_a_long_path_is_measured_after_its_ramp(agents, round_trip_ms, congestion):
    sh("for port in 2 3; do ip -n nl-sw link set nl-p$port nomaster; done")
    cap("nl-2", "nl-eth", "100mbit", queue="300ms")
    line = ("ip", "netns", "exec", "nl-sw", ROOT / "tests/lab/delay-line", "nl-p2", "nl-p3")
    chosen = () if congestion == "default" else ("--congestion", congestion)
    cluster = Cluster(agents, 2, 3)

    def check(timing):
        outcome = cluster.net(*STREAM, *chosen)
        (result,) = outcome.results
        print(f"{result['value'] / MBIT:.1f} Mbit/s after {result['evidence']['ramp_s']} s")
        assert "leaves out the first" in outcome.stdout
        with timing:
            assert result["value"] == pytest.approx(100 * MBIT * PAYLOAD_SHARE, rel=0.05)
            assert result["evidence"]["ramp_bytes_per_s"] < 1.01 * result["value"]

    with start("nice", "-n", "-15", *line, round_trip_ms / 2):
        holds_in_the_median_of_three(check)


def test_a_short_path_has_no_ramp_but_for_a_warm_up(agents):
    cluster = Cluster(agents, 1, 2)
    plain = cluster.net(*STREAM, "--duration", "300ms").results[0]
    assert "ramp_s" not in plain["evidence"]

    def check(timing):
        warm = cluster.net(*STREAM, "--duration", "500ms", "--warmup", "400ms").results[0]
        times = (warm["evidence"]["ramp_s"], warm["window_s"])
        with timing:
            assert times == pytest.approx((0.4, 0.5), abs=0.02)
            assert warm["value"] == pytest.approx(100 * MBIT * PAYLOAD_SHARE, rel=0.1)

    holds_in_the_median_of_three(check)


def make_racks(agents, tmp_path):
    """Hosts 11 to 22, four to a rack, each on a link of 60 Mbit/s."""
    lines = []
    for place, rack in enumerate("abc"):
        sh(f"""ip -n nl-sw link add rack-{rack} up type bridge
            ip -n nl-sw link add up-{rack} type veth peer name down-{rack}
            ip -n nl-sw link set up-{rack} master rack-{rack} up
            ip -n nl-sw link set down-{rack} master nl-br up""")
        for host in range(11 + 4 * place, 15 + 4 * place):
            add_host(host, f"rack-{rack}")
            cap(f"nl-{host}", "nl-eth", "60mbit")
            lines.append(f"10.77.0.{host}:7440 rack={rack}\n")
    (tmp_path / "hosts").write_text("".join(lines))
    return Cluster(agents, *range(11, 23))


@pytest.mark.parametrize("labelled", [True, pytest.param(False, marks=extended)])
def test_a_capped_uplink_is_named_once(agents, tmp_path, labelled):
    cluster = make_racks(agents, tmp_path)
    for port in ("up-b", "down-b"):
        cap("nl-sw", port, "24mbit")
    if labelled:
        cluster.where = ("--hostfile", str(tmp_path / "hosts"), "--insecure")
    outcome = cluster.net("--tests", "bandwidth", "--duration", "400ms", "--congestion", "cubic")
    assert len(messages(outcome)) == 1, outcome.stdout
    (said,) = messages(outcome)
    assert said.startswith("all 64 slow pairs cross ")
    if labelled:
        assert "into or out of rack b" in said
        assert named(outcome, "slow-link") == [("slow-link", [15, 16, 17, 18])]
    else:
        assert "and the group of 10.77.0.15:7440, 10.77.0.16:7440" in said


def make_four_routes():
    """Between the hosts 2 and 3, through the routers nl-r2 and nl-r3."""
    for own in (2, 3):
        sh(f"""ip netns add nl-r{own}
            ip netns exec nl-r{own} sysctl -q net.ipv4.ip_forward=1 \
                net.ipv4.fib_multipath_hash_policy=3 net.ipv4.fib_multipath_hash_fields=0x37
            ip -n nl-r{own} link add host up type veth peer name far netns nl-{own}
            ip -n nl-r{own} addr add 10.{own}.0.1/24 dev host
            ip -n nl-{own} addr add 10.{own}.0.{own}/24 dev far
            ip -n nl-{own} link set far up
            ip -n nl-{own} route add 10.{5 - own}.0.0/24 via 10.{own}.0.1""")
    for way in range(4):
        sh(f"ip -n nl-r2 link add way{way} type veth peer name way{way} netns nl-r3")
        for own in (2, 3):
            sh(f"""ip -n nl-r{own} addr add 10.9.{way}.{own}/24 dev way{way}
                ip -n nl-r{own} link set way{way} up""")
    for own in (2, 3):
        hops = " ".join(f"nexthop via 10.9.{way}.{5 - own}" for way in range(4))
        sh(f"ip -n nl-r{own} route add 10.{5 - own}.0.0/24 {hops}")


def lose(where, percent):
    rule = f"{where} numgen random mod 100 lt {percent} drop;"
    sh(f"""ip netns exec nl-r2 nft 'flush ruleset; table ip faults {{
        chain lossy {{ type filter hook forward priority 0; {rule} }}; }}'""")


@pytest.mark.parametrize("seed", range(TRIES))
def test_one_lossy_route_of_four_is_found_and_even_loss_is_not(agents, seed):
    draw = random.Random(seed)
    make_four_routes()
    cluster = Cluster(agents, 2, 3)
    command = ("--tests", "rtt", "--pattern", "fanout", "--network", "far", "--duration", "100ms")
    healthy = cluster.net(*command)
    assert healthy.results[0]["evidence"]["pairs_with_routes_probed"] == 1
    assert messages(healthy) == []
    lose(f'oifname "way{draw.randrange(4)}"', draw.randint(4, 30))
    (said,) = messages(cluster.net(*command))
    assert "of 32 source ports lose" in said
    lose("ip protocol udp", 4)
    assert messages(cluster.net(*command)) == []


def test_a_slow_route_is_told_from_a_slow_pair(agents):
    make_four_routes()
    for own in (2, 3):
        cap(f"nl-{own}", "far", "100mbit")
    # The first flow takes the slow route, and so does any later one from the same port.
    sh("""ip netns exec nl-r2 nft 'table ip faults {
        set first { type inet_service; size 1; flags dynamic; }
        chain slow { type filter hook forward priority 0;
            ip saddr 10.2.0.2 tcp dport 7441 add @first { tcp sport };
            ip saddr 10.2.0.2 tcp sport @first limit rate over 1 mbytes/second drop; }; }'""")
    outcome = Cluster(agents, 2, 3).net(
        "--tests", "bandwidth", "--network", "far", "--duration", "600ms"
    )
    assert any("slow from some source ports only" in said for said in messages(outcome))
    assert named(outcome, "slow-link", "oversubscribed") == [("slow-link", [2, 3])]


def test_a_flood_of_large_datagrams_is_named_and_spoils_no_later_test(agents):
    sh("""ip netns exec nl-1 sysctl -q net.ipv4.ipfrag_time=4
        ip netns exec nl-1 sysctl -q net.ipv4.ipfrag_low_thresh=200000
        ip netns exec nl-1 sysctl -q net.ipv4.ipfrag_high_thresh=400000""")
    cluster = Cluster(agents, 1, 2)
    udp = ("--tests", "bandwidth", "--protocol", "udp", "--pattern", "incast")
    flood = cluster.net(*udp, "--block", "20k", "--duration", "2s")
    (said,) = messages(flood)
    assert "split into fragments" in said
    paced = cluster.net(*udp, "--block", "20k", "--rate", "50mbit", "--duration", "1s")
    assert pairs(paced)[2, 1]["value"] == pytest.approx(50 * MBIT, rel=0.1)
    (said,) = messages(cluster.net(*udp, "--no-offload", "--duration", "1s"))
    assert "only what got through a flood" in said


def test_too_few_hosts_are_refused():
    outcome = lockstep("net", "--local", 2, "--min-hosts", 3, status=1, save=False, under=on(2))
    assert "found 2 hosts, and --min-hosts asks for 3" in outcome.stderr
