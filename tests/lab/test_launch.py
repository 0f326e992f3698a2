"""Agents that are started for one run, by a real sshd and a real Slurm."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import AGENT, BIN, LOCKSTEP, ROOT, lockstep, run, start, wait_until
from harness.checks import has_data
from harness.processes import command_lines

SMALL = ["--size", "1m"]
ENDLESS = ["--size", "1m", "--block", "4k", "--rate", "1m", "--duration", "100s"]


def by_ssh(folder: Path) -> list[object]:
    """Flags under which every name that begins with nl- logs in to the rig's sshd."""
    config = folder / "ssh_config"
    config.write_text(
        Path(os.environ["SSH_CONFIG"]).read_text().replace("Host nl-host", "Host nl-*")
    )
    return ["--launch", "ssh", "--ssh-command", f"ssh -F '{config}'"]


def wait_until_writing(controller: subprocess.Popen[bytes], target: Path) -> None:
    wait_until(lambda: has_data(target) or controller.poll() is not None, "the run to begin", 60)
    assert controller.poll() is None, controller.communicate()[1]


def wait_until_nothing_is_left(target: Path) -> None:
    wait_until(lambda: not command_lines(f"={target}"), "the agents to end")
    wait_until(lambda: not list(target.iterdir()), "the files to go")


@pytest.mark.rig("with-sshd", shared=True)
def test_ssh_starts_many_agents_whatever_the_login_prints(tmp_path: Path) -> None:
    noisy = tmp_path / "sshrc"
    noisy.write_text("echo 'Authorised use only'; echo 'port 22' >&2; printf 'no newline'\n")
    run("mount", "-t", "tmpfs", "ssh", "/etc/ssh")
    shutil.copy(noisy, "/etc/ssh/sshrc")
    target = tmp_path / 'it\'s $(touch x) `y`; "z"'
    target.mkdir()
    # More than sshd lets log in at once.
    outcome = lockstep("disk", target, *SMALL, "--hosts", "nl-[01-12]", *by_ssh(tmp_path))
    names = [host["name"] for host in outcome.result("disk.read")["hosts"]]
    assert names == [f"nl-{number:02}" for number in range(1, 13)]
    wait_until_nothing_is_left(target)


@pytest.mark.rig("with-sshd", shared=True)
def test_ssh_names_the_host_that_fails_and_can_go_on(tmp_path: Path, target: Path) -> None:
    hosts = tmp_path / "hosts"
    hosts.write_text("nl-good\nnl-bare agent=/nowhere/agent\nnobody-at-all@nl-locked\n")
    command = ["disk", target, *SMALL, "--hostfile", hosts, *by_ssh(tmp_path)]
    stopped = lockstep(*command, status=1)
    assert stopped.json["errors"][0]["host"] in ("nl-bare", "nobody-at-all@nl-locked")
    assert not stopped.results

    went_on = lockstep(*command, "--keep-going", status=1)
    errors = {error["host"]: error["message"] for error in went_on.json["errors"]}
    assert "--push" in errors["nl-bare"]
    assert "Permission denied" in errors["nobody-at-all@nl-locked"]
    assert [host["name"] for host in went_on.result("disk.read")["hosts"]] == ["nl-good"]
    wait_until_nothing_is_left(target)


@pytest.mark.rig("with-sshd", shared=True)
def test_ssh_tunnels_on_request_and_through_a_jump_host(tmp_path: Path, target: Path) -> None:
    flags = by_ssh(tmp_path)
    with (tmp_path / "ssh_config").open("a") as config:
        config.write("Host nl-inner\nProxyJump nl-host\n")
    for where in (["--hosts", "nl-inner"], ["--hosts", "nl-host", "--ssh-tunnel"]):
        with start(LOCKSTEP, "disk", target, *ENDLESS, *flags, *where) as controller:
            wait_until_writing(controller, target)
            assert command_lines("--listen 127.0.0.1:")
            controller.send_signal(signal.SIGINT)
            assert controller.wait(30) == 130
        wait_until_nothing_is_left(target)


@pytest.mark.rig("with-sshd", shared=True)
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_pushed_agents_outlive_no_controller(ending: int, tmp_path: Path, target: Path) -> None:
    flags = ["--hosts", "nl-host", "--push", "--silence-timeout", 4, *by_ssh(tmp_path)]
    with start(LOCKSTEP, "disk", target, *ENDLESS, *flags) as controller:
        wait_until_writing(controller, target)
        [(pid, line)] = command_lines("lockstep-agent --launched").items()
        pushed = Path(line.split()[0]).parent
        assert pushed != BIN
        assert line.count("--allow") == 1
        assert not command_lines("PRIVATE KEY")
        assert b"PRIVATE KEY" not in Path(f"/proc/{pid}/environ").read_bytes()

        mapped = {Path(w) for w in Path(f"/proc/{pid}/maps").read_text().split() if ".so" in w}
        glibc = {Path(w).name for w in run("dpkg", "--listfiles", "libc6").stdout.split()}
        assert {file.parent for file in mapped if file.name not in glibc} == {pushed}

        controller.send_signal(ending)
        wait_until_nothing_is_left(target)
        wait_until(lambda: not pushed.exists(), "the pushed files to go")
        controller.kill()


@pytest.mark.rig("with-slurm")
def test_slurm_runs_on_the_allocation(tmp_path: Path, target: Path) -> None:
    def nodes(*flags: object) -> list[str]:
        outcome = lockstep(
            "disk", target, *SMALL, "--launch", "slurm", *flags, under=["salloc", "--nodes=3"]
        )
        return [host["name"] for host in outcome.result("disk.read")["hosts"]]

    assert nodes() == ["nl1", "nl2", "nl3"]
    assert nodes("--hosts", "nl3,nl1", "--push") == ["nl3", "nl1"]
    wait_until_nothing_is_left(target)

    script = ROOT / "deploy/slurm/disk.sbatch"
    path = f"{AGENT.parent}:{os.environ['PATH']}"
    run("sbatch", "--nodes=2", script, target, *SMALL, env={"PATH": path}, cwd=tmp_path)
    wait_until(lambda: not run("squeue", "--noheader").stdout, "the job to end", 90)
    result = json.loads(next(tmp_path.glob("lockstep-*.json")).read_text())
    assert (result["status"], len(result["hosts"])) == ("ok", 2)


@pytest.mark.rig("with-slurm")
def test_slurm_names_the_node_that_fails_and_can_go_on(tmp_path: Path, target: Path) -> None:
    shutil.copy(LOCKSTEP, tmp_path)
    agent = tmp_path / AGENT.name
    agent.write_text(f"""#!/bin/sh
        [ "$SLURMD_NODENAME" != nl2 ] || {{ echo no room; exit 9; }}
        exec '{AGENT}' "$@" """)
    agent.chmod(0o755)
    command = ["salloc", "--nodes=3", tmp_path / LOCKSTEP.name, "disk", target, *SMALL]
    for flags, measured in (([], []), (["--keep-going"], ["nl1", "nl3"])):
        outcome = run(*command, "--launch", "slurm", *flags, "--json", "-", status=1)
        result = json.loads(outcome.stdout)
        [error] = result["errors"]
        assert error["host"] == "nl2"
        assert "no room" in error["message"]
        reads = [entry for entry in result.get("results", []) if entry["test"] == "disk.read"]
        assert [host["name"] for entry in reads for host in entry["hosts"]] == measured
        wait_until_nothing_is_left(target)
