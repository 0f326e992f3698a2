"""The integrity tests on sound storage, with damage done by hand, and when a run ends early."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import LOCKSTEP, MIB, host_list, lockstep, start, wait_until
from harness.checks import assert_one_line_names, contents

SMALL = ("--size", "1m", "--threads", 2)
DURABILITY = ("--tests", "durability", *SMALL)


def full_ring(target):
    def find():
        rings = target.glob("lockstep-*/lockstep.f0.00000000")
        return next((ring for ring in rings if ring.stat().st_size == MIB), None)

    return wait_until(find, "a ring to be written")


@pytest.mark.parametrize("hosts", [1, 3])
def test_sound_storage_passes_each_test_and_is_left_empty(target, hosts):
    outcome = lockstep("integrity", target, "--local", hosts, "--duration", "300ms", *SMALL)
    tests = ["durability", "visibility", "locks", "exclusive", "rename"]
    assert [(figure["test"], figure["value"]) for figure in outcome.results] == [
        (f"integrity.{test}", 0) for test in tests
    ]
    assert all(figure["ops"] > 0 for figure in outcome.results)
    assert outcome.results[0]["evidence"].keys() >= {"acknowledged", "lost", "unknown", "outage_s"}
    assert "none lost" in outcome.stdout.splitlines()[-1]
    assert not contents(target)


def test_a_later_run_checks_what_was_kept(target):
    command = ("integrity", target, *DURABILITY, "--keep", "cut", "--duration", "1s")
    written = lockstep(*command).results[0]["evidence"]["acknowledged"]
    assert lockstep(*command).results[0]["evidence"]["acknowledged"] == written
    ring = target / "lockstep-cut" / "lockstep.f0.00000000"
    with ring.open("r+b") as file:
        file.write(bytes(65536 + 512))
    outcome = lockstep(*command, status=3)
    (figure,) = outcome.results
    assert figure["value"] == figure["evidence"]["lost"] == 2
    found = {(v["kind"], v["file"], v["offset"], *v["hosts"]) for v in figure["violations"]}
    hosts = ("local-1", "local-2")
    assert found == {("missing", str(ring), 0, *hosts), ("torn", str(ring), 65536, *hosts)}
    assert f"{ring} at byte 65536" in outcome.stdout
    assert f"'lockstep clean {target} --only cut' removes" in outcome.stdout

    junit = target.parent / "junit.xml"
    checked = lockstep(*command, "--check", "outage-at-most=1h", "--junit", junit, status=3)
    assert checked.stdout.splitlines()[-1] == "FAIL: a test of integrity found violations."
    assert 'failures="1"' in junit.read_text()

    lockstep("clean", target, "--only", "cut", save=False)
    assert lockstep(*command).results[0]["value"] == 0


def test_files_with_no_record_are_refused(target, tmp_path):
    command = ("integrity", target, *DURABILITY, "--keep", "cut", "--duration", "100ms")
    lockstep(*command, env={"XDG_STATE_HOME": tmp_path})
    assert_one_line_names(lockstep(*command, status=2), "no record")


def test_hosts_that_share_no_directory_are_refused(tmp_path, agents):
    lines = []
    for name in "ab":
        (tmp_path / name).mkdir()
        lines.append(f"{agents.start(allow=tmp_path).address} dir={tmp_path / name}\n")
    (tmp_path / "hosts").write_text("".join(lines))
    hosts = ("--hostfile", tmp_path / "hosts", "--insecure")
    assert_one_line_names(lockstep("integrity", tmp_path, *hosts, status=2), "all hosts share")


def test_ctrl_c_still_checks_all_and_clears_up(target, tmp_path):
    saved = tmp_path / "result.json"
    command = ("integrity", target, *DURABILITY, "--duration", "1h", "--json", saved)
    with start(LOCKSTEP, *command) as process:
        full_ring(target)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=30)
    assert process.returncode == 130
    assert json.loads(saved.read_text())["results"][0]["value"] == 0
    assert not contents(target)


def test_the_survivor_checks_what_a_lost_client_was_promised(target, agents):
    both = agents.start_many(2, allow=target)
    command = ("integrity", target, *DURABILITY, "--duration", "8s", "--insecure")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(lockstep, *command, "--hosts", host_list(both), status=3)
        ring = full_ring(target)
        # Only a second lap shows that the controller has heard of the first.
        first_lap = ring.read_bytes()[:512]
        wait_until(lambda: ring.read_bytes()[:512] != first_lap, "a second lap")
        both[0].process.kill()
        both[0].process.wait()
        # Its runner ends a moment later.
        stamps = iter(lambda: ring.stat().st_mtime_ns, None)
        last = [0]
        wait_until(lambda: last.append(next(stamps)) or len(set(last[-10:])) == 1, "it to rest")
        ring.write_bytes(b"")
    (figure,) = running.result().results
    assert figure["value"] > 0
    assert figure["violations"][0]["hosts"] == [agent.address for agent in both]
    assert ring.exists()


def test_it_runs_beside_a_load_and_a_plan_can_bound_an_outage(target, tmp_path):
    tests = [
        {"family": "integrity", "name": "a", "tests": "durability", "duration": "1s", "size": "1m"},
        {"family": "disk", "with": "a", "tests": "write", "size": "1m", "duration": "1h"},
    ]
    checks = [{"outage-at-most": "60s"}, {"test": "disk", "outage-at-most": "1ns"}]
    (tmp_path / "plan.json").write_text(json.dumps({"test": tests, "check": checks}))
    outcome = lockstep("run", tmp_path / "plan.json", target, status=3)
    assert outcome.result("integrity.durability")["value"] == 0
    assert outcome.result("disk.write")["window_s"] >= 0.9
    assert [check["verdict"] for check in outcome.json["checks"]] == ["pass", "fail"]


def test_a_timed_write_checks_each_pass_before_it_writes_over_it(target):
    command = ("disk", target, "--tests", "write", "--size", "256k", "--block", "64k", "--verify")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(lockstep, *command, "--rate", "256k", "--duration", "30s", status=1)

        def begun():
            return next((f for f in target.rglob("*data*") if f.stat().st_size >= 65536), None)

        with wait_until(begun, "a block").open("r+b") as file:
            while not running.done():
                file.seek(0)
                file.write(bytes(4096))
                file.flush()
    assert running.result().json["elapsed_s"] < 20
