"""Each mistake gets one line with its cause and remedy, the right status, and leaves no files."""

import shutil
import socket
from pathlib import Path

import pytest

from harness import LOCKSTEP, Agents, host_list, lockstep, start
from harness.checks import assert_one_line_names, contents, wait_for_data


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--size", "lots"], "lots"),
        (["--size", "0"], "--size"),
        (["--size=-1m"], "--size"),
        (["--size", "99999999999p"], "--size"),
        (["--size", "1\x1b[2J\nm"], r"1\x1b[2J\x0am"),
        (["--size", "4k", "--block", "1m"], "block"),
        (["--block", "0"], "--block"),
        (["--threads", "0"], "--threads"),
        (["--local", "0"], "--local"),
        (["--duration", "soon"], "soon"),
        (["--engine", "turbo"], "psync"),
        (["--tests", "wirte"], "write"),
        (["--sise", "1m"], "--sise"),
        (["--size", "1m", "--block", "1000", "--direct"], "direct"),
    ],
    ids=str,
)
def test_a_wrong_option(target: Path, flags: list[str], named: str) -> None:
    outcome = lockstep("disk", target, *flags, status=2)
    assert_one_line_names(outcome, named)
    assert contents(target) == []


def test_a_missing_directory(target: Path, agents: Agents) -> None:
    host = agents.start(allow=target).address
    outcome = lockstep("disk", target / "missing", "--hosts", host, "--insecure", status=2)
    assert_one_line_names(outcome, host, target / "missing", "no such")
    assert outcome.json["status"] == "failed"
    assert outcome.json["errors"][0]["host"] == host
    assert contents(target) == []


def test_one_mistake_seen_by_many_hosts_is_one_line(target: Path) -> None:
    assert_one_line_names(lockstep("disk", target / "missing", "--local", 4, status=2), "missing")


def test_a_file_in_place_of_a_directory(target: Path) -> None:
    (target / "file").write_text("mine")
    assert_one_line_names(lockstep("disk", target / "file", status=2), "directory")
    assert (target / "file").read_text() == "mine"


def test_a_result_file_that_cannot_be_written_is_refused_before_the_run(target: Path) -> None:
    file = target / "missing" / "result.json"
    outcome = lockstep("disk", target, "--size", "1m", "--duration", "1h", "--json", file, status=2)
    assert_one_line_names(outcome, file)


def test_too_little_space(target: Path) -> None:
    outcome = lockstep("disk", target, "--size", 2 * shutil.disk_usage(target).total, status=2)
    assert_one_line_names(outcome, "free", "--size")
    assert contents(target) == []


def test_an_unreachable_agent(target: Path, agents: Agents) -> None:
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        absent = f"127.0.0.1:{not_listening.getsockname()[1]}"
        hosts = f"{agents.start(allow=target).address},{absent}"
        outcome = lockstep("disk", target, "--hosts", hosts, "--insecure", status=1)
    assert_one_line_names(outcome, absent, "unreachable")
    assert contents(target) == []


def test_a_busy_agent_says_who_holds_it(target: Path, agents: Agents) -> None:
    host = agents.start(allow=target).address
    job = ["disk", target, "--size", "1m", "--hosts", host, "--insecure"]
    with start(LOCKSTEP, *job, "--duration", "60s") as holder:
        wait_for_data(target)
        assert_one_line_names(lockstep(*job, status=1), host, "busy", socket.gethostname())
        assert holder.poll() is None
    assert contents(target) == []


def test_io_uring_forbidden(target: Path, agents: Agents, tmp_path: Path) -> None:
    # As a container's seccomp profile answers.
    forbid = ["strace", "-f", "-o", tmp_path / "trace", "--inject=io_uring_setup:error=EPERM"]
    hosts = host_list([agents.start(allow=target, under=forbid)])
    job = ["disk", target, "--size", "1m", "--hosts", hosts, "--insecure"]
    outcome = lockstep(*job, "--engine", "uring", status=2)
    assert_one_line_names(outcome, hosts, "io_uring", "psync")
    assert contents(target) == []
    assert lockstep(*job).json["status"] == "ok"
