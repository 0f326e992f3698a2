"""The command line of tests/bench/run."""

import argparse
import importlib
import os
import pkgutil
import platform
import re
import shutil
import signal
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import families

from frame.bench import TESTS, Bench, CommandFailed, Unavailable
from frame.cases import Case, Comparison
from frame.rounds import interleave
from frame.tables import Tables


def discover() -> list[Case]:
    names = [module.name for module in pkgutil.iter_modules(families.__path__)]
    modules = [importlib.import_module(f"families.{name}") for name in names]
    return [item for module in modules for item in vars(module).values() if isinstance(item, Case)]


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description="Measures Lockstep beside its peers, and prints Markdown tables.",
        epilog="Exit status: 0 every target held; 1 a case failed; 2 bad input; 3 a target missed.",
    )
    add = parser.add_argument
    add("--rounds", type=int, default=7, help="how often each contender runs (default: 7)")
    add("--only", metavar="A,B", help="these cases or families, such as disk,xor.cached")
    add("--list", action="store_true", help="name the cases, and run nothing")
    add("--bin", type=Path, default=TESTS.parent / "build/bin", help="where lockstep is")
    add("--disk", type=Path, default=Path("/var/tmp"), help="a directory on the disk to test")
    return parser


def select(cases: list[Case], only: str, parser: argparse.ArgumentParser) -> list[Case]:
    wanted = {word.strip().lower() for word in only.split(",")}
    for word in wanted:
        if not any(word in (each.name, *each.name.split(".")) for each in cases):
            parser.error(f"no case or family is named '{word}'; see --list")
    return [each for each in cases if wanted & {each.name, *each.name.split(".")}]


def run_case(case: Case, options: argparse.Namespace, tables: Tables) -> None:
    if missing := [program for program in case.needs if not shutil.which(program)]:
        raise Unavailable(f"needs {', '.join(missing)}; see deploy/packages/bench.txt")
    if case.needs_root and os.geteuid() != 0:
        raise Unavailable("needs root")
    with ExitStack() as cleanup:
        for item in case.build(Bench(options.bin.resolve(), options.disk.resolve(), cleanup)):
            if isinstance(item, Comparison):
                absent = {p.needs for p in item.peers if p.needs and not shutil.which(p.needs)}
                tables.absent |= absent
                peers = [peer for peer in item.peers if peer.needs not in absent]
                measures = [item.lockstep, *(peer.measure for peer in peers)]
                figures = interleave(measures, options.rounds)
                tables.add_comparison(replace(item, peers=peers), figures)
            else:
                rounds = min(options.rounds, item.most_rounds)
                tables.add_accuracy(item, interleave(list(item.tools.values()), rounds))


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} CPUs, "
        f"{memory_gib:.0f} GiB, Linux {platform.release().split('-')[0]}"
    )


def run_cases(cases: list[Case], options: argparse.Namespace) -> int:
    tables = Tables()
    remarks: list[str] = []
    status = 0
    for case in cases:
        began = time.monotonic()
        try:
            run_case(case, options, tables)
        except Unavailable as reason:
            remarks.append(f"- `{case.name}` was skipped: {reason}")
        except (CommandFailed, OSError, LookupError, ValueError, ZeroDivisionError) as error:
            remarks.append(f"- `{case.name}` failed: {error!r}")
            status = 1
        except KeyboardInterrupt:
            remarks.append(f"- `{case.name}` was interrupted")
            status = 130
            break
        print(f"{case.name}: {time.monotonic() - began:.0f} s", file=sys.stderr)
    for program in sorted(tables.absent):
        remarks.append(f"- `{program}` is not on the PATH, so its rows are left out")
    heading = f"{describe_machine()}; rounds: {options.rounds}."
    print("\n\n".join(filter(None, [heading, str(tables), "\n".join(remarks)])))
    return status or (3 if tables.misses else 0)


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    cases = discover() if options.only is None else select(discover(), options.only, parser)
    if options.list:
        print("\n".join(case.name for case in cases))
        return 0
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if not (options.bin / "lockstep").is_file():
        parser.error(f"{options.bin} holds no lockstep; build it, or name its folder with --bin")
    if not options.disk.is_dir():
        parser.error(f"{options.disk} is not a directory; name one with --disk")
    # So that it clears up, and prints what it has.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    return run_cases(cases, options)
