"""On each kind of storage a figure is the disk's true speed, or says where it came from."""

import os
from pathlib import Path

import pytest

from harness import LOCKSTEP, MIB, Agents, Json, Outcome, lockstep, run, start, wait_until
from harness.checks import holds_in_the_median_of_three

pytestmark = [pytest.mark.timed, pytest.mark.long]

CACHE_FINDINGS = {"cached", "unflushed", "server-cached"}


def storage(kind: str, mib_per_s: int) -> pytest.MarkDecorator:
    return pytest.mark.rig("with-storage", kind, mib_per_s)


def target() -> str:
    return os.environ["TARGET"]


def disk(*flags: object) -> Outcome:
    return lockstep("disk", target(), *flags)


def sources(outcome: Outcome) -> list[str]:
    return [result["source"] for result in outcome.results]


def mib_per_s(figure: Json) -> float:
    return float(figure["value"]) / MIB


def disk_stat() -> Path:
    return Path("/sys/block", Path(os.environ["SLOW_DEVICE"]).name, "stat")


def sectors_read() -> int:
    return int(disk_stat().read_text().split()[2])


def assert_proven_on_the_device() -> None:
    def check(timing):
        outcome = disk("--size", "32m")
        assert sources(outcome) == ["device", "device"]
        assert "The work reached the disk." in outcome.stdout
        # In so short a run, one long wait for a CPU makes this finding true.
        assert outcome.findings() - {"cpu-bound"} == {"short-run"}
        with timing:
            assert "cpu-bound" not in outcome.findings()

    holds_in_the_median_of_three(check)


@storage("btrfs", 200)
def test_btrfs_is_traced_to_its_device() -> None:
    assert_proven_on_the_device()


@storage("overlay", 200)
def test_an_overlay_is_traced_to_its_device() -> None:
    assert_proven_on_the_device()


@storage("volatile", 30)
def test_dropped_flushes_are_found() -> None:
    outcome = disk("--size", "64m", "--tests", "write")
    assert sources(outcome) == ["memory"]
    assert "unflushed" in outcome.findings()


@storage("fuse", 400)
def test_a_file_systems_own_cache_is_found() -> None:
    outcome = disk("--size", "256m")
    assert sources(outcome) == ["unproven", "memory"]
    assert outcome.findings("disk.write").isdisjoint(CACHE_FINDINGS)
    assert "cached" in outcome.findings("disk.read")


@storage("ext4", 100)
def test_small_files_are_cold_and_cached_lookups_say_so() -> None:
    outcome = lockstep("meta", target(), "--tests", "open,stat", "--size", "96k", "--files", 1000)
    assert sources(outcome) == ["device", "memory"]
    opened = outcome.result("meta.open")
    assert opened["evidence"]["device_read_bytes"] >= opened["bytes"]
    assert outcome.findings("meta.stat") == {"cached"}


@storage("ext4", 100)
def test_reads_smaller_than_a_page_each_reach_the_device() -> None:
    flags = ["--size", "2m", "--block", 512, "--tests", "randread"]
    assert disk(*flags).findings().isdisjoint(CACHE_FINDINGS)
    assert "cached" in disk(*flags, "--engine", "mmap").findings()


@storage("ext4", 150)
def test_a_drop_in_speed_is_two_levels() -> None:
    disk("--keep", "set", "--size", "64m", "--tests", "write")
    sectors = sectors_read() + 350 * 2048
    drop = f"""until [ $(awk '{{print $3}}' {disk_stat()}) -gt {sectors} ]; do sleep 0.05; done
               $SLOW_LIMIT 60"""
    with start("bash", "-c", drop):
        outcome = disk("--keep", "set", "--tests", "read", "--direct", "--duration", "5s")
    assert "unsteady" in outcome.findings()
    levels = outcome.result("disk.read")["levels"]
    assert [mib_per_s(level) for level in levels] == pytest.approx([150, 60], rel=0.15)
    assert levels[1]["from_s"] == pytest.approx(2.3, abs=1)


@storage("ext4", 50)
def test_until_steady_stops_early_and_quotes_the_steady_window() -> None:
    read = disk(
        *("--size", "32m", "--tests", "read", "--direct"),
        *("--until-steady", "--interval", "500ms", "--duration", "40s"),
    ).result("disk.read")
    assert (read["headline"], read["window_s"]) == ("steady", 2.5)
    assert read["series"]["end_s"] < 30
    assert mib_per_s(read) == pytest.approx(50, rel=0.1)


def busy_neighbour() -> list[str]:
    device = os.environ["SLOW_DEVICE"]
    return ["dd", f"if={device}", "of=/dev/null", "bs=1M", "iflag=direct"]


@storage("ext4", 100)
def test_a_neighbour_is_named_with_its_share() -> None:
    with start(*busy_neighbour()):
        outcome = disk("--size", "48m", "--tests", "read", "--direct")
    assert "contended" in outcome.findings()
    assert 0.2 < outcome.result("disk.read")["evidence"]["other_traffic_share"] < 0.8


@storage("ext4", 20)
def test_a_neighbour_does_not_hide_a_stuck_worker() -> None:
    command = [LOCKSTEP, "disk", target(), "--size", "4m", "--tests", "write", "--direct"]
    command += ["--duration", "60s", "--stall-timeout", "1s"]
    with start(*busy_neighbour()) as neighbour, start(*command) as controller:
        wait_until(
            lambda: any(f.stat().st_size for f in Path(target()).glob("*/lockstep.*")), "I/O"
        )
        run("fsfreeze", "--freeze", os.environ["SLOW_DIR"])
        try:
            assert controller.stderr
            assert any(
                line.startswith(b"lockstep:") and b"stalled" in line for line in controller.stderr
            )
            assert neighbour.poll() is None
        finally:
            run("fsfreeze", "--unfreeze", os.environ["SLOW_DIR"])
        assert controller.wait(30) == 1


