"""The service's queue, schedules and gRPC API, as the command line uses them."""

import csv
import itertools
import json
import re
import shutil
import signal
import time
from datetime import datetime

import pytest

from harness import LOCKSTEP, ROOT, host_list, run, start, wait_until
from harness.checks import assert_one_line_names
from harness.service import serving
from harness.service_trials import crash, plant_history, survive_kills

ENDLESS = ("--size", "1m", "--rate", "20m", "--duration", "1h", "--interval", "100ms")
BRIEF = ("--size", "1m", "--tests", "write", "--duration", "300ms", "--interval", "100ms")


@pytest.fixture
def service(tmp_path):
    with serving(tmp_path / "state") as running:
        yield running


def series_of(service, run_id):
    text = service.http(f"/api/runs/{run_id}/series.csv").body.decode()
    return list(csv.DictReader(text.splitlines()))


def test_a_command_gives_the_same_output_and_status_on_a_service(service, target, tmp_path):
    def shape(outcome):
        return [line.split()[0] for line in outcome.stdout.splitlines() if "disk." in line][:2]

    plan = tmp_path / "plan.toml"
    plan.write_text(
        '[[test]]\nfamily = "disk"\nsize = "1m"\n'
        '[[check]]\ntest = "disk.write"\nat-least = "9TiB/s"\n'
    )
    here = run(LOCKSTEP, "run", plan, target, "--local", 2, status=3)
    outputs = ["--json", "r.json", "--series", "s.csv", "--label", "filer=a"]
    there = service.run("run", plan, "target", *outputs, status=3, cwd=tmp_path)
    assert shape(there) == shape(here) != []
    assert (tmp_path / "s.csv").read_text().startswith("time,")
    assert service.run("attach", "last", status=3).stdout == there.stdout
    kept = json.loads(service.run("report", "last", "--json", "-").stdout)
    assert kept == json.loads((tmp_path / "r.json").read_text())
    assert "filer=a" in service.run("runs").stdout
    assert "Nothing was run" in service.run("net", "--dry-run").stdout
    assert_one_line_names(service.run("disk", target / "absent", status=2), "absent")
    assert_one_line_names(service.run("attach", "0123", status=2), "no run '0123'")
    assert not list(target.iterdir())


def test_runs_on_one_fleet_take_turns_in_order(tmp_path, target, agents, keys):
    hosts = host_list(agents.start_many(2, allow=target, key=keys.agent))
    with serving(tmp_path / "state", "--hosts", hosts, "--agent-key", keys.controller) as service:
        command = [LOCKSTEP, "disk", target, *BRIEF, *service.flags]
        with start(*command) as one, start(*command) as two, start(*command) as three:
            assert [client.wait(60) for client in (one, two, three)] == [0, 0, 0]
        runs = reversed(service.http("/api/runs").json["runs"])
        times = [[row["time"] for row in series_of(service, each["id"])] for each in runs]
    assert len(times) == 3
    assert all(max(earlier) < min(later) for earlier, later in itertools.pairwise(times))


def test_only_runs_that_share_a_host_or_a_target_wait(tmp_path, target):
    for name in ("inner", "../other", "../third"):
        (target / name).mkdir()
    with serving(tmp_path / "state", "--local", 3, "--queue-limit", 4) as service:
        first = service.submit("disk", target, *ENDLESS, "--hosts", "local-1")
        beside = service.submit("disk", tmp_path / "other", *ENDLESS, "--hosts", "local-2")
        same_target = service.submit("disk", target / "inner", *BRIEF, "--hosts", "local-3")
        behind_it = service.submit("disk", tmp_path / "third", *BRIEF, "--hosts", "local-3")
        assert "the queue is full" in service.run("cpu", "--detach", status=1).stderr
        for run_id in (first, beside):
            service.await_load(run_id)
        assert service.state_of(same_target)["waits_for"] == [first]
        assert service.state_of(behind_it)["waits_for"] == [same_target]
        assert re.search(rf"{beside} +running .* local-2", service.run("queue").stdout)
        service.run("cancel", same_target)
        assert service.result(behind_it)["status"] == "ok"
        service.run("cancel", first)
        for run_id in (same_target, first):
            assert "cancelled by" in service.run("attach", run_id, status=130).stderr
    assert [path.name for path in target.iterdir()] == ["inner"]


def test_a_client_that_goes_away_changes_nothing(service, target):
    with start(LOCKSTEP, "disk", target, *ENDLESS, *service.flags) as client:
        run_id = wait_until(lambda: service.http("/api/runs").json["runs"], "the run")[0]["id"]
        service.await_load(run_id)
        client.send_signal(signal.SIGINT)
        assert f"lockstep attach {run_id}" in client.communicate(timeout=10)[1].decode()
    with start(LOCKSTEP, "attach", run_id, *service.flags) as client:
        assert b"disk.write" in client.stderr.readline()
        service.run("cancel", run_id)
        assert client.wait(30) == 130


