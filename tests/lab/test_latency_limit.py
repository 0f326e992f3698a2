"""On a device whose true speed is 100 MiB/s, the search ends just beneath that."""

import os

import pytest

from harness import MIB, lockstep
from harness.checks import holds_in_the_median_of_three

pytestmark = [pytest.mark.timed]


@pytest.mark.rig("with-slow-disk", 100)
@pytest.mark.time_limit(180)
def test_the_most_within_a_limit_is_near_the_cap() -> None:
    flags = ["--tests", "randread", "--block", "256k", "--size", "16m", "--direct", "--threads", 4]
    # The cap holds work back for a tenth of a second at a time.
    flags += ["--duration", "3s", "--latency-limit", "p99:150ms"]

    def check(timing):
        (found,) = lockstep("disk", os.environ["SLOW_DIR"], *flags, timeout=100).results
        assert found["marks"] == ["within-limit"]
        with timing:
            assert 80 <= found["value"] / MIB <= 105
        assert found["latency_ns"]["p99"] <= 150e6
        assert found["evidence"]["search_phases"] <= 12

    holds_in_the_median_of_three(check)
