"""A program that is recorded on fast storage takes, on slow storage, the time of its replay."""

import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import pytest

from harness import LOCKSTEP, lockstep, run

ROWS = "".join(f"insert into t values({n}, randomblob(3000));" for n in range(60))
SOURCES = "".join(f"int f{n}(int x) {{ return x * {n}; }}\n" for n in range(150))
PROGRAMS = {
    "sqlite": f"sqlite3 db 'create table t(a, b); {ROWS}'",
    "tar": "tar xf $INPUTS/tree.tar && sync -f .",
    "git": "git -c core.fsync=all clone -q --no-local $INPUTS/tree copy && sync -f .",
    "make": "cp $INPUTS/build/* . && make -s -j2 && sync -f .",
}


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    for number in range(400):
        file = tmp_path / "tree" / str(number % 20) / str(number)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(os.urandom(number * 250))
    (tmp_path / "build").mkdir()
    objects = [f"{number}.o" for number in range(12)]
    for name in objects:
        (tmp_path / "build" / name).with_suffix(".c").write_text(SOURCES)
    (tmp_path / "build" / "Makefile").write_text(
        f"CFLAGS=-O2 -g\nall.a: {' '.join(objects)}\n\tar rc $@ $^\n"
    )
    commit = "git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm all"
    run("sh", "-ec", f"tar cf tree.tar tree; cd tree; {commit}", cwd=tmp_path)
    monkeypatch.setenv("INPUTS", str(tmp_path))
    return tmp_path


def record(script, directory, trace):
    run(LOCKSTEP, "record", "--output", trace, "--", "sh", "-c", script, cwd=directory)


def seconds_of(program, directory):
    directory.mkdir()
    run("sync", "-f", directory)
    began = time.monotonic()
    run("sh", "-c", PROGRAMS[program], cwd=directory, timeout=200)
    seconds = time.monotonic() - began
    shutil.rmtree(directory)
    return seconds


def cases():
    for speed, seek_ms in ((20, 4), (80, 1)):
        for program in PROGRAMS:
            marks = [pytest.mark.rig("with-model-disk", speed, seek_ms)]
            marks += [] if (program, speed) == ("sqlite", 80) else [pytest.mark.extended]
            yield pytest.param(program, marks=marks, id=f"{program}-{speed}")


@pytest.mark.filer
@pytest.mark.time_limit(400)
@pytest.mark.parametrize("program", list(cases()))
def test_the_replay_takes_as_long_as_the_program(inputs, program):
    slow = Path(os.environ["SLOW_DIR"])
    with tempfile.TemporaryDirectory(dir="/dev/shm") as fast:
        record(PROGRAMS[program], fast, inputs / "trace")
    real = statistics.median(seconds_of(program, slow / "real") for _ in range(3))
    outcome = lockstep("replay", inputs / "trace", slow, "--repeat", 3, timeout=200)
    replayed = outcome.result("replay.time")["value"] / 1e9
    print(f"{program}: {real:.2f} s, replayed in {replayed:.2f} s, ratio {replayed / real:.2f}")
    assert replayed == pytest.approx(real, rel=0.15), outcome.stdout


@pytest.mark.rig("with-nfs-server")
def test_a_replay_over_an_nfs_url(inputs):
    (inputs / "work").mkdir()
    script = (
        f"{PROGRAMS['git']} && mv copy moved && mkdir copy && cp -r moved/1 copy && rm -r moved"
    )
    record(script, inputs / "work", inputs / "trace")
    totals = [
        lockstep("replay", inputs / "trace", target, "--pace", "flat-out").result(
            "replay.operations", case="total"
        )
        for target in (inputs / "work", os.environ["NFS3_URL"])
    ]
    assert (totals[0]["ops"], totals[0]["bytes"]) == (totals[1]["ops"], totals[1]["bytes"])
    assert not os.listdir(os.environ["NFS_EXPORT_DIR"])


@pytest.mark.rig("with-nfs-server")
def test_a_file_that_is_removed_while_open_is_still_used_over_an_nfs_url(tmp_path):
    (tmp_path / "work").mkdir()
    fill = "head -c 100000 /dev/zero"
    script = f"exec 3>a 4>b; mv a c; rm c; touch d; mv d b; {fill} >&3; {fill} >&4; exec 3>&-"
    record(script, tmp_path / "work", tmp_path / "trace")
    outcome = lockstep("replay", tmp_path / "trace", os.environ["NFS3_URL"])
    assert outcome.result("replay.operations", case="total")["bytes"] == 200_000
    assert not os.listdir(os.environ["NFS_EXPORT_DIR"])
