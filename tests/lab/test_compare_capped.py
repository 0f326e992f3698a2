"""Comparing runs on devices whose true speed is known."""

from pathlib import Path

from harness import LOCKSTEP, in_rig, run


def test_a_rerun_passes_and_a_lower_cap_fails(tmp_path: Path) -> None:
    # At a low cap the device sets the pace, and the median of three outlasts a stall.
    script = 'exec "$0" disk "$SLOW_DIR" --tests write --direct --size 40m --repeat 3 --json "$1"'
    for name, cap in (("old", 20), ("rerun", 20), ("slower", 16)):
        in_rig("with-slow-disk", cap, "sh", "-c", script, LOCKSTEP, tmp_path / name)
    gate = ["--fail-below", "10%"]
    assert "PASS" in run(LOCKSTEP, "compare", "old", "rerun", *gate, cwd=tmp_path).stdout
    assert "FAIL" in run(LOCKSTEP, "compare", "old", "slower", *gate, cwd=tmp_path, status=3).stdout
