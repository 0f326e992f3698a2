"""`lockstep meta` on real directories."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import lockstep

TESTS = ["mkdir", "create", "stat", "open", "list", "rename", "unlink", "rmdir"]
# A flush waits for whatever else is dirty on the file system, so most tests go without.
QUICK = ("--no-flush", "--files", 50)


def test_every_test_counts_every_entry_and_leaves_nothing(target: Path) -> None:
    (target / "mine").write_text("kept")
    outcome = lockstep("meta", target, *QUICK, "--local", 2, "--threads", 2, "--no-stonewall")
    assert [result["test"] for result in outcome.results] == [f"meta.{name}" for name in TESTS]
    for result in outcome.results:
        assert (result["unit"], result["ops"]) == ("op/s", 200)
        assert result["value"] > 0
        assert 0 < result["latency_ns"]["min"] <= result["latency_ns"]["max"]
    assert outcome.result("meta.create")["headline"] == "overall"
    assert [path.name for path in target.iterdir()] == ["mine"]


def test_the_system_calls_are_those_named(target: Path, tmp_path: Path) -> None:
    log = tmp_path / "calls"
    calls = "mkdirat,openat,openat2,statx,renameat,renameat2,unlinkat"
    strace = ["strace", "--follow-forks", "--output", log, f"--trace={calls}"]
    lockstep("meta", target, *QUICK, under=strace)
    made = re.findall(r'(\w+?)2?\(\d+, "lockstep\.([dfr])0\.[0-9a-f]{8}"', log.read_text())
    assert Counter(made) == {
        ("mkdirat", "d"): 50,
        ("openat", "f"): 100,
        ("statx", "f"): 50,
        ("renameat", "f"): 50,
        ("unlinkat", "r"): 50,
        ("unlinkat", "d"): 50,
    }


@pytest.mark.parametrize("tests", [*TESTS[2:], "unlink,stat,create,rename,open", "rmdir,mkdir"])
def test_any_choice_and_order_gets_what_it_needs(target: Path, tests: str) -> None:
    outcome = lockstep("meta", target, *QUICK, "--tests", tests)
    measured = [(result["test"], result["ops"]) for result in outcome.results]
    assert measured == [(f"meta.{name}", 50) for name in tests.split(",")]
    assert not any(target.iterdir())


def test_in_a_shared_directory_each_worker_lists_everybodys_files(target: Path) -> None:
    workers = ("--local", 2, "--threads", 2, "--no-stonewall")
    outcome = lockstep("meta", target, *QUICK, *workers, "--directory", "private,shared")
    assert outcome.result("meta.list", directory="private")["ops"] == 4 * 50
    assert outcome.result("meta.list", directory="shared")["ops"] == 4 * 4 * 50


def test_what_the_stonewall_cut_short_is_completed_for_later_tests(target: Path) -> None:
    outcome = lockstep("meta", target, "--no-flush", "--files", 100, "--threads", 8, "--repeat", 2)
    assert [len(result["repeats"]["values"]) for result in outcome.results] == [2] * len(TESTS)
    assert not any(target.iterdir())


def test_contents_are_written_and_read(target: Path) -> None:
    outcome = lockstep("meta", target, *QUICK, "--size", 3901, "--tests", "create,open,stat")
    assert [result.get("bytes", 0) for result in outcome.results] == [50 * 3901, 50 * 3901, 0]


def test_under_a_duration_later_tests_use_what_create_reached(target: Path) -> None:
    timing = ("--duration", "200ms", "--rate", "100iops")
    outcome = lockstep("meta", target, "--no-flush", *timing, "--tests", "create,stat,unlink")
    created = outcome.result("meta.create")
    assert 1 <= outcome.result("meta.unlink")["ops"] <= created["ops"] <= 21
    assert created["offered"] == 100
    assert not any(target.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--files", "0"], "--files"),
        (["--size", "1g"], "--size"),
        (["--tests", "chmod"], "mkdir"),
        (["--rate", "50m"], "iops"),
        (["--clients", "2"], "--clients"),
    ],
)
def test_bad_options_are_refused(target: Path, arguments: list[str], cause: str) -> None:
    assert cause in lockstep("meta", target, *arguments, status=2).stderr
    assert not any(target.iterdir())


def test_a_missing_target_is_named(target: Path) -> None:
    assert str(target / "gone") in lockstep("meta", target / "gone", status=2).stderr


@pytest.mark.root
def test_running_out_of_inodes_fails_and_cleans_up(target: Path) -> None:
    script = 'mount -t tmpfs -o nr_inodes=30 small "$0"; "$@"; status=$?; ls -A "$0"; exit $status'
    under = ["unshare", "--mount", "sh", "-c", script, target]
    refusal = lockstep("meta", target, *QUICK, "--tests", "create", under=under, status=2)
    assert "too few inodes" in refusal.stderr
    # As if someone else had used them up after the check.
    inject = ("--trace=/mkdir", "--inject=/mkdir:error=ENOSPC:when=10")
    under += ["strace", "-f", "-o", target.parent / "trace", *inject]
    outcome = lockstep("meta", target, "--files", 20, "--tests", "mkdir", under=under, status=1)
    assert "No space left" in outcome.stderr
    assert not re.search(r"^lockstep-", outcome.stdout, re.MULTILINE)


@pytest.mark.rig("with-slow-disk", 1000)
def test_created_files_reach_the_device_on_the_clock() -> None:
    work = ("--tests", "create", "--files", 100, "--size", "64k")
    created = lockstep("meta", os.environ["SLOW_DIR"], *work).result("meta.create")
    assert created["evidence"]["device_written_bytes"] >= created["bytes"] == 100 * 65536


def test_an_observer_joins_the_file_tests_of_a_plan_and_no_others(
    target: Path, tmp_path: Path, agents
) -> None:
    client, server = agents.start_many(2, allow=target)
    plan = tmp_path / "plan.toml"
    plan.write_text(
        f'[[test]]\nfamily = "meta"\ntarget = "{target}"\ntests = "create"\nfiles = 50\n'
        f'no-flush = true\nobserve = "{server.address}"\n'
        '[[test]]\nfamily = "os"\ntests = "loop"\nduration = "20ms"\n'
    )
    outcome = lockstep("run", plan, "--hosts", client.address, "--insecure")
    create = outcome.result("meta.create")
    assert (create["ops"], len(create["hosts"])) == (50, 2)
    assert len(outcome.result("os.loop")["hosts"]) == 1
