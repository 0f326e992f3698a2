"""What each release offered and stored still works. Its programs made its folder of fixtures."""

import json
import shutil

import pytest

from harness import BIN, LOCKSTEP, ROOT, lockstep, run, wait_until
from harness.checks import contents, includes
from harness.released import FIXTURES, KEPT_FILES, flags_of, protocol_of
from harness.service import serving

HISTORY = sorted(FIXTURES.glob("*/state/lockstep/runs/*.json"))


def name_of(path):
    return str(path.relative_to(FIXTURES))


each_release = pytest.mark.parametrize("release", sorted(FIXTURES.iterdir()), ids=name_of)


def promised(name):
    lines = {line for file in FIXTURES.glob(f"*/{name}") for line in file.read_text().splitlines()}
    assert lines
    return lines


@pytest.fixture(params=sorted(FIXTURES.glob("*/stored.tar.xz")), ids=name_of)
def stored(request, tmp_path):
    run("tar", "--xattrs", "--no-same-owner", "-xf", request.param, cwd=tmp_path)
    return tmp_path


def test_every_flag_is_still_there():
    assert promised("flags.txt") - flags_of(BIN) == set()


def test_every_field_of_the_api_and_the_result_is_unchanged():
    assert promised("protocol.txt") - protocol_of(ROOT) == set()


@pytest.mark.parametrize("result", HISTORY, ids=lambda path: path.stem)
def test_a_result_opens_whole_in_every_format(result, tmp_path):
    formats = ("html", "xlsx", "csv", "host-csv", "hgrm", "gbench", "prometheus")
    outputs = [word for name in formats for word in (f"--{name}", tmp_path / name)]
    assert includes(lockstep("report", result, *outputs).json, json.loads(result.read_text()))


@each_release
def test_the_history_is_listed_and_its_runs_are_found(release, tmp_path):
    shutil.copytree(release / "state", tmp_path / "state")
    state = {"XDG_STATE_HOME": tmp_path / "state"}
    listed = lockstep("runs", save=False, env=state).stdout
    results = list(release.glob("state/lockstep/runs/*.json"))
    assert len(results) == 5
    for result in results:
        run_id = json.loads(result.read_text())["run_id"]
        assert run_id in listed
        assert lockstep("report", run_id, env=state).json["run_id"] == run_id


@pytest.mark.parametrize("plan", sorted(FIXTURES.glob("*/plans/*")), ids=name_of)
def test_a_plan_is_accepted(plan, target):
    listed = lockstep("run", plan, target, "--local", 4, "--dry-run", save=False)
    assert "on 4 hosts" in listed.stdout


@each_release
def test_the_keys_still_open_an_agent(release, agents, tmp_path):
    keys = shutil.copytree(release / "keys", tmp_path / "keys")
    for key in keys.iterdir():
        key.chmod(0o600)
    agent = agents.start(key=keys / "agent.pem")
    outcome = lockstep("hosts", "--hosts", agent.address, "--key", keys / "controller.pem")
    assert outcome.json["hosts"][0]["took_part"]


@pytest.mark.parametrize("kind", KEPT_FILES)
def test_kept_files_are_read_as_they_are_and_verified(stored, kind):
    def data():
        files = [path for path in (stored / "files").rglob("*") if path.is_file()]
        return {path: path.stat().st_mtime for path in files if path.stat().st_size >= 1024}

    before = data()
    check = (*KEPT_FILES[kind], "--tests", "read", "--verify")
    assert lockstep(*check, cwd=stored / "files").results[0]["bytes"] > 0
    assert data() == before
    for path in before:
        with path.open("r+b") as file:
            file.seek(600)
            file.write(b"damage")
    lockstep(*check, cwd=stored / "files", status=1)


def test_kept_files_are_known_as_ours(stored):
    lockstep("clean", stored / "files", save=False)
    lockstep(*KEPT_FILES["named"], "--tests", "write", "--unlink", cwd=stored / "files")
    assert contents(stored / "files") == []


def test_a_services_state_opens_whole(stored):
    with serving(stored / "service") as service:
        (queued,) = service.http("/api/runs?label=turn=queued").json["runs"]
        wait_until(lambda: service.result(queued["id"])["status"] == "ok", "the queued run")
        statuses = [one["status"] for one in service.http("/api/runs").json["runs"]]
        assert statuses[-3:] == ["ok", "interrupted", "ok"]
        assert service.http("/api/schedules").json["schedules"][0]["name"] == "weekly"
        service.run("compare", "good", queued["id"])
        assert service.state_of("good")["run"]["owner"]
        figures = [trend["figure"] for trend in service.http("/api/trend").json["trends"]]
        good = service.http("/api/runs/good").json
        followed = [f for f in figures if f["points"][0]["run_id"] == good["run_id"]]
        assert len(followed) == len(good["results"])
        assert all(figure["hosts"] for figure in followed)
        token = (stored / "token").read_text().strip()
        assert service.http("/api/runs", token=token).status == 200
        assert service.http("/api/runs", {}, token=token).status == 403
        run(LOCKSTEP, "token", "reader", "--revoke", "--state", service.state)
        assert service.http("/api/runs", token=token).status == 401
