"""A case is a function that sets its work up and yields what is to be measured.

    @case("disk.example", needs=["fio"])
    def example(bench: Bench) -> Iterator[Comparison]:
        target = bench.directory()
        yield Comparison(
            "1 MiB reads", "B/s",
            lambda: bench.value("disk", target, "--tests", "read"),
            [Peer("fio", lambda: fio_read_rate(bench, target), at_least(1.1))],
        )

Each is measured before the function goes on, so a `with` around the `yield` holds meanwhile.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from frame.bench import Bench

# Runs a program once, and returns its figure in the unit of the comparison.
Measure = Callable[[], float]


@dataclass(frozen=True)
class Target:
    """Bounds on Lockstep's figure divided by the peer's."""

    least: float = 0
    most: float = math.inf

    def shortfall(self, ratio: float) -> float:
        """The share by which `ratio` misses the target; 0 or less if it holds."""
        return max(ratio / self.most - 1, 1 - ratio / self.least if self.least else -1)

    def __str__(self) -> str:
        if not self.least:
            return f"≤ {self.most:.2f}"
        if self.most == math.inf:
            return f"≥ {self.least:.2f}"
        return f"{self.least:.2f} to {self.most:.2f}"


def at_least(ratio: float) -> Target:
    return Target(least=ratio)


def at_most(ratio: float) -> Target:
    return Target(most=ratio)


def within(share: float) -> Target:
    return Target(1 - share, 1 + share)


@dataclass(frozen=True)
class Peer:
    name: str
    measure: Measure
    target: Target | None = None
    # A program that no distribution is sure to have. Without it this peer is left out.
    needs: str | None = None


@dataclass(frozen=True)
class Comparison:
    """Lockstep and its peers on the same work. Units: B/s, bit/s, op/s, FLOP/s or ns."""

    work: str
    unit: str
    lockstep: Measure
    peers: Sequence[Peer]


@dataclass(frozen=True)
class Accuracy:
    """What each tool reports for a rig whose true speed is known."""

    work: str
    unit: str
    truth: float
    tools: Mapping[str, Measure]
    # A capped rig is slow and steady, so it gets no more rounds than this.
    most_rounds: int = 1


Build = Callable[[Bench], Iterator[Comparison | Accuracy]]


@dataclass(frozen=True)
class Case:
    name: str
    build: Build
    # Programs that must be on the PATH.
    needs: Sequence[str]
    needs_root: bool


def case(name: str, needs: Sequence[str] = (), needs_root: bool = False) -> Callable[[Build], Case]:
    return lambda build: Case(name, build, needs, needs_root)
