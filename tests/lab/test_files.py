"""Many files on a device whose true speed is 50 MiB/s, and on an NFS server."""

import os
from pathlib import Path

import pytest

from harness import MIB, lockstep
from harness.checks import assert_one_line_names, contents, holds_in_the_median_of_three

CAP = 50 * MIB
capped = pytest.mark.rig("with-slow-disk", 50)


@capped
@pytest.mark.timed
def test_our_files_and_the_users_move_at_the_cap() -> None:
    directory = os.environ["SLOW_DIR"]

    def check(timing):
        workers = ("--local", 2, "--threads", 2)
        ours = lockstep(
            "files", directory, *workers, "--files", 480, "--size", "64k:70+512k:30", "--keep", "a"
        )
        theirs = lockstep("files", directory, *workers, "--existing")
        for result in ours.results + theirs.results:
            with timing:
                assert result["value"] == pytest.approx(CAP, rel=0.05), result["test"]
            assert result["source"] == "device"

    holds_in_the_median_of_three(check)
    warm = lockstep("files", directory, "--existing", "--cache", "warm").result("files.read")
    assert warm["source"] == "memory"


@capped
@pytest.mark.timed
def test_training_feeds_what_the_cap_allows() -> None:
    # Each takes 10 MiB/s, so five are always busy, and six would be 83% busy.
    shape = ("--size", "256k", "--batch", 2, "--compute", "50ms", "--threads", 2, "--files", 40)

    def check(timing):
        flags = ("--tests", "train", *shape, "--duration", "2s")
        evidence = lockstep("files", os.environ["SLOW_DIR"], *flags).results[0]["evidence"]
        with timing:
            assert evidence["accelerators_fed"] == 5
            assert evidence["accelerators_by_rate"] == pytest.approx(5 / 0.9, rel=0.1)

    holds_in_the_median_of_three(check)


def test_too_few_inodes_are_found_before_any_load(target: Path) -> None:
    mount = 'mount -t tmpfs -o nr_inodes=100 small "$0" && exec "$@"'
    small = ["unshare", "--mount", "sh", "-c", mount, target]
    flags = ("files", target, "--files", 200, "--size", 0)
    assert_one_line_names(lockstep(*flags, under=small, status=2), "inodes", "--files")
    assert 30 < lockstep(*flags, "--fit", "50%", under=small).result("files.write")["ops"] <= 50


@pytest.mark.rig("with-nfs-server")
def test_an_export_needs_no_mount() -> None:
    url, export = os.environ["NFS3_URL"], Path(os.environ["NFS_EXPORT_DIR"])
    shape = ("--local", 2, "--files", 10, "--per-directory", 4, "--verify", "--block", "2m")
    written = lockstep("files", url, *shape, "--size", "3k:4+1500k:1", "--keep", "a")
    for result in written.results:
        assert (result["ops"], result["source"]) == (20, "server")

    (export / "link").symlink_to("/etc/passwd")
    files = [path for path in export.rglob("*") if path.is_file() and not path.is_symlink()]
    read = lockstep("files", url, "--local", 2, "--existing").result("files.read")
    assert (read["ops"], read["bytes"]) == (len(files), sum(path.stat().st_size for path in files))
    assert read["evidence"]["skipped_special"] == 1
    lockstep("clean", url, "--only", "a", save=False)

    mix = "read:1+write:1+randread:1+stat:1+access:1+list:1+chmod:1+create:2+rename:1+unlink:1"
    flags = ("--tests", "mix,find,stat,delete", "--mix", f"{mix}+mkdir:1+rmdir:1", "--size", "8k")
    outcome = lockstep("files", url, *shape, *flags, "--duration", "300ms")
    assert outcome.result("files.mix", case="total")["source"] == "server"
    assert outcome.result("files.find")["ops"] == 20
    assert "etcd" in lockstep("profile", "wal", url, "--quick", "--duration", "50ms").json["answer"]
    assert contents(export) == ["link"]


@pytest.mark.rig("with-nfs-server")
def test_links_on_an_export_are_followed_where_the_agent_may(agents) -> None:
    export = Path(os.environ["NFS_EXPORT_DIR"])
    blobs, tree = export / "blobs", export / "snapshots" / "first"
    blobs.mkdir()
    (tree / "more").mkdir(parents=True)
    (tree / "README").write_text("x")
    for number in range(3):
        (blobs / str(number)).write_bytes(os.urandom(8192))
    links = {"a": "../../blobs/0", "more/b": "../../../blobs/1", "c": blobs / "2"}
    skipped = {"twice": "../../blobs/0", "inside": "README", "folder": blobs, "gone": "../../x/y"}
    for name, end in (links | skipped).items():
        (tree / name).symlink_to(end)
    url = os.environ["NFS3_URL"].replace("?", "/snapshots/first?")
    read = lockstep("files", url, "--existing", "--threads", 2).results[0]
    assert (read["bytes"], read["evidence"]["skipped_special"]) == (3 * 8192 + 1, len(skipped))
    for allowed, size in ((url, 1), (os.environ["NFS3_URL"], 3 * 8192 + 1)):
        fleet = ["--hosts", agents.start(allow=allowed).address, "--insecure"]
        assert lockstep("files", url, "--existing", *fleet).results[0]["bytes"] == size
