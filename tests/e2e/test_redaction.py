"""A word that goes into any input comes out of no redacted file, and no secret out of any."""

import json
import re
import zipfile

import pytest

from harness import MIB, lockstep, run
from harness.service import serving

MARK = "zqxmark"
FORMATS = ("json", "html", "xlsx", "csv", "host-csv", "junit", "hgrm", "gbench", "prometheus")


def text_of(file):
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as book:
            return "".join(book.read(name).decode(errors="replace") for name in book.namelist())
    return re.sub(r'id="plotly".*', "", file.read_text())


def redacted_last_run(folder):
    """Checks every format, and returns the whole result and its copy."""
    files = {kind: folder / f"copy.{kind}" for kind in FORMATS}
    flags = [word for kind, file in files.items() for word in (f"--{kind}", file)]
    lockstep("report", "last", "--redact", *flags)
    whole = lockstep("report", "last").json
    assert MARK in json.dumps(whole).lower()
    for kind, file in files.items():
        assert not re.findall(f".{{0,60}}{MARK}.{{0,20}}", text_of(file).lower()), kind
    copy = json.loads(files["json"].read_text())
    assert [r.get("value") for r in copy["results"]] == [r.get("value") for r in whole["results"]]
    return whole, copy


@pytest.fixture
def place(tmp_path):
    directory = tmp_path / f"{MARK} merger" / f"board {MARK}"
    directory.mkdir(parents=True)
    return directory


def test_a_plan_with_a_mark_in_every_word_of_its_own(place, agents, tmp_path):
    (place / "two").mkdir()
    fleet = agents.start_many(2, allow=place)
    (place / "hosts").write_text(
        "".join(
            f"{MARK}-{n}.site ansible_host={agent.address} ansible_user={MARK} rack={MARK}\n"
            for n, agent in enumerate(fleet)
        )
    )
    (place / "plan.toml").write_text(f"""
        hostfile = "hosts"
        insecure = true
        title = "For {MARK.upper()}-0 [{MARK}-1]"
        note = "see ({MARK})-rack, {MARK}"
        label = "{MARK}={MARK}"
        [[test]]
        family = "disk"
        name = "{MARK}-db"
        on = "rack={MARK}"
        target = ["{place}", "{place}/two"]
        size = "64k"
        block = "4k"
        keep = "{MARK}"
        [[test]]
        family = "disk"
        target = "{place}"
        size = "64k"
        block = "4k"
        file = "{MARK}/pay roll {MARK}.{{host}}"
        data-pattern = "{MARK.encode().hex()}"
        [[test]]
        family = "files"
        target = "{place}"
        files = 2
        keep = "{MARK}-files"
        [[check]]
        test = "disk.read"
        where = {{ name = "{MARK}-db", target = "{place}/two" }}
        at-least = "60 kB/s"
        no-host-under = "2%"
        [[check]]
        where = {{ engine = "{MARK}" }}
        no-findings = true
    """)
    lockstep("run", "plan.toml", cwd=place, status=3)
    whole, copy = redacted_last_run(tmp_path)
    assert MARK.encode().hex() not in json.dumps(copy)
    assert [c["passed"] for c in copy["checks"]] == [c["passed"] for c in whole["checks"]]
    kept = copy["checks"][0]
    assert (kept["promised"], kept["detail"]) == ("at least 60 kB/s", whole["checks"][0]["detail"])
    assert kept["subject"] == "disk.read, name test-1, target target-2"
    assert re.match(r"host-\d at ", copy["checks"][1]["detail"])
    identities = {json.dumps([r["test"], r["params"]], sort_keys=True) for r in copy["results"]}
    assert len(identities) == len(whole["results"])
    again = lockstep("run", tmp_path / "copy.json", tmp_path, status=3)
    assert {r["test"] for r in again.results} == {r["test"] for r in whole["results"]}


def test_the_other_front_ends(place, tmp_path):
    (place / f"{MARK}.db").write_bytes(bytes(MIB))
    lockstep("fio", f"--name={MARK}", f"--filename={MARK}.db", "--rw=read", cwd=place)
    redacted_last_run(tmp_path)
    lockstep("iozone", "-i", 0, "-s", 64, "-r", 4, "-f", MARK, cwd=place)
    redacted_last_run(tmp_path)
    lockstep("xor", place / f"{MARK}.db")
    redacted_last_run(tmp_path)
    lockstep("profile", "wal", place, "--quick", "--duration", "50ms")
    whole, copy = redacted_last_run(tmp_path)
    assert copy["answer"] == whole["answer"]


