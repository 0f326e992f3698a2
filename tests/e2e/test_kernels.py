"""The mem, cpu and os families, the inventory and the survey. Speed is for tests/bench."""

import os
import platform
from pathlib import Path

import pytest

from harness import KIB, MIB, Agents, host_list, lockstep

BRIEFLY = ("--duration", "10ms")
CPUS = sorted(os.sched_getaffinity(0))
NO_LAPACK = {"LOCKSTEP_LAPACK": "libabsent.so"}


def test_stream_counts_eight_bytes_for_each_array_named() -> None:
    run = lockstep("mem", "--tests", "copy,scale,add,triad", "--size", "1m", "--local", 2, *BRIEFLY)
    for test, arrays in {"copy": 2, "scale": 2, "add": 3, "triad": 3}.items():
        result = run.result(f"mem.{test}")
        assert result["bytes"] == result["ops"] * 8 * arrays > 0
        assert result["value"] == pytest.approx(sum(host["value"] for host in result["hosts"]))
        assert "cached" in run.findings(f"mem.{test}")


@pytest.mark.parametrize("stores", ["cached", "streaming"])
def test_blocks_of_any_size_are_moved_and_checked(stores: str) -> None:
    tests = {"read": 1, "write": 1, "randread": 1, "randwrite": 1, "copy": 2}
    work = ("--tests", ",".join(tests), "--block", "8,72,64k", "--size", "1m", "--threads", 2)
    run = lockstep("mem", *work, "--stores", stores, *BRIEFLY)
    for test, passes in tests.items():
        for block in (8, 72, 64 * KIB):
            result = run.result(f"mem.{test}", block=block)
            assert result["bytes"] == result["ops"] * block * passes > 0
            assert result["working_set"] == 2 * MIB


def test_a_sweep_that_a_test_does_not_take_runs_it_once() -> None:
    run = lockstep("mem", "--tests", "read,latency", "--block", "1k,2k", "--size", "8k", *BRIEFLY)
    assert [result["test"] for result in run.results] == ["mem.read", "mem.read", "mem.latency"]


def test_caches_come_with_their_curve() -> None:
    first = lockstep("mem", "--tests", "caches", "--size", "256k").result("mem.caches", case="L1")
    assert first["unit"] == "B"
    assert (first["curve"]["x"][0], first["curve"]["x"][-1]) == (4 * KIB, 256 * KIB)
    assert len(first["curve"]["y"]) == len(first["curve"]["x"])


def test_minor_faults_are_counted_by_the_kernel() -> None:
    (result,) = lockstep("mem", "--tests", "faults", *BRIEFLY).results
    assert result["params"]["case"] == "minor"
    assert result["evidence"]["faults_per_touch"] == pytest.approx(1, abs=0.1)


def test_every_cpu_case_runs_and_linpack_checks_its_residual() -> None:
    run = lockstep("cpu", "--order", 300, *BRIEFLY)
    for case in ("f64", "f32", "f64-scalar", "f32-scalar"):
        result = run.result("cpu.flops", case=case)
        assert result["unit"] == "FLOP/s"
        assert result["method"]["vector_target"]
        assert ("theoretical" in result) != result["method"]["peak_assumes"].startswith("unknown")
    assert run.result("cpu.intops", case="i32")["ops"] > 0
    linpack = run.result("cpu.linpack")
    assert linpack["ops"] == 2 * 300**3 / 3 + 1.5 * 300**2
    assert 0 < linpack["evidence"]["scaled_residual"] < 16


def test_a_host_without_lapack_says_so() -> None:
    assert (
        "install OpenBLAS" in lockstep("cpu", "--tests", "linpack", env=NO_LAPACK, status=2).stderr
    )
    rest = lockstep("cpu", *BRIEFLY, env=NO_LAPACK)
    assert {result["test"] for result in rest.results} == {"cpu.flops", "cpu.intops"}
    assert any("LAPACK" in note for note in rest.json["notes"])


def test_every_os_case_gives_a_median_in_nanoseconds() -> None:
    run = lockstep("os", "--threads", 2, *BRIEFLY)
    counts = {"timer": 2, "loop": 1, "call": 8, "syscall": 4, "spawn": 2, "switch": 2}
    assert [r["test"] for r in run.results] == [
        f"os.{t}" for t, n in counts.items() for _ in range(n)
    ]
    for result in run.results:
        assert result["unit"] == "ns"
        assert result["value"] == result["latency_ns"]["p50"]
        assert "cycles" in result["evidence"]


def test_default_threads_respect_affinity() -> None:
    run = lockstep("cpu", "--case", "f64", *BRIEFLY, under=["taskset", "-c", CPUS[-1]])
    assert run.result("cpu.flops")["params"]["threads"] == 1
    assert run.json["hosts"][0]["inventory"]["cpu.allowed"] == str(CPUS[-1])


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("mem --tests triad --size 900t", "is available"),
        ("cpu --tests linpack --order 2000000", "lower --order"),
        ("os --cpus 60000", "CPU 60000 doesn't exist"),
        ("mem --tests read --size 1m --memory-node 999", "NUMA node 999 doesn't exist"),
        ("cpu --vector mmx", "no vector target 'mmx'"),
        ("mem --tests read --block 12", "multiple of 8"),
        ("mem --tests read --block 2m --size 1m", "won't fit"),
        ("mem --tests triad --block 4k", "takes --block"),
        ("mem --case major", "--dir"),
        ("mem --case major --dir /dev/shm", "take no major faults"),
        ("os --tests loop --case getuid", "case getuid"),
        ("survey --skip cpu,mem,os", "nothing to survey"),
    ],
)
def test_bad_input_is_named(command: str, cause: str) -> None:
    assert cause in lockstep(*command.split(), status=2).stderr


def test_hosts_shows_each_inventory_and_who_is_unreachable(agents: Agents) -> None:
    up, down = agents.start_many(2)
    down.process.kill()
    down.process.wait()
    run = lockstep("hosts", "--hosts", host_list([up, down]), "--insecure", status=1)
    assert [host.get("took_part", False) for host in run.json["hosts"]] == [True, False]
    inventory = run.json["hosts"][0]["inventory"]
    assert inventory["kernel.release"] == platform.release()
    assert inventory["cpu.count"] == str(os.cpu_count())
    assert {"memory.total", "numa.nodes", "cgroup.cpu_limit", "file_system./"} <= inventory.keys()
    assert platform.release() in run.stdout
    assert down.address in run.stdout


def test_survey_covers_every_family_and_leaves_nothing(target: Path) -> None:
    run = lockstep(
        "survey", target, "--local", 2, "--duration", "20ms", "--size", "4m", "--margin", 99
    )
    families = {result["test"].split(".")[0] for result in run.results}
    assert families == {"cpu", "mem", "os", "net", "disk", "meta"}
    assert not list(target.iterdir())
