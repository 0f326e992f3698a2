"""Turns rounds of figures into Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

from frame.cases import Accuracy, Comparison, Target

Row = Sequence[str]
SPEED_HEADINGS = ("work", "Lockstep", "peer", "peer's figure", "ratio", "spread", "target", "held")
ACCURACY_HEADINGS = ("rig", "truth", "tool", "reports", "error")


def format_figure(value: float, unit: str) -> str:
    if unit == "ns":
        step, names = 1000, ["ns", "µs", "ms", "s"]
    elif unit == "B/s":
        step, names = 1024, ["B/s", "KiB/s", "MiB/s", "GiB/s"]
    else:
        step, names = 1000, [prefix + unit for prefix in ("", "k", "M", "G")]
    while value >= step and len(names) > 1:
        value, names = value / step, names[1:]
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f} {names[0]}"


def markdown(headings: Row, rows: Sequence[Row]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


@dataclass
class Tables:
    speed: list[Row] = field(default_factory=list)
    accuracy: list[Row] = field(default_factory=list)
    misses: int = 0
    absent: set[str] = field(default_factory=set)

    def add_comparison(self, comparison: Comparison, figures: Sequence[Sequence[float]]) -> None:
        """`figures` holds Lockstep's rounds, then each peer's."""
        ours, *others = figures
        lead = [comparison.work, format_figure(median(ours), comparison.unit)]
        for peer, theirs in zip(comparison.peers, others, strict=True):
            ratios = [mine / other for mine, other in zip(ours, theirs, strict=True)]
            self.speed.append(
                [
                    *lead,
                    peer.name,
                    format_figure(median(theirs), comparison.unit),
                    f"{median(ratios):.2f}",
                    f"{min(ratios):.2f} to {max(ratios):.2f}",
                    *self._judge(peer.target, median(ratios)),
                ]
            )
            lead = ["", ""]

    def _judge(self, target: Target | None, ratio: float) -> Row:
        if target is None:
            return ["", ""]
        bound = str(target)
        if target.shortfall(ratio) <= 0:
            return [bound, "yes"]
        self.misses += 1
        return [bound, f"missed by {target.shortfall(ratio):.1%}"]

    def add_accuracy(self, accuracy: Accuracy, figures: Sequence[Sequence[float]]) -> None:
        lead = [accuracy.work, format_figure(accuracy.truth, accuracy.unit)]
        for tool, rounds in zip(accuracy.tools, figures, strict=True):
            reported = median(rounds)
            error = f"{reported / accuracy.truth - 1:+.1%}"
            self.accuracy.append([*lead, tool, format_figure(reported, accuracy.unit), error])
            lead = ["", ""]

    def __str__(self) -> str:
        sections = [
            ("Speed", SPEED_HEADINGS, self.speed),
            ("Accuracy", ACCURACY_HEADINGS, self.accuracy),
        ]
        return "\n\n".join(
            f"### {title}\n\n{markdown(headings, rows)}"
            for title, headings, rows in sections
            if rows
        )
