"""Runs `lockstep fio`, or fio itself, and reads what it prints."""

import json
from pathlib import Path
from typing import Any

from harness.commands import LOCKSTEP, Json, Outcome, run

OURS = (LOCKSTEP, "fio")
REAL = ("fio",)


def fio(
    directory: Path, *words: object, program: tuple[object, ...] = OURS, **more: Any
) -> Outcome:
    """Each word that begins with a dash may hold several flags. `more` are the options of `run`."""
    flags: list[object] = []
    for word in words:
        if isinstance(word, str) and word[0] == "-":
            flags += word.split()
        else:
            flags.append(word)
    return run(*program, *flags, cwd=directory, **more)


def fio_json(directory: Path, *words: object, **more: Any) -> Json:
    text = fio(directory, "--output-format=json", *words, **more).stdout
    # fio puts its warnings first.
    report: Json = json.loads(text[text.index("{") :])
    return report


def files_in(directory: Path) -> dict[str, int]:
    """The size of each file beneath it."""
    files = [path for path in directory.rglob("*") if path.is_file()]
    return {str(path.relative_to(directory)): path.stat().st_size for path in files}
