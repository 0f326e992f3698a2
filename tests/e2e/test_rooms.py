"""What the build guarantees: folders include only the rooms beneath them, and exceptions unwind."""

import json
import re
import shlex

import pytest

from harness import AGENT, LOCKSTEP, ROOT, run

COMMANDS = ROOT / "build" / "compile_commands.json"


def compiles(room, header, directory):
    entry = next(e for e in json.loads(COMMANDS.read_text()) if e["file"].endswith(f"/{room}.cc"))
    words = shlex.split(entry["command"].replace(" -isystem ", " -isystem"))
    flags = [word for word in words if word.startswith(("-I", "-isystem", "-std="))]
    (directory / "scratch.cc").write_text(f'#include "{header}"\n')
    outcome = run("c++", *flags, "-M", directory / "scratch.cc", status=None)
    assert outcome.status == 0 or header in outcome.stderr
    return outcome.status == 0


@pytest.mark.parametrize(
    ("upper", "lower"),
    [
        ("controller/session/session.h", "controller/model/plan.h"),
        ("controller/cli/command.h", "controller/frontends/plan_file/plan_file.h"),
        ("agent/runner/runner.h", "agent/workloads/table.h"),
        ("agent/core/worker.h", "agent/probes/memory.h"),
    ],
)
def test_an_upward_include_does_not_compile(upper, lower, tmp_path):
    assert compiles(upper.rpartition("/")[0], lower, tmp_path)
    assert not compiles(lower.rpartition("/")[0], upper, tmp_path)


def test_the_two_programs_do_not_see_each_other(tmp_path):
    assert not compiles("controller/cli", "agent/core/worker.h", tmp_path)
    assert not compiles("agent/service", "controller/model/unit.h", tmp_path)


@pytest.mark.parametrize("program", [LOCKSTEP, AGENT])
def test_no_unwind_record_is_empty(program):
    """An empty one can hide its neighbour's, and an exception there then aborts the program."""
    ranges = re.findall(r"pc=(\w+)\.\.(\w+)", run("readelf", "--debug-dump=frames", program).stdout)
    assert len(ranges) > 1000
    assert [start for start, end in ranges if start == end] == []
