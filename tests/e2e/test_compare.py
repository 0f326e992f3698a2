"""The history of runs, and comparing two of them."""

import json
import re
from pathlib import Path

import pytest

from harness import LOCKSTEP, MIB, Json, run
from harness.made_up_results import measurement, result_of, saved


def result_with(value: float | None, unit: str = "B/s", **fields: object) -> Json:
    entry = measurement("disk.read", MIB, ["a"], unit, block=4096) | {"value": value} | fields
    return result_of([entry], ["a"])


def compare(directory: Path, old: Json, new: Json, *options: object, status: int = 0) -> str:
    files = saved(old, directory / "old.json"), saved(new, directory / "new.json")
    return run(LOCKSTEP, "compare", *files, *options, status=status).stdout


@pytest.mark.parametrize(
    ("unit", "new", "status"),
    [
        ("B/s", 90, 0),
        ("B/s", 89, 3),
        ("B/s", 200, 0),
        ("ns", 110, 0),
        ("ns", 111, 3),
        ("ns", 10, 0),
        ("B/s", None, 3),
    ],
)
def test_the_gate_knows_which_way_is_worse(
    tmp_path: Path, unit: str, new: float | None, status: int
) -> None:
    runs = result_with(100, unit), result_with(new, unit)
    assert ("FAIL" if status else "PASS") in compare(
        tmp_path, *runs, "--fail-below", "10%", status=status
    )
    assert "FAIL" not in compare(tmp_path, *runs)


def test_the_gate_sees_what_a_headline_hides(tmp_path: Path) -> None:
    def mesh(back: float) -> Json:
        pairs = [{"from": "a", "to": "b", "value": 100}, {"from": "b", "to": "a", "value": back}]
        return result_with(100, test="net.bandwidth", pairs=pairs)

    def paced(median_ns: float) -> Json:
        return result_with(100, offered=100, latency_ns={"p50": median_ns})

    gate = ("--fail-below", "10%")
    compare(tmp_path, mesh(100), mesh(95), *gate)
    assert "b -> a" in compare(tmp_path, mesh(100), mesh(50), *gate, status=3)
    compare(tmp_path, paced(1000), paced(500), *gate)
    assert "median latency" in compare(tmp_path, paced(1000), paced(2000), *gate, status=3)


def test_the_gate_needs_a_finished_run_with_something_in_common(tmp_path: Path) -> None:
    for new in (result_with(100) | {"status": "interrupted"}, result_with(100, test="disk.write")):
        compare(tmp_path, result_with(100), new, "--fail-below", "10", status=3)


