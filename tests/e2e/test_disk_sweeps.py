"""Sweeps, repeats, rates and the limits on them."""

import statistics

import pytest

from harness import KIB, lockstep


def test_a_sweep_measures_every_combination_and_marks_the_best(target):
    flags = ["--size", "256k", "--block", "4k..16k", "--threads", "1,2", "--cache", "cold,warm"]
    run = lockstep("disk", target, "--tests", "read", *flags)
    points = {tuple(r["params"][k] for k in ("block", "threads", "cache")) for r in run.results}
    assert points == {(b * KIB, t, c) for b in (4, 8, 16) for t in (1, 2) for c in ("cold", "warm")}
    uncached = [r for r in run.results if "cached" not in [f["code"] for f in r["findings"]]]
    best = max(uncached, key=lambda result: result["value"])["params"]
    assert (
        f"block {best['block'] // KIB} KiB, threads {best['threads']}, cache {best['cache']}"
        in run.stdout
    )


def test_targets_and_clients_sweep_and_share_a_total_size(target, tmp_path):
    second = tmp_path / "second one"
    second.mkdir()
    flags = ["--tests", "write", "--total-size", "512k", "--local", 2, "--clients", "1,2"]
    run = lockstep("disk", target, second, *flags)
    for place in (target, second):
        for clients in (1, 2):
            result = run.result("disk.write", target=str(place), clients=clients)
            assert (len(result["hosts"]), result["working_set"]) == (clients, 512 * KIB)


def test_impossible_points_of_a_sweep_are_left_out_and_named(target):
    flags = ["--tests", "write", "--size", "64k", "--engine", "psync,uring", "--depth", "1,4"]
    run = lockstep("disk", target, *flags)
    assert len(run.results) == 3
    assert "psync engine cannot work with --depth 4" in run.stdout


def test_repeats_give_the_median_and_an_interval(target):
    result = lockstep("disk", target, "--size", "256k", "--repeat", 4).result("disk.read")
    repeats = result["repeats"]
    assert len(repeats["values"]) == 4
    assert result["value"] == pytest.approx(statistics.median(repeats["values"]))
    assert repeats["ci_low"] <= statistics.mean(repeats["values"]) <= repeats["ci_high"]


def test_a_dry_run_lists_phases_and_space_and_touches_nothing(tmp_path):
    flags = ["--size", "1g,2g", "--local", 3, "--dry-run"]
    output = lockstep("disk", tmp_path / "missing", *flags, save=False).stdout
    assert "4 phases on 3 hosts, needing 6 GiB" in output


@pytest.mark.parametrize("engine", ["psync", "uring --depth 4", "posixaio --depth 4"])
def test_a_rate_is_never_exceeded(target, engine):
    flags = ["--size", "200k", "--block", "4k", "--rate", "250iops", "--engine", *engine.split()]
    result = lockstep("disk", target, "--tests", "read", *flags).result("disk.read")
    assert result["offered"] == 250 * 4 * KIB
    (worker,) = result["hosts"][0]["workers"]
    assert worker["ops"] <= 250 * worker["seconds"]
    # The value is on the common clock, where each edge of the window may be off by the clock error.
    doubt = 2 * result["clock_error_ns"] / 1e9 / result["window_s"]
    assert result["value"] <= (1 + doubt) * result["offered"]


def test_too_few_operations_for_a_rate_are_flagged(target):
    flags = ["--size", "64k", "--block", "4k", "--rate", "0.1iops", "--duration", "2100ms"]
    findings = lockstep("disk", target, "--tests", "read", *flags).results[0]["findings"]
    [finding] = [finding for finding in findings if finding["code"] == "short-run"]
    assert "were so few (1)" in finding["message"]


def test_latency_under_a_missed_rate_counts_the_time_in_the_queue(target):
    flags = ["--size", "1m", "--block", "4k", "--rate", "100miops", "--duration", "300ms"]
    run = lockstep("disk", target, "--tests", "read", *flags)
    assert "rate-missed" in run.findings()
    assert run.result("disk.read")["latency_ns"]["max"] > 0.1e9


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--threads 1025", "at most 1024"),
        ("--engine uring --depth 4097", "at most 4096"),
        ("--block 2g --size 4g", "at most 1 GiB"),
        ("--size 4k,8k --repeat 50000", "limit of 100000"),
        ("--size 1..1t --block 1..1g --threads 1..1024 --depth 1..4096", "100000 phases"),
        ("--block 1g --engine uring --depth 4096", "of memory"),
        ("--engine mmap --direct", "mmap engine cannot work with --direct"),
        ("--engine null --verify", "null engine cannot work with --verify"),
        ("--size 4k --cpus 60000", "60000"),
        ("--keep a --shared-file", "each host keeps files of its own"),
        ("--keep a/b", "no slash"),
        ("--blok 4k", "did you mean --block"),
    ],
)
def test_what_cannot_work_is_refused_by_name(target, flags, cause):
    assert cause in lockstep("disk", target, *flags.split(), status=2).stderr
    assert list(target.iterdir()) == []
