"""On a device whose true speed is 100 MiB/s, Lockstep says 100, or says why not."""

import os
from collections.abc import Callable
from pathlib import Path

import pytest

from harness import MIB, Agent, Agents, Outcome, host_list, lockstep
from harness.checks import holds_in_the_median_of_three

pytestmark = [
    pytest.mark.rig("with-slow-disk", 100, shared=True),
    pytest.mark.time_limit(300),
    pytest.mark.timed,
    pytest.mark.long,
]

# In MiB/s.
TRUE = (95, 105)


def disk(*flags: object) -> Outcome:
    return lockstep("disk", os.environ["SLOW_DIR"], *flags)


def assert_median_run_is_true(run: Callable[[], Outcome], **bounds: tuple[int, int]) -> None:
    def check(timing):
        outcome = run()
        for test, (least, most) in bounds.items():
            with timing:
                assert least <= outcome.result(f"disk.{test}")["value"] / MIB <= most
        assert not outcome.findings(), outcome.stdout

    holds_in_the_median_of_three(check)


def on(fleet: list[Agent], *flags: object) -> Callable[[], Outcome]:
    return lambda: disk("--hosts", host_list(fleet), "--insecure", "--size", "100m", *flags)


def test_the_shortest_command() -> None:
    assert_median_run_is_true(lambda: disk("--local", 4, "--size", "100m"), write=TRUE, read=TRUE)


@pytest.mark.parametrize("engine", [["psync"], ["uring", "--depth", 4]], ids=["psync", "uring"])
def test_direct(engine: list[object]) -> None:
    flags = ["--local", 4, "--size", "100m", "--direct", "--engine", *engine]
    assert_median_run_is_true(lambda: disk(*flags), write=TRUE, read=TRUE)


def test_one_agent_slow_to_prepare(agents: Agents, tmp_path: Path) -> None:
    # Evicting the file from the cache is part of preparing to read it.
    delay = ["--seccomp-bpf", "--trace=/fadvise", "--inject=/fadvise:delay_enter=2s"]
    slowed = ["strace", "-f", "-o", tmp_path / "trace", *delay]
    directory = os.environ["SLOW_DIR"]
    fleet = [*agents.start_many(3, allow=directory), agents.start(allow=directory, under=slowed)]
    assert_median_run_is_true(on(fleet), write=TRUE, read=TRUE)
    assert "DELAYED" in (tmp_path / "trace").read_text()


def test_one_agent_whose_clock_is_a_day_off(agents: Agents) -> None:
    ahead = ["unshare", "--time", "--fork", "--monotonic", 86400, "--boottime", 86400]
    directory = os.environ["SLOW_DIR"]
    fleet = [*agents.start_many(3, allow=directory), agents.start(allow=directory, under=ahead)]
    assert_median_run_is_true(on(fleet, "--direct"), write=TRUE, read=TRUE)


def test_a_duration_that_wraps_around_its_files_several_times() -> None:
    assert_median_run_is_true(
        lambda: disk("--local", 4, "--size", "20m", "--duration", "4s"),
        write=TRUE,
        read=TRUE,
    )


def test_evidence_tells_cold_reads_from_warm() -> None:
    cold = disk("--local", 2, "--size", "16m", "--no-stonewall")
    assert cold.findings().isdisjoint({"cached", "unflushed"})
    assert cold.result("disk.read")["evidence"]["device_read_bytes"] >= 32 * MIB
    warm = disk("--local", 2, "--size", "16m", "--cache", "warm")
    assert "cached" in warm.findings("disk.read")


def test_writes_that_were_not_flushed_are_flagged() -> None:
    assert "unflushed" in disk("--local", 2, "--size", "16m", "--no-flush").findings("disk.write")


def test_an_automatic_size_takes_5_to_15_seconds() -> None:
    write = disk("--tests", "write", "--size", "auto", "--direct").result("disk.write")
    assert 5 * 100 * MIB <= write["bytes"] <= 15 * 100 * MIB
