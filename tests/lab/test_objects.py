"""s3:// targets, on MinIO and SeaweedFS. boto3 checks what Lockstep wrote, and what it left."""

import itertools
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from email.utils import formatdate

import boto3
import pytest

from harness import LOCKSTEP, MIB, lockstep, run, start, wait_until
from harness.checks import assert_one_line_names
from harness.objects import ACCESS_KEY, KEYS, SECRET_KEY, Answer, meddling, object_store, refusal
from harness.processes import descendants
from harness.service import serving

pytestmark = [pytest.mark.rig("with-private-network", shared=True), pytest.mark.long]
FEW = ("--files", 20, "--size", "16k")
on_both = pytest.mark.parametrize("store", ["minio", "seaweedfs"], indirect=True)


# A rig ends every fixture with its test, and these take long to start. They end with the rig.
RUNNING = ExitStack()
STORES = {}


@pytest.fixture
def store(request, tmp_path_factory):
    kind = getattr(request, "param", "minio")
    if kind not in STORES:
        port = 9000 if kind == "minio" else 8333
        STORES[kind] = RUNNING.enter_context(
            object_store(kind, tmp_path_factory.mktemp(kind), port)
        )
    return STORES[kind]


def is_data(path):
    return "lockstep.f" in path.split("?")[0] or "lockstep.data" in path.split("?")[0]


@on_both
def test_every_files_test_runs_and_leaves_only_the_users_objects(store):
    bucket = store.new_bucket(versioned=True)
    store.client.put_object(Bucket=bucket, Key="a b+é/mine", Body=b"keep me")
    outcome = store.lockstep(
        *("files", f"s3://{bucket}/a b+é", "--local", 2, "--threads", 2, "--files", 15),
        *("--size", "0:1+16k:9", "--verify", "--tests", "write,read,stat,find,delete"),
    )
    assert [result["ops"] for result in outcome.results] == [60] * 5
    read = outcome.result("files.read")
    assert read["evidence"]["server_read_bytes"] == read["bytes"]
    assert 0 < read["first_byte_ns"]["p50"] <= read["latency_ns"]["max"]
    assert "first byte" in outcome.stdout
    assert not outcome.findings() & {"retried", "throttled", "slow-gateway", "cached"}
    mix = ("--mix", "read:3+write:1+stat:1+list:1+create:1+unlink:1", "--duration", "300ms")
    store.lockstep("files", f"s3://{bucket}/a b+é", *FEW, *mix, "--verify")
    assert store.remains(bucket) == ["a b+é/mine"]
    assert ACCESS_KEY not in str(outcome) and SECRET_KEY not in str(outcome)


@on_both
def test_large_objects_go_in_parts_and_come_back_by_range(store, target):
    bucket = store.new_bucket()
    flags = ("--size", "21m", "--threads", 2, "--keep", "k", "--verify", "--no-stonewall")
    store.lockstep("disk", f"s3://{bucket}", *flags, "--tests", "write", "--block", "5m")
    key = "lockstep-k/lockstep.data.1.2"
    assert store.sizes(bucket)[key] == 21 * MIB
    assert store.client.head_object(Bucket=bucket, Key=key)["ETag"].endswith('-5"')
    outcome = store.lockstep(
        "disk", f"s3://{bucket}", *flags, "--tests", "read,randread", "--block", "1m"
    )
    assert [result["bytes"] for result in outcome.results] == [42 * MIB] * 2
    # What boto3 fetches is the test's data, byte for byte.
    (target / "lockstep-k").mkdir()
    for name in store.sizes(bucket):
        (target / name).write_bytes(store.client.get_object(Bucket=bucket, Key=name)["Body"].read())
    lockstep("disk", target, *flags, "--tests", "read")
    store.client.put_object(Bucket=bucket, Key=key, Body=bytes(21 * MIB))
    assert (
        "lockstep.data.1.2"
        in store.lockstep("disk", f"s3://{bucket}", *flags, "--tests", "read", status=1).stderr
    )
    store.lockstep("clean", f"s3://{bucket}", save=False)
    assert store.remains(bucket) == []


def test_a_timed_write_can_be_read_back_whole(store):
    bucket = store.new_bucket()
    store.lockstep(
        "disk",
        f"s3://{bucket}",
        "--size",
        "60m",
        "--block",
        "5m",
        "--duration",
        "150ms",
        "--verify",
    )
    store.lockstep(
        "files", f"s3://{bucket}?payload=signed", "--files", 2, "--size", "17m", "--verify"
    )
    assert store.remains(bucket) == []


