"""The shipped profiles, at sizes that take a moment. tests/extended/profiles runs the real ones."""

import json
import math
import re
from pathlib import Path

import pytest

from harness import Json, Outcome, lockstep
from harness.checks import assert_one_line_names, contents

PROFILES = ["training", "checkpoint", "io500", "wal", "oltp", "build"]


def saved_plan(name: str, target: Path, *flags: object) -> Json:
    path = target.parent / "plan.json"
    lockstep("profile", name, target, *flags, "--save-plan", path, "--dry-run", save=False)
    lockstep("run", path, "--dry-run", save=False)
    plan: Json = json.loads(path.read_text())
    return plan


def run_smaller(name: str, target: Path, **smaller: object) -> Outcome:
    """Runs the quick form with those of its keys replaced."""
    plan = saved_plan(name, target, "--quick")
    for test in plan["test"]:
        keys = {key.replace("_", "-"): value for key, value in smaller.items()}
        test |= {key: value for key, value in keys.items() if test.get(key, "24h") != "24h"}
    (target.parent / "plan.json").write_text(json.dumps(plan))
    outcome = lockstep("run", target.parent / "plan.json")
    assert outcome.json["answer"] in outcome.stdout
    assert not contents(target)
    return outcome


@pytest.mark.parametrize("name", PROFILES)
def test_a_profile_is_a_plain_plan_that_says_how_it_differs(name: str, target: Path) -> None:
    assert re.search(rf"^{name} .*\?", lockstep("profile", save=False).stdout, re.MULTILINE)
    plan = saved_plan(name, target)
    assert plan["answer"] == name
    assert plan["note"]


def test_the_io500_score_follows_from_its_twelve_phases(target: Path) -> None:
    outcome = run_smaller("io500", target, wear_out="20ms", files=40)
    assert len(outcome.results) == 13
    for name in ("ior-easy", "ior-hard"):
        write, read = (outcome.result(f"disk.{test}", name=name) for test in ("write", "read"))
        assert len({worker["bytes"] for worker in write["hosts"][0]["workers"]}) == 1
        assert read["bytes"] == write["bytes"]

    def rates(wanted: str, unit: float) -> list[float]:
        chosen = [r for r in outcome.results if re.fullmatch(wanted, r["test"])]
        counted = "bytes" if wanted.startswith("disk") else "ops"
        return [r[counted] / seconds(r) / unit for r in chosen]

    def seconds(result: Json) -> float:
        return float(
            result["bytes" if result["unit"] == "B/s" else "ops"] / result["rates"]["overall"]
        )

    finds = [result for result in outcome.results if result["test"] == "files.find"]
    find = sum(result["ops"] for result in finds) / sum(map(seconds, finds)) / 1000
    metadata = math.prod([*rates("files.(?!find).*", 1000), find]) ** (1 / 8)
    bandwidth = math.prod(rates("disk.*", 2**30)) ** (1 / 4)
    score = re.search(r"no official result, is ([0-9.e+-]+),", outcome.json["answer"])
    assert score
    assert float(score[1]) == pytest.approx(math.sqrt(metadata * bandwidth), rel=0.001)


def test_a_checkpoint_is_timed_idle_and_while_training_reads(target: Path) -> None:
    outcome = run_smaller("checkpoint", target, total_size="8m", files=1)
    assert re.match(r"A checkpoint of 8 MiB takes .* while training reads", outcome.json["answer"])
    assert outcome.result("files.train")["params"]["company"] == "together"


@pytest.mark.parametrize(
    ("name", "smaller", "words"),
    [
        ("wal", {"io_size": "23000"}, r"etcd: the p99 of fdatasync is \d"),
        ("build", {"files": 10, "duration": "100ms"}, "of the compiler mix .* of the eda mix"),
        (
            "training",
            {"files": 1, "duration": "100ms"},
            "for unet3d.* for resnet50.* for cosmoflow",
        ),
        ("oltp", {"size": "1m", "duration": "200ms", "latency_limit": "p50:1s"}, "IOPS .* a log"),
    ],
)
@pytest.mark.timed
def test_a_profile_gives_its_answer(target: Path, name: str, smaller: Json, words: str) -> None:
    assert re.search(words, run_smaller(name, target, **smaller).json["answer"])


def test_mistakes_get_one_line(target: Path) -> None:
    assert_one_line_names(lockstep("profile", "trainig", target, status=2), "training")
    assert_one_line_names(lockstep("profile", "wal", status=2), "TARGET")
    too_large = lockstep("profile", "checkpoint", target, "--size", "900t", status=2)
    assert_one_line_names(too_large, "too little space")
