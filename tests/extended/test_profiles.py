"""The profiles' quick forms on a device whose true speed is 100 MiB/s."""

import os
import statistics
from pathlib import Path

import pytest

from harness import MIB, Outcome, lockstep
from harness.fio import REAL, fio_json

pytestmark = [pytest.mark.rig("with-slow-disk", 100), pytest.mark.time_limit(400)]

CAP = 100 * MIB
# What one H100 reads, in bytes a second.
DEMANDS = {"unet3d": 3177e6, "resnet50": 205e6, "cosmoflow": 808e6}


def quick(name: str, *flags: object) -> Outcome:
    return lockstep("profile", name, os.environ["SLOW_DIR"], "--quick", *flags, timeout=60)


def test_training_is_as_busy_as_the_cap_allows() -> None:
    outcome = quick("training")
    for name, demand in DEMANDS.items():
        evidence = outcome.result("files.train", name=name)["evidence"]
        assert evidence["accelerators_fed"] == 0
        assert evidence["utilisation_share"] == pytest.approx(CAP / demand, rel=0.1)


def test_a_checkpoint_takes_its_size_over_the_cap() -> None:
    outcome = quick("checkpoint")
    for test in ("disk.write", "disk.read"):
        assert outcome.result(test, name="idle")["rates"]["overall"] == pytest.approx(CAP, rel=0.1)
    assert outcome.result("disk.read", name="busy")["rates"]["overall"] < 0.8 * CAP


def test_the_flushes_of_wal_take_as_long_as_fios() -> None:
    job = "--name=wal --rw=write --ioengine=sync --fdatasync=1 --size=22m --bs=2300 --unlink=1"
    ratios = []
    for _ in range(5):
        ours = quick("wal").result("disk.write", case="flush")["latency_ns"]["p50"]
        theirs = fio_json(Path(os.environ["SLOW_DIR"]), job, program=REAL)["jobs"][0]
        ratios.append(ours / theirs["sync"]["lat_ns"]["percentile"]["50.000000"])
    assert statistics.median(ratios) == pytest.approx(1, rel=0.15), ratios


def test_oltp_stays_within_the_cap() -> None:
    reads = quick("oltp", "--latency-limit", "p90:100ms").result("disk.mixed", case="read")
    assert 0.8 * CAP <= reads["value"] <= 1.05 * CAP


@pytest.mark.parametrize("name", ["io500", "build"])
def test_the_others_answer_within_a_minute(name: str) -> None:
    assert "no answer" not in quick(name).json["answer"]


def test_a_search_on_files_lands_near_the_cap() -> None:
    shape = ("--tests", "read", "--size", "128k", "--files", 500, "--threads", 4)
    limit = ("--latency-limit", "p90:100ms", "--duration", "5s")
    found = lockstep("files", os.environ["SLOW_DIR"], *shape, *limit).result("files.read")
    assert 0.8 * CAP <= found["value"] <= 1.05 * CAP
    assert found["evidence"]["search_phases"] <= 12