@on_both
def test_a_users_objects_with_odd_keys_are_all_read(store):
    bucket = store.new_bucket()
    odd = ["a b", "a+b", "a=b&c", "100%", "%2B", "café/x y/ü", "<tag>", " lead"]
    keys = [f"set/{name}" for name in odd] + [f"set/many/{n}" for n in range(2500)]
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda key: store.client.put_object(Bucket=bucket, Key=key, Body=b"12345"), keys
            )
        )
    outcome = store.lockstep("files", f"s3://{bucket}/set", "--existing", "--threads", 4)
    assert (outcome.results[0]["ops"], outcome.results[0]["bytes"]) == (len(keys), 5 * len(keys))
    assert sorted(store.sizes(bucket)) == sorted(keys)


@on_both
def test_integrity_runs_the_tests_that_s3_promises(store):
    bucket = store.new_bucket()
    outcome = store.lockstep("integrity", f"s3://{bucket}", "--duration", "400ms")
    tests = {result["test"]: result["value"] for result in outcome.results}
    assert tests == {f"integrity.{name}": 0 for name in ("durability", "visibility", "exclusive")}
    assert store.remains(bucket) == []


def test_integrity_waits_for_a_first_round_on_slow_storage(store):
    def delay_writes(method, _path, ask):
        time.sleep(0.3 if method == "PUT" else 0)
        return ask()

    with meddling(store, delay_writes) as proxy:
        flags = ("--tests", "visibility,exclusive", "--duration", "1ms", "--endpoint", proxy)
        outcome = store.lockstep("integrity", f"s3://{store.new_bucket()}", *flags)
    assert [(figure["value"], figure["ops"] > 0) for figure in outcome.results] == 2 * [(0, True)]


def test_integrity_finds_writes_that_were_dropped(store):
    writes = itertools.count()

    def drop_some(method, path, ask):
        lost = method == "PUT" and is_data(path) and next(writes) % 10 == 9
        return Answer(200, b"", {}) if lost else ask()

    with meddling(store, drop_some) as proxy:
        flags = ("--tests", "durability", "--duration", "3s", "--endpoint", proxy)
        outcome = store.lockstep("integrity", f"s3://{store.new_bucket()}", *flags, status=3)
    assert outcome.results[0]["value"] > 0


@on_both
@pytest.mark.parametrize("victim", ["controller", "runner"])
def test_nothing_is_left_after_a_kill(store, victim, agents, keys):
    bucket = store.new_bucket(versioned=True)
    # This agent has no keys of its own.
    agent = agents.start("--allow", store.endpoint, allow=f"s3://{bucket}/in", key=keys.agent)
    command = [LOCKSTEP, "disk", f"s3://{bucket}/in", "--endpoint", store.endpoint, "--size", "4g"]
    command += ["--rate", "20m", "--hosts", agent.address, "--key", keys.controller]
    with start(*command, env=os.environ | KEYS) as controller:
        wait_until(
            lambda: store.client.list_multipart_uploads(Bucket=bucket).get("Uploads"), "an upload"
        )
        pids = [controller.pid] if victim == "controller" else descendants(agent.process.pid)
        for pid in set(pids) - {agent.process.pid}:
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not store.remains(bucket), "the bucket to be cleared")
    assert SECRET_KEY not in agent.log


def test_throttling_and_cut_bodies_are_counted_and_the_bytes_only_once(store):
    draw = random.Random(1)
    planted = {"503": 0, "cut_short": 0}

    def misbehave(method, path, ask):
        if method == "PUT" and is_data(path) and draw.random() < 0.3:
            planted["503"] += 1
            return refusal(503, "SlowDown")
        answer = ask()
        if method == "GET" and len(answer.body) == MIB and draw.random() < 0.2:
            planted["cut_short"] += 1
            answer.cut_at = MIB // 3
        return answer

    with meddling(store, misbehave) as proxy:
        flags = ("--files", 30, "--size", "1m", "--verify", "--endpoint", proxy)
        outcome = store.lockstep("files", f"s3://{store.new_bucket()}", *flags)
    write, read = outcome.result("files.write"), outcome.result("files.read")
    assert write["evidence"]["retries_503"] == planted["503"]
    assert read["evidence"]["retries_cut_short"] == planted["cut_short"]
    assert write["bytes"] == write["evidence"]["server_written_bytes"] == read["bytes"] == 30 * MIB
    assert write["latency_ns"]["max"] > 25e6
    [throttled] = [finding for finding in write["findings"] if finding["code"] == "throttled"]
    assert throttled["facts"]["throttled_share"] == pytest.approx(
        planted["503"] / (30 + planted["503"])
    )
    assert "retried" in outcome.findings("files.read")


