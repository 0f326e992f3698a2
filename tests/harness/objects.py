"""Real S3 servers, and a proxy that makes one misbehave. They need a private network."""

import http.client
import json
import os
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from harness.commands import Outcome, lockstep, start
from harness.waiting import wait_until

ACCESS_KEY = "tester-access"
SECRET_KEY = "tester-secret-0123"
KEYS = {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}


@dataclass
class Store:
    """A server, and boto3 as a client that shares no code with Lockstep."""

    endpoint: str
    client: Any
    buckets: int = 0

    def new_bucket(self, versioned: bool = False) -> str:
        self.buckets += 1
        name = f"bucket-{self.buckets}"
        self.client.create_bucket(Bucket=name)
        if versioned:
            state = {"Status": "Enabled"}
            self.client.put_bucket_versioning(Bucket=name, VersioningConfiguration=state)
        return name

    def sizes(self, bucket: str) -> dict[str, int]:
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=bucket)
        return {item["Key"]: item["Size"] for page in pages for item in page.get("Contents", [])}

    def remains(self, bucket: str) -> list[str]:
        """The key of every version, delete marker and unfinished upload."""
        found = self.client.list_object_versions(Bucket=bucket)
        found |= self.client.list_multipart_uploads(Bucket=bucket)
        kinds = ("Versions", "DeleteMarkers", "Uploads")
        keys = [item["Key"] for kind in kinds for item in found.get(kind, [])]
        return sorted(key for key in keys if not key.endswith("/"))

    def lockstep(self, *arguments: object, **options: Any) -> Outcome:
        options["env"] = KEYS | {"AWS_ENDPOINT_URL": self.endpoint} | options.get("env", {})
        return lockstep(*arguments, **options)


def _command_of(kind: str, home: Path, host: str, port: int) -> list[object]:
    data = home / "data"
    data.mkdir(parents=True)
    if kind == "minio":
        place = ["--address", f"{host}:{port}", "--certs-dir", home / "certs"]
        return ["minio", "server", "--quiet", *place, data]
    keys = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    user = {"name": "tester", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (home / "s3.json").write_text(json.dumps({"identities": [user]}))
    flags = f"""-ip={host} -ip.bind={host} -master.telemetry=false -master.peers=none
        -master.volumeSizeLimitMB=256 -volume.max=400 -volume.preStopSeconds=0
        -s3 -s3.port={port} -s3.port.iceberg=0"""
    return ["weed", "server", f"-dir={data}", f"-s3.config={home}/s3.json", *flags.split()]


@contextmanager
def object_store(
    kind: str, home: Path, port: int = 9000, host: str = "127.0.0.1", under: Sequence[object] = ()
) -> Iterator[Store]:
    """The kind is minio or seaweedfs. MinIO speaks TLS if `home` has a directory certs."""
    environment = os.environ | {"HOME": str(home), "MINIO_DOMAIN": "s3.test"}
    environment |= {"MINIO_ROOT_USER": ACCESS_KEY, "MINIO_ROOT_PASSWORD": SECRET_KEY}
    environment |= {f"MINIO_{part}": "off" for part in ("UPDATE", "BROWSER", "CALLHOME_ENABLE")}
    environment["WEED_MASTER_VOLUME_GROWTH_COPY_1"] = "1"
    certificate = home / "certs" / "public.crt"
    endpoint = f"{'https' if certificate.exists() else 'http'}://{host}:{port}"
    client = boto3.client(
        "s3",
        endpoint_url=endpoint,
        region_name="us-east-1",
        aws_access_key_id=ACCESS_KEY,
        aws_secret_access_key=SECRET_KEY,
        verify=str(certificate) if certificate.exists() else None,
        config=Config(retries={"max_attempts": 0}, proxies={}),
    )

    def is_ready() -> bool:
        with suppress(BotoCoreError, ClientError):
            with suppress(client.exceptions.BucketAlreadyOwnedByYou):
                client.create_bucket(Bucket="ready")
            return bool(client.put_object(Bucket="ready", Key="probe", Body=b"x"))
        return False

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with start(*under, *_command_of(kind, home, host, port), env=environment, **quiet) as server:
        try:
            wait_until(is_ready, f"{kind} to start", 60)
            yield Store(endpoint, client)
        finally:
            server.kill()


@dataclass
class Answer:
    status: int
    body: bytes
    headers: dict[str, str]
    # It sends only this much of the body, and closes.
    cut_at: int | None = None


def refusal(status: int, code: str, **headers: str) -> Answer:
    body = f"<Error><Code>{code}</Code></Error>".encode()
    return Answer(status, body, {name.replace("_", "-"): text for name, text in headers.items()})


# It gets the method, the path, and a way to ask the real server.
Meddler = Callable[[str, str, Callable[[], Answer]], Answer]


@contextmanager
def meddling(
    store: Store, meddle: Meddler, address: tuple[str, int] = ("127.0.0.1", 0)
) -> Iterator[str]:
    """Gives the endpoint of a proxy."""

    class Proxy(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def relay(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))

            def ask_server() -> Answer:
                server = http.client.HTTPConnection(store.endpoint.removeprefix("http://"))
                server.request(self.command, self.path, body, dict(self.headers))
                with server.getresponse() as reply:
                    headers = {n: v for n, v in reply.getheaders() if n != "Transfer-Encoding"}
                    return Answer(reply.status, reply.read(), headers)

            answer = meddle(self.command, self.path, ask_server)
            with suppress(OSError):
                self.send_response_only(answer.status)
                for name, text in ({"Content-Length": len(answer.body)} | answer.headers).items():
                    self.send_header(name, str(text))
                self.end_headers()
                self.wfile.write(answer.body[: 0 if self.command == "HEAD" else answer.cut_at])
            self.close_connection |= answer.cut_at is not None

        do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = relay

    with ThreadingHTTPServer(address, Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://{address[0]}:{proxy.server_port}"
        finally:
            proxy.shutdown()
