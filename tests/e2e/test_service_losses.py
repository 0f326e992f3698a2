"""The service loses no result, replaces nothing unasked, and is held by no frozen run."""

import json
import os
import signal

import pytest

from harness import LOCKSTEP, lockstep, run, start, wait_until
from harness.checks import assert_one_line_names
from harness.processes import children_of, command_lines, is_running
from harness.service import serving

TIMED = ("--size", "1m", "--tests", "read", "--rate", "10m", "--interval", "100ms", "--duration")
BRIEF = ("os", "--tests", "syscall", "--duration", "10ms")


@pytest.mark.root
def test_a_result_that_cannot_be_read_is_left_as_it_is(target, tmp_path):
    with serving(tmp_path / "state") as service:
        run_id = service.submit("disk", target, *TIMED, "3s")
        service.await_load(run_id)
        (file,) = (service.state / "runs").glob("*.json")
        short_of_memory = ("-P", file, "--inject=openat:error=ENOMEM", "-o", tmp_path / "trace")
        with start("strace", "-f", "-p", service.process.pid, *short_of_memory):
            wait_until(lambda: service.state_of(run_id)["ended"], "the run's end")
        assert "ENOMEM" in (tmp_path / "trace").read_text()
        assert json.loads(file.read_text())["results"][0]["value"] > 0
    with serving(tmp_path / "state") as service:
        assert service.state_of(run_id)["run"]["status"] == "ok"


@pytest.mark.rig("with-private-network")
def test_a_full_disk_costs_no_figure_and_the_result_is_saved_later(target, tmp_path):
    state = tmp_path / "state"
    state.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=8m,mode=700", "small", state)
    with serving(state) as service:
        run_id = service.submit("disk", target, *TIMED, "2s")
        service.await_load(run_id)
        run("sh", "-c", "cat /dev/zero > fill", cwd=state, status=1)
        outcome = lockstep("attach", run_id, *service.flags)
        assert outcome.json["status"] == "ok"
        assert outcome.result("disk.read")["value"] > 0
        assert_one_line_names(outcome, "only in memory", "space")
        assert service.http("/api/runs").json["runs"][0]["status"] == "ok"
        (state / "fill").unlink()
        wait_until(lambda: not service.state_of(run_id)["unsaved_because"], "the result's saving")
    with serving(state) as service:
        assert service.result(run_id)["results"] == outcome.results


def test_a_frozen_run_is_ended_and_the_next_has_the_fleet(target, tmp_path):
    with serving(tmp_path / "state") as service:
        frozen = service.submit("disk", target, *TIMED, "1h", "--silence-timeout", "2s")
        service.await_load(frozen)
        (process,) = children_of(service.process.pid)
        os.kill(process, signal.SIGSTOP)
        waiting = service.submit(*BRIEF)
        wait_until(lambda: service.state_of(waiting)["ended"], "the next run", 30)
        assert service.result(waiting)["status"] == "ok"
        assert "frozen" in service.result(frozen)["errors"][0]["message"]
        assert not is_running(process)
        wait_until(lambda: not command_lines(target) and not any(target.iterdir()), "clearing up")


def test_a_name_in_use_is_replaced_only_on_request(tmp_path):
    plan = tmp_path / "plan"
    plan.write_text('[[test]]\nfamily = "os"\n')
    with serving(tmp_path / "state") as service:
        first, second = (service.result(service.submit(*BRIEF))["run_id"] for _ in range(2))
        for _ in range(2):
            service.run("baseline", "good", first)
        assert_one_line_names(service.run("baseline", "good", second, status=2), first, "--replace")
        assert service.http("/api/baselines", {"name": "good", "run": second}).status == 409
        assert service.result("good")["run_id"] == first
        service.run("baseline", "good", second, "--replace")
        assert service.result("good")["run_id"] == second

        service.run("schedule", "n", plan, "--when", "every 6h")
        again = ("schedule", "n", plan, "--when", "every 9h")
        assert_one_line_names(service.run(*again, status=2), "every 6h", "--replace")
        assert "every 9h" in service.run(*again, "--replace").stdout


def test_a_revoked_user_is_refused_at_once_and_after_a_restart(target, tmp_path):
    state = tmp_path / "state"
    with serving(state) as service:
        lockstep("keygen", state / "keys", "--user", "Alice", save=False)
        key = state / "keys/Alice.pem"
        token = run(LOCKSTEP, "token", "Alice", "--state", state).stdout.strip()
        alice = ("--server", service.address, "--key", key)
        with start(LOCKSTEP, "disk", target, *TIMED, "1h", *alice) as watching:
            wait_until(lambda: service.http("/api/fleet").json["queue"], "her run")
            assert "alice" in run(LOCKSTEP, "revoke", key, "--state", state).stdout
            assert watching.wait(30) == 1
        for command in (["runs"], ["queue"], ["cancel", "last"], BRIEF):
            assert_one_line_names(run(LOCKSTEP, *command, *alice, status=1), "revoked")
        assert service.http("/api/runs", token=token).status == 403
        service.run("cancel", "last")
    with serving(state) as service:
        alice = ("--server", service.address, "--key", key)
        run(LOCKSTEP, "runs", *alice, status=1)
        run(LOCKSTEP, "revoke", "alice", "--undo", "--state", state)
        run(LOCKSTEP, "runs", *alice)