def test_a_change_is_set_against_the_noise(tmp_path: Path) -> None:
    def repeated(*values: float) -> Json:
        return result_with(sorted(values)[len(values) // 2], repeats={"values": values})

    gate = ("--fail-below", "10%")
    steady = repeated(100, 100, 100)
    assert "within the noise of 4" in compare(tmp_path, steady, repeated(101, 101, 101), *gate)
    assert "better, beyond the noise" in compare(tmp_path, steady, repeated(107, 108, 109), *gate)
    compare(tmp_path, steady, repeated(84, 85, 86), *gate, status=3)
    noisy = repeated(85, 100, 110), repeated(75, 85, 105)
    assert re.search("CAN'T TELL: .*; raise --repeat", compare(tmp_path, *noisy, *gate))
    compare(tmp_path, *noisy, *gate, "--strict", status=3)
    microseconds = result_with(20e3, "ns"), result_with(26e3, "ns")
    assert "CAN'T TELL" in compare(tmp_path, *microseconds, *gate)

    def short(window_s: float, *values: float) -> list[Json]:
        return [result_with(v, window_s=window_s, findings=[{"code": "short-run"}]) for v in values]

    assert "raise --size" in compare(tmp_path, *short(0.01, 100, 70), *gate)
    compare(tmp_path, *short(0.01, 100, 50), *gate, status=3)
    compare(tmp_path, *short(0.8, 100, 85), *gate, status=3)


@pytest.mark.parametrize(
    ("code", "cache", "status"),
    [
        ("cached", "cold", 3),
        ("unflushed", "cold", 3),
        ("server-cached", "cold", 3),
        ("server-cached", "server", 0),
        ("path-failed", "cold", 3),
        ("wrong-interface", "cold", 3),
        ("mtu", "cold", 3),
        ("noisy", "cold", 0),
    ],
)
def test_some_findings_never_pass(tmp_path: Path, code: str, cache: str, status: int) -> None:
    old = result_with(100, params={"cache": cache})
    new = result_with(150, params={"cache": cache}, findings=[{"code": code}])
    text = compare(tmp_path, old, new, "--fail-below", "10%", status=status)
    assert ("better" in text) == (status == 0)


@pytest.mark.parametrize("broken", [120, None])
def test_the_headline_is_that_of_the_worst_change(tmp_path: Path, broken: float | None) -> None:
    def mesh(median: float, fastest: float | None) -> Json:
        values = {"b": 100, "c": median, "d": fastest}
        pairs = [{"from": "a", "to": to, "value": value} for to, value in values.items()]
        return result_with(median, test="net.bandwidth", pairs=pairs)

    text = compare(tmp_path, mesh(110, 1000), mesh(111, broken))
    assert "better" not in text
    assert "Worst change: net.bandwidth, pair a -> d" in text
    compare(tmp_path, mesh(110, 1000), mesh(111, broken), "--fail-below", "10%", status=3)


@pytest.mark.parametrize(("size", "status"), [(8950, 3), (9000, 0), (9100, 0)])
def test_any_fall_of_an_mtu_fails(tmp_path: Path, size: int, status: int) -> None:
    def paths(last: int) -> Json:
        sizes = {"b": 1500, "c": 9000, "d": last}
        pairs = [{"from": "a", "to": to, "value": value} for to, value in sizes.items()]
        return result_with(9000, "B", test="net.mtu", pairs=pairs)

    text = compare(tmp_path, paths(9000), paths(size), "--fail-below", "10%", status=status)
    assert ("Worst change: net.mtu, pair a -> d, -0.6%: worse: a smaller MTU" in text) == (
        status == 3
    )


def test_what_else_changed_is_listed(tmp_path: Path) -> None:
    def sweep(*blocks: int) -> Json:
        return result_of([measurement("disk.read", b, ["a"], block=b) for b in blocks], ["a"])

    new = sweep(16384, 8192)
    new["hosts"][0]["inventory"]["kernel.release"] = "6.2.0"
    lines = [
        " ".join(line.split()) for line in compare(tmp_path, sweep(4096, 8192), new).splitlines()
    ]
    assert {
        "disk.read (block 8 KiB) 8 KiB/s 8 KiB/s +0.0% +0.0% the same",
        "old disk.read (block 4 KiB)",
        "new disk.read (block 16 KiB)",
        "block 4 KiB, 8 KiB 8 KiB, 16 KiB disk.read",
        "kernel.release 6.1.0 6.2.0 a",
    } <= set(lines)


def test_every_run_is_kept(target: Path) -> None:
    def size_of(name: str) -> int:
        result = json.loads(run(LOCKSTEP, "report", name, "--json", "-").stdout)
        return int(result["results"][0]["params"]["size"])

    assert "no run 'last'" in run(LOCKSTEP, "report", "last", status=2).stderr
    for size in ("1m", "2m"):
        run(LOCKSTEP, "disk", target, "--size", size)
    assert (size_of("last"), size_of("last~1")) == (2 * MIB, MIB)
    _, newest, oldest = run(LOCKSTEP, "runs").stdout.splitlines()
    assert newest.endswith("--size 2m")
    assert size_of(oldest.split()[1]) == MIB
    assert "Changed settings" in run(LOCKSTEP, "compare", "last~1", "last").stdout


def test_a_run_succeeds_where_history_cannot_be_kept(target: Path, tmp_path: Path) -> None:
    (tmp_path / "file").touch()
    outcome = run(
        LOCKSTEP, "disk", target, "--size", "1m", env={"XDG_STATE_HOME": tmp_path / "file"}
    )
    assert "not in the history" in outcome.stderr
    assert "disk.read" in outcome.stdout
