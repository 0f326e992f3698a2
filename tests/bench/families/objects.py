"""S3 reads: from nginx, which is not the limit, beside wrk; and from MinIO beside s5cmd."""

import os
import re
import resource
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from frame import Bench, Comparison, Peer, at_least, at_most, case
from frame.bench import Word

SECONDS = 3
ENDPOINT = "http://127.0.0.1:9000"
KEYS = ["AWS_ACCESS_KEY_ID=benchmark", "AWS_SECRET_ACCESS_KEY=benchmark", "AWS_REGION=us-east-1"]
NGINX = """daemon off; master_process off; pid {home}/pid; error_log stderr; events {{}}
http {{
  access_log off; sendfile on; keepalive_requests 1000000000; open_file_cache max=100;
  server {{
    listen 9000; root {home};
    location = /bucket/ {{ try_files /listing$arg_prefix.xml =404; }}
  }}
}}"""


def private_network(bench: Bench) -> list[Word]:
    """A prefix that enters it."""
    script = "ip link set lo up; echo; exec sleep infinity"
    holder = bench.start("unshare", "--net", "sh", "-c", script, stdout=subprocess.PIPE)
    assert holder.stdout and holder.stdout.readline()
    return ["nsenter", "--net", "--target", holder.pid, "env", *KEYS]


def publish(home: Path, name: str, size: int, count: int) -> None:
    (home / "bucket" / name).mkdir(parents=True)
    keys = [f"{name}/{number}" for number in range(count)]
    for key in keys:
        (home / "bucket" / key).write_bytes(os.urandom(size))
    items = "".join(f"<Contents><Key>{key}</Key></Contents>" for key in keys)
    (home / f"listing{name}%2F.xml").write_text(f"<ListBucketResult>{items}</ListBucketResult>")


@case("objects.nginx", needs=["nginx", "wrk"], needs_root=True)
def beside_wrk(bench: Bench) -> Iterator[Comparison]:
    inside, home = private_network(bench), bench.directory()
    first, last = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    (home / "nginx.conf").write_text(NGINX.format(home=home))
    bench.start(*inside, "taskset", "-c", last, "nginx", "-c", home / "nginx.conf")
    client = [*inside, "taskset", "-c", first]

    def ours(name: str, connections: int) -> float:
        flags = (
            "--existing",
            "--threads",
            connections,
            "--duration",
            SECONDS,
            "--endpoint",
            ENDPOINT,
        )
        return float(
            bench.results("files", f"s3://bucket/{name}", *flags, under=client)[0]["ops_per_s"]
        )

    def wrk(name: str, connections: int) -> float:
        said = bench.run(
            *client, "wrk", "-t1", f"-c{connections}", f"-d{SECONDS}", f"{ENDPOINT}/bucket/{name}/0"
        )
        return float(re.findall(r"Requests/sec: *(\S+)", said.stdout)[0])

    for name, size, connections, least in (("small", 4096, 16, 0.7), ("large", 8 << 20, 2, 0.9)):
        publish(home, name, size, connections)
        peer = Peer("wrk", partial(wrk, name, connections), at_least(least))
        yield Comparison(
            f"S3 GETs of {size >> 10} KiB from nginx, on one core",
            "op/s",
            partial(ours, name, connections),
            [peer],
        )


@case("objects.minio", needs=["minio", "s5cmd"], needs_root=True)
def beside_s5cmd(bench: Bench) -> Iterator[Comparison]:
    inside, home, count = private_network(bench), bench.memory_directory(), 4000
    (home / "data" / "bucket").mkdir(parents=True)
    settings = [
        "MINIO_ROOT_USER=benchmark",
        "MINIO_ROOT_PASSWORD=benchmark",
        "MINIO_UPDATE=off",
        f"HOME={home}",
    ]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    bench.start(
        *inside, *settings, "minio", "server", "--address", "127.0.0.1:9000", home / "data", **quiet
    )
    publish(home, "set", 64 << 10, count)
    s5cmd = [*inside, "s5cmd", "--endpoint-url", ENDPOINT, "--numworkers", 16, "--log", "error"]
    bench.run(*s5cmd, "cp", f"{home}/bucket/set/*", "s3://bucket/set/")
    ours = [
        *inside,
        bench.program,
        "files",
        "s3://bucket/set",
        "--existing",
        "--threads",
        16,
        "--endpoint",
        ENDPOINT,
    ]
    theirs = [*s5cmd, "cp", "s3://bucket/set/*", f"{home}/copy/"]

    def rate(command: list[Word]) -> float:
        began = time.monotonic()
        bench.run(*command)
        return count / (time.monotonic() - began)

    def cpu_ns(command: list[Word]) -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        bench.run(*command)
        return float(1e9 * (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / count)

    work = "4,000 GETs of 64 KiB from MinIO, start to end"
    yield Comparison(
        work, "op/s", partial(rate, ours), [Peer("s5cmd", partial(rate, theirs), at_least(1))]
    )
    yield Comparison(
        "the same: CPU a request",
        "ns",
        partial(cpu_ns, ours),
        [Peer("s5cmd", partial(cpu_ns, theirs), at_most(1))],
    )
