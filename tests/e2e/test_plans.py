"""Plan files and their checks."""

import json
import re
from pathlib import Path

import pytest

from harness import LOCKSTEP, MIB, ROOT, lockstep, run

EXAMPLES = ROOT / "docs" / "examples"
DISK = '[[test]]\nfamily = "disk"\n'


def plan_file(directory: Path, text: str) -> Path:
    path = directory / "plan"
    path.write_bytes(text.encode())
    return path


def test_toml_and_json_give_the_same_run(target: Path, tmp_path: Path) -> None:
    toml = f"""local = 2
        target = "{target}"
        size = "1m"
        [[test]]
        family = "disk"
        tests = ["write"]
        block = ["4k", 8192]
        no-stonewall = true
        [[test]]
        Family = "Disk"
        tests = "write"
        size = "2m"
        no_stonewall = true
    """
    shared = {"family": "disk", "tests": ["write"], "no-stonewall": True}
    tests = [shared | {"block": "4k..8k"}, shared | {"size": 2 * MIB}]
    as_json = json.dumps({"local": 2, "target": str(target), "size": "1m", "test": tests}, indent=1)
    for text in ("\ufeff" + toml.replace("\n", "\r\n"), as_json):
        results = lockstep("run", plan_file(tmp_path, text)).results
        assert [(r["params"]["size"], r["params"]["block"], len(r["hosts"])) for r in results] == [
            (MIB, 4096, 2),
            (MIB, 8192, 2),
            (2 * MIB, MIB, 2),
        ]


def test_the_command_line_overrides_the_plan(target: Path, tmp_path: Path) -> None:
    text = f'hosts = "elsewhere.invalid"\ntarget = "{tmp_path}/absent"\n{DISK}size = "1m"'
    assert len(lockstep("run", plan_file(tmp_path, text), target, "--local", 3).json["hosts"]) == 3


def test_other_hosts_take_the_place_of_all_that_served_the_plans(
    target: Path, tmp_path: Path
) -> None:
    launch = 'hosts = "elsewhere.invalid"\nlaunch = "ssh"\npush = true\nssh-tunnel = true\n'
    plan = plan_file(tmp_path, f'{launch}{DISK}size = "1m"')
    assert lockstep("run", plan, target, "--local", 2).json["plan"]["options"] == {"local": "2"}


def test_verdicts_are_printed_and_kept(target: Path, tmp_path: Path) -> None:
    text = f"""{DISK}
        size = "1m"
        cache = "warm"
        [[check]]
        test = "disk.read"
        at-least = "1KiB/s"
    """
    outcome = lockstep("run", plan_file(tmp_path, text), target, status=3)
    assert re.search(r"UNPROVEN +disk.read: at least 1KiB/s .*but cached", outcome.stdout)
    assert [check["passed"] for check in outcome.json["checks"]] == [False]
    assert run(LOCKSTEP, "report", "last").stdout == outcome.stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f'{DISK}\n{DISK}blok = "4k"', "line 6: unknown disk key 'blok'; did you mean 'block'?"),
        (f'hots = "a"\n{DISK}', "line 1: unknown key 'hots'; did you mean 'hosts'?"),
        ('[[test]]\nfamily = "disc"', "line 2: unknown family 'disc'; did you mean 'disk'?"),
        ('[[tests]]\nfamily = "disk"', "did you mean 'test'?"),
        (f'{DISK}size = "big"', "line 3: --size: 'big' is not a size"),
        (f"{DISK}size = 4k", "line 3: not valid TOML"),
        (f"{DISK}local = 2", "line 3: 'local' is for the whole run"),
        (f"{DISK}\n{DISK}clients = 9", "line 4: --clients 9"),
        (f'{DISK}[[check]]\ntest = "disk.raed"', "did you mean 'disk.read'?"),
        (f'{DISK}[[check]]\ntest = "disk.read"', "line 3: this check has no condition"),
        (f"{DISK}[[check]]\np99-at-most = 20", "line 4: '20' has no unit"),
        (f"{DISK}[[check]]\nno-host-under = 0.8", "line 4: no-host-under is a percentage"),
        ('{"test": [\n{"family": "disk",\n"sise": 1}]}', "line 3: unknown disk key 'sise'"),
        ('{"test": [\n{"family": "disk"\n"size": 1}]}', "line 3: not valid JSON"),
        ('{"local": 1,\n"local": 2}', "line 2: 'local' is given twice"),
        ("", "has no tests"),
        pytest.param("#" * (MIB + 1), "over the limit of 1 MiB", id="long"),
        pytest.param("a = " + "[" * 100_000, "past 32 levels", id="deep-list"),
        pytest.param("[" + "a." * 400_000 + "a]", "past 32 levels", id="deep-key"),
        pytest.param('{"a":' * 100_000, "past 32 levels", id="deep-json"),
    ],
)
def test_a_mistake_is_found_before_anything_runs(
    target: Path, tmp_path: Path, text: str, message: str
) -> None:
    (line,) = run(LOCKSTEP, "run", plan_file(tmp_path, text), target, status=2).stderr.splitlines()
    assert message in line
    assert "No runs" in run(LOCKSTEP, "runs").stdout


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.stem)
def test_an_example_is_valid_and_runs_when_shrunk(
    example: Path, target: Path, tmp_path: Path
) -> None:
    assert "Nothing was run" in run(LOCKSTEP, "run", example, target, "--dry-run").stdout
    text = example.read_text()
    for key, value in {"size": '"1m"', "duration": '"30ms"', "files": 20, "repeat": 1}.items():
        text = re.sub(rf"^{key} = .*", f"{key} = {value}", text, flags=re.MULTILINE)
    outcome = lockstep("run", plan_file(tmp_path, text), target, status=None)
    assert outcome.json["status"] == "ok", outcome.stderr
    verdicts = outcome.json["checks"]
    assert outcome.status == (0 if all(verdict["passed"] for verdict in verdicts) else 3)
    assert not [verdict for verdict in verdicts if "no such figure" in verdict["detail"]]
