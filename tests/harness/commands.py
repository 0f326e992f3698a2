"""Runs the built programs as a user would, always with a time limit."""

import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("LOCKSTEP_BIN", ROOT / "build" / "bin")).resolve()
LOCKSTEP = BIN / "lockstep"
AGENT = BIN / "lockstep-agent"

Json = dict[str, Any]


@dataclass
class Outcome:
    """How a command ended. `saved` is the result file that it wrote, if any."""

    status: int
    stdout: str
    stderr: str
    saved: Json | None = None

    @property
    def json(self) -> Json:
        assert self.saved is not None, f"no result file was written\n{self.stderr}"
        return self.saved

    @property
    def results(self) -> list[Json]:
        return list(self.json["results"])

    def result(self, test: str, **params: object) -> Json:
        """The only result of that test with those parameters."""
        found = [
            result
            for result in self.results
            if result["test"] == test and params.items() <= result["params"].items()
        ]
        assert len(found) == 1, f"{len(found)} results for {test} {params}\n{self.stdout}"
        return found[0]

    def findings(self, test: str | None = None) -> set[str]:
        """The finding codes of one test, or of all."""
        return {
            finding["code"]
            for result in self.results
            if test in (None, result["test"])
            for finding in result.get("findings", [])
        }


def _decoded(output: bytes) -> str:
    return output.decode(errors="replace")


@contextmanager
def start(*command: object, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Starts a command with piped output, and ends it on leaving. `options` are Popen's."""
    pipes: dict[str, Any] = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
    }
    process: subprocess.Popen[Any] = subprocess.Popen(list(map(str, command)), **(pipes | options))
    with process:
        try:
            yield process
        finally:
            # Asking first lets a rig or a controller clean up.
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()


def run(
    *command: object,
    status: int | None = 0,
    timeout: float = 60,
    env: Mapping[str, object] | None = None,
    cwd: Path | None = None,
) -> Outcome:
    """Runs a command and checks its exit status, unless `status` is None. `env` is added."""
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    with start(*command, env=environment, cwd=cwd) as process:
        stdout, stderr = process.communicate(timeout=timeout)
    outcome = Outcome(process.returncode, _decoded(stdout), _decoded(stderr))
    assert status in (None, outcome.status), (
        f"exit {outcome.status}, not {status}: {shlex.join(map(str, command))}\n"
        f"{outcome.stdout}{outcome.stderr}"
    )
    return outcome


def lockstep(
    *arguments: object, save: bool = True, under: Sequence[object] = (), **options: Any
) -> Outcome:
    """Runs lockstep, adding `--json FILE` unless `save` is false or the arguments have one.

    `under` is a command to run it with, such as `["ip", "netns", "exec", "nl-1"]`.
    `options` are those of `run`.
    """
    if not save or "--json" in arguments:
        return run(*under, LOCKSTEP, *arguments, **options)
    with tempfile.TemporaryDirectory(prefix="lockstep-result-") as directory:
        file = Path(directory, "result.json")
        outcome = run(*under, LOCKSTEP, *arguments, "--json", file, **options)
        if file.exists():
            outcome.saved = json.loads(file.read_text())
    return outcome
