"""How closely 8 agents start together, and how long a trivial run takes in all.

usage: sudo tests/lab/with-slow-disk 100 python3 tests/bench/start_skew.py
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

BIN = Path(os.environ.get("LOCKSTEP_BIN", Path(__file__).resolve().parents[2] / "build" / "bin"))
RUNS = 5


def disk(*flags: str) -> bytes:
    command = [str(BIN / "lockstep"), "disk", os.environ["SLOW_DIR"], *flags, "--json", "-"]
    return subprocess.run(command, check=True, capture_output=True).stdout


def read_skew_ms() -> float:
    read = json.loads(disk("--local", "8", "--size", "8m", "--direct"))["results"][-1]
    return float(read["start_skew_ns"]) / 1e6


def trivial_run_s() -> float:
    began = time.monotonic()
    disk("--local", "2", "--size", "1m")
    return time.monotonic() - began


def main() -> int:
    if "SLOW_DIR" not in os.environ:
        sys.exit(__doc__)
    missed = False
    for name, measure, goal in [
        ("start skew of 8 agents, ms", read_skew_ms, 1),
        ("trivial 2-agent run, s", trivial_run_s, 0.5),
    ]:
        figures = sorted(measure() for _ in range(RUNS))
        median = statistics.median(figures)
        print(f"{name}: {median:.3f} ({figures[0]:.3f} to {figures[-1]:.3f}); goal {goal}")
        missed |= median > goal
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
