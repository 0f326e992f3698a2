"""The commands that the README and the manual show, and the files that they take for granted."""

import re
import shlex
import shutil
from pathlib import Path

from harness.agents import Keys
from harness.commands import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROGRAM = r"(?:lockstep|lockstep-agent|iozone) "


def commands_in(text: str) -> list[list[str]]:
    """Lines that are commands, and quoted commands that have options and no PLACEHOLDER."""
    lines = rf"^ *(?:\$ )?({PROGRAM}[a-z-].*)$"
    quoted = rf"`({PROGRAM}(?:[^`A-Z]* )?-[^`A-Z]+)`"
    found = re.findall(f"{lines}|{quoted}", text.replace("\\\n", ""), re.MULTILINE)
    commands = [shlex.split(line or span, comments=True) for line, span in found]
    return [words for words in commands if "--help" not in words]


def furnish(directory: Path, keys: Keys, nodes: str) -> None:
    shutil.copytree(keys.controller.parent, directory / "keys")
    (directory / "docs").symlink_to(ROOT / "docs")
    for name in ("hosts", "nodes", "clients"):
        (directory / name).write_text(f"{nodes}\n")
    (directory / "job.fio").write_text("[reads]\ndirectory=/mnt/data\nsize=1m\n")
    (directory / "fio-clients").write_text("node01\nnode02\n")
    plan = (ROOT / "docs" / "plans.md").read_text().split("```toml\n")[1].split("```")[0]
    (directory / "filer.toml").write_text(plan)
