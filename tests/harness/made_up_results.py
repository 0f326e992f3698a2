"""Results of shapes and sizes that a quick test cannot measure. Their figures are invented."""

import json
import random
from pathlib import Path

from harness.commands import ROOT, Json

MIB = 2**20
# This one was measured. It never changes, since every later version must read it.
FORMAT_1 = ROOT / "tests" / "e2e" / "results" / "format-1.json"
MARKUP = "</script><script>window.attacked=1</script><img src=x onerror=window.attacked=1>"


def measurement(
    test: str, value: float, hosts: list[str], unit: str = "B/s", steps: int = 20, **params: object
) -> Json:
    chance = random.Random(value)
    share = value if unit == "ns" else value / len(hosts)
    lines = [[share * chance.uniform(0.9, 1.1) for _ in range(steps)] for _ in hosts]
    return {
        "test": test,
        "params": params,
        "unit": unit,
        "value": value,
        "window_s": steps / 10,
        "latency_ns": {"min": 1e5, "mean": 2e5, "p50": 2e5, "p90": 4e5, "p99": 8e5, "max": 16e5},
        "latency_histogram": {
            "values_ns": [1e5, 2e5, 4e5, 8e5, 16e5],
            "counts": [9, 600, 380, 9, 2],
        },
        "timeline": {
            "step_s": 0.1,
            "values": [sum(step) for step in zip(*lines, strict=True)],
            "last_start_s": 0.01,
            "wall_s": steps / 10 - 0.1,
        },
        "hosts": [
            {"name": name, "value": share, "timeline": line}
            for name, line in zip(hosts, lines, strict=True)
        ],
    }


def result_of(measurements: list[Json], hosts: list[str]) -> Json:
    inventory = {"kernel.release": "6.1.0", "cpu.model": "Example 1000"}
    return {
        "format": 1,
        "status": "ok",
        "run_id": "0123456789ab",
        "version": "0.1.0",
        "started": "2025-01-02T03:04:05Z",
        "command": ["lockstep", "disk", "/mnt/a b"],
        "hosts": [
            {"name": name, "took_part": True, "inventory": dict(inventory)} for name in hosts
        ],
        "results": measurements,
    }


def wide_result(host_count: int) -> Json:
    """A disk test, and a network mesh, on that many hosts."""
    hosts = [f"node{number:03}" for number in range(host_count)]
    mesh = measurement("net.bandwidth", 1100 * MIB, hosts, steps=0)
    mesh["pairs"] = [
        {"from": sender, "to": receiver, "value": (1000 + (3 * down + across) % 200) * MIB}
        for down, sender in enumerate(hosts)
        for across, receiver in enumerate(hosts)
        if sender != receiver
    ]
    disk = [measurement(test, 9000 * MIB, hosts, steps=100) for test in ("disk.write", "disk.read")]
    return result_of([*disk, mesh], hosts)


def grid_result(tests: int, sizes: int, blocks: int, steps: int = 20) -> Json:
    """A sweep of file size by block size for each of so many tests."""
    return result_of(
        [
            measurement(
                f"disk.test{test}",
                (100 + test + 40 * block - block * block + 300 // (size + 1)) * MIB,
                ["local"],
                steps=steps,
                size=MIB << size,
                block=1024 << block,
            )
            for test in range(tests)
            for size in range(sizes)
            for block in range(blocks)
        ],
        ["local"],
    )


def hostile_result() -> Json:
    """Text that would run, if an output let it, in every place that holds text."""
    names = [MARKUP, "=1+1", 'a,"b"\\', "<b>bold</b>", "\x1b[2J\n", "__proto__"]
    results = [measurement("disk.read", MIB, names, case=name) for name in [*names, names[0]]]
    results.append(measurement(MARKUP, MIB, names, unit=MARKUP))
    for entry in results:
        entry["findings"] = [{"code": MARKUP, "hosts": names, "message": names[4]}]
        entry["pairs"] = [{"from": name, "to": names[1], "value": MIB} for name in names]
        entry |= {"method": {MARKUP: MARKUP}, "notes": names}
    result = result_of(results, names)
    result["hosts"][0]["labels"] = {name: name for name in names}
    checks = [{"check": name, "passed": False, "detail": name} for name in names]
    return result | {"command": names, "notes": names, "checks": checks, "run_id": MARKUP}


def saved(result: Json, path: Path) -> Path:
    path.write_text(json.dumps(result))
    return path
