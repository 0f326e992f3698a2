"""Each integrity test catches a planted fault. LOCKSTEP_TRIES=10 repeats each."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import lockstep, run, start, wait_until

TRIES = range(int(os.environ.get("LOCKSTEP_TRIES", 1)))
pytestmark = pytest.mark.time_limit(120 * len(TRIES))


@pytest.fixture
def two_clients(tmp_path, target, agents):
    """Takes a command that mounts the target, and gives the flags for an agent on each of two."""
    with ExitStack() as mounts:

        def mount(*command):
            lines = []
            for point in (tmp_path / "a", tmp_path / "b"):
                point.mkdir()
                mounts.enter_context(start(*command, target, point))
                wait_until(point.is_mount, "the mount")
                lines.append(f"{agents.start(allow=point).address} dir={point}\n")
            (tmp_path / "hosts").write_text("".join(lines))
            return (target, "--hostfile", tmp_path / "hosts", "--insecure", "--duration", "1s")

        yield mount
        agents.close()


@pytest.mark.rig("with-private-network")
@pytest.mark.parametrize(("test", "kind"), [("visibility", "stale"), ("locks", "two-holders")])
def test_clients_with_caches_and_locks_of_their_own_are_caught(two_clients, test, kind):
    flags = two_clients("bindfs", "-f", "-o", "attr_timeout=60,entry_timeout=60,kernel_cache")
    for _ in TRIES:
        (figure,) = lockstep("integrity", *flags, "--tests", test, status=3).results
        assert kind in {violation["kind"] for violation in figure["violations"]}
        assert len(set(figure["violations"][0]["hosts"])) == 2


@pytest.mark.rig("with-private-network")
@pytest.mark.parametrize(("fault", "kind"), [("exclusive", "two-winners"), ("rename", "missing")])
def test_a_careless_file_system_fails_only_its_own_test(two_clients, tmp_path, fault, kind):
    program = tmp_path / "careless-fs"
    fuse = run("pkg-config", "--cflags", "--libs", "fuse3").stdout.split()
    run("cc", Path(__file__).with_name("careless-fs.c"), "-o", program, *fuse)
    flags = two_clients(program, fault)
    for _ in TRIES:
        outcome = lockstep("integrity", *flags, "--tests", "visibility,exclusive,rename", status=3)
        (failed,) = (figure for figure in outcome.results if figure["value"] > 0)
        assert failed["test"] == f"integrity.{fault}"
        assert {violation["kind"] for violation in failed["violations"]} == {kind}


def through_a_power_cut(status):
    """The outcome, and for how long the server was away."""
    export = Path(os.environ["NFS_EXPORT_DIR"])
    earlier = set(export.iterdir())
    command = ("integrity", os.environ["NFS3_URL"], "--tests", "durability", "--size", "4m")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(lockstep, *command, "--duration", "8s", status=status)
        wait_until(lambda: {f.parent for f in export.glob("*/lockstep.f0.*")} - earlier, "writes")
        time.sleep(2)
        began = time.monotonic()
        run("sh", "-c", "filer power-cut 2 >/dev/null 2>&1")
        away_s = time.monotonic() - began
    return running.result(), away_s


@pytest.mark.filer
@pytest.mark.rig("with-filer", "disk=60")
def test_an_honest_filer_loses_nothing_in_a_power_cut():
    for _ in TRIES:
        outcome, away_s = through_a_power_cut(status=0)
        evidence = outcome.results[0]["evidence"]
        assert evidence["acknowledged"] > 100
        assert evidence["outage_s"] == pytest.approx(away_s, abs=1)
        assert "outage" in outcome.stdout.splitlines()[-1]
        assert not list(Path(os.environ["NFS_EXPORT_DIR"]).iterdir())


@pytest.mark.filer
@pytest.mark.rig("with-filer", "disk=60", "async=1")
def test_an_async_export_is_caught():
    for _ in TRIES:
        outcome, _ = through_a_power_cut(status=3)
        assert outcome.results[0]["evidence"]["lost"] > 0
        assert "async export" in outcome.stdout


@pytest.mark.rig("with-nfs-server")
def test_a_sound_server_passes_and_locks_are_named_as_skipped():
    for _ in TRIES:
        outcome = lockstep(
            "integrity", os.environ["NFS3_URL"], "--duration", "500ms", "--size", "1m"
        )
        assert [figure["value"] for figure in outcome.results] == [0] * 4
        assert "integrity.locks was skipped" in outcome.stdout


@pytest.mark.rig("with-filer")
def test_a_server_that_never_returns_ends_the_run_with_no_verdict():
    export = Path(os.environ["NFS_EXPORT_DIR"])
    command = ("integrity", os.environ["NFS3_URL"], "--tests", "durability", "--duration", "3s")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(lockstep, *command, "--stall-timeout", "2s", status=1)
        wait_until(lambda: list(export.glob("*/lockstep.f0.*")), "writes")
        run("kill", "-KILL", Path("/run/filer/pid").read_text().strip())
    outcome = running.result()
    assert "value" not in outcome.results[0]
    assert "served nothing" in outcome.stderr
    assert "A run with --keep" in outcome.stdout
