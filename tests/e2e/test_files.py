"""`lockstep files` on real directories."""

import json
import os
import re
import socket
from collections import Counter
from pathlib import Path

import pytest

from harness import KIB, LOCKSTEP, lockstep, start, wait_until
from harness.checks import assert_one_line_names, contents

# A flush waits for whatever else is dirty on the file system, so most tests go without.
QUICK = ("--no-flush", "--files", 30, "--per-directory", 7)


def data_files(target: Path) -> list[Path]:
    return sorted(path for path in target.rglob("lockstep.f[0-9]*") if path.is_file())


def test_every_test_counts_every_file_and_leaves_nothing(target: Path) -> None:
    (target / "mine").write_text("kept")
    tests = ["write", "read", "stat", "find", "delete"]
    outcome = lockstep(
        *("files", target, *QUICK, "--local", 2, "--threads", 2, "--size", 5000, "--block", "2k"),
        *("--tests", ",".join(tests), "--directory", "private,shared", "--verify"),
    )
    assert [result["test"] for result in outcome.results] == [f"files.{name}" for name in tests] * 2
    for result in outcome.results:
        moves = result["test"] in ("files.write", "files.read")
        assert (result["ops"], result.get("bytes", 0)) == (120, 120 * 5000 * moves)
        assert result["unit"] == ("B/s" if moves else "op/s")
        assert result["source"]
    assert contents(target) == ["mine"]


def test_kept_files_have_the_mix_and_a_later_run_finds_their_damage(target: Path) -> None:
    mix = ("--size", "1k:75+9k:25", "--files", 200, "--threads", 2, "--no-flush")
    written = lockstep("files", target, *mix, "--keep", "a", "--tests", "write").results[0]
    sizes = Counter(path.stat().st_size for path in data_files(target))
    assert set(sizes) == {KIB, 9 * KIB}
    assert 60 < sizes[9 * KIB] < 140
    assert written["bytes"] == sum(size * count for size, count in sizes.items())

    again = ("files", target, "--keep", "a", "--tests", "read", "--verify", "--threads", 3)
    read = lockstep(*again).result("files.read", size="1k:75+9k:25")
    assert (read["ops"], read["bytes"]) == (400, written["bytes"])
    assert_one_line_names(lockstep(*again, "--size", "4k", status=2), "--size")

    victim = data_files(target)[123]
    with victim.open("r+b") as file:
        file.seek(700)
        file.write(b"damage")
    assert_one_line_names(lockstep(*again, status=1), victim, "offset 70")

    lockstep("files", target, *QUICK, "--threads", 2, "--keep", "a", "--size", "1k", "--verify")
    assert len(data_files(target)) == 60
    lockstep("clean", target, save=False)
    assert not contents(target)


def plant_a_tree(top: Path, outside: Path) -> dict[str, int]:
    sizes = {f"d{i % 5}/e{i % 3}/file {i}": i * 100 for i in range(40)} | {"big": 3_000_000}
    for name, size in sizes.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(os.urandom(size))
    outside.mkdir()
    (outside / "secret").write_text("not in the tree")
    (top / "link").symlink_to("big")
    (top / "d1" / "way out").symlink_to(outside)
    os.mkfifo(top / "pipe")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"/proc/self/fd/{os.open(top, os.O_PATH)}/socket")
    return sizes


def test_existing_reads_each_file_once_and_changes_nothing(target: Path, tmp_path: Path) -> None:
    sizes = plant_a_tree(target, tmp_path / "outside")
    # Following a link is an access to it, which no flag can hide.
    entries = [target, *(entry for entry in target.rglob("*") if not entry.is_symlink())]
    for entry in entries:
        os.utime(entry, (1, 2), follow_symlinks=False)

    def times() -> list[tuple[int, int, int]]:
        return [(s.st_atime_ns, s.st_mtime_ns, s.st_ctime_ns) for s in map(os.lstat, entries)]

    before = times()
    log = tmp_path / "calls"
    strace = ["strace", "--follow-forks", "--decode-fds=path", "--output", log, "--trace=pread64"]
    flags = ("--existing", "--local", 3, "--threads", 2, "--block", "4m")
    read = lockstep("files", target, *flags, under=strace).result("files.read")
    assert (read["ops"], read["bytes"]) == (len(sizes), sum(sizes.values()))
    assert read["evidence"]["skipped_special"] == 4
    reads = re.findall(rf"pread64\(\d+<{re.escape(str(tmp_path))}/target/([^>]+)>", log.read_text())
    assert Counter(reads) == {name: 1 for name, size in sizes.items() if size}
    assert "secret" not in log.read_text()
    assert times() == before


