"""Runs a command, or a whole test, inside one of the scripts in tests/lab."""

import re
import sys
from typing import Any

import pytest

from harness.commands import ROOT, Outcome, run

# Set for the pytest that runs inside a rig.
INSIDE_RIG = "LOCKSTEP_INSIDE_RIG"


def in_rig(rig: str, *arguments: object, **options: Any) -> Outcome:
    """Runs the rig with its own arguments and then a command. `options` are those of `run`."""
    return run(ROOT / "tests" / "lab" / rig, *arguments, **options)


class RigTest(pytest.Item):
    """Stands in for a test marked `rig`, and runs it with a second pytest inside that rig.

    The test and its fixtures then see the rig's variables, mounts and network as their own.
    """

    @classmethod
    def replacing(cls, test: pytest.Item) -> "RigTest":
        assert test.parent
        item: RigTest = cls.from_parent(test.parent, name=test.name)
        item.own_markers = test.own_markers
        return item

    def runtest(self) -> None:
        rig = next(self.iter_markers("rig"))
        test = f"{self.path}::{self.nodeid.partition('::')[2]}"
        inner_pytest = [sys.executable, "-m", "pytest", "-q", "--tb=short", test]
        outcome = in_rig(*rig.args, *inner_pytest, status=None, timeout=3600, env={INSIDE_RIG: 1})
        if outcome.status != 0:
            pytest.fail(outcome.stdout + outcome.stderr, pytrace=False)
        if skipped := re.search(r"^SKIPPED .*", outcome.stdout, re.MULTILINE):
            pytest.skip(skipped[0])

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name
