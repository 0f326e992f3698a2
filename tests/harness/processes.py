"""What is running, as /proc tells it."""

from contextlib import suppress
from pathlib import Path


def command_lines(mentioning: object) -> dict[int, str]:
    """By process id. Agents and runners name the directory that they may use."""
    found = {}
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            line = file.read_bytes().decode(errors="replace").replace("\0", " ")
            if str(mentioning) in line:
                found[int(file.parent.name)] = line
    return found


def runners(target: Path) -> list[int]:
    return [pid for pid, line in command_lines(target).items() if " --runner " in line]


def has_data(target: Path) -> bool:
    """Whether a run has begun to write there."""
    with suppress(FileNotFoundError):
        return any(file.stat().st_size for file in target.glob("lockstep-*/lockstep.*"))
    return False
