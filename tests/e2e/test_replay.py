"""'lockstep record' and 'lockstep replay', on real programs and on each kind of trace."""

import os
import re
import shutil
import signal
import sys
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from harness import LOCKSTEP, ROOT, lockstep, run, start, wait_until
from harness.checks import assert_one_line_names, contents
from harness.fio import fio, fio_json
from harness.service import serving

RANDOM_PROGRAM = (sys.executable, "-S", ROOT / "tests" / "e2e" / "random_program.py")
IOLOG = [
    "/x/a add",
    "/x/a open",
    "/x/a read 8192 4096",
    "/x/a write 0 512",
    "/x/a sync 0 0",
    "/x/a close",
]


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def record(work, *command, flags=(), **options):
    trace = work.parent / "job.trace"
    outcome = run(
        LOCKSTEP, "record", "--under", work, "--output", trace, *flags, "--", *command, **options
    )
    return trace, outcome


def counts(outcome):
    kinds = (result for result in outcome.results if result["test"] == "replay.operations")
    return {kind["params"]["case"]: (kind["ops"], kind["bytes"]) for kind in kinds}


def traced(log, *command):
    run("strace", "-ff", "-y", "-s0", "-o", log, "-e", "trace=%file,%desc", *command)
    return [
        line for part in log.parent.glob(log.name + ".*") for line in part.read_text().splitlines()
    ]


def transfers_by_file(lines, beneath):
    """Each file's reads, writes, flushes and truncates. A replay's files have other names."""
    files = defaultdict(Counter)
    call = r"p?(read|write|fsync|ftruncate)(?:64)?\(\d+<([^>]*?)(?: \(deleted\))?>.* = (\d+)$"
    for match in filter(None, (re.match(call, line) for line in lines)):
        if re.match(beneath, match[2]):
            files[match[2]][match[1], int(match[3])] += 1
    return sorted(sorted(calls.items()) for calls in files.values())


@pytest.mark.parametrize("seed", range(int(os.environ.get("LOCKSTEP_TRIES", 4))))
def test_a_replay_does_to_each_file_what_the_program_did(work, target, tmp_path, seed):
    original = traced(tmp_path / "original", *RANDOM_PROGRAM, work, seed)
    shutil.rmtree(work)
    work.mkdir()
    trace, _ = record(work, *RANDOM_PROGRAM, work, seed)
    replayed = traced(
        tmp_path / "replayed", LOCKSTEP, "replay", trace, target, "--pace", "flat-out"
    )
    expected = transfers_by_file(original, f"{work}/")
    assert len(expected) > 3
    assert transfers_by_file(replayed, f"{target}/.*directories") == expected
    for kind in ("rename", "link"):
        made = [
            sum(
                line.startswith(kind) and line.endswith("= 0") and "state" not in line
                for line in lines
            )
            for lines in (original, replayed)
        ]
        assert made[0] == made[1]
    assert contents(target) == []


def test_record_passes_the_command_through_and_keeps_no_content(work, tmp_path):
    script = f"echo out; echo err >&2; echo private-words > {work}/private-name; exit 7"
    flags = ("--redact", "--save-plan", tmp_path / "plan.toml")
    trace, outcome = record(work, "sh", "-c", script, "-h", flags=flags, status=7)
    assert outcome.stdout == "out\n" and outcome.stderr.startswith("err\n")
    assert "It writes 14 B in 1 call, on 1 file" in outcome.stderr
    assert "private" not in trace.read_text()
    assert lockstep("run", tmp_path / "plan.toml", work).result("disk.write")["bytes"] == 14


def test_record_says_what_it_could_not_see(work):
    (work / "big").write_bytes(bytes(1 << 20))
    script = f"import mmap; f = open('{work}/big', 'r+b'); mmap.mmap(f.fileno(), 0)[:]"
    assert "maps 1 MiB" in record(work, sys.executable, "-c", script)[1].stderr


