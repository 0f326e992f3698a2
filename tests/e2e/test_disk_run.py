"""The main job: a disk test on private agents and on running ones, and what it prints."""

import json
import os
import pty
import re
import time
from contextlib import suppress
from pathlib import Path

import pytest

from harness import KIB, LOCKSTEP, MIB, Agents, Keys, host_list, lockstep, start
from harness.checks import contents


@pytest.mark.parametrize("engine", [["psync"], ["uring", "--depth", 8]], ids=["psync", "uring"])
def test_every_worker_writes_and_reads_its_file(target: Path, engine: list[object]) -> None:
    work = ["--local", 4, "--threads", 2, "--size", "1m", "--block", "64k", "--no-stonewall"]
    outcome = lockstep("disk", target, *work, "--engine", *engine)

    assert (outcome.json["format"], outcome.json["status"]) == (1, "ok")
    assert outcome.json["errors"] == []
    assert [result["test"] for result in outcome.results] == ["disk.write", "disk.read"]
    params = {"size": MIB, "block": 64 * KIB, "threads": 2, "clients": 4}
    for test in ("disk.write", "disk.read"):
        result = outcome.result(test, **params)
        assert (result["unit"], result["bytes"], result["ops"]) == ("B/s", 8 * MIB, 128)
        assert result["value"] == result["rates"][result["headline"]] > 0
        assert sum(host["value"] for host in result["hosts"]) == pytest.approx(result["value"])
        assert result["ops_per_s"] * 64 * KIB == pytest.approx(result["value"])
        assert result["start_skew_ns"] >= 0 and result["clock_error_ns"] > 0
        ranks = ("min", "p50", "p90", "p99", "p999", "p9999", "max")
        latencies = [result["latency_ns"][rank] for rank in ranks]
        assert latencies == sorted(latencies) and latencies[0] > 0
    assert outcome.result("disk.write")["headline"] == "overall"
    assert contents(target) == []


def test_running_agents_serve_by_name_or_address_over_tls(
    target: Path, agents: Agents, keys: Keys
) -> None:
    first, second = agents.start_many(2, allow=target, key=keys.agent)
    names = [first.address, f"localhost:{second.port}"]
    hosts = ["--hosts", ",".join(names), "--key", keys.controller]
    for _ in range(2):
        outcome = lockstep("disk", target, "--size", "1m", *hosts)
        assert [host["name"] for host in outcome.result("disk.read")["hosts"]] == names
        assert "are one machine" in outcome.stdout
        assert contents(target) == []


def test_a_proxy_in_the_environment_is_not_used(target: Path, agents: Agents) -> None:
    agent, no_proxy = agents.start_many(2, allow=target)
    proxies = dict.fromkeys(["http_proxy", "https_proxy"], f"http://{no_proxy.address}")
    hosts = ["--hosts", host_list([agent]), "--insecure"]
    outcome = lockstep("disk", target, "--size", "1m", *hosts, env=proxies | {"no_proxy": ""})
    assert outcome.json["status"] == "ok"


def test_a_duration_wraps_around_a_small_file(target: Path) -> None:
    outcome = lockstep("disk", target, "--size", "4k", "--block", "4k", "--duration", "500ms")
    assert outcome.result("disk.read")["bytes"] > 4 * KIB
    assert "short-run" in outcome.findings("disk.read")


def test_a_size_need_not_be_a_whole_number_of_blocks(target: Path) -> None:
    outcome = lockstep("disk", target, "--size", 10_000, "--block", "4k", "--verify")
    assert [(result["bytes"], result["ops"]) for result in outcome.results] == [(10_000, 3)] * 2


def test_an_awkward_relative_directory_keeps_the_users_files(target: Path) -> None:
    directory = target / "my data, é's $HOME"
    directory.mkdir()
    (directory / "lockstep.0").write_text("mine")
    lockstep("disk", directory.name, "--size", "1m", cwd=target)
    assert contents(directory) == ["lockstep.0"]
    assert (directory / "lockstep.0").read_text() == "mine"


def test_piped_output_is_plain_and_names_its_units(target: Path) -> None:
    outcome = lockstep("disk", target, "--size", "1m", "--duration", "400ms", save=False)
    assert re.search(r"write.*iB/s", outcome.stdout) and re.search(r"read.*iB/s", outcome.stdout)
    assert not re.search(r"[\r\x1b]", outcome.stdout + outcome.stderr)


def test_json_on_standard_output_is_all_that_it_holds(target: Path) -> None:
    outcome = lockstep("disk", target, "--size", "1m", "--json", "-")
    assert len(json.loads(outcome.stdout)["results"]) == 2


def test_a_terminal_shows_the_phase_the_rate_and_the_time_left(target: Path) -> None:
    screen, terminal = pty.openpty()
    command = [LOCKSTEP, "disk", target, "--tests", "write", "--size", "1m", "--duration", "60s"]
    live_line = re.compile(rb"write.*?s left.*?[1-9][0-9.]* .?i?B/s", re.DOTALL)
    shown = b""
    with start(*command, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"}):
        os.close(terminal)
        with suppress(OSError):
            while not live_line.search(shown):
                shown += os.read(screen, 4096)
    os.close(screen)
    assert live_line.search(shown), shown


def test_memory_does_not_grow_with_the_file_or_the_time(target: Path, agents: Agents) -> None:
    agent = agents.start(allow=target)
    children = Path(f"/proc/{agent.process.pid}/task")
    # The null engine keeps every account of a real one, for a hundred times the operations.
    work = ("disk", target, "--hosts", agent.address, "--insecure", "--engine", "null")

    def peak_kib(*flags: str) -> int:
        peak = 0
        with start(LOCKSTEP, *work, "--tests", "randread", "--block", "512", *flags) as controller:
            while controller.poll() is None:
                with suppress(OSError, IndexError):
                    runner = "".join(f.read_text() for f in children.glob("*/children")).split()[-1]
                    status = Path(f"/proc/{runner}/status").read_text()
                    peak = max(peak, int(status.split("VmHWM:")[1].split()[0]))
                time.sleep(0.05)
        assert controller.returncode == 0
        return peak

    small = peak_kib("--size", "1g", "--duration", "1s")
    assert 0 < peak_kib("--size", "10g", "--duration", "4s") < small + 1024
