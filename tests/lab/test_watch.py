"""A watch tells of each trouble within five seconds, once, and of its end."""

import json
import signal
import time
from contextlib import contextmanager

import pytest

from harness import BIN, run, start, wait_until
from harness.network import Cluster, add_host, cap, drop, on, sh, stop_dropping
from harness.service import serving

pytestmark = [pytest.mark.rig("with-capped-link", "1gbit"), pytest.mark.timed]


class Watch:
    def __init__(self, folder):
        self.files = {kind: folder / kind for kind in ("events", "json", "prometheus")}
        self.heard = 0

    def events(self):
        return [json.loads(line) for line in self.files["events"].read_text().splitlines()]

    def gauges(self):
        return self.files["prometheus"].read_text() if self.files["prometheus"].exists() else ""

    def expect(self, kind, *hosts, within=5):
        began = time.monotonic()
        wait_until(lambda: len(self.events()) > self.heard, kind, within + 10)
        event = self.events()[self.heard]
        self.heard += 1
        assert (event["event"], event["hosts"]) == (kind, [f"10.77.0.{h}:7440" for h in hosts])
        assert time.monotonic() - began < within
        return event["text"]


@contextmanager
def watching(agents, folder, *flags, status=130):
    add_host(4)
    cluster = Cluster(agents, 1, 2, 3, 4)
    watch = Watch(folder)
    outputs = [f"--{kind}={path}" for kind, path in watch.files.items()]
    command = (BIN / "lockstep", "net", "--tests", "watch", *cluster.where, *outputs, *flags)
    with start(*cluster.under, *command) as process:
        wait_until(lambda: "watch_round_trip" in watch.gauges(), "live gauges")
        yield watch
        if status == 130:
            process.send_signal(signal.SIGINT)
        watch.stdout, watch.stderr = map(bytes.decode, process.communicate(timeout=20))
    assert process.returncode == status, watch.stderr
    assert len(watch.events()) == watch.heard + (status == 1)
    (watch.result,) = json.loads(watch.files["json"].read_text())["results"]


def test_a_host_that_is_cut_off_and_then_lossy(agents, tmp_path):
    with watching(agents, tmp_path) as watch:
        sh("ip -n nl-sw link set nl-p2 down")
        said = watch.expect("path-failed", 2)
        assert 'watch_loss_share{host="10.77.0.2:7440"} 1\n' in watch.gauges()
        assert 'watch_round_trip_seconds{host="10.77.0.2:7440"}' not in watch.gauges()
        sh("ip -n nl-sw link set nl-p2 up")
        # Its own pairs are heard of only once TCP tries again.
        watch.expect("path-recovered", 2)
        drop(3, "udp dport 7441 numgen inc mod 3 == 0")
        watch.expect("path-lossy", 3)
        stop_dropping(3)
        watch.expect("path-recovered", 3, within=8)
    assert said in watch.stderr
    assert watch.result["value"] > 0
    assert [pair["value"] > 0 for pair in watch.result["pairs"]] == [True] * 12
    assert "path-failed" in watch.stdout
    assert f"probes, {watch.result['evidence']['lost_datagrams']:.0f} (" in watch.stdout


@pytest.mark.parametrize(
    "route", ["blackhole", pytest.param("prohibit", marks=pytest.mark.extended)]
)
def test_probes_resume_when_a_route_is_back(agents, tmp_path, route):
    """The first pair has none from the start."""
    sh(f"ip -n nl-1 route add {route} 10.77.0.2")
    with watching(agents, tmp_path) as watch:
        watch.expect("path-failed", 1, 2)
        sh(f"ip -n nl-1 route del {route} 10.77.0.2")
        watch.expect("path-recovered", 1, 2)
        sh(f"ip -n nl-1 route add {route} 10.77.0.3")
        watch.expect("path-failed", 1, 3)
        sh(f"ip -n nl-1 route del {route} 10.77.0.3")
        watch.expect("path-recovered", 1, 3)
    assert all(pair["value"] > 0 for pair in watch.result["pairs"])


def test_a_path_that_is_still_dead_at_the_end_fails_the_watch(agents, tmp_path):
    with watching(agents, tmp_path, "--duration", "6s", status=1) as watch:
        drop(3, "ip protocol udp")
        watch.expect("path-failed", 3)
    assert "at the end, no probe was answered for traffic to and from 10.77.0.3" in watch.stderr


def test_the_bandwidth_probe_sees_a_link_that_fell(agents, tmp_path):
    with watching(agents, tmp_path, "--probe-bandwidth") as watch:
        time.sleep(2)
        cap("nl-2", "nl-eth", "20mbit", queue="400ms")
        wait_until(
            lambda: any(e["hosts"] == ["10.77.0.2:7440"] for e in watch.events()), "its host"
        )
        events = watch.events()
        watch.heard = len(events)
    assert {event["event"] for event in events} == {"path-slow"}
    assert all("10.77.0.2:7440" in event["hosts"] for event in events)
    assert 15 < float(events[-1]["text"].split("about ")[1].split()[0]) < 25
    assert "the bandwidth probe of" in watch.stdout


@pytest.mark.extended
@pytest.mark.time_limit(700)
def test_a_healthy_watch_of_ten_minutes_has_no_event(agents, tmp_path):
    for host in range(4, 7):
        add_host(host)
    cluster = Cluster(agents, *range(1, 7))
    flags = ("--tests", "watch", "--probe-bandwidth", "--duration", "10m", *cluster.where)
    run(*on(6), BIN / "lockstep", "net", *flags, "--events", tmp_path / "events", timeout=660)
    assert (tmp_path / "events").read_text() == ""


def test_a_service_keeps_a_watch_standing_and_pauses_it_for_other_runs(agents, tmp_path):
    cluster = Cluster(agents, 1, 2, 3)
    sh("""ip link add nl-own type veth peer name nl-p9 netns nl-sw
        ip -n nl-sw link set nl-p9 master nl-br up
        ip addr add 10.77.0.9/24 dev nl-own; ip link set nl-own up""")
    (tmp_path / "watch.toml").write_text('[[test]]\nfamily = "net"\ntests = "watch"\n')
    with serving(tmp_path / "state", *cluster.where) as service:

        def latest():
            return service.http("/api/schedules").json["schedules"][0]["last_run_id"]

        service.run("schedule", "fabric", tmp_path / "watch.toml", "--when", "idle")
        first = wait_until(latest, "the watch")
        service.await_load(first)
        drop(3, "ip protocol udp")
        (event,) = wait_until(lambda: service.http("/api/events").json["events"], "an event", 5)
        assert (event["event"], event["run_id"]) == ("path-failed", first)
        assert max(h["loss_share"] for h in service.state_of(first)["live"]["hosts"]) == 1
        stop_dropping(3)
        service.run("cpu", "--tests", "flops", "--duration", "10ms")
        assert service.result(first)["results"][0]["value"] > 0
        wait_until(lambda: latest() != first, "the next watch")
        service.await_load(latest())
        # "last" is the user's own run, though a watch has begun since.
        rows = [line.split() for line in service.run("runs").stdout.splitlines()]
        (last,) = [row for row in rows if row[0].startswith("last")]
        assert last[0] == "last"
        assert last[1] not in (first, latest())
        assert "cpu.flops" in service.run("attach", "last", timeout=20).stdout
