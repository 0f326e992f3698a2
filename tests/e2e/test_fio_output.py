"""What programs that were written for fio read from its output."""

import json
import re

import pytest

from harness.fio import OURS, REAL, fio, fio_json

MIX = "--name=mix.1 --rw=randrw --bs=4096B --iodepth=2 --numjobs=2 --size=256k --group_reporting"
PACED = "--time_based --runtime=600ms --bwavgtime=100 --iopsavgtime=100 --rate_iops=200"
# Lockstep does not measure these.
ABSENT = {"iodepth_submit", "iodepth_complete"}


def shape(value, path=""):
    """Every field's path and type."""
    if isinstance(value, list):
        return {pair for item in value for pair in shape(item, path)}
    if not isinstance(value, dict):
        return {(path, type(value).__name__)}
    fields = [(key, item) for key, item in value.items() if key not in ABSENT | {"lockstep"}]
    return {pair for key, item in fields for pair in shape(item, f"{path}/{key}")}


def test_the_json_has_fios_fields_with_fios_types(tmp_path):
    shapes = []
    for name, program in (("ours", OURS), ("real", REAL)):
        (tmp_path / name).mkdir()
        (tmp_path / "job.fio").write_text(
            "[global]\nioengine=psync\n[j]\nrw=rw\nsize=1m\nfsync=8\n"
        )
        report = fio_json(tmp_path / name, "../job.fio", program=program)
        shapes.append({pair for pair in shape(report) if "/disk_util" not in pair[0]})
    assert shapes[0] == shapes[1]


def test_the_json_figures_agree_with_each_other(target):
    percents = "--percentile_list=1:25:75:99.99"
    report = fio_json(target, MIX, PACED, percents, "--idle-prof=percpu")
    [job] = report["jobs"]
    assert job["jobname"] == "mix.1"
    assert {"rw": "randrw", "bs": "4096B", "numjobs": "2"}.items() <= job["job options"].items()
    assert 0 <= report["cpu_idleness"]["system"] <= 100
    for way in (job["read"], job["write"]):
        assert way["io_bytes"] == 4096 * way["total_ios"] == 4096 * way["lat_ns"]["N"] > 0
        assert way["iops"] == pytest.approx(way["total_ios"] / way["runtime"] * 1000, rel=0.01)
        assert way["bw"] == pytest.approx(4 * way["iops"], rel=0.01)
        assert way["iops_min"] <= way["iops_mean"] <= way["iops_max"]
        assert way["bw_mean"] == pytest.approx(way["bw"], rel=0.5)
        latency = way["clat_ns"]
        assert list(latency["percentile"]) == ["1.000000", "25.000000", "75.000000", "99.990000"]
        values = [latency["min"], *latency["percentile"].values(), latency["max"]]
        assert values == sorted(values)
    shares = [sum(job[f"latency_{unit}"].values()) for unit in ("ns", "us", "ms")]
    assert sum(shares) == pytest.approx(100, abs=0.01)


def test_flushes_have_a_latency_of_their_own(target):
    job = fio_json(target, "--name=wal --rw=write --fdatasync=1 --bs=8000 --size=80000")["jobs"][0]
    assert job["sync"]["lat_ns"]["N"] == job["write"]["total_ios"] == 10
    assert isinstance(job["sync"]["lat_ns"]["percentile"]["99.000000"], int)


def test_terse_columns_and_json_between_the_normal_lines(target):
    text = fio(target, MIX, "--output-format=json,normal").stdout
    lines = text.split("Starting")[1].split("\n\n")[0].partition("\n")[2]
    assert json.loads(lines)["jobs"][0]["read"]["total_ios"] > 0
    text = fio(target, MIX, "--output-format=terse,json --disk_util=0").stdout
    line, _, rest = text.partition("\n")
    columns, job = ["", *line.split(";")], json.loads(rest)["jobs"][0]
    assert (len(columns) - 1, columns[3]) == (121, "mix.1")
    wanted = [int(job[way][field]) for way in ("read", "write") for field in ("bw", "iops")]
    assert [int(columns[n]) for n in (7, 8, 48, 49)] == wanted


def test_the_patterns_of_the_normal_text(target):
    text = fio(target, MIX).stdout
    for way in ("read", "write"):
        assert re.search(rf"^ +{way}: IOPS=[\d.]+k?, BW=[\d.]+[KMG]iB/s", text, re.MULTILINE)
        assert re.search(rf"^ +{way.upper()}: bw=[\d.]+[KMG]iB/s", text, re.MULTILINE)
    assert len(re.findall(r"^ + lat \([num]sec\): min=.* avg= *[\d.]+", text, re.MULTILINE)) == 2


