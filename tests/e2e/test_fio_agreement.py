"""Seeded jobs do the same work under `lockstep fio` as under fio. FIO_SEEDS=1000 tries more."""

import os
import random

import pytest

from harness.fio import OURS, REAL, files_in, fio_json

SEEDS = range(int(os.environ.get("FIO_SEEDS", "16")))
EITHER_WAY = [
    "invalidate=0", "fadvise_hint=0", "thread", "randrepeat=0", "randseed=7", "end_fsync=1",
    "fsync_on_close=1", "unlink=1", "overwrite=1", "fallocate=posix", "fallocate=truncate",
    "refill_buffers", "zero_buffers", "buffer_compress_percentage=40", "buffer_pattern=0xfeed",
    "dedupe_percentage=30", "thinktime=10us", "create_serialize=0", "rate_iops=100000",
    "pre_read=1", "nice=1", "prio=4", "scramble_buffers=0", "max_latency=60s", "thread=8",
]  # fmt: skip


def files_of(choose: random.Random, block: int) -> list[str]:
    count = choose.choice([1, 1, 1, 2, 3])
    size = block * choose.randint(8, 24) * count + choose.choice([0, 0, 1024])
    sizes = [f"size={size}"]
    if choose.random() < 0.3:
        sizes = [f"filesize={size}", *choose.choice([[], [f"size={4 * block * count}"]])]
    names = choose.choice(
        [
            [f"nrfiles={count}"],
            [f"nrfiles={count}", "filename_format=$jobname/$jobnum-$filenum"],
            ["filename=" + ":".join(f"n{choose.randrange(10**6)}" for _ in range(count))],
        ]
    )
    places = [[], [], [f"offset={2 * block}"], [f"offset_increment={block}"]]
    orders = [[], ["file_service_type=sequential"], ["file_service_type=random"], ["openfiles=1"]]
    amounts = [
        [],
        [],
        [f"io_size={3 * block}"],
        ["number_ios=5"],
        [f"loops={choose.randint(2, 3)}"],
    ]
    if count == 1:
        amounts.append([f"io_size={3 * size // block * block}"])
    return sizes + names + choose.choice(places) + choose.choice(orders) + choose.choice(amounts)


def section_of(choose: random.Random) -> list[str]:
    block = choose.choice([4096, 8192, 65536])
    work = choose.choice(["read", "write", "randread", "randwrite", "randrw"])
    engine = choose.choice(["psync", "sync", "pvsync", "libaio", "io_uring", "posixaio"])
    lines = [f"rw={work}", f"bs={block}", f"ioengine={engine}", f"numjobs={choose.randint(1, 3)}"]
    lines += files_of(choose, block) + choose.sample(EITHER_WAY, 2)
    # fio issues operations past an amount while its queue has room.
    if engine in ("libaio", "io_uring", "posixaio") and not any(
        "io_size" in x or "_ios" in x for x in lines
    ):
        lines.append("iodepth=4")
    # fio can hang when this engine has to wait for a file to close.
    if engine == "posixaio":
        lines = [x for x in lines if x not in ("openfiles=1", "file_service_type=sequential")]
    # Clones of fio that share a file would remove it under each other.
    if any(line.startswith("filename=") for line in lines):
        lines = [line for line in lines if line != "unlink=1"]
    return lines + choose.choice([[], ["stonewall"], ["new_group"]])


def job_text(seed: int) -> str:
    choose = random.Random(seed)
    lines = ["[global]", *choose.choice([[], ["group_reporting"]])]
    for number in range(choose.randint(1, 3)):
        lines += [f"[job{number}]", *section_of(choose)]
    return "\n".join(lines) + "\n"


def work_done(report, has_mix):
    """Which operations of a mix are reads is left to chance, so only their sum must agree."""
    work = []
    for job in report["jobs"]:
        ways = [[job[way]["io_bytes"], job[way]["total_ios"]] for way in ("read", "write")]
        sums = [[sum(pair) for pair in zip(*ways, strict=True)]]
        work.append((job["jobname"], job["groupid"], sums if has_mix else ways))
    return work


def outcomes(tmp_path, text):
    (tmp_path / "job.fio").write_text(text)
    for name, program in (("ours", OURS), ("real", REAL)):
        (tmp_path / name).mkdir()
        report = fio_json(tmp_path / name, "../job.fio", program=program)
        files = {k: v for k, v in files_in(tmp_path / name).items() if not k.endswith(".state")}
        yield work_done(report, "rw=randrw" in text), files


@pytest.mark.parametrize("seed", SEEDS)
def test_a_drawn_job_does_the_same_work(tmp_path, seed):
    ours, real = outcomes(tmp_path, job_text(seed))
    assert ours == real, job_text(seed)


def test_jobs_at_the_edges_do_the_same_work(tmp_path):
    jobs = [
        "size=1000k bs=64k rw=write fallocate=none",
        "size=1000k bs=64k rw=randread norandommap",
        "size=1m io_size=100k bs=64k loops=3",
        "size=1000k bs=64k nrfiles=3 io_size=2000k",
        "size=1m rw=randwrite verify=crc32c loops=2",
        "size=1m rw=write:4k",
        "size=1m rw=randread:8",
        "size=1m bsrange=64k-64k",
        "size=1Mi bs=1Ki",
        "size=1MiB bs=1KiB",
        "size=1m create_only=1 numjobs=2",
        "size=64k rw=write fsync=2 fdatasync=4",
        "size=1m rw=randread random_distribution=zoned:50/5:30/15:20/",
        "size=$pagesize bs=2300 rw=write fdatasync=1",
        "filesize=1m size=50% rw=write",
        "size=1m rw=write ioengine=falloc bs=128k",
        "size=1m rw=write ioengine=null",
        "size=1m rw=randwrite ioengine=mmap",
        "size=1m rw=write ioengine=posixaio iodepth=4",
        "size=1m rw=write create_on_open=1 io_size=8k",
        "size=1m rw=write fallocate=keep io_size=8k",
        "size=1m filesize=8m zonemode=strided zonesize=256k zoneskip=1m",
        "size=1m filename=a filename=b",
        "size=2m filename=f rw=write",
        "filename=f offset=25% size=50% stonewall",
        "filename=f offset_increment=512k numjobs=3",
        "filename=f size=1m rw=write file_append=1 stonewall",
    ]
    text = "".join(f"[j{n}]\n" + job.replace(" ", "\n") + "\n" for n, job in enumerate(jobs))
    (our_work, our_files), (real_work, real_files) = outcomes(tmp_path, text)
    assert [pair for pair in zip(our_work, real_work, strict=True) if pair[0] != pair[1]] == []
    assert our_files == real_files