def test_a_signal_reaches_the_command_and_the_trace_is_whole(work, target):
    trace = work.parent / "job.trace"
    script = f"echo > {work}/begun; exec sleep 60"
    with start(
        LOCKSTEP, "record", "--under", work, "--output", trace, "sh", "--", "-c", script
    ) as recorder:
        wait_until((work / "begun").exists, "the command")
        recorder.send_signal(signal.SIGTERM)
        assert recorder.wait(20) == 128 + signal.SIGTERM
    assert counts(lockstep("replay", trace, target))["write"] == (1, 1)


def test_files_that_were_there_are_built_and_copies_multiply_the_job(work, target):
    (work / "in" / "deep").mkdir(parents=True)
    (work / "in" / "deep" / "a").write_bytes(bytes(300_000))
    trace, _ = record(
        work, "sh", "-c", "cp -r in out && md5sum out/deep/a && mv out moved && rm -r in", cwd=work
    )
    outcome = lockstep(
        "replay",
        trace,
        target,
        "--local",
        2,
        "--threads",
        3,
        "--check",
        "replay.time:at-most=50s",
        status=None,
    )
    assert counts(outcome)["copy"][1] == counts(outcome)["read"][1] == 6 * 300_000
    time = outcome.result("replay.time")
    assert time["unit"] == "ns" and time["value"] == time["latency_ns"]["max"]
    assert time["evidence"]["recorded_ns"] > 0
    assert not any("did not fit" in note for note in time["notes"])
    assert contents(target) == []


def test_a_thread_waits_for_the_one_that_it_waited_for(work, target):
    script = "(sleep 0.3; echo) | (read line; sleep 0.3; echo > a); sleep 0.3; cat a"
    trace, _ = record(work, "sh", "-c", script, cwd=work)
    assert lockstep("replay", trace, target).result("replay.time")["value"] > 0.85e9
    flat_out = lockstep("replay", trace, target, "--pace", "flat-out").result("replay.time")
    assert flat_out["evidence"]["thinking_s"] == 0


def test_within_finds_the_copies_that_end_in_time(work, target):
    trace, _ = record(work, "sh", "-c", "echo > a", cwd=work)
    time = lockstep("replay", trace, target, "--within", "1h", timeout=110).result("replay.time")
    assert time["evidence"]["copies"] == 1024 and "within-limit" in time["marks"]
    assert_one_line_names(
        lockstep("replay", trace, target, "--within", "1us", status=2), "even one copy"
    )


@pytest.mark.parametrize("flags", ["-f", "-f -ttt -T -y", "-f -tt -T -qq", "-f -r -T -yy -s 200"])
def test_strace_text_is_a_trace(work, target, flags):
    (work / "in").write_bytes(bytes(5000))
    log = work.parent / "log"
    script = "cat in | tr '\\0' '>' > 'o, \"<ut'; mkdir d; cd d; echo 1 >> x; echo 2 >> x"
    run("strace", *flags.split(), "-o", log, "sh", "-c", script, cwd=work)
    log.write_bytes(b"\xef\xbb\xbf" + log.read_bytes().replace(b"\n", b"\r\n\r\n"))
    made = counts(lockstep("replay", log, target, "--under", work))
    assert (made["read"][1], made["write"][1], made["mkdir"][0]) == (5000, 5004, 1)


@pytest.mark.parametrize("version", [2, 3])
def test_an_iolog_is_a_trace_and_a_fio_job(work, version):
    lines = [f"{100 * n} {line}" if version == 3 else line for n, line in enumerate(IOLOG)]
    (work / "log").write_text("\n".join([f"fio version {version} iolog", *lines]) + "\n")
    made = counts(lockstep("replay", work / "log", work))
    assert (made["read"], made["write"], made["flush"]) == ((1, 4096), (1, 512), (1, 0))
    [job] = fio_json(work, "--name=j --read_iolog=log --directory=.")["jobs"]
    assert (job["read"]["io_bytes"], job["write"]["io_bytes"]) == (4096, 512)
    assert job["read"]["clat_ns"]["mean"] > 0
    assert "numjobs" in fio(work, "--name=j --read_iolog=log --numjobs=2", status=2).stderr
    assert contents(work) == ["log"]


