"""The benchmark's own arithmetic and command line. No speed is asserted here."""

import sys
from functools import partial

from harness.commands import BIN, ROOT, run

BENCH = ROOT / "tests" / "bench"
sys.path.append(str(BENCH))

from frame import Comparison, Peer, at_least, at_most, within  # noqa: E402
from frame.rounds import interleave  # noqa: E402
from frame.tables import Tables  # noqa: E402


def test_rounds_rotate_the_order() -> None:
    clock = partial(next, iter(range(9)))
    assert interleave([clock, clock, clock], 3) == [[0, 5, 7], [1, 3, 8], [2, 4, 6]]


def test_the_ratio_is_the_median_of_each_rounds_ratio() -> None:
    peers = [Peer("slow", float, at_least(2.5)), Peer("quick", float, at_most(1))]
    tables = Tables()
    tables.add_comparison(
        Comparison("work", "op/s", float, peers), [[10, 20, 90], [5, 20, 30], [20, 40, 90]]
    )
    assert [row[4:] for row in tables.speed] == [
        ["2.00", "1.00 to 3.00", "≥ 2.50", "missed by 20.0%"],
        ["0.50", "0.50 to 1.00", "≤ 1.00", "yes"],
    ]
    assert tables.misses == 1


def test_a_band_is_missed_on_either_side() -> None:
    assert [within(0.15).shortfall(ratio) > 0 for ratio in (0.8, 1, 1.2)] == [True, False, True]


def test_cases_are_found_and_chosen_by_family_or_name() -> None:
    listed = run(BENCH / "run", "--list", "--only", "xor, DISK.null").stdout
    assert listed.split() == ["disk.null", "xor.cached", "xor.cold"]
    assert "--list" in run(BENCH / "run", "--bin", BIN, "--only", "tape", status=2).stderr
