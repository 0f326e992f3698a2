"""Tests that share a device whose true speed is 100 MiB/s divide it as arithmetic says."""

import os
from pathlib import Path

import pytest

from harness import MIB, lockstep
from harness.checks import holds_in_the_median_of_three

pytestmark = [pytest.mark.rig("with-slow-disk", 100, shared=True), pytest.mark.timed]

PACED_AND_GREEDY = """
interference = true
tests = "read"
direct = true
size = "16m"
block = "256k"
duration = "4s"
[[test]]
family = "disk"
name = "paced"
rate = "20m"
[[test]]
family = "disk"
name = "greedy"
with = "paced"
"""

COLD_AND_WARM = """
tests = "read"
size = "16m"
duration = "500ms"
[[test]]
family = "disk"
name = "cold"
direct = true
[[test]]
family = "disk"
name = "warm"
with = "cold"
cache = "warm"
rate = "50m"
"""


def run_plan(text, directory):
    (directory / "plan.toml").write_text(text)
    return lockstep("run", directory / "plan.toml", os.environ["SLOW_DIR"])


def test_a_paced_reader_keeps_its_rate_and_a_greedy_one_gets_the_rest(tmp_path):
    def check(timing):
        outcome = run_plan(PACED_AND_GREEDY, tmp_path)
        rates = [
            outcome.result("disk.read", name=name, company=company)["value"] / MIB
            for company in ("alone", "together")
            for name in ("paced", "greedy")
        ]
        with timing:
            assert rates == pytest.approx([20, 100, 20, 80], rel=0.05)
            assert not outcome.findings(), outcome.stdout
        # This one is true of a run in which a pause has spoilt the paced rate.
        assert outcome.findings() <= {"rate-missed"}, outcome.stdout
        for result in outcome.results:
            with timing:
                assert result["evidence"]["from_storage_share"] == pytest.approx(1, abs=0.05)

    holds_in_the_median_of_three(check)


def test_one_groups_reads_do_not_prove_anothers(tmp_path):
    warm = run_plan(COLD_AND_WARM, tmp_path).result("disk.read", name="warm")
    assert "cached" in {finding["code"] for finding in warm["findings"]}


def test_a_shared_counter_does_not_prove_a_test_that_reads_holes(tmp_path):
    directory = Path(os.environ["SLOW_DIR"])
    (directory / "holes").mkdir()
    for number in range(20):
        with (directory / "holes" / str(number)).open("w") as file:
            file.truncate(256 << 10)
    plan = tmp_path / "plan.toml"
    plan.write_text(f"""
        duration = "2s"
        [[test]]
        family = "disk"
        name = "real"
        tests = "read"
        size = "20m"
        target = "{directory}"
        [[test]]
        family = "files"
        with = "real"
        existing = true
        rate = "3m"
        target = "{directory}/holes"
    """)
    outcome = lockstep("run", plan)
    assert outcome.result("files.read")["source"] == "unproven"
    assert outcome.result("files.read")["cached_share"]["high"] > 0.5
    assert "cached" not in outcome.findings("disk.read")