def test_every_option_that_takes_text(place, tmp_path):
    """Each is refused, or its value is left out."""
    brief = {
        "disk": (place, "--size", "64k", "--block", "4k", "--file", "f"),
        "files": (place, "--files", 1),
        "meta": (place, "--files", 1),
        "net": ("--tests", "rtt", "--duration", "10ms"),
        "mem": ("--tests", "copy", "--size", "1m", "--duration", "10ms"),
        "cpu": ("--tests", "flops", "--duration", "10ms"),
    }
    with serving(tmp_path / "state") as service:
        catalog = service.http("/api/catalog").json["families"]
    taken = []
    for family in (family for family in catalog if family["name"] in brief):
        for option in family["options"]:
            flag = "--" + option["name"]
            if option["is_flag"] or flag in (*brief[family["name"]], "--observe"):
                continue
            words = (family["name"], *brief[family["name"]], flag, MARK)
            if lockstep(*words, "--dry-run", cwd=place, status=None, save=False).status == 0:
                lockstep(*words, "--redact", "--json", "copy.json", cwd=place, status=None)
                copy = place / "copy.json"
                assert not copy.exists() or MARK not in copy.read_text(), words
                taken.append(flag)
    assert {"--keep", "--congestion", "--network"} <= set(taken)


@pytest.mark.rig("with-private-network")
def test_errors_interfaces_and_the_machines_own_name(place, tmp_path):
    run("ip", "link", "add", MARK, "up", "type", "bridge")
    run("ip", "address", "add", "10.77.0.1/24", "dev", MARK)
    named = ["unshare", "--uts", "sh", "-c", f'hostname {MARK} && exec "$@"', "-"]
    lockstep("net", "--network", MARK, "--duration", "20ms", under=named, status=None)
    redacted_last_run(tmp_path)
    lockstep("disk", f"nfs://127.0.0.1/{MARK}", status=1)
    redacted_last_run(tmp_path)
    script = place / "ssh"
    script.write_text(f'#!/bin/sh\necho "{MARK}@{MARK}.site: Permission denied" >&2; exit 255\n')
    script.chmod(0o755)
    ssh = ("--launch", "ssh", "--ssh-command", f"'{script}'", "--hosts", f"{MARK}@127.0.0.1")
    lockstep("os", *ssh, status=1)
    _, copy = redacted_last_run(tmp_path)
    assert copy["errors"][0]["host"] == "host-1"


def inventory_of(agent, folder):
    file = folder / "inventory"
    file.write_text(
        f"[c]\nn1 ansible_host={agent.address} rack=a switch=s1 snmp_community=hunter1"
        " http_proxy=http://bob:hunter2@proxy:3128\n[all:vars]\ndb=postgres://a:hunter3@db\nrow=r\n"
    )
    return file


def test_an_inventory_gives_only_the_labels_that_are_asked_for(agents, tmp_path):
    hosts = ("--hostfile", inventory_of(agents.start(), tmp_path), "--insecure")
    (tmp_path / "plan").write_text(
        '[[test]]\nfamily="os"\ntests="syscall"\non="rack=a"\nduration=0.01'
    )
    outcome = lockstep("run", tmp_path / "plan", *hosts)
    usual = {"group": "c", "rack": "a", "switch": "s1"}
    assert outcome.json["hosts"][0]["labels"] == usual
    assert "hunter" not in json.dumps(outcome.json)
    asked = lockstep("hosts", *hosts, "--host-labels", "Row,shelf")
    assert asked.json["hosts"][0]["labels"] == usual | {"row": "r"}
    assert "no host has 'shelf'" in asked.stderr


def test_a_service_tells_no_secret_to_a_user_who_guesses_its_name(agents, tmp_path):
    hosts = ("--hostfile", inventory_of(agents.start(), tmp_path), "--insecure")
    with serving(tmp_path / "state", *hosts) as service:
        plan = {"tests": [{"family": "os", "on": "snmp_community=public"}]}
        refusal = service.http("/api/dry-run", {"plan": plan})
        assert refusal.status == 400
        assert b"hunter" not in refusal.body + service.http("/api/fleet").body
        service.run("os", "--hosts", "rack=a", "--dry-run")
