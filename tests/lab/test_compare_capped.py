"""Comparing runs on devices whose true speed is known."""

from pathlib import Path

import pytest

from harness import LOCKSTEP, in_rig, run
from harness.checks import holds_in_the_median_of_three


@pytest.mark.time_limit(240)
def test_a_rerun_passes_and_a_lower_cap_fails(tmp_path: Path) -> None:
    # At a low cap the device sets the pace. A stall makes the honest verdict "can't tell".
    script = 'exec "$0" disk "$SLOW_DIR" --tests write --direct --size 40m --repeat 3 --json "$1"'

    def check() -> None:
        for name, cap in (("old", 20), ("rerun", 20), ("slower", 14)):
            in_rig("with-slow-disk", cap, "sh", "-c", script, LOCKSTEP, tmp_path / name)
        # The cap lets a first burst through, which puts the noise of three short repeats near 10%.
        gate = ["--fail-below", "15%"]
        assert "PASS" in run(LOCKSTEP, "compare", "old", "rerun", *gate, cwd=tmp_path).stdout
        assert (
            "FAIL"
            in run(LOCKSTEP, "compare", "old", "slower", *gate, cwd=tmp_path, status=3).stdout
        )

    holds_in_the_median_of_three(check)
