"""fio's language, its mistakes, and what it may touch."""

import json
import os
import re
import subprocess
import time
import zlib

import pytest

from harness import KIB, LOCKSTEP, MIB, host_list, lockstep, run
from harness.fio import OURS, files_in, fio, fio_json

WRITE = "--name=w --rw=write --size=256k --filename=data"


def test_the_language(target):
    (target / "more.fio").write_text("bs=${BLOCK} ; a comment\n")
    job = "\ufeff[global]\r\nsize=4*$pagesize\r\n\r\n[a]\r\ninclude more.fio\r\n"
    (target / "job.fio").write_text(job + "[global]\nreadwrite=write\n[b]\nbs=1KiB\n[c]\n")
    report = fio_json(target, "job.fio", "--section=a --section b", env={"BLOCK": "2k"})
    size = 4 * os.sysconf("SC_PAGESIZE")
    a, b = report["jobs"]
    assert (a["read"]["total_ios"], b["write"]["io_bytes"]) == (size // 2048, size // 1000 * 1000)
    assert files_in(target).keys() == {"job.fio", "more.fio", "a.0.0", "b.0.0"}


def test_by_the_name_fio_and_from_standard_input(target, tmp_path):
    (tmp_path / "fio").symlink_to(LOCKSTEP)
    done = subprocess.run(
        [tmp_path / "fio", "--minimal", "-"],
        input=b"[j]\nsize=64k\n",
        cwd=target,
        capture_output=True,
        timeout=60,
        check=True,
    )
    assert (done.stdout.split(b";")[5], done.stderr) == (b"64", b"")


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("iodeth=4", "job.fio:3: there is no option 'iodeth'; did you mean iodepth?"),
        ("include job.fio", "job.fio:3: job.fio includes itself"),
        ("numjobs=99999999", "job.fio:3: numjobs=99999999: it must be from 1 to"),
        ("exec_prerun=touch ran", "job.fio:3: exec_prerun is refused"),
        ("ioengine=rbd\npool=x", "lacks the engine rbd"),
        ("bs=${UNSET_BLOCK}", "the variable is not set"),
        ("bs=2m", "job.fio:2: size=1m: each file must hold"),
        ("rw=trimwrite", "trims and writes cannot alternate"),
        ("bssplit=4k/70:8k/70", "more than 100"),
        ("nrfiles=10000\nbs=1\nnumjobs=100", "job.fio:1: an agent holds at most"),
        ("directory=missing", "missing"),
        ("size=900t", "too little space"),
        ("allow_file_create=0", "may not be created"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(target, lines, said):
    (target / "job.fio").write_text(f"[j]\nsize=1m\n{lines}\n")
    outcome = fio(target, "job.fio", status=2)
    assert said in outcome.stderr
    assert (outcome.stderr.count("\n"), outcome.stdout) == (1, "")
    assert files_in(target).keys() == {"job.fio"}


def test_parse_only_and_readonly_touch_nothing(target):
    assert fio(target, WRITE, "--parse-only").stdout == ""
    assert "--readonly forbids" in fio(target, WRITE, "--readonly", status=2).stderr
    assert "may not be written out" in fio(target, "--name=r --size=1m --readonly", status=2).stderr
    assert not files_in(target)


def test_a_users_file_is_read_but_written_only_when_named(target):
    precious = os.urandom(256 * KIB)
    (target / "data").write_bytes(precious)
    read = fio_json(target, "--name=r --filename=data --unlink=1")["jobs"][0]["read"]
    assert read["io_bytes"] == len(precious)
    fio(target, "--name=r --filename=data --size=1m", status=2)
    first = "--name=first --size=64k --rw=write"
    assert f"--overwrite {target}/data" in fio(target, first, WRITE, "--stonewall", status=2).stderr
    fio(target, WRITE, "--overwrite=1", status=2)
    fio(target, WRITE, "--overwrite other", status=2)
    fio(target, "--name=r --filename=data --output=data", status=2)
    assert ((target / "data").read_bytes(), len(files_in(target))) == (precious, 1)
    fio(target, WRITE, "--overwrite data")
    assert (target / "data").read_bytes() != precious


@pytest.mark.parametrize("data", ["--zero_buffers", "--io_size=8k", "--buffer_pattern=0xdead"])
def test_our_own_file_is_used_again_until_someone_changes_it(target, data):
    fio(target, WRITE, data)
    fio(target, WRITE, data)
    (target / "data").write_bytes(os.urandom(256 * KIB))
    fio(target, WRITE, data, status=2)


def test_verify_finds_damage_in_a_later_run(target):
    fio(target, WRITE, "--verify=crc32c --do_verify=0")
    check = "--name=r --filename=data --verify=crc32c --bs=64k"
    fio(target, check)
    with (target / "data").open("r+b") as file:
        file.seek(100_000)
        file.write(b"damage")
    assert "at offset 10000" in fio(target, check, status=1).stderr


def test_a_ramp_and_a_delay_are_not_counted(target):
    began = time.monotonic()
    timing = "--time_based --runtime=500ms --ramp_time=400ms --startdelay=300ms --rate_iops=200"
    read = fio_json(target, "--name=r --size=64k", timing)["jobs"][0]["read"]
    assert time.monotonic() - began > 1.2
    assert 0 < read["total_ios"] <= 101
    assert read["runtime"] < 900


def test_clients_have_files_and_logs_of_their_own_and_one_total(target, agents):
    fleet = agents.start_many(2, allow=target)
    (target / "hosts").write_text("".join(f"127.0.0.1,{agent.port}\n" for agent in fleet))
    (target / "job.fio").write_text(f"[j]\ndirectory={target}\nsize=256k\nwrite_lat_log=l\n")
    report = fio_json(target, "--client=hosts job.fio --insecure --output-format=json+")
    *clients, total = report["client_stats"]
    assert (total["jobname"], total["read"]["total_ios"]) == ("All clients", 128)
    merged = {}
    for client in clients:
        assert (target / f"{client['hostname']}.j.0.0").stat().st_size == 256 * KIB
        assert len((target / f"l_clat.1.log.{client['hostname']}").read_text().splitlines()) == 64
        for value, count in client["read"]["clat_ns"]["bins"].items():
            merged[value] = merged.get(value, 0) + count
    latency = total["read"]["clat_ns"]
    assert latency["bins"] == merged
    ordered = sorted(int(value) for value, count in merged.items() for _ in range(count))
    assert latency["percentile"]["50.000000"] == pytest.approx(ordered[63], rel=0.01)
    shared = fio_json(target, WRITE, "--hosts", host_list(fleet), "--insecure --rw=rw")
    assert (len(shared["client_stats"]), files_in(target)["data"]) == (3, 256 * KIB)


def test_findings_and_our_own_outputs(target, tmp_path):
    flags = f"--json {tmp_path}/r.json --html {tmp_path}/r.html --save-plan {tmp_path}/p.toml"
    outcome = fio(target, "--name=warm --size=1m --pre_read=1 --output-format=json", flags)
    [figure] = json.loads(outcome.stdout)["lockstep"]["results"]
    assert "cached" in {finding["code"] for finding in figure["findings"]}
    assert outcome.stderr == ""
    assert json.loads((tmp_path / "r.json").read_text())["results"][0]["bytes"] == MIB
    assert "warm" in (tmp_path / "r.html").read_text()
    assert lockstep("run", tmp_path / "p.toml").result("disk.read")["bytes"] == MIB
    command = f"{LOCKSTEP} fio --name=warm --size=1m --pre_read=1"
    assert "warm: cached" in run("script", "-qec", command, "/dev/null", cwd=target).stdout


def test_every_check_counts(target):
    checks = "--check disk.read:at-least=900TB/s --check disk.read:at-least=1KB/s"
    fio(target, "--name=a --size=1m", checks, status=3)


def test_cmdhelp_says_why_an_option_is_not_honoured(target):
    fates = [line.split(None, 1)[1] for line in fio(target, "--cmdhelp").stdout.splitlines()]
    others = [fate for fate in fates if "honoured" not in fate]
    assert len(others) > 50
    assert [fate for fate in others if not re.search(r"(accepted|refused)\W+\w+", fate)] == []


def test_named_files_in_the_disk_command(target):
    flags = ["--file", "d/{worker}.{file}", "--threads", 2, "--files-per-worker", 2, "--loops", 2]
    outcome = lockstep("disk", target, *flags, "--size", "256k", "--block", "64k", "--no-stonewall")
    assert [result["bytes"] for result in outcome.results] == [MIB, MIB]
    assert files_in(target) == {f"d/{w}.{f}": 128 * KIB for w in (0, 1) for f in (0, 1)}
    assert "add --file" in lockstep("disk", target, "--loops", 2, status=2).stderr


@pytest.mark.parametrize("engine", ["psync", "libaio", "posixaio"])
def test_files_are_opened_flushed_and_closed_in_turn(target, tmp_path, engine):
    job = (
        "--name=j --rw=write --nrfiles=3 --filesize=16k --openfiles=1 --fsync_on_close=1 --loops=2"
    )
    watched = ("strace", "-fyo", tmp_path / "trace", "--trace=openat,fsync,close", *OURS)
    fio(target, job, f"--ioengine={engine} --iodepth=4 --verify=crc32c", program=watched)
    trace = (tmp_path / "trace").read_text()
    calls = re.findall(r"(openat|fsync|close)\((?:\d+<|AT_FDCWD[^\"]*\")[^>\"]*j\.0\.(\d)", trace)
    one_pass = [(call, str(file)) for file in range(3) for call in ("openat", "fsync", "close")]
    assert any(calls[start : start + 18] == one_pass * 2 for start in range(len(calls)))


def test_priorities_and_polling_reach_the_kernel(target, tmp_path):
    calls = "--trace=setpriority,ioprio_set,preadv2"
    watched = ("strace", "-fo", tmp_path / "trace", calls, *OURS)
    job = "--name=j --size=8k --nice=1 --prioclass=2 --prio=5 --ioengine=pvsync2 --hipri"
    fio(target, job, program=watched)
    trace = (tmp_path / "trace").read_text()
    assert f"setpriority(PRIO_PROCESS, 0, {os.nice(0) + 1}" in trace
    assert "IOPRIO_CLASS_BE, 5" in trace
    assert trace.count("RWF_HIPRI") == 2


def test_opendir_reads_the_files_beneath_a_directory(target):
    (target / "tree/deep").mkdir(parents=True)
    for name, size in (("a:b", 8 * KIB), ("deep/c", 16 * KIB), ("empty", 0)):
        (target / "tree" / name).write_bytes(os.urandom(size))
    assert fio_json(target, "--name=r --opendir=tree")["jobs"][0]["read"]["io_bytes"] == 24 * KIB
    assert "--overwrite" in fio(target, "--name=w --opendir=tree --rw=write", status=2).stderr


def test_advice_names_fios_options(target):
    [figure] = fio_json(target, WRITE)["lockstep"]["results"]
    advice = " ".join(finding["message"] for finding in figure["findings"])
    assert "runtime" in advice
    assert " --" not in advice


def test_trims_free_a_files_space(target):
    fio(target, WRITE, "--end_fsync=1")
    [job] = fio_json(target, "--name=t --filename=data --rw=randtrim --bs=4k,4k,64k")["jobs"]
    assert (job["trim"]["total_ios"], job["write"]["total_ios"]) == (4, 0)
    assert (target / "data").read_bytes()[KIB:-KIB] == bytes(254 * KIB)


def test_verified_data_stays_compressible(target):
    fio_json(target, WRITE, "--verify=crc32c --buffer_compress_percentage=75")
    assert len(zlib.compress((target / "data").read_bytes())) < 0.35 * 256 * KIB


def test_newer_options_and_a_full_cpu_mask_are_known(target):
    newer = "--end_syncfs=1 --filetype=file --log_window_value=max --cpumask=0xffffffffffffffff"
    fio(target, WRITE, newer, "--parse-only")
    assert "give ramp_time" in fio(target, WRITE, "--ramp_size=1m", status=2).stderr