def test_each_address_has_a_figure_and_a_slow_one_is_named(store, tmp_path):
    hosts = tmp_path / "hosts"
    hosts.write_text("127.0.0.1 localhost\n127.0.0.2 two.test\n127.0.0.3 two.test\n::1 two.test\n")
    run("mount", "--bind", hosts, "/etc/hosts")

    def slowly(_method, _path, ask):
        time.sleep(0.15)
        return ask()

    with (
        meddling(store, lambda _method, _path, ask: ask(), ("127.0.0.2", 9100)),
        meddling(store, slowly, ("127.0.0.3", 9100)),
    ):
        flags = ("--threads", 3, "--files", 6, "--size", "4k", "--tests", "write")
        endpoints = f"{store.endpoint},http://two.test:9100"
        outcome = store.lockstep(
            "files", f"s3://{store.new_bucket()}", *flags, "--endpoint", endpoints
        )
    [write] = outcome.results
    assert [part["requests"] for part in write["endpoints"]] == [6, 6, 6]
    assert sum(part["value"] for part in write["endpoints"]) == pytest.approx(write["value"])
    slow = [f["facts"]["endpoint"] for f in write["findings"] if f["code"] == "slow-gateway"]
    assert "http://two.test:9100 at 127.0.0.3" in slow and store.endpoint not in slow


def always_cut(method, path, ask):
    answer = ask()
    answer.cut_at = 1 if method == "GET" and is_data(path) else None
    return answer


def error_in_200(method, path, ask):
    return refusal(200, "InternalError") if method == "POST" and "uploadId" in path else ask()


@pytest.mark.parametrize(
    ("meddle", "status", "phrase"),
    [
        (
            lambda *_: refusal(
                400, "AuthorizationHeaderMalformed", x_amz_bucket_region="eu-west-3"
            ),
            2,
            "AWS_REGION=eu-west-3",
        ),
        (
            lambda *_: refusal(
                403, "RequestTimeTooSkewed", Date=formatdate(time.time() - 3600, usegmt=True)
            ),
            2,
            "ahead of the server's",
        ),
        (
            lambda *_: refusal(307, "TemporaryRedirect", Location="http://127.0.0.9:1/x"),
            2,
            "follows no redirect",
        ),
        (always_cut, 1, "cut a body short"),
        (error_in_200, 1, "200 InternalError"),
    ],
    ids=["region", "clock", "redirect", "cut", "error-in-200"],
)
def test_a_server_that_misbehaves_gets_one_line(store, meddle, status, phrase):
    bucket = store.new_bucket()
    with meddling(store, meddle) as proxy:
        outcome = store.lockstep(
            "disk", f"s3://{bucket}", "--size", "9m", "--endpoint", proxy, status=status
        )
    assert_one_line_names(outcome, phrase)
    assert store.remains(bucket) == []


def test_a_server_that_stalls_does_not_hang_the_run(store):
    ended = threading.Event()

    def stall(method, path, ask):
        if method == "GET" and is_data(path):
            ended.wait(60)
        return ask()

    bucket = store.new_bucket()
    with meddling(store, stall) as proxy:
        flags = ("--endpoint", proxy, "--stall-timeout", 2)
        outcome = store.lockstep("files", f"s3://{bucket}", *FEW, *flags, status=1, timeout=30)
        ended.set()
    assert_one_line_names(outcome, "no headway")
    assert store.remains(bucket) == []


@pytest.mark.parametrize(
    ("words", "env", "phrase"),
    [
        ("files s3://ready", {"AWS_SECRET_ACCESS_KEY": "wrong"}, "secret key"),
        ("files s3://ready", {"AWS_ACCESS_KEY_ID": "wrong"}, "access key"),
        ("files s3://ready", dict.fromkeys(KEYS, ""), "has no keys"),
        ("files s3://ready", {"AWS_PROFILE": "absent"}, "AWS_PROFILE"),
        ("files s3://ready", {"AWS_ENDPOINT_URL": ""}, "--endpoint"),
        ("files s3://ready --endpoint http://127.0.0.1:1", {}, "cannot be reached"),
        ("files s3://ready --endpoint https://127.0.0.1:9000", {}, "plain http://"),
        ("files s3://absent", {}, "no such bucket"),
        (f"files s3://{ACCESS_KEY}:{SECRET_KEY}@ready", {}, "names no bucket"),
        ("disk s3://ready --block 1m", {}, "5 MiB"),
        ("disk s3://ready --tests randwrite", {}, "randwrite has no meaning"),
        ("disk s3://ready --direct", {}, "--direct has no meaning"),
        ("files s3://ready --mix rename:1", {}, "rename has no meaning"),
        ("meta s3://ready", {}, "needs a file system"),
    ],
)
def test_bad_input_gets_one_line(store, tmp_path, words, env, phrase):
    outcome = store.lockstep(*words.split(), env=env | {"HOME": tmp_path}, status=2)
    assert_one_line_names(outcome, phrase)
    assert SECRET_KEY not in str(outcome)
    assert store.remains("ready") == ["probe"]


