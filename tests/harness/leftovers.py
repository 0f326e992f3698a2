"""Fails a run of the tests if any process that a test started outlives it."""

import os
import secrets
import signal
import time
from contextlib import suppress

import pytest

from harness.processes import started_with

# Every process inherits it, which tells ours from the machine's others.
MARK = "LOCKSTEP_TEST_RUN"
# A runner takes a few seconds to give up on a worker that is stuck.
PATIENCE_S = 15


class LeftoverWatch:
    def __init__(self) -> None:
        self._mark = os.environ[MARK] = secrets.token_hex(8)
        self._left: dict[int, str] = {}

    def _of_tests(self) -> dict[int, str]:
        found = started_with(MARK, self._mark)
        return {pid: words for pid, words in found.items() if "PYTEST_CURRENT_TEST=" in words}

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while (left := self._of_tests()) and time.monotonic() < deadline:
            time.sleep(0.1)
        self._left = left
        for pid in left:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        if left:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_unconfigure(self) -> None:
        for pid, words in self._left.items():
            print(f"FAILED: process {pid} outlived the tests, and was killed: {words}")
