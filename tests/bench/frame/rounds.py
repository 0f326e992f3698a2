"""Runs contenders in turn, so that a machine's drift falls on all of them alike."""

from collections.abc import Sequence

from frame.cases import Measure


def interleave(measures: Sequence[Measure], rounds: int) -> list[list[float]]:
    """Each contender's figure in each round. The order rotates, so that none always goes first."""
    figures: list[list[float]] = [[] for _ in measures]
    for first in range(rounds):
        for turn in range(len(measures)):
            index = (first + turn) % len(measures)
            figures[index].append(measures[index]())
    return figures
