"""The intervals of a phase, as they reach --series, --prometheus and the result."""

import csv
import os
import signal
import time
from datetime import datetime

import pytest

from harness import LOCKSTEP, MIB, lockstep, start, wait_until
from harness.checks import holds_in_the_median_of_three
from harness.processes import runners

COLUMNS = "time,elapsed_s,test,name,host,bytes_per_s,ops_per_s,p50_ns,p99_ns,max_ns"
PACED_READS = ("--tests", "read", "--size", "1m", "--block", "64k", "--rate", "10m")


def rows(series, host="all"):
    if not series.exists():
        return []
    with series.open() as file:
        return [row for row in csv.DictReader(file) if row["host"] == host]


@pytest.mark.timed
def test_a_killed_controller_leaves_its_seconds(target, tmp_path):
    series, gauges = tmp_path / "series.csv", tmp_path / "gauges.prom"
    outputs = ("--series", series, "--prometheus", gauges)
    command = ("disk", target, *PACED_READS, "--local", 2, "--duration", "1h", *outputs)
    with start(LOCKSTEP, *command) as controller:
        wait_until(lambda: rows(series), "the first row")
        began = datetime.fromisoformat(rows(series)[0]["time"]).timestamp() - 1
        time.sleep(began + 20 - time.time())
        controller.kill()
    assert series.read_text().startswith(COLUMNS + ",")
    totals = rows(series)
    assert len(totals) >= 18
    assert [float(row["elapsed_s"]) for row in totals] == list(range(1, len(totals) + 1))
    true = [row for row in totals if abs(float(row["bytes_per_s"]) / (20 * MIB) - 1) < 0.05]
    assert len(true) >= 18
    assert len(rows(series, "local-2")) >= len(totals)
    (line,) = (
        s for s in gauges.read_text().splitlines() if s.startswith("lockstep_interval_bytes")
    )
    assert float(line.split()[-1]) == pytest.approx(20 * MIB, rel=0.2)


@pytest.mark.timed
def test_a_freeze_shows_in_its_own_interval_and_no_other(target, tmp_path):
    series = tmp_path / "series.csv"
    # Large reads fill nearly all of the time, so the freeze falls within one and not between two.
    work = ("disk", target, "--tests", "read", "--size", "32m", "--block", "4m", "--cache", "warm")
    work += ("--duration", "2500ms")

    def check(timing):
        series.unlink(missing_ok=True)
        with start(LOCKSTEP, *work, "--interval", "500ms", "--series", series) as controller:
            wait_until(lambda: rows(series), "the first row")
            (runner,) = runners(target)
            began = datetime.fromisoformat(rows(series)[0]["time"]).timestamp() - 0.5
            time.sleep(max(0, began + 1.05 - time.time()))
            os.kill(runner, signal.SIGSTOP)
            time.sleep(0.3)
            os.kill(runner, signal.SIGCONT)
            assert controller.wait(30) == 0
        longest = [float(row["max_ns"]) / 1e9 for row in rows(series)]
        with timing:
            assert [seconds > 0.15 for seconds in longest] == [False, False, True, False, False]
            assert longest[2] == pytest.approx(0.3, abs=0.05)
        rates = [float(row["ops_per_s"]) for row in rows(series)]
        with timing:
            assert rates.index(min(rates)) == 2

    holds_in_the_median_of_three(check)


def test_the_intervals_add_up_to_the_figure(target, tmp_path):
    series = tmp_path / "series.csv"
    work = ("--tests", "mixed", "--size", "1m", "--block", "4k", "--local", 2, "--threads", 2)
    timing = ("--duration", "430ms", "--interval", "50ms", "--series", series)
    outcome = lockstep("disk", target, *work, *timing)
    for case in ("read", "write"):
        counted = sum(
            float(row["ops_per_s"]) * float(row["interval_s"])
            for host in ("local-1", "local-2")
            for row in rows(series, host)
            if row["case"] == case
        )
        result = outcome.result("disk.mixed", case=case)
        assert counted == pytest.approx(result["ops"], rel=0.01)
        assert max(result["series"]["max_ns"]) == pytest.approx(result["latency_ns"]["max"], abs=1)


@pytest.mark.parametrize("ending", ["interrupt", "loss"])
def test_a_phase_that_is_cut_short_keeps_its_series(target, tmp_path, agents, ending):
    fleet = agents.start_many(2, allow=target)
    series, result = tmp_path / "series.csv", tmp_path / "result.json"
    hosts = ("--hosts", ",".join(agent.address for agent in fleet), "--insecure")
    timing = ("--duration", "1h", "--interval", "50ms", "--series", series, "--json", result)
    with start(LOCKSTEP, "disk", target, *PACED_READS, *hosts, *timing) as controller:
        wait_until(lambda: len(rows(series)) >= 5, "five rows")
        if ending == "interrupt":
            controller.send_signal(signal.SIGINT)
        else:
            fleet[0].process.kill()
        assert controller.wait(30) == (130 if ending == "interrupt" else 1)
    (kept,) = lockstep("report", result).results
    assert "value" not in kept
    assert len(kept["series"]["bytes_per_s"]) >= 5
