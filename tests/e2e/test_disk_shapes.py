"""Mixes, skews, pauses, flushes and offered loads, through real agents."""

import pytest

from harness import KIB, MIB, lockstep


def null(target, *flags, **options):
    return lockstep("disk", target, "--engine", "null", "--tests", "randread", *flags, **options)


def test_a_mix_has_its_mean_size_and_a_comma_still_sweeps(target):
    run = null(target, "--block", "4k:70+64k:30,8k", "--size", "4g")
    mix = run.result("disk.randread", block="4k:70+64k:30")
    assert mix["bytes"] / mix["ops"] == pytest.approx(22 * KIB, rel=0.02)
    assert run.result("disk.randread", block=8 * KIB)["ops"] == 512 * 1024


@pytest.mark.parametrize("engine", ["psync", "libaio --depth 8 --direct"])
def test_drawn_operations_verify_over_several_kept_files(target, engine):
    flags = ["--block", "4k:3+20k:1", "--skew", "hot:10:90", "--sequential-percent", 30, "--verify"]
    flags += ["--files-per-worker", 3, "--threads", 2, "--keep", "k", "--engine", *engine.split()]
    lockstep("disk", target, "--tests", "write", "--size", "768k", *flags)
    assert [file.stat().st_size for file in target.glob("*/*.data.1.?.?")] == 6 * [256 * KIB]
    run = lockstep("disk", target, "--tests", "read,randread,randwrite", "--no-stonewall", *flags)
    assert run.result("disk.read")["bytes"] == 2 * 768 * KIB


def test_a_worker_ends_at_its_amount(target):
    flags = ["--block", "4k", "--size", "1m", "--duration", "1h"]
    assert null(target, *flags, "--io-size", "5m").results[0]["bytes"] == 5 * MIB
    assert null(target, *flags, "--ops", 77).results[0]["ops"] == 77


@pytest.mark.timed
def test_thinking_is_on_the_clock_and_in_no_latency(target):
    figure = null(target, "--ops", 40, "--think", "20ms", "--think-every", 4).results[0]
    (worker,) = figure["hosts"][0]["workers"]
    assert worker["seconds"] >= 0.2
    assert figure["window_s"] >= 0.2 - 2 * figure["clock_error_ns"] / 1e9
    assert figure["latency_ns"]["p90"] < 1e6


def test_a_total_rate_is_shared_by_all_workers(target):
    flags = ["--local", 2, "--threads", 3, "--block", "4k", "--duration", "1s"]
    figure = null(target, *flags, "--total-rate", "600iops").results[0]
    assert figure["offered"] == pytest.approx(600 * 4 * KIB)
    assert 500 <= figure["ops"] <= 606
    meta = lockstep(
        "meta", target, "--tests", "stat", "--files", 10, *flags[:4], "--total-rate", "600iops"
    )
    assert meta.results[0]["offered"] == pytest.approx(600)


@pytest.mark.parametrize("engine", ["psync", "uring --depth 4"])
@pytest.mark.timed
def test_a_slow_flush_is_its_own_figure_and_in_no_other_latency(target, engine):
    slow = ["strace", "-fo/dev/null", "--seccomp-bpf", "-efsync", "-einject=fsync:delay_exit=50ms"]
    flags = ["--tests", "mixed", "--read-percent", 50, "--size", "128k", "--block", "4k"]
    flags += ["--fsync-every", 2, "--cache", "warm", "--engine", *engine.split()]
    run = lockstep("disk", target, *flags, under=slow)
    reads, writes, total, flushes = run.results
    assert [figure["params"]["case"] for figure in run.results[2:]] == ["total", "flush"]
    assert (total["ops"], flushes["ops"]) == (32, writes["ops"] // 2)
    assert flushes["latency_ns"]["min"] >= 50e6
    assert max(reads["latency_ns"]["p50"], writes["latency_ns"]["p50"]) < 25e6


def test_a_check_judges_a_new_case_only_if_it_names_it(target, tmp_path):
    plan = tmp_path / "plan.toml"
    test = (
        '[[test]]\nfamily = "disk"\ntests = "write"\nsize = "8k"\nblock = "4k"\nfsync-every = 1\n'
    )
    check = '[[check]]\ntest = "disk.write"\nat-least = "1KiB/s"\n'
    plan.write_text(test + check)
    assert "op/s" not in str(lockstep("run", plan, target, status=None).json["checks"])
    plan.write_text(test + check + 'where = { case = "flush" }\n')
    assert "op/s" in str(lockstep("run", plan, target, status=3).json["checks"])


@pytest.mark.timed
def test_the_search_serves_metadata_too(target):
    flags = ["--tests", "stat", "--files", 20, "--duration", "400ms", "--latency-limit", "p50:1s"]
    (found,) = lockstep("meta", target, *flags).results
    assert found["marks"] == ["within-limit"]
    assert found["value"] >= 0.95 * found["offered"]
    assert len(found["curve"]["x"]) >= 3


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--block 4k:70+64k", "as in 4k:70+64k:30"),
        ("--block 0:1+4k:1", "too small"),
        ("--block 4k:1+8k:1 --tests backread", "one size"),
        ("--block 4k:1+1000:1 --direct", "misaligned"),
        ("--skew zipf", "zipf:1.2"),
        ("--skew uniform --tests mixed --verify", "verify randread and randwrite"),
        ("--rate 1m --total-rate 1m", "both set the load"),
        ("--arrivals poisson", "needs a rate"),
        ("--think 1ms --rate 1m", "give one"),
        ("--fsync-every 1 --fdatasync-every 1", "both say when to flush"),
        ("--latency-limit 5ms", "as in p99:5ms"),
        ("--latency-limit p99:5", "as in p99:5ms"),
        ("--latency-limit p99:1ns --duration 100ms --block 4k --tests read", "the lightest load"),
        ("--engine uring --depth 4096 --threads 1024", "of memory"),
    ],
)
def test_a_shape_that_cannot_work_gets_one_line(target, flags, words):
    run = lockstep("disk", target, "--size", "1m", *flags.split(), status=2)
    assert words in run.stderr
    assert list(target.iterdir()) == []
