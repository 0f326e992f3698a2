"""What release 0.1.0 offered and stored still works. That release made tests/e2e/released."""

import json
import shutil

import pytest

from harness import BIN, ROOT, lockstep
from harness.checks import includes
from harness.released import FIXTURES, flags_of, protocol_of

HISTORY = sorted(FIXTURES.glob("state/lockstep/runs/*.json"))


def promised(name):
    return set((FIXTURES / name).read_text().splitlines())


def test_every_flag_is_still_there():
    assert promised("flags.txt") - flags_of(BIN) == set()


def test_every_field_of_the_protocol_and_the_result_is_unchanged():
    assert promised("protocol.txt") - protocol_of(ROOT) == set()


@pytest.mark.parametrize("result", HISTORY, ids=lambda path: path.stem)
def test_a_result_opens_whole_in_every_format(result, tmp_path):
    formats = ("html", "xlsx", "csv", "host-csv", "hgrm", "gbench", "prometheus")
    outputs = [word for name in formats for word in (f"--{name}", tmp_path / name)]
    assert includes(lockstep("report", result, *outputs).json, json.loads(result.read_text()))


def test_the_history_is_listed_and_its_runs_are_found(tmp_path):
    shutil.copytree(FIXTURES / "state", tmp_path / "state")
    state = {"XDG_STATE_HOME": tmp_path / "state"}
    listed = lockstep("runs", save=False, env=state).stdout
    assert len(HISTORY) == 5
    for result in HISTORY:
        run_id = json.loads(result.read_text())["run_id"]
        assert run_id in listed
        assert lockstep("report", run_id, env=state).json["run_id"] == run_id


@pytest.mark.parametrize("plan", sorted(FIXTURES.glob("plans/*")), ids=lambda path: path.stem)
def test_a_plan_is_accepted(plan, target):
    listed = lockstep("run", plan, target, "--local", 4, "--dry-run", save=False)
    assert "on 4 hosts" in listed.stdout


def test_the_keys_still_open_an_agent(agents, tmp_path):
    keys = shutil.copytree(FIXTURES / "keys", tmp_path / "keys")
    for key in keys.iterdir():
        key.chmod(0o600)
    agent = agents.start(key=keys / "agent.pem")
    outcome = lockstep("hosts", "--hosts", agent.address, "--key", keys / "controller.pem")
    assert outcome.json["hosts"][0]["took_part"]