def test_logs_of_each_operation_and_of_steps(target):
    logs = "--write_bw_log=x --write_iops_log=x --write_lat_log=x"
    fio(target, "--name=j --size=64k --numjobs=2 --rw=write --log_offset=1", logs)
    for kind in ("bw", "iops", "lat", "clat"):
        rows = [line.split(", ") for line in (target / f"x_{kind}.2.log").read_text().splitlines()]
        assert [row[2:5] for row in rows] == [["1", "4096", str(4096 * n)] for n in range(16)]
    assert (target / "x_slat.1.log").exists()
    job = fio_json(target, "--name=j --size=64k --log_avg_msec=100", PACED, logs)["jobs"][0]
    rows = [line.split(", ") for line in (target / "x_iops.1.log").read_text().splitlines()]
    assert [(row[0], len(row)) for row in rows[:4]] == [(f"{n}00", 5) for n in (1, 2, 3, 4)]
    assert sum(int(row[1]) for row in rows) / 10 == pytest.approx(job["read"]["total_ios"], rel=0.2)


def test_a_histogram_log_holds_every_operation_in_fios_bins(target):
    logged = "--name=j --size=64k --write_hist_log=h --log_hist_msec=200"
    read = fio_json(target, logged, PACED)["jobs"][0]["read"]
    lines = (target / "h_clat_hist.1.log").read_text().splitlines()
    rows = [[int(field) for field in line.split(", ")] for line in lines]
    assert (rows[0][0] % 200, rows[0][1:3]) == (0, [0, 4096])
    assert {len(row) for row in rows} == {3 + 1856}
    assert sum(sum(row[3:]) for row in rows) == read["total_ios"]
    last = max(place for row in rows for place, count in enumerate(row[3:]) if count)
    assert (64 + last % 64) << (last // 64 - 1) == pytest.approx(read["clat_ns"]["max"], rel=0.03)


def test_the_depths_that_were_reached(target):
    deep = "--name=deep --size=4m --ioengine=libaio --iodepth=16 --name=one --size=64k --iodepth=16"
    queued, single = fio_json(target, deep)["jobs"]
    assert single["iodepth_level"]["1"] == 100
    assert queued["iodepth_level"]["16"] > queued["iodepth_level"]["32"] == 0
    assert sum(queued["iodepth_level"].values()) == pytest.approx(100)


def test_a_steady_state_ends_the_job_and_is_reported(target):
    paced = "--name=j --size=64k --time_based --rate_iops=200 --interval=200ms --ss_dur=1"
    [job] = fio_json(target, paced, "--runtime=50 --ss=iops:50%")["jobs"]
    assert (job["steadystate"]["attained"], job["job_runtime"] < 40_000) == (1, True)
    assert job["steadystate"]["data"]["iops_mean"] == pytest.approx(200, rel=0.3)
    assert job["steadystate"]["data"]["bw_mean"] == pytest.approx(200 * 4096, rel=0.3)
    assert "attained=no" in fio(target, paced, "--runtime=300ms --ss=bw_slope:1%").stdout


def test_a_job_that_falls_short_of_its_demands_fails(target):
    job = "--name=j --size=64k --max_latency=30s --rate_iops_min=1"
    assert fio_json(target, job)["jobs"][0]["error"] == 0
    slow = "--name=slow --size=64k --time_based --runtime=2600ms --rate_iops=20 --rate_iops_min=99"
    late = "--name=late --size=1m --bs=1m --max_latency=1us"
    outcome = fio(target, slow, "--rate_cycle=500", late, "--output-format=json", status=1)
    assert [job["error"] for job in json.loads(outcome.stdout)["jobs"]] == [5, 110]
    assert "rate_iops_min was missed" in outcome.stderr


def test_findings_end_the_normal_text_and_no_other(target):
    job = "--name=w --size=4m --rw=write"
    outcome = fio(target, job)
    assert "\nnote: w: unflushed: " in outcome.stdout.partition("Run status group")[2]
    assert outcome.stderr == ""
    fio(target, job, "--output=log")
    assert "note: w: unflushed: " in (target / "log").read_text()
    assert "note:" not in fio(target, job, "--output-format=json,terse").stdout
