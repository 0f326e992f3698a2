"""Every search and rule works on every kind of file set. tests/sim checks their figures."""

import pytest

from harness import lockstep
from harness.fio import fio

SETS = {
    "named": ["disk", "--file", "data", "--size", "1m", "--block", "64k", "--tests", "read"],
    "files": ["files", "--files", 16, "--size", "4k", "--tests", "read"],
    "meta": ["meta", "--files", 16, "--tests", "stat"],
}


@pytest.fixture(params=SETS)
def read(request, target):
    family, *flags = SETS[request.param]
    return lambda *more: lockstep(family, target, *flags, *more)


def marks(outcome):
    return {mark for figure in outcome.results for mark in figure.get("marks", [])}


def test_saturate(read):
    outcome = read("--saturate", "--duration", "50ms", "--rate", "200iops", "--threads", 256)
    assert {figure["params"]["threads"] for figure in outcome.results} >= {256, 512}
    assert ("peak" in marks(outcome)) != ("has no peak" in outcome.stdout)


def test_until_steady(read):
    outcome = read("--until-steady", "--rate", "500iops", "--interval", "200ms", "--duration", "9s")
    assert outcome.results[0]["params"]["until_steady"]
    assert outcome.results[0]["ops_per_s"] == pytest.approx(500, rel=0.2)


def test_a_users_tree_can_be_examined_and_is_left_as_it_was(target):
    for number in range(30):
        (target / f"picture{number:03}").write_text("x")
    before = {path: path.stat().st_mtime_ns for path in target.iterdir()}
    outcome = lockstep("files", target, "--existing", "--tests", "stat,find", "--local", 2)
    assert outcome.result("files.stat")["ops"] == 30
    assert outcome.result("files.find")["ops"] >= 30
    assert {path: path.stat().st_mtime_ns for path in target.iterdir()} == before


def test_a_fio_job_can_be_searched(target):
    job = "--name=r --rw=randread --size=1m --bs=64k"
    assert "p99:1s" not in fio(target, job, "--dry-run").stdout
    assert "p99:1s" in fio(target, job, "--latency-limit p99:1s --dry-run").stdout
