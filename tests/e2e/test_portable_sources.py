"""Keeps deploy/portable building, without building it."""

import re
from pathlib import Path

import pytest

from harness import BIN, LOCKSTEP, ROOT, run

# The older headers give these under other names, or the C++ library does without.
RENAMED = re.compile(r"__.*|[fl]?stat(at)?(64)?|mknod(at)?|fcntl64|pthread_\w+_clock\w+")


def functions_since_2_17() -> set[str]:
    old, new = set(), set()
    for library in re.findall(r"=> (\S+/lib[cm]\.so\.6)", run("ldd", LOCKSTEP).stdout):
        for name, minor in re.findall(r" (\w+)@+GLIBC_2\.(\d+)", run("nm", "-D", library).stdout):
            (old if int(minor) <= 17 else new).add(name)
    return {name for name in new - old if not RENAMED.fullmatch(name)}


def test_whatever_glibc_2_17_lacks_has_a_stand_in() -> None:
    rooms: list[Path] = [
        archive
        for program in ("common", "agent", "controller")
        for archive in (BIN.parent / program).glob("liblockstep_*.a")
    ]
    if not rooms:
        pytest.skip("needs the build directory")
    called = set(run("nm", "--undefined-only", "--just-symbols", *rooms).stdout.split())
    recent = functions_since_2_17()
    assert "open" in called and "memfd_create" in recent
    stand_ins = re.findall(
        r"^inline .*?(\w+)\(", (ROOT / "deploy/conda/old_glibc.h").read_text(), re.M
    )
    lacking = (called & recent) - set(stand_ins)
    assert not lacking, "use syscall(), or add it to deploy/conda/old_glibc.h"


def test_whatever_joins_text_includes_the_header_that_fmt_11_moved_it_to() -> None:
    for program in ("common", "agent", "controller"):
        for source in (ROOT / program).rglob("*.cc"):
            text = source.read_text()
            assert "fmt::join" not in text or "<fmt/ranges.h>" in text, source
