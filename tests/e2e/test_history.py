"""The history: labels, baselines, pruning and trends."""

import json
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import LOCKSTEP, lockstep, run
from harness.checks import assert_one_line_names
from harness.service_trials import noisy, plant_history


@pytest.fixture
def history():
    return Path(os.environ["XDG_STATE_HOME"], "lockstep")


def listed(*options):
    return json.loads(run(LOCKSTEP, "runs", "--json", "-", *options).stdout)["runs"]


def test_runs_are_found_by_label_and_word(target, history):
    plant_history(history, [100])
    labels = {"filer": "a", "note": "50%, or 'so'"}
    flags = ["--label", "filer=a", "--label", " note = 50%, or 'so'"]
    assert lockstep("disk", *flags, target, "--size", "1m").json["labels"] == labels
    assert [entry["labels"] for entry in listed()] == [labels, {}]
    for wanted in (flags, ["--search", "DISK.write 50%"]):
        assert [entry["status"] for entry in listed(*wanted)] == ["ok"]
    assert listed("--label", "filer=b") == listed("--search", "d_sk") == []
    assert_one_line_names(lockstep("disk", target, "--label", "filer", status=2), "NAME=VALUE")


def test_the_index_follows_the_files(history):
    oldest, damaged, deleted = plant_history(history, [1, 2, 3])
    assert len(listed()) == 3
    next(history.glob(f"runs/*{deleted}.json")).unlink()
    next(history.glob(f"runs/*{damaged}.json")).write_text('{"format": 1, "sta')
    expected = [(damaged, "unreadable"), (oldest, "ok")]
    assert [(entry["id"], entry["status"]) for entry in listed()] == expected
    with closing(sqlite3.connect(history / "lockstep.db")) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("delete",)
        database.execute("PRAGMA user_version = 99")
    assert "newer schema" in run(LOCKSTEP, "runs").stderr
    (history / "lockstep.db").write_text("no database" * 100)
    assert [(entry["id"], entry["status"]) for entry in listed()] == expected


@pytest.mark.parametrize("command", [["runs"], ["report", "last"], ["trend"]])
def test_a_history_that_cannot_be_read_does_not_look_empty(history, command):
    history.mkdir()
    (history / "runs").symlink_to("runs")
    assert_one_line_names(run(LOCKSTEP, *command, status=1), "cannot read the history")


def test_a_baseline_is_compared_with_and_never_pruned(history):
    ids = plant_history(history, [100, 101, 99, 100, 80])
    run(LOCKSTEP, "baseline", "accepted", ids[1])
    assert ids[1] in run(LOCKSTEP, "baseline").stdout
    run(LOCKSTEP, "compare", "accepted", "last", "--fail-below", "10%", status=3)
    assert "Deleted 3 runs" in run(LOCKSTEP, "prune", "--keep-for", "36h").stdout
    assert [(entry["id"], entry["baselines"]) for entry in listed()] == [
        (ids[4], []),
        (ids[1], ["accepted"]),
    ]
    run(LOCKSTEP, "baseline", "../name", "last", status=2)
    run(LOCKSTEP, "baseline", "accepted", "--remove")
    run(LOCKSTEP, "report", "accepted", status=2)


def test_history_shows_a_comparison_the_noise(history):
    plant_history(history, [100, 88, 104, 91, 99, 110, 93, 101, 87, 100, 87])
    text = run(LOCKSTEP, "compare", "last~1", "last", "--fail-below", "10%").stdout
    assert re.search(r"can't tell: within the noise of \d+% \(history\)", text)


def test_a_trend_finds_the_step_and_what_changed_then(history):
    ids = plant_history(history, noisy(100, 37, 1) + noisy(90, 23, 2), step_at=37, filer="a")
    plant_history(history, noisy(100, 60, 3), filer="b")
    trend = [LOCKSTEP, "trend", "--test", "disk.read", "--label"]
    text = run(*trend, "filer=a", "--fail-below", "5%", status=3).stdout
    assert re.search(rf"Stepped down [\d.]+% at run {ids[37]}", text)
    assert re.search(r"kernel.release +6.1.0 +6.2.0", text)
    run(*trend, "filer=a", "--fail-below", "20%")
    steady = run(*trend, "filer=b", "--fail-below", "0%").stdout
    assert "No step" in steady
    assert "too few runs" not in steady
    short = run(*trend, "filer=b", "--limit", "3", "--fail-below", "5%").stdout
    assert "Can't tell" in short
    assert "1 figure had too few runs to show a small change" in short
    assert_one_line_names(run(*trend, "filer=c", status=2), "no finished run")
