"""The programs and the scratch space that cases work with."""

import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

TESTS = Path(__file__).resolve().parents[2]
Word = str | int | float | Path


class Unavailable(Exception):
    """This machine cannot run the case; it is listed as skipped."""


class CommandFailed(Exception):
    pass


class Bench:
    """One case's tools. Whatever is entered in `cleanup` ends with the case."""

    def __init__(self, programs: Path, disk: Path, cleanup: ExitStack) -> None:
        self.program = programs / "lockstep"
        self.agent = programs / "lockstep-agent"
        self.lab = TESTS / "lab"
        self.cleanup = cleanup
        self._disk = disk

    def directory(self) -> Path:
        """A fresh directory on the disk under test."""
        made = tempfile.TemporaryDirectory(prefix="bench-", dir=self._disk)
        return Path(self.cleanup.enter_context(made))

    def memory_directory(self) -> Path:
        """A tmpfs of the case's own, since elbencho takes no path below /dev. It needs root."""
        directory = self.directory()
        self.run("mount", "-t", "tmpfs", "bench", directory)
        self.cleanup.callback(self.run, "umount", directory)
        return directory

    def start(self, *command: Word, **options: Any) -> subprocess.Popen[str]:
        """Starts a server, which is stopped with the case. Options are those of Popen."""
        process = subprocess.Popen([str(word) for word in command], text=True, **options)
        self.cleanup.callback(_stop, process)
        return process

    def run(self, *command: Word, timeout_s: float = 120) -> subprocess.CompletedProcess[str]:
        """Runs a command to its end, and raises unless it succeeds."""
        words = [str(word) for word in command]
        process = subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env={**os.environ, "LC_ALL": "C"},
        )
        try:
            out, err = process.communicate(timeout=timeout_s)
        except subprocess.TimeoutExpired:
            raise CommandFailed(f"{shlex.join(words)} took over {timeout_s} s") from None
        finally:
            _stop(process)
        if process.returncode != 0:
            said = " ".join((err or out).split())[-400:]
            raise CommandFailed(f"{shlex.join(words)} exited {process.returncode}: {said}")
        return subprocess.CompletedProcess(words, 0, out, err)

    def results(self, *arguments: Word, under: Sequence[Word] = ()) -> list[dict[str, Any]]:
        """Lockstep's results for these arguments. `under` is a prefix, such as a rig."""
        out = self.run(*under, self.program, *arguments, "--json", "-").stdout
        results: list[dict[str, Any]] = json.loads(out)["results"]
        return results

    def value(self, *arguments: Word, under: Sequence[Word] = ()) -> float:
        """The headline of Lockstep's last result."""
        return float(self.results(*arguments, under=under)[-1]["value"])

    def compile(self, source: str, *flags: str) -> Path:
        """Builds a file of bare/ for this very CPU."""
        program = self.directory() / Path(source).stem
        compiler = os.environ.get("CXX", "g++")
        path = TESTS / "bench" / "bare" / source
        self.run(compiler, "-std=c++20", "-O2", "-march=native", path, "-o", program, *flags)
        return program


def _stop(process: subprocess.Popen[str]) -> None:
    """Asks first, so that a rig can take itself down."""
    process.terminate()
    try:
        process.wait(timeout=10)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
