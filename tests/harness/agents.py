"""Real agents, listening on ports that the kernel picks."""

import re
import signal
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from harness.commands import AGENT, start
from harness.waiting import wait_until


@dataclass(frozen=True)
class Keys:
    """The cluster's two files from `lockstep keygen`."""

    controller: Path
    agent: Path


@dataclass
class Agent:
    process: subprocess.Popen[bytes]
    address: str
    log_file: Path

    @property
    def port(self) -> int:
        return int(self.address.rpartition(":")[2])

    @property
    def log(self) -> str:
        return self.log_file.read_text(errors="replace")


def host_list(agents: Iterable[Agent]) -> str:
    """The value for --hosts."""
    return ",".join(agent.address for agent in agents)


class Agents:
    """Starts agents, and stops them all in `close`."""

    def __init__(self, log_directory: Path) -> None:
        self._log_directory = log_directory
        self._running = ExitStack()
        self._count = 0

    def start(
        self,
        *flags: object,
        allow: object = None,
        key: Path | None = None,
        listen: str = "127.0.0.1:0",
        under: Sequence[object] = (),
        program: Path = AGENT,
    ) -> Agent:
        """Returns once the agent listens. With no `key` it is --insecure."""
        self._count += 1
        log_file = self._log_directory / f"agent-{self._count}.log"
        # The agent follows its standard input, so it ends even if the tests are killed.
        command = [*under, program, "--listen", listen, "--exit-with-stdin", *flags]
        command += ["--key", key] if key else ["--insecure"]
        command += ["--allow", allow] if allow else []
        with log_file.open("wb") as log:
            process = self._running.enter_context(
                start(*command, stdin=subprocess.PIPE, stdout=log, stderr=log)
            )
        self._running.callback(_ask_to_stop, process)

        def listening() -> re.Match[str] | None:
            text = log_file.read_text(errors="replace")
            assert process.poll() is None, f"the agent exited: {text}"
            return re.search(r"listening on (\S+) ", text)

        return Agent(process, wait_until(listening, "the agent to listen")[1], log_file)

    def start_many(self, count: int, allow: object = None, key: Path | None = None) -> list[Agent]:
        return [self.start(allow=allow, key=key) for _ in range(count)]

    def close(self) -> None:
        self._running.close()


def _ask_to_stop(process: subprocess.Popen[bytes]) -> None:
    process.send_signal(signal.SIGCONT)  # in case a test froze it
    if process.stdin:
        process.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(5)
