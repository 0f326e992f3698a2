"""On a device whose true speed is 100 MiB/s, fio's jobs give 100, as fio does."""

import os
from pathlib import Path
from statistics import median

import pytest

from harness import MIB, host_list
from harness.fio import OURS, REAL, fio_json

pytestmark = [
    pytest.mark.rig("with-slow-disk", 100, shared=True),
    pytest.mark.time_limit(300),
    pytest.mark.timed,
]

READS = "--name=j --bs=256k --size=8m --direct=1 --group_reporting"
TIMED = "--time_based --ramp_time=300ms --runtime=1500ms"


def test_rates_agree_with_fios():
    def rates(program):
        directory = Path(os.environ["SLOW_DIR"], str(len(program)))
        directory.mkdir(exist_ok=True)
        writes = "--name=w --bs=1m --size=8m --direct=1 --rw=write --new_group"
        reads = "--rw=randread --numjobs=2 --ioengine=libaio --iodepth=2"
        report = fio_json(directory, TIMED, READS, reads, writes, program=program)
        assert report["disk_util"][0]["read_ios"] > 0
        return report["jobs"][0]["read"]["bw_bytes"], report["jobs"][1]["write"]["bw_bytes"]

    ours, real = ([rates(program) for _ in range(3)] for program in (OURS, REAL))
    for way in (0, 1):
        wanted = median(run[way] for run in real)
        assert median(run[way] for run in ours) == pytest.approx(wanted, rel=0.05)


def test_four_agents_of_which_one_is_slow_to_prepare(agents, tmp_path):
    delay = ["--seccomp-bpf", "--trace=/fadvise", "--inject=/fadvise:delay_enter=150ms"]
    slowed = ["strace", "-f", "-o", tmp_path / "trace", *delay]
    directory = Path(os.environ["SLOW_DIR"])
    fleet = [*agents.start_many(3, allow=directory), agents.start(allow=directory, under=slowed)]
    hosts = ["--hosts", host_list(fleet), "--insecure"]
    reports = [fio_json(directory, READS, TIMED, *hosts) for _ in range(3)]
    rate = median(report["client_stats"][-1]["read"]["bw_bytes"] for report in reports)
    assert rate == pytest.approx(100 * MIB, rel=0.05)
    assert "DELAYED" in (tmp_path / "trace").read_text()
