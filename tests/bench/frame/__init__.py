"""What a module in families/ builds its cases from."""

from frame.bench import Bench, Unavailable
from frame.cases import Accuracy, Comparison, Measure, Peer, Target, at_least, at_most, case, within

__all__ = [
    "Accuracy",
    "Bench",
    "Comparison",
    "Measure",
    "Peer",
    "Target",
    "Unavailable",
    "at_least",
    "at_most",
    "case",
    "within",
]