@pytest.mark.root
def test_existing_counts_what_it_may_not_read(target: Path) -> None:
    for name in ("open", "shut", "closed/inner"):
        (target / name).parent.mkdir(exist_ok=True)
        (target / name).write_text("data")
    for name in ("shut", "closed"):
        (target / name).chmod(0)
    bound = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    read = lockstep("files", target, "--existing", under=bound).result("files.read")
    assert (read["ops"], read["evidence"]["skipped_unreadable"]) == (1, 2)
    (target / "open").chmod(0)
    assert_one_line_names(lockstep("files", target, "--existing", under=bound, status=2), "read")


def test_existing_counts_what_goes_while_it_reads(target: Path, tmp_path: Path) -> None:
    for number in range(20):
        (target / str(number)).write_text("data")
    series, result = tmp_path / "series.csv", tmp_path / "result.json"
    flags = ("--existing", "--rate", "2iops", "--interval", "50ms", "--series", series)
    with start(LOCKSTEP, "files", target, *flags, "--json", result) as process:
        wait_until(lambda: series.exists() and "files.read" in series.read_text(), "the first read")
        for path in target.iterdir():
            path.unlink()
        assert process.wait(30) == 0
    (read,) = json.loads(result.read_text())["results"]
    assert 0 < read["ops"] == 20 - read["evidence"]["skipped_gone"] < 20


def test_a_mix_keeps_its_weights_and_its_offered_rate(target: Path) -> None:
    weights = {"stat": 40, "read": 20, "create": 10, "unlink": 5, "mkdir": 5, "rmdir": 5}
    weights |= {"write": 3, "randread": 3, "randwrite": 3, "access": 2, "chmod": 2}
    weights |= {"list": 1, "rename": 1}
    mix = "+".join(f"{name}:{weight}" for name, weight in weights.items())
    outcome = lockstep(
        *("files", target, *QUICK, "--mix", mix, "--size", "8k", "--block", "4k", "--verify"),
        *("--cache", "warm", "--threads", 2, "--total-rate", "2000iops", "--duration", "1s"),
    )
    total = outcome.result("files.mix", case="total")
    assert total["offered"] == 2000
    assert total["ops"] <= 2002
    counts = {name: outcome.result("files.mix", case=name).get("ops", 0) for name in weights}
    assert sum(counts.values()) == total["ops"]
    for name, weight in weights.items():
        expected = total["ops"] * weight / 100
        assert abs(counts[name] - expected) < 6 * expected**0.5 + 3
    assert not contents(target)


def test_after_the_wear_out_every_worker_has_the_count_of_the_fastest(target: Path) -> None:
    flags = ("--size", 0, "--threads", 3, "--wear-out", "50ms", "--no-flush")
    write, stat = lockstep("files", target, *flags, "--tests", "write,stat").results
    assert len({worker["ops"] for worker in write["hosts"][0]["workers"]}) == 1
    assert write["ops"] == stat["ops"]
    assert write["value"] == pytest.approx(write["ops"] / write["window_s"])
    assert write["window_s"] >= 0.04


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--existing"], "no regular files"),
        (["--existing", "--tests", "delete"], "changes nothing"),
        (["--existing", "--verify"], "--verify"),
        (["--mix", "stat:0+read:1"], "above 0"),
        (["--mix", "stat:50%+read:20%"], "70%"),
        (["--mix", "stats:1"], "stat"),
        (["--mix", "create:1+unlink:2"], "more than it makes"),
        (["--size", "4k:-1+8k:1"], "weight"),
        (["--size", 100, "--direct"], "4k"),
        (["--files", 1000000000, "--size", "1t"], "lower --files"),
        (["--tests", "read", "--keep", "none", "--verify", "--files", 1], "no whole files"),
        (
            [*QUICK, "--tests", "stat", "--latency-limit", "p99:1ns", "--duration", "50ms"],
            "lightest",
        ),
    ],
)
def test_bad_input_gets_one_line(target: Path, flags: list[object], words: str) -> None:
    assert_one_line_names(lockstep("files", target, *flags, status=2), words)
    assert not contents(target)


def test_links_to_files_outside_a_tree_are_followed_where_the_agent_may(target, tmp_path, agents):
    (target / "README").write_text("x")
    (target / "inside").symlink_to("README")
    (target / "folder").symlink_to(tmp_path)
    for number in range(4):
        (tmp_path / f"blob{number}").write_bytes(os.urandom(8192))
        (target / f"shard{number}").symlink_to(tmp_path / f"blob{number}")
    (target / "twice").symlink_to(tmp_path / "blob0")
    assert lockstep("files", target, "--existing").results[0]["bytes"] == 4 * 8192 + 1
    fleet = ["--hosts", agents.start(allow=target).address, "--insecure"]
    assert lockstep("files", target, "--existing", *fleet).results[0]["bytes"] == 1


def test_a_latency_that_ends_in_memory_proves_nothing(target):
    command = ["files", target, "--tests", "write", "--files", 8, "--check", "p99-at-most=60s"]
    assert lockstep(*command, status=3).json["verdict"] == "unproven"
    assert lockstep(*command, "--fsync").json["verdict"] == "pass"
