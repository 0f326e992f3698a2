"""Events of a run, and of the service with its schedules and its hosts."""

import json
import re
import signal
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from harness import LOCKSTEP, ROOT, host_list, lockstep, run, start, wait_until
from harness.receiver import receiving
from harness.service import serving
from harness.service_trials import noisy, plant_history

pytestmark = pytest.mark.time_limit(300)
CPU = ("cpu", "--tests", "flops", "--duration", "10ms")
TOO_MUCH = ("--check", "at-least=1000000gflops")


def schedule(service, name, when, target):
    test = {
        "family": "disk",
        "targets": [str(target)],
        "options": {"size": "64k", "block": "4k"},
    }
    body = {"name": name, "when": when, "submission": {"plan": {"tests": [test]}}}
    return service.http("/api/schedules", body)


def act(service, name, action):
    reply = service.http("/api/schedules", {"name": name, "action": action})
    assert reply.status == 200, reply.body
    return reply.json["schedules"][0]


def test_a_run_tells_of_its_failed_check_and_keeps_the_url_secret(tmp_path):
    events = tmp_path / "events"
    with receiving(503) as receiver:
        flags = ("--events", events, "--notify", receiver.url)
        lockstep(*CPU, *flags)
        outcome = lockstep(*CPU, *TOO_MUCH, *flags, "--title", "<!channel> @all", status=3)
        (posted,) = receiver.events
    assert (posted["event"], posted["run_id"]) == ("check-failed", outcome.json["run_id"])
    assert not re.search("<!channel>|@all", posted["text"])
    assert "s3cret" not in json.dumps(outcome.json) + outcome.stdout + outcome.stderr
    assert "<!channel> @all" in json.loads(events.read_text())["text"]
    assert "http://" in lockstep(*CPU, "--notify", "slack", status=2, save=False).stderr


def test_a_receiver_is_verified(tmp_path):
    key = tmp_path / "key.pem"
    subject = ("-subj", "/CN=hook", "-addext", "subjectAltName=IP:127.0.0.1")
    run(
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ed25519",
        "-nodes",
        *subject,
        "-keyout",
        key,
        "-out",
        key,
    )
    with receiving(key=key) as receiver:
        command = (*CPU, *TOO_MUCH, "--notify", receiver.url)
        complaint = lockstep(*command, status=3).stderr
        assert "was not posted to 127.0.0.1: certificate verify failed" in complaint
        assert not receiver.events
        lockstep(*command, status=3, under=["env", f"SSL_CERT_FILE={key}"])
        assert receiver.of("check-failed")


def test_a_host_that_dies_or_freezes_is_told_once_and_again_when_it_returns(tmp_path, agents):
    dead, frozen, _ = fleet = agents.start_many(3)
    dead.process.kill()
    frozen.process.send_signal(signal.SIGSTOP)
    with receiving() as receiver:
        flags = ("--hosts", host_list(fleet), "--insecure", "--notify", receiver.url)
        with serving(tmp_path / "state", *flags) as service:
            event = receiver.awaits("host-down", 30)
            assert event["hosts"] == [dead.address, frozen.address]
            assert event["text"].endswith(f"{service.origin}/fleet")
            assert b'hosts{state="down"} 2' in service.http("/metrics").body
            assert f"Down: {dead.address}" in service.run("queue").stdout
        frozen.process.send_signal(signal.SIGCONT)
        with serving(tmp_path / "state", *flags) as service:
            assert receiver.awaits("host-up", 30)["hosts"] == [frozen.address]
            hosts = service.http("/api/fleet").json["hosts"]
            assert [host["up"] for host in hosts] == [False, True, True]
            assert len(service.http("/api/events").json["events"]) == len(receiver.events) == 2


def test_a_schedule_tells_of_each_change_past_a_receiver_that_hangs(tmp_path, target):
    place = target / "filer"
    with (
        receiving(None) as receiver,
        serving(tmp_path / "state", "--local", 1, "--notify", receiver.url) as service,
    ):
        assert "needs a unit" in schedule(service, "filer", "every 6", place).json["error"]
        schedule(service, "filer", "every 6h", place)
        for _ in range(2):
            assert service.result(act(service, "filer", "run")["last_run_id"])["status"] == "failed"
        assert b'passing{schedule="filer"} 0' in service.http("/metrics").body
        place.mkdir()
        assert service.result(act(service, "filer", "run")["last_run_id"])["status"] == "ok"
        assert b'passing{schedule="filer"} 1' in service.http("/metrics").body
        receiver.awaits("schedule-recovered")
        assert [event["event"] for event in receiver.events] == ["run-failed", "schedule-recovered"]
        assert "paused" in service.run("schedule", "filer", "--pause").stdout
        assert act(service, "filer", "resume")["next"]

        service.run(*CPU, *TOO_MUCH, status=3)
        run_id = receiver.awaits("check-failed")["run_id"]
        assert f"run {run_id}: check failed" in (tmp_path / "state.log").read_text()
        metrics = service.http("/metrics").body.decode()
        assert 'verdicts_total{verdict="fail"} 1' in metrics
        refusal = service.http(
            "/api/runs", {"plan_text": f'notify = "{receiver.url}"\n[[test]]\nfamily = "cpu"'}
        )
        assert "line 1: a submitted plan cannot set 'notify'" in refusal.json["error"]
    for shipped in (ROOT / "deploy" / "monitoring").iterdir():
        for name in re.findall(r"lockstep_\w+", shipped.read_text()):
            assert re.search(rf"^{name}[ {{]", metrics, re.MULTILINE), name


