"""Input that is valid but doubtful runs, and is explained before any load."""

import json
from pathlib import Path

import pytest

from harness import MIB, Agents, host_list, lockstep
from harness.checks import assert_one_line_names
from harness.tripwire import Tripwire

QUICK = ["os", "--tests", "loop", "--duration", "10ms"]


def write_plan(folder: Path, **plan: object) -> Path:
    file = folder / "plan.json"
    file.write_text(json.dumps(plan))
    return file


def test_an_ambiguous_size_is_refused_and_its_remedy_works(target: Path) -> None:
    write = ("disk", target, "--tests", "write")
    assert "write 1.5k" in lockstep(*write, "--size", "1,5k", status=2).stderr
    for sizes, meant in (("1b,5k", [1, 5120]), ("1b,500", [1, 500])):
        outcome = lockstep(*write, "--size", sizes, "--stride", 3)
        assert [result["params"]["size"] for result in outcome.results] == meant
        assert outcome.stderr.count("no chosen test uses --stride") == 1


def test_a_plan_shows_how_it_was_read(tmp_path: Path, target: Path) -> None:
    tests = [{"family": "disk", "tests": "mixed", "read-percent": 0.7}, {"family": "disk"}]
    checks = [{"test": "disk.read", "at-least": limit} for limit in ("100MBps", "100mb/s")]
    plan = write_plan(tmp_path, seed=1, stride=3, test=tests, check=checks)
    assert lockstep("run", plan, target, "--dry-run", save=False).stderr.splitlines() == [
        "lockstep: warning: --read-percent 0.7 is read as 0.7%; you may have meant 70",
        "lockstep: note: no chosen test uses --stride; it is for --tests strideread",
        'Limit for disk.read: at-least "100MBps" is 95.4 MiB/s = 100 MB/s = 800 Mbit/s',
        'Limit for disk.read: at-least "100mb/s" is 11.9 MiB/s = 12.5 MB/s = 100 Mbit/s',
        "lockstep: warning: 100mb/s is read as bits, 100 Mbit/s; for bytes write 100MB/s",
    ]


def test_a_rate_is_offered_as_it_was_written(target: Path) -> None:
    flags = ["--tests", "write", "--size", "16k", "--block", "4k", "--rate", "8MB/s,8Mb/s,8m"]
    assert [r["offered"] for r in lockstep("disk", target, *flags).results] == [8e6, 1e6, 8 * MIB]


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["disk", ".", "--bs=4k"], "--block?"),
        (["disk", ".", "--numjobs", "4"], "--threads?"),
        (["net", "-P", "4"], "--streams?"),
        (["net", "-u"], "--protocol udp?"),
    ],
    ids=str,
)
def test_advice_knows_other_tools_words(words: list[str], advice: str) -> None:
    assert_one_line_names(lockstep(*words, status=2), advice)


def test_an_unknown_plan_key_gets_a_short_answer(tmp_path: Path) -> None:
    for key, advice in (("iodepth", "'depth'"), ("zzzzzzzz", "--help")):
        plan = write_plan(tmp_path, test=[{"family": "disk", key: 1}])
        outcome = lockstep("run", plan, tmp_path, status=2)
        assert_one_line_names(outcome, key, advice)
        assert len(outcome.stderr) < len(str(plan)) + 130


def test_the_advice_for_a_short_run_ends_the_finding(target: Path) -> None:
    outcome = lockstep("disk", target, "--tests", "write", "--size", "64k")
    [advice] = [f["message"] for f in outcome.results[0]["findings"] if f["code"] == "short-run"]
    assert "cover 5 s or more" in advice


def test_groups_are_chosen_from_an_inventory(agents: Agents, tmp_path: Path) -> None:
    first, second = agents.start_many(2)
    inventory = tmp_path / "inventory"
    inventory.write_text(
        f"[a]\none ansible_host=127.0.0.1 lockstep_port={first.port}\n"
        f"[b]\ntwo ansible_host=127.0.0.1 lockstep_port={second.port}\n"
    )
    everyone = lockstep(*QUICK, "--hostfile", inventory, "--insecure")
    assert [host["name"] for host in everyone.json["hosts"]] == ["one", "two"]
    assert "every group takes part" in everyone.stderr
    test = {"family": "os", "tests": "loop", "duration": "10ms"}
    plan = write_plan(tmp_path, hostfile=str(inventory), insecure=True, test=[test])
    assert [h["name"] for h in lockstep("run", plan, "--hosts", "@b").json["hosts"]] == ["two"]


def test_clustershell_expands_its_own_groups(tmp_path: Path) -> None:
    config = tmp_path / "clustershell"
    config.mkdir()
    (config / "groups.conf").write_text("[Main]\ndefault: ours\n[ours]\nmap: echo $GROUP[1-5]\n")
    flags = ["--hosts", "@io,@gpu!io3", "--insecure", "--dry-run"]
    outcome = lockstep(*QUICK, *flags, save=False, env={"XDG_CONFIG_HOME": tmp_path})
    assert "on 9 hosts" in outcome.stdout


def test_losing_an_idle_host_leaves_the_headline(agents: Agents) -> None:
    busy, idle = agents.start_many(2)

    def lose_idle_host() -> None:
        idle.process.kill()
        idle.process.wait()

    tripwire = Tripwire(busy.port, ["Start"], lose_idle_host)
    hosts = ["--hosts", f"127.0.0.1:{tripwire.port},{idle.address}", "--insecure", "--clients", 1]
    [result] = lockstep(*QUICK, *hosts, "--keep-going", status=1).results
    assert result["value"] > 0


def test_repeats_never_mix_fleets(agents: Agents, target: Path) -> None:
    survivor, victim = agents.start_many(2, allow=target)
    # The third phase is the second repeat's warm-up, so no measured phase loses the host.
    tripwire = Tripwire(victim.port, ["Start"] * 3, victim.process.kill)
    hosts = ["--hosts", f"{host_list([survivor])},127.0.0.1:{tripwire.port}", "--insecure"]
    flags = ["--tests", "write", "--size", "64k", "--warmup", "10ms", "--repeat", 3]
    [result] = lockstep("disk", target, *flags, *hosts, "--keep-going", status=1).results
    assert result["params"]["clients"] == 2
    assert "repeats" not in result
    assert any("2 of the 3 repeats" in note for note in result["notes"])
