"""Network tests between agents on loopback."""

import socket
from contextlib import suppress
from pathlib import Path

import pytest

from harness import KIB, LOCKSTEP, Agents, host_list, lockstep, start, wait_until

BRIEF = ("--duration", "100ms")


def free_port() -> int:
    """One below the range that the kernel hands out, and above Lockstep's own."""
    for port in range(20000, 21000):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("no port is free")


def connection_to(port: int) -> socket.socket | None:
    with suppress(ConnectionError):
        return socket.create_connection(("127.0.0.1", port), timeout=10)
    return None


def test_the_shortest_command_measures_both_directions() -> None:
    outcome = lockstep("net", *BRIEF)
    rtt, bandwidth = outcome.result("net.rtt"), outcome.result("net.bandwidth")
    assert (rtt["unit"], bandwidth["unit"]) == ("ns", "B/s")
    assert 0 < rtt["latency_ns"]["min"] <= rtt["value"] <= rtt["latency_ns"]["max"]
    there, back = bandwidth["pairs"]
    assert (there["from"], there["to"]) == (back["to"], back["from"])
    assert bandwidth["value"] == pytest.approx((there["value"] + back["value"]) / 2)
    assert bandwidth["method"]["send"] == "sendfile"
    assert "from \\ to" in outcome.stdout


@pytest.mark.parametrize(
    ("pattern", "count"), [("ring", 4), ("incast", 3), ("fanout", 3), ("bisect", 2)]
)
def test_pairs_that_run_at_once_add_up(pattern: str, count: int) -> None:
    outcome = lockstep(
        *("net", "--local", 4, "--tests", "bandwidth", "--pattern", pattern),
        *("--streams", 2, "--rate", "80mbit", "--duration", "300ms"),
    )
    (result,) = outcome.results
    assert len(result["pairs"]) == count
    assert result["offered"] == pytest.approx(count * 2 * 10e6)
    assert result["value"] == pytest.approx(sum(pair["value"] for pair in result["pairs"]))
    assert 0 < result["bytes"] <= 1.01 * result["offered"] * 0.3


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ("--tests rtt --block 1b,4m", {}),
        ("--tests rtt --protocol udp --block 1,65507", {}),
        ("--tests rtt --poll", {}),
        ("--tests connect --streams 2", {}),
        ("--tests bandwidth --block 64,16m --both-ways", {"receive": "discard"}),
        ("--tests bandwidth --no-zerocopy", {"send": "send", "receive": "recv"}),
        ("--tests bandwidth --congestion Reno --buffer 64k", {"congestion": "reno"}),
        ("--tests bandwidth --protocol udp --block 16,1400", {"send_offload": "yes"}),
        ("--tests bandwidth --protocol udp --no-offload", {"send_offload": "no"}),
    ],
)
def test_each_way_of_sending_gives_a_figure(options: str, method: dict[str, str]) -> None:
    outcome = lockstep("net", "--pattern", "fanout", "--duration", "250ms", *options.split())
    assert len(outcome.results) == 1 + options.count(",")
    for result in outcome.results:
        assert result["value"] > 0
        assert method.items() <= result.get("method", {}).items()


@pytest.mark.parametrize(
    "options", ["--tests rtt", "--tests rtt --protocol udp", "--tests connect"]
)
@pytest.mark.timed
def test_a_large_latency_mesh_gives_each_pair_one_turn(options: str) -> None:
    pace = ("--rate", "200iops", "--duration", "80ms", "--margin", 99)
    (result,) = lockstep("net", "--local", 17, *pace, *options.split()).results
    assert len({(pair["from"], pair["to"]) for pair in result["pairs"] if pair["value"]}) == 17 * 16
    assert result["ops"] <= 17 * 16 * 17
    assert 100 < result["ops_per_s"] < 220


@pytest.mark.skipif(any(Path("/sys/class/infiniband").glob("*")), reason="this host has RDMA")
def test_rdma_says_what_a_host_lacks() -> None:
    assert "has no RDMA device" in lockstep("net", "--protocol", "rdma", status=2).stderr
    without_library = {"LOCKSTEP_IBVERBS": "libnosuch.so.1"}
    outcome = lockstep("net", "--protocol", "rdma", env=without_library, status=2)
    assert "install rdma-core" in outcome.stderr
    lockstep("net", "--tests", "rtt", *BRIEF, env=without_library)


def test_the_congestion_profile_says_that_it_needs_more_hosts() -> None:
    assert "1 of the 5 hosts" in lockstep("profile", "congestion", "--local", 5, status=2).stderr


def test_a_check_on_a_ring_is_held_to_its_slowest_pair(tmp_path: Path) -> None:
    plan = tmp_path / "plan.toml"
    plan.write_text("""
        test = [{family = "net", tests = "rtt", pattern = "ring", duration = "100ms"}]
        check = [{at-most = "10s"}]
    """)
    outcome = lockstep("run", plan)
    assert "the slowest pair" in outcome.json["checks"][0]["detail"]
    assert "median pair" not in outcome.stdout


def test_a_full_socket_is_not_blamed_on_the_path() -> None:
    outcome = lockstep(
        *("net", "--tests", "bandwidth", "--protocol", "udp", "--no-offload", "--pattern"),
        *("fanout", "--buffer", 4 * KIB, "--streams", 4, "--duration", "400ms"),
    )
    evidence = outcome.results[0]["evidence"]
    assert evidence["socket_drops"] > 0.5 * evidence["lost_datagrams"] > 0


def test_a_data_port_ignores_strangers_and_closes_with_the_run(agents: Agents) -> None:
    port = free_port()
    command = ["net", "--hosts", host_list(agents.start_many(2)), "--insecure", "--tests", "rtt"]
    command += ["--rate", "100iops", "--duration", "60s", "--data-ports", f"{port}-{port + 9}"]
    with start(LOCKSTEP, *command) as running:
        with wait_until(lambda: connection_to(port), "the data port") as stranger:
            stranger.sendall(b"LOCKSTP1".ljust(32, b"\0"))
            with suppress(ConnectionResetError):
                assert stranger.recv(64) == b""
        assert running.poll() is None
    wait_until(lambda: connection_to(port) is None, "the data port to close")


def test_a_range_with_too_few_ports_is_explained() -> None:
    assert "--data-ports" in lockstep("net", "--data-ports", free_port(), status=1).stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--local 1", "two hosts"),
        ("--protocol icmp --tests bandwidth", "only rtt"),
        ("--protocol udp --tests connect", "measures TCP"),
        ("--protocol udp --block 1m", "65507"),
        ("--pattern ring --sample 2", "--sample"),
        ("--data-ports 9-8", "--data-ports"),
        ("--data-ports 70000", "--data-ports"),
        ("--network nosuch0", "127.0.0.1"),
        ("--network 10.0.0.0/99", "not a subnet"),
        ("--congestion nosuch", "reno"),
        ("--verb read", "--protocol rdma"),
        ("--protocol rdma --buffer 1m", "for sockets"),
        ("--tests watch --rate 5000iops", "1000 probes"),
    ],
)
def test_bad_input_names_its_cause(options: str, cause: str) -> None:
    assert cause in lockstep("net", *options.split(), status=2).stderr
