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


class Timing:
    """`with timing:` encloses the assertions on a timed figure, which a pause can spoil."""

    def __init__(self) -> None:
        self.miss: AssertionError | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> bool:
        if isinstance(error, AssertionError):
            print(error)
            self.miss = error
        return isinstance(error, AssertionError)


def holds_in_the_median_of_three(check: Callable[[Timing], None]) -> None:
    """Timed figures must hold in the median run, and findings and all else in every run.

    Two runs that agree are the median, whatever a third would do.
    """
    misses: list[AssertionError] = []
    for run in range(3):
        timing = Timing()
        check(timing)
        misses += [timing.miss] if timing.miss else []
        if run == 1 and len(misses) != 1:
            break
    if len(misses) > 1:
        raise misses[-1]


def contents(directory: Path) -> list[str]:
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*"))


def has_data(directory: Path, files: int = 1) -> bool:
    """Whether a run has written to that many of its files there, and so is under way."""
    with suppress(FileNotFoundError):
        found = directory.rglob("lockstep.*")
        return sum(file.is_file() and file.stat().st_size > 0 for file in found) >= files
    return False


def wait_for_data(directory: Path, files: int = 1) -> None:
    wait_until(lambda: has_data(directory, files), "the test files to be written")


def includes(whole: object, part: object) -> bool:
    """Whether every field of `part`, at any depth, is in `whole` with the same value."""
    if isinstance(whole, dict) and isinstance(part, dict):
        return all(key in whole and includes(whole[key], value) for key, value in part.items())
    if isinstance(whole, list) and isinstance(part, list):
        return len(whole) == len(part) and all(map(includes, whole, part))
    return whole == part
