"""The commands in the README, the manual and --help still work, and the manual's links lead on."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from harness import ROOT, lockstep

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PLANNING = ("disk", "meta", "net", "mem", "cpu", "os", "survey", "run")
# These name hosts that don't exist, so their commands are planned and never started.
ELSEWHERE = re.compile(r"--hosts|--hostfile|--launch|nfs://|/dev/")
SMALLER = {"--size": "4m", "--total-size": "8m", "--duration": "100ms", "--files": "20"}


def commands_in(text: str) -> list[list[str]]:
    lines = re.findall(r"^ *(?:\$ )?lockstep ([a-z].*)$", text.replace("\\\n", ""), re.MULTILINE)
    lines += re.findall(r"\| `lockstep ([a-z]+ [^`A-Z]+)` \|$", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def shrunk(words: list[str]) -> list[str]:
    pairs = zip(["", *words], words, strict=False)
    smaller = [SMALLER.get(flag, word) for flag, word in pairs]
    sized = words[0] != "disk" or "--size" in words or "--total-size" in words
    return smaller if sized else [*smaller, "--size", SMALLER["--size"]]


@pytest.fixture
def workplace(tmp_path: Path, keys) -> Path:
    """A directory with the files that the manual takes for granted."""
    shutil.copytree(keys.controller.parent, tmp_path / "keys")
    for name in ("hosts", "nodes", "clients"):
        (tmp_path / name).write_text("node[01-16]\n")
    plan = (ROOT / "docs" / "plans.md").read_text().split("```toml\n")[1].split("```")[0]
    (tmp_path / "filer.toml").write_text(plan)
    for name in ("old.json", "new.json"):
        lockstep("disk", tmp_path, "--size", "64k", "--json", tmp_path / name)
    shutil.copy(tmp_path / "old.json", tmp_path / "new.json")
    return tmp_path


def try_command(words: list[str], workplace: Path) -> None:
    for place in (word for word in words if word.startswith("/mnt/")):
        (workplace / place[1:]).mkdir(parents=True, exist_ok=True)
    words = [word.replace("/mnt/", f"{workplace}/mnt/") for word in words]
    elsewhere = ELSEWHERE.search(" ".join(words))
    options = {"save": False, "cwd": workplace}
    if words[0] in PLANNING:
        allocation = {"SLURM_JOB_ID": 1, "SLURM_JOB_NODELIST": "node[01-16]"}
        lockstep(*words, "--dry-run", env=allocation, **options)
        if words[0] in ("disk", "meta") and not elsewhere:
            lockstep(*shrunk(words), **options)
    elif words[0] == "keygen":
        lockstep(*words, save=False, cwd=workplace / "keys")
    elif not elsewhere and (words[0] != "iozone" or ("-t" in words and "-+m" not in words)):
        lockstep(*words, **options)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_works_as_written(page, workplace):
    text = page.read_text()
    for link in re.findall(r"\]\(([^):#]+)[#)]", text):
        assert (page.parent / link).exists(), f"{page.name} links to {link}"
    for words in commands_in(text):
        try_command(words, workplace)


@pytest.mark.parametrize("command", PLANNING[:-1])
def test_the_examples_in_help_are_accepted(command, workplace):
    examples = commands_in(lockstep(command, "--help", save=False).stdout)
    assert examples
    for words in examples:
        lockstep(*words, "--dry-run", save=False, cwd=workplace, env={"SLURM_JOB_NODELIST": "a,b"})
