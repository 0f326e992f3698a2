"""With a million files, time grows in proportion and an agent stays small."""

import re
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import pytest

from harness import KIB, MIB, Agents, host_list, lockstep, run
from harness.processes import descendants

pytestmark = [pytest.mark.rig("with-slow-disk", 100), pytest.mark.time_limit(900)]


def peak_bytes(agent: int) -> int:
    """Of the agent and its runner together; 0 for one that has just ended."""
    total = 0
    for pid in [agent, *descendants(agent)]:
        with suppress(OSError):
            peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
            total += int(peak[1]) * KIB if peak else 0
    return total


@pytest.mark.parametrize("directory", ["private", "shared"])
def test_a_million_files(agents: Agents, target: Path, directory: str) -> None:
    run("mount", "-t", "tmpfs", "-o", "nr_inodes=2m,size=8g", "many", target)
    agent = agents.start(allow=target)
    fleet = ("--hosts", host_list([agent]), "--insecure")

    def cost(*flags: object) -> tuple[float, int]:
        """The workers' CPU seconds, which a busy machine does not stretch, and the peak memory."""
        peak = 0
        with ThreadPoolExecutor() as pool:
            running = pool.submit(lockstep, "files", target, *fleet, *flags, timeout=400)
            while not wait([running], 0.2).done:
                peak = max(peak, peak_bytes(agent.process.pid))
        return sum(r["evidence"]["worker_cpu_s"] for r in running.result().results), peak

    shape = ("--size", "0:99+100:1", "--directory", directory)
    small, _ = cost(*shape, "--files", 250_000)
    large, peak = cost(*shape, "--files", 1_000_000)
    print(f"four times the files: {large / small:.2f} times the time, in {peak / MIB:.0f} MiB")
    assert large < 6 * small
    assert peak < 100e6
    if directory == "private":
        cost(*shape, "--files", 1_000_000, "--tests", "write", "--keep", "a")
        _, peak = cost("--existing")
        print(f"--existing: {peak / MIB:.0f} MiB")
        assert peak < 100e6 + 1e6 * len("lockstep.f0.00000000")
