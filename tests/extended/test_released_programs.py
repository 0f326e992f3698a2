"""The released programs and today's refuse each other. See released-programs."""

import os
from pathlib import Path

import pytest

from harness import AGENT, LOCKSTEP, run
from harness.checks import assert_one_line_names, contents

RELEASED = Path(os.environ["RELEASED_SOURCE"], "build", "bin")


@pytest.mark.parametrize(
    ("controller", "agent"),
    [(RELEASED / LOCKSTEP.name, AGENT), (LOCKSTEP, RELEASED / AGENT.name)],
    ids=["old controller", "old agent"],
)
def test_one_line_names_both_versions(controller, agent, agents, target):
    versions = [run(program, "--version").stdout.split()[-1] for program in (controller, agent)]
    fleet = ("--hosts", agents.start(allow=target, program=agent).address, "--insecure")
    assert_one_line_names(run(controller, "disk", target, *fleet, status=1), *versions, "install")
    assert contents(target) == []
