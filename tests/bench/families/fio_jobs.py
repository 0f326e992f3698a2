"""The same job under `lockstep fio` and under fio."""

import json
import time
from collections.abc import Iterator, Sequence

from frame import Bench, Comparison, Peer, at_least, at_most, case
from frame.bench import Word


@case("fio.jobs", needs=["fio"])
def jobs(bench: Bench) -> Iterator[Comparison]:
    ours: list[Word] = [bench.program, "fio", f"--directory={bench.directory()}"]
    real: list[Word] = ["fio", f"--directory={bench.directory()}"]

    def cached_reads(program: Sequence[Word]) -> float:
        job = (
            "--name=j --rw=randread --size=64m --invalidate=0 --pre_read=1 --time_based --runtime=1"
        )
        report = json.loads(bench.run(*program, *job.split(), "--output-format=json").stdout)
        return float(report["jobs"][0]["read"]["iops"])

    def trivial_job_ns(program: Sequence[Word]) -> float:
        began = time.monotonic_ns()
        bench.run(*program, "--name=trivial", "--size=4k")
        return time.monotonic_ns() - began

    yield Comparison(
        "a fio job: 4 KiB random read, cached",
        "op/s",
        lambda: cached_reads(ours),
        [Peer("fio", lambda: cached_reads(real), at_least(1.15))],
    )
    yield Comparison(
        "a trivial fio job, start to end",
        "ns",
        lambda: trivial_job_ns(ours),
        [Peer("fio", lambda: trivial_job_ns(real), at_most(1))],
    )
