"""Agents on a host that gives them little: few threads, little memory, a log that nobody reads."""

import os
import re
import resource
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pytest

from harness import AGENT, LOCKSTEP, MIB, Agents, lockstep, run, start, wait_until
from harness.checks import assert_one_line_names, contents
from harness.processes import runners


def test_an_agent_serves_while_nobody_reads_its_log(target: Path) -> None:
    reader, writer = os.pipe()
    command = (AGENT, "--listen", "127.0.0.1:0", "--insecure", "--allow", target)
    with start(*command, stderr=writer) as agent, os.fdopen(reader) as log:
        listening = re.search(r"listening on (\S+) ", log.readline())
        assert listening
        filler = os.open(f"/proc/self/fd/{writer}", os.O_WRONLY | os.O_NONBLOCK)
        with suppress(BlockingIOError):
            while True:
                os.write(filler, b"\n")
        hosts = ("--hosts", listening[1], "--insecure", "--silence-timeout", "5s")
        for _ in range(2):
            lockstep("disk", target, "--size", "64k", *hosts)
        agent.terminate()
        assert agent.wait(20) == 0


@pytest.mark.parametrize("limit", [0, 100, 64 << 10])
@pytest.mark.parametrize("family", ["disk", "meta", "iozone"])
def test_a_file_size_limit_leaves_nothing(target: Path, family: str, limit: int) -> None:
    job = {
        "disk": (target, "--size", "1m"),
        "meta": (target, "--size", "128k", "--files", 4),
        "iozone": ("-s", "1m", "-f", target / "file"),
    }[family]
    outcome = run("prlimit", f"--fsize={limit}", LOCKSTEP, family, *job, status=None)
    assert outcome.status in (1, 2)
    assert "ulimit -f" in outcome.stderr
    wait_until(lambda: not runners(target), "the runner to end")
    assert contents(target) == []
    assert not [f for f in Path(os.environ["XDG_STATE_HOME"]).rglob(".*") if f.is_file()]


def test_an_agent_outlives_a_log_at_the_file_size_limit(target: Path, agents: Agents) -> None:
    agent = agents.start(allow=target)
    resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (1, 1))
    hosts = ("--hosts", agent.address, "--insecure")
    assert "ulimit -f" in lockstep("disk", target, "--size", "64k", *hosts, status=1).stderr
    assert agent.process.poll() is None
    assert contents(target) == []


def test_an_agent_with_little_address_space_refuses_by_name(target: Path, agents: Agents) -> None:
    small = ("prlimit", f"--as={100 * MIB}", f"--stack={8 * MIB}")
    refused = run(*small, AGENT, "--listen", "127.0.0.1:0", "--insecure", status=1)
    assert "ulimit -v" in refused.stderr
    agent = agents.start(allow=target, under=("prlimit", f"--as={600 * MIB}", f"--stack={8 * MIB}"))
    job = ("disk", target, "--size", "64k", "--hosts", agent.address, "--insecure")
    assert_one_line_names(lockstep(*job, "--threads", 200, status=1), "ulimit -v")
    assert_one_line_names(lockstep(*job, "--size", "1g", "--block", "1g", status=2), "memory")
    lockstep(*job)
    assert contents(target) == []


@pytest.fixture
def stranger() -> Iterator[tuple[Path, list[object]]]:
    """A home with the programs, and a prefix for a user who has no other process."""
    user = 40000 + os.getpid() % 20000
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, user, user)
        for program in (LOCKSTEP, AGENT):
            shutil.copy(program, home)
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        yield Path(home), [*become, "env", f"XDG_STATE_HOME={home}", f"XDG_DATA_HOME={home}"]


@pytest.mark.root
def test_any_limit_on_processes_gives_a_result_or_its_name(
    stranger: tuple[Path, list[object]],
) -> None:
    home, become = stranger
    agent = (home / "lockstep-agent", "--listen", "127.0.0.1:0", "--insecure", "--exit-with-stdin")
    for limit in (1, 4, 10):
        refused = run(*become, "prlimit", f"--nproc={limit}", *agent, status=1)
        assert "ulimit -u" in refused.stderr
    statuses = set()
    for limit in (3, 12, 24, 40, 60, 70, 90, 400):
        job = (home / "lockstep", "disk", home, "--size", "64k", "--local", 2, "--threads", 20)
        outcome = run(*become, "prlimit", f"--nproc={limit}", *job, status=None, timeout=25)
        statuses.add(outcome.status)
        assert outcome.status == 0 or "ulimit -u" in outcome.stderr, (limit, outcome.stderr)
        wait_until(lambda: not runners(home), "the runners to end")
        assert not list(home.glob("lockstep-*/"))
    assert statuses == {0, 1}


def traced(log: Path, *options: str) -> list[object]:
    return ["strace", "--follow-forks", "--seccomp-bpf", "--output", log, *options]


def test_direct_io_is_asked_for_at_the_open(target: Path, tmp_path: Path) -> None:
    log = tmp_path / "calls"
    under = traced(log, "--trace=openat,fcntl")
    lockstep("disk", target, "--size", "64k", "--direct", "--tests", "write", under=under)
    direct = [line for line in log.read_text().splitlines() if re.search(r"O_DIRECT\b", line)]
    assert any("openat(" in line for line in direct)
    assert not any("F_SETFL" in line for line in direct)


def test_a_kernel_without_the_newer_calls(target: Path, tmp_path: Path) -> None:
    calls = (
        "statx,io_uring_setup,memfd_create,close_range,clone3,getrandom,preadv2,pwritev2,pidfd_open"
    )
    old = traced(tmp_path / "calls", f"--trace={calls}", f"--inject={calls}:error=ENOSYS")
    lockstep("disk", target, "--size", "64k", "--direct", "--verify", under=old)
    lockstep("iozone", "-s", "64k", "-i", 0, "-f", target / "file", under=old)
    refused = lockstep("disk", target, "--size", "64k", "--engine", "uring", under=old, status=None)
    assert refused.status in (1, 2)
    assert_one_line_names(refused, "io_uring", "--engine")


# An OpenBLAS that was built for one thread.
SERIAL_BLAS = """
int openblas_get_parallel() { return 0; }
int openblas_get_num_threads() { return 1; }
void openblas_set_num_threads(int wanted) {}
"""


def test_linpack_says_when_its_library_has_too_few_threads(tmp_path: Path) -> None:
    library = tmp_path / "serial.so"
    link = ["-Wl,--no-as-needed", "-l:libopenblas.so.0"]
    build = ["gcc", "-shared", "-fPIC", "-o", str(library), "-xc", "-", *link]
    subprocess.run(build, input=SERIAL_BLAS, text=True, check=True)
    job = ("cpu", "--tests", "linpack", "--order", 200, "--threads", 2)
    assert "few-threads" in lockstep(*job, env={"LOCKSTEP_LAPACK": library}).findings()
    assert "few-threads" not in lockstep(*job).findings()
