"""Healthy networks get none of the findings of a broken one."""

import pytest

from harness.network import Cluster, add_host

pytestmark = [pytest.mark.rig("with-capped-link", "300mbit"), pytest.mark.time_limit(900)]

FAULTS = {"mtu", "path-failed", "wrong-interface", "latency-changed"}


def test_twenty_meshes(agents):
    add_host(4)
    cluster = Cluster(agents, 2, 3, 4)
    ways = (
        "--tests rtt,bandwidth,mtu --rate 200mbit",
        "--tests bandwidth --streams 2 --network nl-eth",
        "--tests rtt,bandwidth --protocol udp --rate 20mbit --network 10.77.0.0/24",
        "--tests connect,mtu --network nl-eth",
    )
    for options in ways * 5:
        assert not cluster.net(*options.split(), "--duration", "700ms").findings() & FAULTS, options


def test_a_long_watch(agents):
    outcome = Cluster(agents, 1, 2, 3).net("--tests", "watch", "--duration", "60s")
    assert not outcome.findings()
