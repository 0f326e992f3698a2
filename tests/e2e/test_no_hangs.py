"""A busy controller keeps its agents, a large plan is read quickly, and no runner stays behind."""

import os
import signal

import pytest

from harness import LOCKSTEP, host_list, lockstep, start, wait_until
from harness.checks import contents, wait_for_data
from harness.processes import is_running, runners


def test_a_controller_that_is_busy_between_phases_keeps_its_agents(target, agents, tmp_path):
    hosts = ("--hosts", host_list(agents.start_many(2, allow=target)), "--insecure")
    # The second save of the result comes between the write and the read.
    delay = ("--trace=/rename", "--inject=/rename:delay_enter=5s:when=2")
    slow_disk = ("strace", "-o", tmp_path / "trace", *delay)
    work = ("disk", target, "--size", "1m", "--silence-timeout", "2s")
    assert "disk.read" in lockstep(*work, *hosts, under=slow_disk, save=False).stdout
    assert "DELAYED" in (tmp_path / "trace").read_text()


def test_a_frozen_runner_is_killed_and_another_clears_up(target, agents):
    hosts = ("--hosts", agents.start(allow=target).address, "--insecure")
    work = ("--size", "1m", "--rate", "1m", "--duration", "1h", "--silence-timeout", "2s")
    with start(LOCKSTEP, "disk", target, *work, *hosts) as controller:
        wait_for_data(target)
        (runner,) = runners(target)
        os.kill(runner, signal.SIGSTOP)
        try:
            assert controller.wait(30) == 1
            wait_until(lambda: not is_running(runner), "the runner's end", 10)
        finally:
            if is_running(runner):
                os.kill(runner, signal.SIGKILL)
    wait_until(lambda: contents(target) == [], "the next runner to clear up", 10)


TESTS = '[[test]]\nfamily="disk"\nname="t{0}"\n'
PAIRS = TESTS + '[[test]]\nfamily="disk"\nwith="t{0}"\n'
CHECKS = TESTS + '[[check]]\ntest="disk"\nwhere.name="t{0}"\nat-least="1B/s"\n'


@pytest.mark.parametrize(
    ("entry", "count"),
    [(TESTS, 20_000), (PAIRS, 13_000), (CHECKS, 10_000)],
    ids=["tests", "pairs", "checks"],
)
def test_the_largest_plan_is_read_in_seconds(tmp_path, target, entry, count):
    plan = tmp_path / "plan.toml"
    plan.write_text("".join(map(entry.format, range(count))))
    outcome = lockstep("run", plan, target, "--dry-run", under=["prlimit", "--cpu=8"], save=False)
    assert "Nothing was run" in outcome.stdout


def test_many_checks_of_many_figures_are_judged_in_seconds(target, tmp_path):
    plan = tmp_path / "plan.toml"
    plan.write_text(
        '[[test]]\nfamily="disk"\nsize="4k..32k"\nblock="512..4k"\nengine="psync,sync"\n'
        + '[[check]]\nwhere.block="4k"\nat-least="1B/s"\n' * 10_000
    )
    outcome = lockstep("run", plan, target, under=["prlimit", "--cpu=10"], status=None)
    assert len(outcome.json["checks"]) == 10_000