def test_the_alert_rules_fire_when_they_should():
    run("promtool", "test", "rules", Path(__file__).with_name("alerts-test.yaml"))


def test_a_missed_turn_is_told_once_and_a_removed_schedule_takes_its_queued_run(tmp_path, target):
    with serving(tmp_path / "state", "--local", 1) as service:
        ahead = service.submit("cpu", "--tests", "flops", "--duration", "1h")
        schedule(service, "often", "every 1s", target)
        wait_until(
            lambda: (tmp_path / "state.log").read_text().count("no run at") > 1, "two misses"
        )
        (event,) = service.http("/api/events").json["events"]
        assert event["event"] == "schedule-missed"
        queued = service.http("/api/schedules").json["schedules"][0]["last_run_id"]
        service.run("schedule", "often", "--remove")
        assert service.state_of(queued)["run"]["cancelled_by"]
        assert not service.state_of(ahead)["ended"]


@pytest.mark.parametrize(
    ("kind", "shares"), [("stepped", [9] * 10 + [3] * 10), ("drifted", range(40, 20, -1))]
)
def test_a_scheduled_figure_that_moved_is_told_once(tmp_path, kind, shares):
    state = tmp_path / "state"
    with serving(state) as service:
        # The real runs must give the same figure each time.
        plan = {"tests": [{"family": "net", "options": {"tests": "mtu"}}]}
        service.http(
            "/api/schedules", {"name": "mtu", "when": "every 6h", "submission": {"plan": plan}}
        )
        model = service.result(act(service, "mtu", "run")["last_run_id"])
    level = model["results"][0]["value"]
    for night, share in enumerate(shares):
        model["run_id"] = f"{night:012x}"
        model["results"][0]["value"] = level * share / shares[-1]
        (state / "runs" / f"{10**18 + night}-{night:012x}.json").write_text(json.dumps(model))
    with serving(state) as service:
        for _ in range(2):
            service.result(act(service, "mtu", "run")["last_run_id"])
        (standing,) = service.http("/api/overview").json["schedules"]
        assert not standing["is_steady"]
        service.process.terminate()
        service.process.wait()
    (line,) = re.findall("figure-.*", (tmp_path / "state.log").read_text())
    assert f"1 figure {kind}: net.mtu fell" in line


def test_a_typo_in_the_host_file_leaves_the_hosts_as_they_were(tmp_path, agents):
    hosts = tmp_path / "hosts"
    hosts.write_text(agents.start().address + "\n")
    with serving(tmp_path / "state", "--hostfile", hosts, "--insecure") as service:
        sound = hosts.read_text()
        hosts.write_text(sound + "node[01-\n")
        service.run(*CPU)
        fleet = service.http("/api/fleet").json
        assert len(fleet["hosts"]) == 1
        assert "line 2" in fleet["hosts_error"]
        hosts.write_text(sound + agents.start().address + "\n")
        service.run(*CPU)
        fleet = service.http("/api/fleet").json
        assert (len(fleet["hosts"]), fleet["hosts_error"]) == (2, "")


def test_a_frozen_host_is_shown_as_silent(agents):
    fleet = agents.start_many(2)
    command = (
        "cpu",
        "--tests",
        "flops",
        "--threads",
        1,
        "--duration",
        "1h",
        "--hosts",
        host_list(fleet),
        "--insecure",
    )
    with start(LOCKSTEP, *command) as running:
        next(line for line in running.stderr if b"FLOP/s" in line and b"cpu.flops  running" in line)
        fleet[1].process.send_signal(signal.SIGSTOP)
        try:
            assert any(f"{fleet[1].address} silent for".encode() in line for line in running.stderr)
        finally:
            fleet[1].process.send_signal(signal.SIGCONT)


def test_dates_are_searched_in_the_users_zone(tmp_path):
    (run_id,) = plant_history(tmp_path / "state", noisy(100, 1, 1))
    with serving(tmp_path / "state") as service:
        started = service.state_of(run_id)["run"]["started"]
        in_tokyo = datetime.fromisoformat(started) + timedelta(hours=9)
        for zone, total in (("Asia/Tokyo", 1), ("UTC", 0), ("../../etc/passwd", 0)):
            search = f"search={in_tokyo:%Y-%m-%d+%H:%M}&zone={zone}".replace("+", "%20")
            assert service.http(f"/api/runs?{search}").json["total"] == total
