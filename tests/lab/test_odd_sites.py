"""Names, ports, clocks, limits and batch settings as real sites have them."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import AGENT, LOCKSTEP, MIB, Agents, Keys, lockstep, run, wait_until
from harness.checks import assert_one_line_names

QUICK = ["os", "--tests", "loop", "--duration", "10ms"]


@pytest.mark.rig("with-private-network")
def test_a_low_number_is_a_count_even_where_an_agent_has_that_port(
    agents: Agents, tmp_path: Path, target: Path
) -> None:
    agents.start(listen="127.0.0.2:4", allow=target)
    agents.start(listen="127.0.0.2:7440", allow=target)
    agents.start(listen="127.0.0.3:7440", allow=target)
    hosts = tmp_path / "hosts"
    hosts.write_text("127.0.0.2:4\n127.0.0.3:3\n")
    flags = ["--tests", "write", "--size", "4k", "--hostfile", hosts, "--insecure"]
    outcome = lockstep("disk", target, *flags)
    workers = {host["name"]: len(host["workers"]) for host in outcome.results[0]["hosts"]}
    assert workers == {"127.0.0.2": 4, "127.0.0.3": 3}
    assert "127.0.0.2:4 is read as 4 workers" in outcome.stderr


@pytest.mark.rig("with-capped-link", "1gbit")
def test_a_head_node_is_not_given_to_its_peers_as_loopback(agents: Agents, tmp_path: Path) -> None:
    (tmp_path / "hosts").write_text("127.0.0.1 localhost\n127.0.1.1 nl-head\n")
    run("mount", "--bind", tmp_path / "hosts", "/etc/hosts")
    head, peer = (["ip", "netns", "exec", name] for name in ("nl-2", "nl-3"))
    agents.start(listen="0.0.0.0:7440", under=head)
    agents.start(listen="0.0.0.0:7440", under=peer)
    flags = ["--tests", "rtt", "--duration", "100ms", "--hosts", "nl-head,10.77.0.3", "--insecure"]
    pairs = lockstep("net", *flags, under=head).result("net.rtt")["pairs"]
    assert [pair["value"] > 0 for pair in pairs] == [True, True]


def in_the_year(year: int) -> list[str]:
    return ["env", "DONT_FAKE_MONOTONIC=1", "faketime", "-m", f"{year}-01-02"]


def test_a_key_holds_whatever_the_calendar_says(agents: Agents, keys: Keys) -> None:
    agent = agents.start(key=keys.agent, under=in_the_year(1970))
    lockstep(*QUICK, "--hosts", agent.address, "--key", keys.controller)


def dated_keys(folder: Path) -> Keys:
    """Keys that hold for a limited time, as the first release's do."""
    script = """new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30'
        $new -subj /CN=authority -keyout ca.key -out ca.crt
        for role in agent controller; do
            $new -subj /CN=lockstep-$role -addext subjectAltName=DNS:lockstep-$role \\
                -CA ca.crt -CAkey ca.key -keyout $role.key -out $role.crt
            cat $role.key $role.crt ca.crt >$role.pem
        done"""
    run("sh", "-ec", script, cwd=folder)
    return Keys(folder / "controller.pem", folder / "agent.pem")


def test_a_wrong_clock_is_not_called_a_wrong_key(
    agents: Agents, keys: Keys, tmp_path: Path
) -> None:
    dated = dated_keys(tmp_path)
    hosts = ["--hosts", agents.start(key=dated.agent, under=in_the_year(2001)).address]
    assert_one_line_names(lockstep(*QUICK, *hosts, "--key", dated.controller, status=1), "clock")
    late = lockstep(*QUICK, *hosts, "--key", dated.controller, under=in_the_year(2001), status=2)
    assert_one_line_names(late, "clock says 2001")
    assert "clock" not in lockstep(*QUICK, *hosts, "--key", keys.controller, status=1).stderr


@pytest.fixture
def public_copy() -> Iterator[Path]:
    """The controller, where another user can run it."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        Path(folder).chmod(0o755)
        shutil.copy(AGENT, folder)
        yield Path(shutil.copy(LOCKSTEP, folder))


def test_a_low_limit_ends_the_controller_with_its_remedy(agents: Agents, public_copy: Path) -> None:
    hosts = ["--hosts", agents.start().address, "--insecure"]
    # Root has no limit on processes, and this user has none running.
    user = f"{60000 + os.getpid() % 5000}"
    stranger = ["setpriv", "--reuid", user, "--regid", user, "--clear-groups", "prlimit"]
    for limit in ("--nproc=1", "--nproc=3", "--nproc=5", f"--as={60 * MIB}"):
        outcome = run(*stranger, limit, public_copy, *QUICK, *hosts, status=1, timeout=20)
        assert_one_line_names(outcome, "ulimit")
    assert "ulimit -u" in run(*stranger, "--nproc=1", public_copy, *QUICK, status=1).stderr


@pytest.mark.rig("with-slurm")
def test_a_slurm_jobs_own_settings_do_not_reach_the_agents(tmp_path: Path) -> None:
    result = tmp_path / "result.json"
    settings = "SLURM_NTASKS_PER_GPU=2 SLURM_CPUS_PER_TASK=8 SRUN_CPUS_PER_TASK=8"
    command = f"{settings} {LOCKSTEP} {' '.join(QUICK)} --launch slurm --json {result}"
    script = f"SLURM_CONF={os.environ['SLURM_CONF']} XDG_STATE_HOME={tmp_path} {command}"
    run("sbatch", "--nodes=2", "--export=NONE", "--output=log", "--wrap", script, cwd=tmp_path)
    wait_until(lambda: not run("squeue", "--noheader").stdout, "the job to end", 90)
    assert '"status":"ok"' in result.read_text(), (tmp_path / "log").read_text()
