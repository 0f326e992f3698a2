"""usage: tidy.py CACHE FILE...      Runs clang-tidy on the files, a folder at a time.

Most of clang-tidy's time goes on library headers, so each folder's files are included into one
unit that reads them once, and small folders join their parent's. A unit found clean leaves its
content's hash in CACHE.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build-lint"
TIDY = "clang-tidy-19"
# A folder with less source than this takes less time to check than the headers that it includes.
SMALL_FOLDER_BYTES = 100_000

Unit = list[Path]


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def configure() -> list[str]:
    """Generates the protocol's headers, and returns the flags that any target compiles with."""
    options = ["-DLOCKSTEP_TESTS=ON", "-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON"]
    output_of("cmake", "-S", ROOT, "-B", BUILD, "-G", "Ninja", *options)
    output_of("cmake", "--build", BUILD, "--target", "generate_protos")
    flags = set()
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        for flag in shlex.split(entry["command"].replace(" -isystem ", " -isystem")):
            links_to_a_folder = flag.startswith(f"-I{BUILD}/include/")
            if flag.startswith(("-D", "-I", "-isystem", "-std=")) and not links_to_a_folder:
                flags.add(flag)
    return [f"-I{ROOT}", *sorted(flags)]


def size_of(files: Iterable[Path]) -> int:
    return sum(file.stat().st_size for file in files if file.suffix in (".cc", ".h"))


@cache
def home_of(folder: Path) -> Path:
    """The folder in whose unit this one is checked."""
    is_small = size_of(folder.iterdir()) < SMALL_FOLDER_BYTES
    return folder.parent if is_small and folder.parent != ROOT else folder


def units_of(files: list[Path]) -> list[Unit]:
    """The largest come first, so that the cores finish together."""
    units: dict[Path, Unit] = defaultdict(list)
    for file in sorted(files):
        # Highway includes such a file again for each instruction set.
        stands_alone = "hwy/foreach_target.h" in file.read_text()
        units[file if stands_alone else home_of(file.parent)].append(file)
    return sorted(units.values(), key=size_of, reverse=True)


@cache
def included_by(file: Path) -> list[Path]:
    names = re.findall(r'^\s*#\s*include "(.+?)"', file.read_text(), re.MULTILINE)
    places = (file.parent, ROOT, BUILD / "generated")
    return [place / name for name in names for place in places if (place / name).is_file()]


def content_hash(unit: Unit, settings: str) -> str:
    reached, waiting = set(), list(unit)
    while waiting:
        if (file := waiting.pop()) not in reached:
            reached.add(file)
            waiting += included_by(file)
    text = "\0".join([settings, *map(str, unit), *(file.read_text() for file in sorted(reached))])
    return hashlib.sha256(text.replace(str(ROOT), "").encode()).hexdigest()


def findings_in(unit: Unit, flags: list[str]) -> str:
    """Empty where the unit is clean."""
    with tempfile.NamedTemporaryFile("w", suffix=".cc", dir=BUILD) as source:
        for number, file in enumerate(unit):
            source.write(f'#define main main_{number}\n#include "{file}"\n#undef main\n')
        source.flush()
        own_files = "|".join(re.escape(f"/{file.relative_to(ROOT)}") + "$" for file in unit)
        options = ["--quiet", f"--config-file={ROOT}/.clang-tidy", f"--header-filter={own_files}"]
        command = [TIDY, *options, source.name, "--", *flags]
        tidy = subprocess.run(command, capture_output=True, text=True, check=False)
    if tidy.returncode == 0:
        return ""
    clash = re.search(
        r"error: .*(redefinition|redeclaration|ambiguous|overloaded).*-error\]", tidy.stdout
    )
    if clash and len(unit) > 1:
        # Two files may each have a private name that the other has too. Renaming one saves time.
        print(f"note: splitting {unit[0].parent.name}, after {clash[0]}", flush=True)
        half = len(unit) // 2
        return findings_in(unit[:half], flags) + findings_in(unit[half:], flags)
    return tidy.stdout.replace(f"{ROOT}/", "") or tidy.stderr or f"exit {tidy.returncode}\n"


def main(clean: Path, files: list[Path]) -> int:
    clean.mkdir(parents=True, exist_ok=True)
    flags = configure()
    rules = [(ROOT / ".clang-tidy").read_text(), Path(__file__).read_text()]
    settings = "\0".join([output_of(TIDY, "--version"), *rules, *flags])

    def is_clean(unit: Unit) -> bool:
        mark = clean / content_hash(unit, settings)
        if mark.exists():
            return True
        began = time.monotonic()
        findings = findings_in(unit, flags)
        took = f"{len(unit)} files in {time.monotonic() - began:.0f} s"
        print(f"{findings}{home_of(unit[0].parent).relative_to(ROOT)}: {took}", flush=True)
        if not findings:
            mark.touch()
        return not findings

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(is_clean, units_of(files)))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), [ROOT / name for name in sys.argv[2:]]))
