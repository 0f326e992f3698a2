"""What is running, as /proc tells it."""

import os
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


def is_running(pid: int) -> bool:
    """False also for a process that has ended but that nobody has reaped."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def _children_by_parent() -> dict[int, list[int]]:
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(FileNotFoundError, ProcessLookupError):
            parent = int(stat.read_bytes().rpartition(b") ")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.parent.name))
    return children


def children_of(pid: int) -> list[int]:
    return _children_by_parent().get(pid, [])


def descendants(pid: int) -> list[int]:
    children = _children_by_parent()
    found = list(children.get(pid, []))
    for child in found:
        found += children.get(child, [])
    return found


def started_with(variable: str, value: str) -> dict[int, str]:
    """The other processes that have this in their environment, and the test that began each."""
    found = {}
    for file in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            entries = file.read_bytes().decode(errors="replace").split("\0")
            if f"{variable}={value}" not in entries or int(file.parent.name) == os.getpid():
                continue
            test = [entry for entry in entries if entry.startswith("PYTEST_CURRENT_TEST=")]
            command = (file.parent / "cmdline").read_bytes().decode(errors="replace")
            found[int(file.parent.name)] = " ".join([*command.split("\0")[:4], *test])
    return found
