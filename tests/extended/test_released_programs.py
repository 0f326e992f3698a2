"""The released controller drives today's agent, and the reverse. See released-programs."""

import json
import os
from pathlib import Path

import pytest

from harness import AGENT, LOCKSTEP, host_list, run
from harness.checks import assert_one_line_names, contents

RELEASED = Path(os.environ["RELEASED_SOURCE"], "build", "bin")
BRIEFLY = "--duration 30ms"
COMMANDS = [
    "disk TARGET --size 1m --verify --tests write,rewrite,read,randread,mixed,copy",
    "disk TARGET --size 1m --direct --engine uring --depth 4 --rate 50m --fsync-every 2",
    "disk TARGET --size 1m --shared-file --engine mmap --cache warm",
    "meta TARGET --files 10",
    f"net {BRIEFLY}",
    f"net --protocol udp --pattern ring {BRIEFLY}",
    f"mem --tests triad,latency --size 1m {BRIEFLY}",
    f"cpu --tests flops {BRIEFLY}",
    f"os {BRIEFLY}",
    f"survey TARGET --size 2m --margin 99 {BRIEFLY}",
]


def fleet_of(agents, programs, target):
    return [
        "--hosts",
        host_list(agents.start(allow=target, program=p) for p in programs),
        "--insecure",
    ]


@pytest.mark.parametrize("command", COMMANDS)
def test_any_pairing_measures_the_same_things(command, agents, target):
    def measured(controller, *programs):
        words = command.replace("TARGET", str(target)).split()
        outcome = run(controller, *words, *fleet_of(agents, programs, target), "--json", "-")
        assert contents(target) == []
        results = json.loads(outcome.stdout)["results"]
        return {(r["test"], r["params"].get("case")) for r in results if "value" in r}

    old_agent, old_controller = RELEASED / AGENT.name, RELEASED / LOCKSTEP.name
    released = measured(old_controller, old_agent, old_agent)
    assert released
    assert measured(old_controller, AGENT, AGENT) == released
    assert measured(LOCKSTEP, old_agent, old_agent) >= released
    assert measured(LOCKSTEP, old_agent, AGENT) >= released


@pytest.mark.parametrize(
    "command", ["os --series -", "disk TARGET --size 1m --tests randread --skew zipf:1.2"]
)
def test_what_is_newer_is_refused_by_name(command, agents, target):
    words = command.replace("TARGET", str(target)).split()
    fleet = fleet_of(agents, [RELEASED / AGENT.name], target)
    assert_one_line_names(run(LOCKSTEP, *words, *fleet, status=1), fleet[1], "lacks", "upgrade")
