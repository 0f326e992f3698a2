"""What the end-to-end and lab tests share. The fixtures are in tests/conftest.py."""

from harness.agents import Agent, Agents, Keys, host_list
from harness.commands import AGENT, BIN, LOCKSTEP, ROOT, Json, Outcome, lockstep, run, start
from harness.processes import is_running
from harness.rigs import in_rig
from harness.waiting import wait_until

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30

__all__ = [
    "AGENT",
    "BIN",
    "GIB",
    "KIB",
    "LOCKSTEP",
    "MIB",
    "ROOT",
    "Agent",
    "Agents",
    "Json",
    "Keys",
    "Outcome",
    "host_list",
    "in_rig",
    "is_running",
    "lockstep",
    "run",
    "start",
    "wait_until",
]