def test_tls_a_profile_and_virtual_hosts(tmp_path):
    certificates = tmp_path / "home" / "certs"
    certificates.mkdir(parents=True)
    run(
        *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=s3.test"),
        *("-addext", "subjectAltName=DNS:s3.test,DNS:*.s3.test,IP:127.0.0.1"),
        *("-keyout", certificates / "private.key", "-out", certificates / "public.crt"),
    )
    (tmp_path / "hosts").write_text("127.0.0.1 localhost s3.test\n")
    run("mount", "--bind", tmp_path / "hosts", "/etc/hosts")
    (tmp_path / ".aws").mkdir()
    saved = f"\ufeff[site]\r\n\r\n AWS_Access_Key_Id = {ACCESS_KEY} \r\n"
    saved += f"aws_secret_access_key={SECRET_KEY}\r\n"
    (tmp_path / ".aws" / "credentials").write_bytes(saved.encode())
    config = (
        "[profile site]\nendpoint_url = https://s3.test:9443\ns3 =\n  addressing_style = virtual\n"
    )
    (tmp_path / ".aws" / "config").write_text(config)
    env = {"HOME": tmp_path, "AWS_PROFILE": "site"}
    with object_store("minio", tmp_path / "home", 9443):
        assert_one_line_names(
            lockstep("files", "s3://ready", *FEW, env=env, status=2), "AWS_CA_BUNDLE"
        )
        env["AWS_CA_BUNDLE"] = certificates / "public.crt"
        outcome = lockstep("disk", "s3://ready", "--size", "20m", "--verify", env=env)
        assert outcome.json["hosts"][0]["inventory"]["s3.addressing"] == "virtual"
        other_name = lockstep(
            "files", "s3://ready", "--endpoint", "https://localhost:9443", env=env, status=2
        )
        assert_one_line_names(other_name, "hostname mismatch")


def test_a_session_token_is_sent_and_signed(store):
    tokens = boto3.client(
        "sts",
        endpoint_url=store.endpoint,
        region_name="us-east-1",
        aws_access_key_id=ACCESS_KEY,
        aws_secret_access_key=SECRET_KEY,
    )
    given = tokens.assume_role(RoleArn="arn:x:ignored:by:minio:", RoleSessionName="test")[
        "Credentials"
    ]
    env = {
        "AWS_ACCESS_KEY_ID": given["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": given["SecretAccessKey"],
    }
    store.lockstep("files", "s3://ready", *FEW, env=env, status=2)
    outcome = store.lockstep(
        "files", "s3://ready", *FEW, env=env | {"AWS_SESSION_TOKEN": given["SessionToken"]}
    )
    assert given["SessionToken"] not in str(outcome)


def test_an_agent_and_a_service_need_leave_for_the_bucket_and_the_endpoint(
    store, agents, tmp_path, monkeypatch
):
    allowed = f"s3://ready/in?endpoint={store.endpoint}"
    flags = (*FEW, "--insecure", "--hosts", agents.start(allow=allowed).address)
    store.lockstep("files", "s3://ready/in/deeper", *flags)
    others = [("s3://ready/inner",), ("s3://ready/in", "--endpoint", "http://127.0.0.1:8333")]
    for other in others:
        assert_one_line_names(store.lockstep("files", *other, *flags, status=2), "--allow")
    for name, key in KEYS.items():
        monkeypatch.setenv(name, key)
    with serving(tmp_path / "state", "--local", 1, "--allow", allowed) as service:
        assert (
            "files.read"
            in service.run("files", "s3://ready/in", *FEW, "--endpoint", store.endpoint).stdout
        )
        assert "outside what it allows" in service.run("files", *others[1], status=2).stderr
    kept = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert SECRET_KEY.encode() not in kept


def test_the_dry_run_counts_the_requests_that_a_run_makes(store):
    flags = (f"s3://{store.new_bucket()}", "--size", "20m", "--threads", 2)
    made = sum(
        result["evidence"]["requests"]
        for result in store.lockstep("disk", *flags, "--no-stonewall").results
    )
    said = store.lockstep("disk", *flags, "--dry-run", save=False).stdout
    assert f"about {made:.0f} requests, which write 40 MiB and read 40 MiB" in said


def test_the_checkpoint_profile_runs(store):
    bucket = store.new_bucket()
    assert store.lockstep(
        "profile", "checkpoint", f"s3://{bucket}", "--quick", "--size", "32m"
    ).json["answer"]
    assert store.remains(bucket) == []
