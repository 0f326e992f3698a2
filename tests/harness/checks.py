"""Checks and observations that tests of any family can use."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from harness.commands import Outcome
from harness.waiting import wait_until


def assert_one_line_names(outcome: Outcome, *phrases: object) -> None:
    """The error is one line with every phrase in it, and a remedy after its semicolon."""
    lines = [line for line in outcome.stderr.splitlines() if line.startswith("lockstep:")]
    assert len(lines) == 1, outcome.stderr
    assert "; " in lines[0], f"no remedy in: {lines[0]}"
    for phrase in phrases:
        assert str(phrase).lower() in lines[0].lower()


def holds_in_the_median_of_three(check: Callable[[], None]) -> None:
    """For a check on a timed figure. Two runs that agree are the median, whatever a third does."""
    misses: list[AssertionError] = []
    for run in range(3):
        try:
            check()
        except AssertionError as miss:
            print(miss)
            misses.append(miss)
        if run == 1 and len(misses) != 1:
            break
    if len(misses) > 1:
        raise misses[-1]


def contents(directory: Path) -> list[str]:
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*"))


def wait_for_data(directory: Path, files: int = 1) -> None:
    """Returns once that many files beneath the directory hold data, so that a run is under way."""

    def written() -> bool:
        with suppress(FileNotFoundError):
            return sum(p.is_file() and p.stat().st_size > 0 for p in directory.rglob("*")) >= files
        return False

    wait_until(written, "the test files to be written")


def descendants(pid: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(FileNotFoundError, ProcessLookupError):
            parent = int(stat.read_bytes().rpartition(b") ")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.parent.name))
    found = list(children.get(pid, []))
    for child in found:
        found += children.get(child, [])
    return found