def hand_made(path, *lines):
    path.write_text("\n".join(["lockstep-trace 1", *lines, f"end {len(lines) + 1}"]) + "\n")
    return path


def test_no_path_leads_out_of_our_directory(work, target):
    victim = work / "victim"
    victim.write_text("precious")
    names = [
        'name 1 0 ".."',
        'name 2 1 ".."',
        'name 3 2 "work"',
        'name 4 3 "victim"',
        f'name 5 0 "{victim}"',
    ]
    calls = [
        f"1 0 0 {call}"
        for path in (4, 5)
        for call in (f"open 1 {path} 22", "write 1 0 99", "close 1", f"unlink {path}")
    ]
    assert counts(lockstep("replay", hand_made(work / "t", *names, *calls), target))["write"] == (
        2,
        198,
    )
    assert victim.read_text() == "precious" and contents(target) == []


@pytest.mark.parametrize(
    ("lines", "phrase"),
    [
        (["1 0 0 read 1 0 1 1"], "t:2: it uses a handle"),
        (["1 0 0 stat 9 0 0"], "t:2: it uses a path"),
        (["1 0 0 await 2 1"], "t:2: it waits for a call"),
        (["1 0 0 mark"], "no operation on a file"),
        (['name 1 0 "a"', "1 0 0 open 1 1 1", f"1 0 0 read 1 {1 << 49} 1 1"], "space"),
    ],
)
def test_a_trace_that_cannot_run_is_refused(work, target, lines, phrase):
    assert_one_line_names(
        lockstep("replay", hand_made(work / "t", *lines), target, status=2), phrase
    )


def test_a_trace_that_is_cut_short_or_damaged_is_refused_with_its_place(work, target):
    trace, _ = record(work, "sh", "-c", "echo 12345 > a", cwd=work)
    whole = trace.read_text()
    last = whole.count("\n")
    for text, phrase in [
        (whole[: whole.rindex("end")], f":{last - 1}: the trace is cut short"),
        (whole.replace(" 0 6\n", " 0 7\n"), f":{last}: the trace is damaged"),
        (whole.replace("trace 1", "trace 2"), "format 2"),
        ("fio version 2 iolog\n/a add\n/a read 0", ":3: "),
        ('openat(AT_FDCWD, "a", O_RDONLY) = 3\nread(3, "ab', ":2: the trace is cut short"),
        ("\x1f\x8b\x08", "compressed"),
        ("", "empty"),
    ]:
        trace.write_text(text)
        assert_one_line_names(lockstep("replay", trace, target, status=2), phrase)


def test_bad_commands_get_one_line(work, target):
    assert_one_line_names(record(work / "absent", "true", status=2)[1], "--under")
    assert_one_line_names(record(work, "no-such-program", status=2)[1], "no-such-program")
    assert sorted(os.listdir(work.parent)) == ["target", "work"]
    assert_one_line_names(
        lockstep("replay", "t", target, "--duration", 1, status=2), "the trace says"
    )


def test_a_service_reads_a_trace_only_where_it_is_allowed_to(work, target, tmp_path):
    trace, _ = record(work, "sh", "-c", "echo > a", cwd=work)
    shared = Path(shutil.copy(trace, target))
    with serving(tmp_path / "state", "--local", 1, "--allow", target) as service:
        assert "replay.time" in service.run("replay", shared, target).stdout
        assert "--allow" in service.run("replay", trace, target, status=2).stderr


def test_a_recording_on_a_busy_cpu_says_that_its_times_are_too_long(work):
    pinned = ("taskset", "-c", min(os.sched_getaffinity(0)))
    spin = (*pinned, "sh", "-c", "while :; do :; done")
    writes = ("dd", "if=/dev/zero", f"of={work}/file", "count=2000")
    with start(*spin), start(*spin), start(*spin):
        outcome = run(*pinned, LOCKSTEP, "record", "--output", "trace", "--", *writes, cwd=work)
    assert "strace waited for a CPU" in outcome.stderr
