"""Runs a command, or a whole test, inside one of the scripts in tests/lab."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from typing import Any

import pytest

from harness.commands import ROOT, Outcome, run, start

# Set for the pytest that runs inside a rig: the descriptor on which it is asked for tests.
INSIDE_RIG = "LOCKSTEP_INSIDE_RIG"
# Each test has a limit of its own, so this is only for a rig that hangs.
LONGEST_RIG_TEST_S = 3600


def in_rig(rig: str, *arguments: object, **options: Any) -> Outcome:
    """Runs the rig with its own arguments and then a command. `options` are those of `run`."""
    return run(ROOT / "tests" / "lab" / rig, *arguments, **options)


class OpenRig:
    """A rig with a second pytest inside it, which runs one module's tests as it is asked to."""

    def __init__(self, module: object, arguments: tuple[object, ...]) -> None:
        self.purpose = (module, arguments)
        self._resources = ExitStack()
        enter = self._resources.enter_context
        self._log = enter(tempfile.TemporaryFile())  # noqa: SIM115
        ours, theirs = socket.socketpair()
        # Pytests that share a directory remove each other's older files.
        own_files = enter(tempfile.TemporaryDirectory(prefix="rig-", ignore_cleanup_errors=True))
        inner = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:xdist", module]
        with theirs:
            self._process = enter(
                start(
                    *(ROOT / "tests" / "lab" / str(arguments[0]), *arguments[1:]),
                    *(*inner, f"--basetemp={own_files}"),
                    env=os.environ | {INSIDE_RIG: str(theirs.fileno())},
                    pass_fds=[theirs.fileno()],
                    stdout=self._log,
                    stderr=subprocess.STDOUT,
                )
            )
        self._line = enter(ours)
        self._line.settimeout(LONGEST_RIG_TEST_S)
        self._replies = enter(ours.makefile())

    def run_test(self, name: str) -> tuple[str, str]:
        """The outcome, which is "passed", "skipped" or "failed", and what pytest says of it."""
        self._line.sendall(f"{json.dumps(name)}\n".encode())
        try:
            reply = self._replies.readline()
        except ConnectionResetError:
            reply = ""
        if reply:
            outcome, words = json.loads(reply)
            return outcome, words
        self._log.seek(0)
        return "failed", "the rig ended:\n" + self._log.read().decode(errors="replace")

    def close(self) -> None:
        with self._resources:
            self._line.shutdown(socket.SHUT_WR)
            self._process.wait(60)


class RigServer:
    """The plugin of the pytest inside a rig."""

    def __init__(self) -> None:
        self._line = socket.socket(fileno=int(os.environ[INSIDE_RIG]))
        self._line.set_inheritable(False)
        self._reports: list[pytest.TestReport] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = {item.name: item for item in session.items}
        for request in self._line.makefile():
            item = items[json.loads(request)]
            self._reports.clear()
            item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
            worst = max(self._reports, key=lambda report: (report.failed, report.skipped))
            words = "\n".join([worst.longreprtext, worst.capstdout, worst.capstderr])
            if isinstance(worst.longrepr, tuple):
                words = worst.longrepr[2]
            self._line.sendall(f"{json.dumps([worst.outcome, words])}\n".encode())
        return True


SHARED_RIG = pytest.StashKey[OpenRig]()


def close_shared_rig(config: pytest.Config) -> None:
    if SHARED_RIG in config.stash:
        rig = config.stash[SHARED_RIG]
        del config.stash[SHARED_RIG]
        rig.close()


class RigTest(pytest.Item):
    """Stands in for a test marked `rig`, and has it run inside that rig.

    The test and its fixtures then see the rig's variables, mounts and network as their own. With
    `shared=True`, a rig in which the test passed serves the module's next test too.
    """

    @classmethod
    def replacing(cls, test: pytest.Item) -> "RigTest":
        assert test.parent
        item: RigTest = cls.from_parent(test.parent, name=test.name)
        item.own_markers = test.own_markers
        return item

    def runtest(self) -> None:
        mark = next(self.iter_markers("rig"))
        stash = self.config.stash
        shares = mark.kwargs.get("shared", False)
        if SHARED_RIG in stash and not (
            shares and stash[SHARED_RIG].purpose == (self.path, mark.args)
        ):
            close_shared_rig(self.config)
        if SHARED_RIG not in stash:
            stash[SHARED_RIG] = OpenRig(self.path, mark.args)
        outcome = "failed"
        try:
            outcome, words = stash[SHARED_RIG].run_test(self.name)
        finally:
            if outcome == "failed" or not shares:
                close_shared_rig(self.config)
        if outcome == "failed":
            pytest.fail(words, pytrace=False)
        if outcome == "skipped":
            pytest.skip(words)

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name
