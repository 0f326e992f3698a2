"""The kernel's NFS client and server. kernel-nfs-runs makes the runs, and these judge them."""

import json
import re
from pathlib import Path

import pytest

from harness import BIN, MIB, Outcome, in_rig

pytestmark = [pytest.mark.time_limit(1600), pytest.mark.long]


class Guest:
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def text(self, name: str) -> str:
        return (self._directory / name).read_text(errors="replace")

    def run(self, name: str, status: int = 0) -> Outcome:
        outcome = Outcome(
            int(self.text(f"{name}.status")), self.text(f"{name}.out"), self.text(f"{name}.err")
        )
        assert outcome.status == status, outcome.stdout + outcome.stderr
        outcome.saved = json.loads(self.text(f"{name}.json"))
        return outcome

    def refusal(self, name: str) -> tuple[str, str]:
        """The host and the message of a run that stopped before any load."""
        outcome = self.run(name, status=2)
        assert not outcome.json.get("results")
        error = outcome.json["errors"][0]
        return error["host"], error["message"]


@pytest.fixture(scope="module")
def guest(tmp_path_factory: pytest.TempPathFactory) -> Guest:
    directory = tmp_path_factory.mktemp("guest")
    script = Path(__file__).with_name("kernel-nfs-runs")
    settings = {"KNFS_OUT": directory, "KNFS_TIMEOUT": 1500}
    in_rig("with-kernel-nfs", script, BIN, env=settings, timeout=1550)
    return Guest(directory)


@pytest.mark.parametrize(("version", "named"), [(3, "3"), (4, "4.2")])
def test_default_reads_come_from_the_server(guest: Guest, version: int, named: str) -> None:
    outcome = guest.run(f"cold{version}")
    read, write = outcome.result("disk.read"), outcome.result("disk.write")
    assert read["evidence"]["server_read_bytes"] >= 0.99 * read["bytes"]
    assert write["evidence"]["server_written_bytes"] >= write["bytes"] == 2 * MIB
    assert read["evidence"]["rpc_read_calls"] > 0
    assert "rpc_read_rtt_ns" in read["evidence"]
    assert not outcome.findings() & {"cached", "unflushed", "mount-differs"}
    assert read["source"] == write["source"] == "server"
    assert "may have used its memory and not its disks" in outcome.stdout
    inventory = outcome.json["hosts"][0]["inventory"]
    assert inventory["nfs.version"] == named
    assert inventory["nfs.server"] == "127.0.0.1"
    assert inventory["nfs.rsize"] == inventory["nfs.wsize"] == str(MIB)
    assert inventory["nic.mtu"] == "65536"
    assert {"nfs.export", "nfs.nconnect", "nfs.readahead", "socket.rmem_max"} <= inventory.keys()


@pytest.mark.parametrize("version", [3, 4])
def test_warm_reads_are_flagged(guest: Guest, version: int) -> None:
    assert "cached" in guest.run(f"warm{version}").findings("disk.read")


@pytest.mark.parametrize("version", [3, 4])
def test_remount_starts_the_read_on_a_new_mount(guest: Guest, version: int) -> None:
    read = guest.run(f"remount{version}").result("disk.read")
    # Two agents share the mount, and it is counted once.
    assert read["evidence"]["server_read_bytes"] <= read["bytes"] == 4 * MIB
    counts = re.search(r"bytes:\s+(.*)", guest.text(f"mountstats-after{version}"))
    assert counts
    from_server, to_server = map(int, counts[1].split()[4:6])
    assert from_server >= 4 * MIB
    assert to_server == 0


def test_a_busy_mount_is_named_and_stays_mounted(guest: Guest) -> None:
    assert "cannot unmount /mnt/nfs3" in guest.run("remount-busy", status=1).stderr
    assert "is a mountpoint" in guest.text("still-mounted")


def test_remount_needs_the_operators_leave(guest: Guest) -> None:
    assert "--allow-remount /mnt/t" in guest.refusal("remount-refused")[1]


def test_the_systems_caches_are_dropped_only_on_request(guest: Guest) -> None:
    guest.run("dropped")
    before, after = (int(line.split()[1]) for line in guest.text("drops").splitlines())
    assert before == 0 < after


def test_metadata_rates_carry_rpc_counts(guest: Guest) -> None:
    assert guest.run("meta").result("meta.create")["evidence"]["rpc_calls"] >= 10


@pytest.mark.parametrize("name", ["cross", "users", "after-negative-lookup"])
def test_files_are_read_on_another_machine(guest: Guest, name: str) -> None:
    read = guest.run(name).result("disk.read")
    assert read["method"]["readers"] == "on another machine than the writer"
    assert read["evidence"]["server_read_bytes"] >= 0.99 * read["bytes"]


def test_an_observer_carries_no_load(guest: Guest) -> None:
    read = guest.run("cross").result("disk.read")
    assert read["params"]["clients"] == 2
    assert read["method"]["nfsd_threads"] == "4"
    assert read["evidence"]["observed_nfsd_read_bytes"] > 0
    assert "observed_disk_read_bytes" in read["evidence"]


def test_a_client_that_differs_is_named(guest: Guest) -> None:
    findings = guest.run("users").result("disk.read")["findings"]
    (differs,) = (finding for finding in findings if finding["code"] == "mount-differs")
    assert differs["hosts"] == ["127.0.0.1:7004"]
    assert "nfs.rsize is 65536" in differs["message"]


@pytest.mark.parametrize(
    ("name", "port", "words"),
    [
        ("plain", 7003, "local directory"),
        ("other-export", 7005, "127.0.0.1:/run/secure"),
        ("privileged-port", 7004, "'insecure'"),
    ],
)
def test_the_odd_host_is_named_before_any_load(
    guest: Guest, name: str, port: int, words: str
) -> None:
    host, message = guest.refusal(name)
    assert host == f"127.0.0.1:{port}"
    assert words in message


def test_hosts_that_may_not_read_each_other_read_their_own_files(guest: Guest) -> None:
    outcome = guest.run("umask")
    assert "readers" not in outcome.result("disk.read").get("method", {})
    assert "umask 022" in outcome.stdout


def test_mixed_targets_run_when_asked_for(guest: Guest) -> None:
    assert "mount-differs" in guest.run("mixed").findings("disk.read")


def test_root_squash_works_or_is_named(guest: Guest) -> None:
    assert guest.run("squashed-mount").result("disk.read")["value"] > 0
    assert "root_squash" in guest.refusal("squashed-url")[1]


def test_nothing_is_left_on_the_server(guest: Guest) -> None:
    assert guest.text("leftovers") == ""


def test_clean_spares_a_live_run_on_a_mount_with_nolock(guest: Guest) -> None:
    assert "a run is using it" in guest.text("clean-live")


def test_a_full_export_gives_enospc_with_the_host(guest: Guest) -> None:
    outcome = guest.run("full", status=1)
    error = outcome.json["errors"][0]
    assert error["host"] == outcome.json["hosts"][0]["name"]
    assert "ENOSPC" in error["message"]


def test_an_agent_takes_new_work_while_a_hard_mount_holds_its_runner(guest: Guest) -> None:
    assert "stalled" in guest.run("stuck", status=1).json["errors"][0]["message"]
    assert guest.run("after-stuck").result("disk.read")["value"] > 0
