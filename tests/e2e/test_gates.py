"""Trends and comparisons of real runs know each figure by what was asked for, and where."""

import json

import pytest

from harness import lockstep

QUICK = ("--tests", "write", "--size", "64k", "--block", "4k")


@pytest.fixture(autouse=True)
def _own_history(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "history"))


def trend(*flags, status=0):
    return lockstep("trend", *flags, status=status)


def test_two_targets_have_two_names_and_two_trends(tmp_path, target):
    places = [target / "filer", target / "filer2"]
    test = '[[test]]\nfamily = "disk"\ntests = "write"\nsize = "64k"\nblock = "4k"\ntarget = "{}"\n'
    for place in places:
        place.mkdir()
    for order in (places, places[::-1]):
        (tmp_path / "plan.toml").write_text("".join(map(test.format, order)))
        outcome = lockstep("run", tmp_path / "plan.toml", "--csv", tmp_path / "figures.csv")
        assert [figure["params"]["target"] for figure in outcome.results] == list(map(str, order))
    assert str(places[1]) in outcome.stdout
    assert str(places[1]) in (tmp_path / "figures.csv").read_text()
    lockstep("disk", places[0], *QUICK)
    counts = {t["figure"]["target"]: len(t["figure"]["points"]) for t in trend().json["trends"]}
    assert counts == {str(places[0]): 3, str(places[1]): 2}
    (only,) = trend("--target", f"{places[0]}/").json["trends"]
    assert only["figure"]["target"] == str(places[0])


def test_a_size_that_lockstep_chose_does_not_part_figures(tmp_path, target):
    old = lockstep("disk", target, *QUICK, "--fit", "50%").json
    (tmp_path / "old.json").write_text(json.dumps(old))
    old["results"][0]["params"]["size"] /= 2
    (tmp_path / "new.json").write_text(json.dumps(old))
    shown = lockstep("compare", tmp_path / "old.json", tmp_path / "new.json", save=False).stdout
    assert "Unpaired" not in shown
    assert "+0.0%" in shown


def test_a_trend_fails_while_the_latest_runs_do(target, agents):
    agent = agents.start(allow=target)
    command = ("disk", target, *QUICK, "--hosts", agent.address, "--insecure")
    gate = ("--fail-below", "1000%")
    lockstep(*command)
    assert "PASS" in trend(*gate).stdout
    agent.process.kill()
    agent.process.wait()
    failed = [lockstep(*command, status=1).json["run_id"] for _ in range(2)]
    shown = trend(*gate, status=3).stdout
    assert f"No figure from the latest 2 runs: {failed[1]} failed" in shown
    agents.start(allow=target, listen=agent.address)
    lockstep(*command)
    assert "PASS" in trend(*gate).stdout


def test_the_search_finds_what_the_list_shows(target):
    title = ("--title", "ÉTÉ Straße")
    rejected = lockstep(
        "disk", target, *QUICK, *title, "--check", "at-least=1000GB/s", status=3
    ).json
    plain = lockstep("cpu", "--tests", "flops", "--duration", "10ms").json
    lockstep("baseline", "Accepted", "last", save=False)

    def found(words):
        return [run["id"] for run in lockstep("runs", "--search", words).json["runs"]]

    for words in ("check failed", "été STRASSE", str(target).upper()):
        assert found(words) == [rejected["run_id"]]
    for words in ("baseline accepted", f"cpu {plain['started'][:10]}"):
        assert found(words) == [plain["run_id"]]
    assert found("2001-01") == []