@storage("overlay", 20)
def test_a_long_flush_on_an_overlay_is_no_stall() -> None:
    outcome = disk("--size", "64m", "--tests", "write", "--stall-timeout", "2s")
    assert "stalled" not in outcome.findings()


@storage("nfs-url", 20)
def test_a_long_commit_is_no_stall() -> None:
    outcome = disk("--size", "64m", "--tests", "write", "--stall-timeout", "2s")
    assert "stalled" not in outcome.findings()


@storage("nfs-url", 100)
def test_the_servers_cache_is_found_with_no_flags(tmp_path: Path) -> None:
    # Long enough that one late wake-up does not halve the figure.
    outcome = disk("--size", "32m", "--duration", "500ms")
    assert sources(outcome) == ["server", "server"]
    assert "server-cached" in outcome.findings("disk.read")
    small = lockstep("meta", target(), "--tests", "open", "--size", "96k", "--files", 200)
    assert sources(small) == ["server"]

    plan = tmp_path / "plan.toml"
    for cache, source, status in [
        ("cold", "server", 0),
        ("cold", "server-disk", 3),
        ("server", "server", 0),
        ("server", "server-disk", 3),
    ]:
        plan.write_text(
            f'[[test]]\nfamily = "disk"\ntarget = "{target()}"\nsize = "16m"\ncache = "{cache}"\n'
            'tests = "read"\nduration = "300ms"\n'
            f'[[check]]\ntest = "disk.read"\nat-least = "1MiB/s"\nsource = "{source}"\n'
        )
        lockstep("run", plan, status=status)


@storage("nfs-url", 50)
def test_an_observer_evicts_and_proves(agents: Agents, tmp_path: Path) -> None:
    export = os.environ["NFS_EXPORT_DIR"]
    client, server = agents.start(allow=target()), agents.start("--allow", tmp_path, allow=export)
    fleet = ["--hosts", client.address, "--insecure", "--observe", server.address]
    outcome = disk(*fleet, "--observe-dir", export, "--size", "64m")
    assert sources(outcome) == ["server-disk", "server-disk"]
    assert outcome.findings().isdisjoint(CACHE_FINDINGS | {"contended"})
    assert mib_per_s(outcome.result("disk.read")) < 60

    plan = tmp_path / "plan.toml"
    plan.write_text('[[test]]\nfamily = "files"\nfiles = 32\nsize = "1m"\ntests = "write,read"')
    # The observer finds the export by itself.
    observed = ["--observe", server.address, "--insecure"]
    assert sources(lockstep("run", plan, target(), "--local", 2, *observed)) == 2 * ["server-disk"]

    wrong = lockstep("disk", target(), *fleet, "--observe-dir", tmp_path, "--size", "1m", status=2)
    assert "does not hold the files" in wrong.stderr


@storage("nfs-url", 400)
def test_a_slow_link_does_not_hide_the_cache() -> None:
    run("ip", "link", "set", "lo", "mtu", 1500)
    run("sh", "-c", "tc qdisc add dev lo root tbf rate 200mbit burst 128kb latency 20ms")

    def check(timing):
        before = sectors_read()
        outcome = disk("--size", "48m")
        assert sources(outcome) == ["server", "server"]
        # The sample is made of times, and some virtual machines evict even new pages.
        with timing:
            read = outcome.result("disk.read")
            truth = f"the disk read {(sectors_read() - before) / 2048} MiB: {read['evidence']}"
            assert read["cached_share"]["high"] > 0.9, truth
            assert "server-cached" in outcome.findings("disk.read"), truth

    holds_in_the_median_of_three(check)


@pytest.mark.rig("with-small-filer", 100, 96)
def test_beyond_cache_finds_the_edge_or_says_that_it_found_none() -> None:
    command = ["disk", os.environ["NFS3_URL"], "--tests", "read", "--beyond-cache"]
    read = lockstep(*command).result("disk.read")
    assert read["marks"] == ["beyond-cache"]
    # The cap's first tenth of a second is free, and a proven figure may be a tenth cached.
    assert 90 <= mib_per_s(read) <= 118
    assert 32 * MIB <= read["evidence"]["cache_bytes"] <= 96 * MIB

    short = lockstep(*command, "--max-size", "32m")
    assert "no edge up to 32 MiB" in short.stdout
    assert not short.result("disk.read").get("marks")


@pytest.mark.rig("with-small-filer", 200, 96)
@pytest.mark.time_limit(400)
def test_one_run_finds_the_cache_and_the_knee_beyond_it() -> None:
    command = ["disk", os.environ["NFS3_URL"], "--tests", "read", "--duration", "1s"]
    outcome = lockstep(*command, "--saturate", "--beyond-cache", timeout=380)
    (peak,) = [figure for figure in outcome.results if "peak" in figure.get("marks", [])]
    # The cap lets a tenth of a second through at once, and a proven figure may be a tenth cached.
    assert 160 <= mib_per_s(peak) <= 260
    assert 32 * MIB <= peak["evidence"]["cache_bytes"] <= 96 * MIB
