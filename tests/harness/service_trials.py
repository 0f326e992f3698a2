"""Trials of the service and its history, which CI runs short and tests/extended/service in full."""

import json
import os
import random
import signal
import time
from pathlib import Path

from harness.commands import Json
from harness.made_up_results import MIB, measurement, result_of
from harness.processes import children_of
from harness.service import Service, serving
from harness.waiting import wait_until

NIGHT_S = 86400


def plant_history(
    state: Path, values: list[float], step_at: int | None = None, **labels: str
) -> list[str]:
    """A run a night until last night, as the first release kept them. Returns their ids."""
    (state / "runs").mkdir(parents=True, exist_ok=True)
    chance = random.Random(str(labels))
    ids = []
    for night, value in enumerate(values):
        began = int(time.time()) - (len(values) - night) * NIGHT_S
        figures = [measurement("disk.read", value * MIB, ["a"], steps=2, block=MIB)]
        result = result_of(figures, ["a"]) | {"labels": labels, "elapsed_s": 12}
        result["run_id"] = f"{chance.getrandbits(48):012x}"
        result["started"] = time.strftime("%FT%TZ", time.gmtime(began))
        if step_at is not None and night >= step_at:
            result["hosts"][0]["inventory"]["kernel.release"] = "6.2.0"
        name = f"{began * 10**9:019}-{result['run_id']}.json"
        (state / "runs" / name).write_text(json.dumps(result))
        ids.append(result["run_id"])
    return ids


def noisy(level: float, count: int, seed: int) -> list[float]:
    chance = random.Random(seed)
    return [chance.gauss(level, 0.025 * level) for _ in range(count)]


def crash(service: Service, with_its_runs: bool) -> None:
    service.process.send_signal(signal.SIGSTOP)
    for child in children_of(service.process.pid) if with_its_runs else []:
        os.kill(child, signal.SIGKILL)
    service.process.kill()
    service.process.wait()


def survive_kills(work: Path, kills: int, seed: int) -> list[str]:
    """Kills the service, every other time with its runs' processes. Returns the runs' statuses."""
    chance = random.Random(seed)
    target = work / "killed"
    target.mkdir()
    test = {"family": "disk", "targets": [str(target)], "options": {"size": "2m", "repeat": "3"}}
    accepted: list[str] = []
    finished: dict[str, Json] = {}
    for kill in range(kills):
        with serving(work / "state") as service:
            for run in service.http("/api/runs?limit=1000").json["runs"]:
                if "exit_status" in run and run["id"] not in finished:
                    finished[run["id"]] = service.result(run["id"])
            for _ in range(chance.randint(1, 2)):
                accepted.append(service.http("/api/runs", {"plan": {"tests": [test]}}).json["id"])
            time.sleep(chance.choice([0, 1, 1, 1]) * chance.uniform(0, 2))
            crash(service, with_its_runs=kill % 2 == 1)
    with serving(work / "state") as service:
        results = {run_id: service.result(run_id) for run_id in accepted}
        assert service.http("/api/runs").json["total"] == len(accepted)
    assert finished.items() <= results.items()
    for result in results.values():
        assert result["status"] in ("ok", "interrupted"), result["errors"]
        assert result["status"] != "ok" or len(result["results"]) == 2
    wait_until(lambda: not list(target.iterdir()), "the test files to go")
    return [result["status"] for result in results.values()]