@pytest.mark.parametrize("end", ["stop", "crash", "crash-with-runs"])
def test_a_restart_keeps_the_phases_and_series_and_goes_on(tmp_path, target, end):
    plan = tmp_path / "plan.toml"
    test = '[[test]]\nfamily = "disk"\nsize = "1m"\n'
    plan.write_text(
        f'{test}tests = "write"\n{test}tests = "randwrite"\nrate = "1m"\nduration = "1h"'
    )
    with serving(tmp_path / "state") as service:
        cut = service.submit("run", plan, target, "--interval", "100ms")
        waiting = service.submit("disk", target, *BRIEF)
        service.await_load(cut, "randwrite")
        if end == "stop":
            service.process.terminate()
            assert service.process.wait(30) == 0
        else:
            crash(service, with_its_runs=end == "crash-with-runs")
    with serving(tmp_path / "state") as service:
        result = service.result(cut)
        assert result["status"] == "interrupted"
        assert result["results"][0]["value"] > 0
        assert "the service" in result["errors"][-1]["message"]
        assert "disk.randwrite" in {row["test"] for row in series_of(service, cut)}
        assert service.result(waiting)["status"] == "ok"
    assert not list(target.iterdir())


def test_seeded_kills_lose_nothing(tmp_path):
    assert "ok" in survive_kills(tmp_path, kills=3, seed=1)


def test_a_schedule_neither_overlaps_nor_piles_up(tmp_path, target):
    def schedule(service):
        return service.http("/api/schedules").json["schedules"][0]

    plan = tmp_path / "plan.toml"
    plan.write_text('[[test]]\nfamily = "disk"\nsize = "1m"\nrate = "1m"\nduration = "1h"\n')
    with serving(tmp_path / "state") as service:
        service.run("schedule", "soak", plan, target, "--when", "sometimes", status=2)
        service.run("schedule", "soak", plan, target, "--when", "Weekly SUN 03:30")
        due = datetime.fromisoformat(schedule(service)["next"]).astimezone()
        assert due.strftime("%w %H:%M") == "0 03:30"
        assert 0 < due.timestamp() - time.time() <= 7 * 86400 + 3600
        service.run("schedule", "soak", plan, target, "--when", "every 1s", "--replace")
        wait_until(lambda: "had not ended" in schedule(service)["note"], "a turn to be skipped")
        assert service.http("/api/runs").json["total"] == 1
    time.sleep(2)
    with serving(tmp_path / "state") as service:
        wait_until(lambda: service.http("/api/runs").json["total"] > 1, "the missed turn")
        wait_until(lambda: "had not ended" in schedule(service)["note"], "a turn to be skipped")
        assert service.http("/api/runs?label=schedule=soak").json["total"] == 2
        assert "no schedules" in service.run("schedule", "soak", "--remove").stdout


def test_a_released_history_is_taken_in_pruned_and_backed_up(tmp_path):
    ids = plant_history(tmp_path / "state", [100, 100, 100, 70])
    with serving(tmp_path / "state") as service:
        service.run("baseline", "accepted", ids[0])
        service.run("compare", "accepted", "last", "--fail-below", "10%", status=3)
        assert "4 runs" in service.run("trend").stdout
        assert_one_line_names(
            run(LOCKSTEP, "serve", "--state", service.state, status=2), "another service"
        )
        assert (service.state / "lockstep.db-wal").exists()
        (tmp_path / "copy").mkdir()
        run("sqlite3", service.state / "lockstep.db", f".backup {tmp_path}/copy/lockstep.db")
        for folder in ("runs", "baselines"):
            shutil.copytree(service.state / folder, tmp_path / "copy" / folder)
    with serving(tmp_path / "copy", "--keep-for", "36h") as service:
        assert [each["id"] for each in service.http("/api/runs").json["runs"]] == [ids[3], ids[0]]


def test_the_python_example(service, target, tmp_path):
    protos = [f"proto/{name}.proto" for name in ("service", "history", "plan", "result")]
    plugin = f"--plugin=protoc-gen-grpc={shutil.which('grpc_python_plugin')}"
    run("protoc", plugin, f"--python_out={tmp_path}", f"--grpc_out={tmp_path}", *protos, cwd=ROOT)
    example = [ROOT / "docs/examples/submit.py", service.address, service.flags[3], target]
    assert re.match(r"disk.write \S+ B/s\n", run(*example, env={"PYTHONPATH": tmp_path}).stdout)
    assert service.http("/api/runs?label=from=python").json["total"] == 1
