"""What a run shows while it goes on."""

import contextlib
import os
import pty
import re
import termios
from pathlib import Path

import pytest

from harness import LOCKSTEP, start

COLUMNS = 48


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_progress_that_fits(target: Path, no_color: str) -> None:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, COLUMNS))
    work = ["--local", 2, "--tests", "write", "--size", "1m", "--block", "4k", "--rate", "1m"]
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    drawn = b""
    with start(
        LOCKSTEP, "disk", target, *work, "--duration", "60s", stderr=theirs, env=environment
    ) as run:
        os.close(theirs)
        while b"slowest: local-" not in drawn:
            drawn += os.read(ours, 4096)
        run.terminate()
        # Reading a terminal that its last user has closed is an error.
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                drawn += chunk
    os.close(ours)
    view, cleared, _ = drawn.decode().rpartition("\r\x1b[J")
    assert cleared
    assert bool(re.search(r"\x1b\[\d+m", view)) == (not no_color)
    assert re.search(r"\d% +disk.write", view) and re.search("B/s +[▁-█]", view)
    assert max(map(len, re.sub(r"\x1b\[[?\d]*\w", "", view).splitlines())) < COLUMNS


def test_a_pipe_gets_plain_lines(target: Path) -> None:
    work = ["--tests", "write", "--size", "1m", "--block", "4k", "--rate", "1m"]
    with start(LOCKSTEP, "disk", target, *work, "--duration", "60s") as run:
        assert run.stderr
        line = next(line for line in run.stderr if b"running" in line)
    assert re.fullmatch(rb"disk.write  running[^\x00-\x1f]*\n", line)
