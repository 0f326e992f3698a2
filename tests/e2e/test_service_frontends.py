"""Every way to start a run, and every output, through the service."""

import json
import re
from xml.etree import ElementTree

import pytest

from harness import LOCKSTEP, MIB, run
from harness.checks import assert_one_line_names
from harness.service import serving

FIO_JOB = "[global]\nsize=1m\nunlink=1\n[log]\nrw=write\n"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("service") / "state") as running:
        yield running


def test_a_title_junit_and_a_redacted_copy(service, target, tmp_path):
    (tmp_path / "plan.toml").write_text(
        '[[test]]\nfamily = "disk"\nsize = "1m"\n'
        '[[check]]\ntest = "disk.write"\nat-least = "8Tb/s"\n'
    )
    flags = ["--title", "Filer <a>", "--junit", "r.xml", "--json", "r.json", "--redact"]
    outcome = service.run("run", "plan.toml", target, *flags, status=3, cwd=tmp_path)
    assert re.search("Limit for disk.write: .* = 1000 GB/s", outcome.stderr)
    kept = service.result("last")
    assert kept["title"] == service.state_of("last")["run"]["title"] == "Filer <a>"
    for junit in (
        (tmp_path / "r.xml").read_bytes(),
        service.http("/api/runs/last/report.junit").body,
    ):
        assert ElementTree.fromstring(junit).find(".//failure") is not None
    copy = service.http("/api/runs/last/report.json?redact=true").body.decode()
    assert json.loads(copy) == json.loads((tmp_path / "r.json").read_text())
    for private in (str(target), "local-1", kept["notes"][0]):
        assert private in json.dumps(kept)
        assert private not in copy
    assert service.http("/api/runs/last/series.csv?redact=true").status == 400
    assert service.result(service.submit("run", "last"))["plan"] == kept["plan"]


def test_a_doubt_is_told_once(service, target):
    outcome = service.run("disk", target, "--rate", "100mb/s", "--dry-run")
    assert outcome.stderr.count("warning: --rate") == 1


def test_every_profile_is_offered_and_taken(tmp_path, target):
    with serving(tmp_path / "state", "--local", 6) as service:
        profiles = service.http("/api/catalog").json["profiles"]
        assert {"training", "io500", "congestion"} <= {entry["name"] for entry in profiles}
        for entry in profiles:
            targets = [str(target)] if entry["needs_target"] else []
            form = {"profile": entry["name"], "quick": True, "targets": targets}
            words = ["profile", entry["name"], *targets, "--quick", "--dry-run"]
            here = run(LOCKSTEP, *words, "--local", 6).stdout
            assert service.http("/api/dry-run", form).json["text"] == here
            assert service.run(*words).stdout == here
        form = {"profile": "wal", "targets": [str(target)], "profile_options": {"json": "file"}}
        assert "no option 'json'" in service.http("/api/runs", form).json["error"]


def test_a_profile_gives_its_answer(service, target):
    outcome = service.run("profile", "wal", target, "--quick", "--duration", "200ms")
    assert service.result("last")["answer"][:30] in outcome.stdout


def test_a_fio_job(service, target, tmp_path):
    job = tmp_path / "job.fio"
    job.write_text(FIO_JOB)
    report = json.loads(service.run("fio", job, "--output-format=json", cwd=target).stdout)
    moved = {each["jobname"]: each["write"]["io_bytes"] for each in report["client_stats"]}
    assert moved == {"log": MIB, "All clients": 2 * MIB}
    assert not list(target.iterdir())
    detached = service.run("fio", job, "--output=report", "--detach", cwd=target, status=2)
    assert_one_line_names(detached, "--output")
    pasted = service.http("/api/dry-run", {"plan_text": FIO_JOB})
    assert "lockstep fio JOB --server" in pasted.json["error"]


@pytest.mark.parametrize("flags", ["-s 64k -s 128k -r 32k -R", "-t 2 -s 64k -r 32k"])
def test_iozone_prints_the_same_text(service, target, flags):
    def form(outcome):
        lines = outcome.stdout.splitlines()
        kept = [line for line in lines if not re.search("Command line|Run began", line)]
        return [re.sub(r" *[\d.]+", " N", line) for line in kept]

    words = ["iozone", "-i", 0, "-i", 1, *flags.split()]
    assert form(service.run(*words, cwd=target)) == form(run(LOCKSTEP, *words, cwd=target))
    assert service.result("last")["plan"]["tests"][0]["family"] == "iozone"
    assert not list(target.iterdir())
    assert "--allow" in service.run("iozone", "-f", "mine", cwd=target, status=2).stderr


@pytest.mark.parametrize("choice", ["--filename=mine", "--buffer_pattern=0x41"])
def test_a_plan_plants_no_file_of_its_choice(service, target, choice):
    job = ["fio", "--name=a", "--size=1m", "--rw=write", choice]
    assert_one_line_names(service.run(*job, cwd=target, status=2), "--allow")
    assert not list(target.iterdir())


def test_named_files_keep_to_what_is_allowed(target):
    with serving(target / "state", "--local", 1, "--allow", target) as service:
        write = ["disk", target, "--size", "1m", "--tests", "write", "--file"]
        service.run(*write, "mine")
        assert (target / "mine").stat().st_size == MIB
        assert_one_line_names(service.run(*write, "../mine", status=2), "outside")
        assert_one_line_names(service.run(*write, "state/mine", status=2), "own state")
