"""Comparing runs on devices whose true speed is known."""

from pathlib import Path

import pytest

from harness import LOCKSTEP, in_rig, run
from harness.checks import holds_in_the_median_of_three

pytestmark = [pytest.mark.timed]


@pytest.mark.time_limit(240)
def test_a_rerun_passes_and_a_lower_cap_fails(tmp_path: Path) -> None:
    # At a low cap the device sets the pace. A stall makes the honest verdict "can't tell".
    # The ramp uses up the burst that the cap lets through at first.
    script = """exec "$0" disk "$SLOW_DIR" --tests write --direct --size 40m --block 128k \\
        --ramp 250ms --duration 1500ms --repeat 3 --json "$1" """

    def verdict(new: str, status: int) -> str:
        gate = ("--fail-below", "10%")
        return run(LOCKSTEP, "compare", "old", new, *gate, cwd=tmp_path, status=status).stdout

    def check(timing):
        for name, cap in (("old", 20), ("rerun", 20), ("slower", 16)):
            in_rig("with-slow-disk", cap, "sh", "-c", script, LOCKSTEP, tmp_path / name)
        with timing:
            assert "PASS" in verdict("rerun", status=0)
            assert "FAIL" in verdict("slower", status=3)

    holds_in_the_median_of_three(check)
