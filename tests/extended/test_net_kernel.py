"""Bonds and delay, which need modules. `networks` runs it in the guest."""

import time

import pytest

from harness.network import Cluster, named, pairs, sh

pytestmark = [pytest.mark.rig("with-capped-link", "300mbit"), pytest.mark.time_limit(900)]


def test_streams_are_shown_across_the_members_of_a_bond(agents):
    sh("modprobe bonding")
    for host in (2, 3):
        sh(f"ip -n nl-{host} link add bond0 type bond mode balance-xor xmit_hash_policy layer3+4")
    for member in ("left", "right"):
        sh(f"ip -n nl-2 link add {member} type veth peer name {member} netns nl-3")
        for host in (2, 3):
            sh(f"ip -n nl-{host} link set {member} master bond0")
    for host in (2, 3):
        sh(f"ip -n nl-{host} addr add 10.8.0.{host}/24 dev bond0")
        sh(f"ip -n nl-{host} link set bond0 up")
    options = ("--tests", "bandwidth", "--pattern", "fanout", "--network", "bond0")
    outcome = Cluster(agents, 2, 3).net(*options, "--streams", "1,16", "--rate", "1mbit")
    one, many = outcome.results
    assert "one member at a time carried it all" in one["notes"][0]
    sent = [many["hosts"][0]["evidence"][f"bond0_{name}_sent_bytes"] for name in ("left", "right")]
    assert min(sent) > many["bytes"] / 20
    assert many["bytes"] <= sum(sent) <= 2 * many["bytes"]
    assert "wrong-interface" not in outcome.findings()


def test_a_watch_names_a_delay_and_when_it_began(agents):
    sh("modprobe sch_netem")
    with Cluster(agents, 1, 2, 3).during(
        2, "net", "--tests", "watch", "--duration", "16s"
    ) as running:
        time.sleep(5)
        sh("tc -n nl-sw qdisc add dev nl-p2 root netem delay 40ms")
    outcome = running.result()
    assert named(outcome, "latency-changed", "loss", "path-failed") == [("latency-changed", [2])]
    assert pairs(outcome)[1, 2]["value"] == pytest.approx(42e6, rel=0.15)
