"""A target that is unmounted, frozen or still busy with an earlier run."""

import json
import os
import signal
from pathlib import Path

import pytest

from harness import LOCKSTEP, MIB, lockstep, run, start, wait_until
from harness.checks import contents, wait_for_data
from harness.processes import runners

pytestmark = pytest.mark.rig("with-slow-disk", 20)


def slow_target() -> Path:
    directory = Path(os.environ["SLOW_DIR"], "target")
    directory.mkdir()
    return directory


def test_the_disk_beneath_never_stands_in_for_an_unmounted_target(
    target: Path, tmp_path: Path
) -> None:
    run("mount", "--bind", slow_target(), target)
    saved = tmp_path / "result.json"
    job = ("--tests", "write", "--size", "1m", "--block", "4k..1m", "--duration", "300ms")
    with start(LOCKSTEP, "disk", target, *job, "--json", saved) as process:
        wait_for_data(target)
        run("umount", "--lazy", target)
        _, stderr = process.communicate(timeout=60)
    assert process.returncode == 1
    assert b"when the run began, and is now on" in stderr
    assert len(json.loads(saved.read_text())["results"]) < 9
    assert contents(target) == []


@pytest.mark.parametrize("moment", ["before", "during"])
@pytest.mark.parametrize("family", [("disk", "--size", "1m"), ("meta",)], ids=["disk", "meta"])
def test_nothing_stays_after_a_frozen_target_thaws(moment: str, family: tuple[str, ...]) -> None:
    target = slow_target()
    command = (LOCKSTEP, *family, target, "--duration", "30s", "--stall-timeout", "500ms")
    if moment == "before":
        run("fsfreeze", "--freeze", target.parent)
    try:
        with start(*command, "--threads", 4) as process:
            if moment == "during":
                wait_until(lambda: any(target.glob("*/lockstep.*")), "the run to begin")
                run("fsfreeze", "--freeze", target.parent)
            assert process.wait(60) == 1
    finally:
        run("fsfreeze", "--unfreeze", target.parent)
    wait_until(lambda: not runners(target), "the runner to end")
    assert contents(target) == []


@pytest.mark.timed
def test_an_interrupted_flush_does_not_slow_the_next_run() -> None:
    target = slow_target()
    with start(LOCKSTEP, "disk", target, "--tests", "write", "--size", "120m") as process:
        wait_until(
            lambda: any(f.stat().st_size == 120 * MIB for f in target.glob("*/lockstep.*")),
            "the flush to begin",
        )
        process.send_signal(signal.SIGINT)
        _, stderr = process.communicate(timeout=30)
    assert process.returncode == 130
    assert not runners(target) or b"still inside a flush" in stderr or b"not cleared" in stderr
    outcome = lockstep("disk", target, "--tests", "write", "--direct", "--size", "20m")
    assert outcome.result("disk.write")["value"] > 14 * MIB
    assert contents(target) == []
