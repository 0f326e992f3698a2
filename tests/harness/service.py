"""A real `lockstep serve`, on ports that the kernel picks."""

import http.client
import json
import re
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.commands import LOCKSTEP, Json, Outcome, run, start
from harness.waiting import wait_until


@dataclass
class Reply:
    status: int
    headers: dict[str, str]
    body: bytes

    @property
    def json(self) -> Json:
        return dict(json.loads(self.body))


@dataclass
class Service:
    process: subprocess.Popen[bytes]
    state: Path
    # What a command needs to reach it: --server, and a key or --insecure.
    flags: list[str]
    link: str

    @property
    def address(self) -> str:
        return self.flags[1]

    @property
    def origin(self) -> str:
        return self.link.rpartition("/")[0]

    @property
    def page_port(self) -> int:
        return int(self.origin.rpartition(":")[2])

    @property
    def token(self) -> str:
        return self.link.partition("token=")[2]

    def run(self, *arguments: object, **options: Any) -> Outcome:
        return run(LOCKSTEP, *arguments, *self.flags, **options)

    def submit(self, *arguments: object) -> str:
        return self.run(*arguments, "--detach").stdout.strip()

    def http(
        self, path: str, body: object = None, token: str | None = None, **headers: str
    ) -> Reply:
        """A POST if there is a body. It bears the operator's token, unless `token` is given."""
        token = self.token if token is None else token
        sent = {name.replace("_", "-"): value for name, value in headers.items()}
        sent |= {"Authorization": f"Bearer {token}"} if token else {}
        connection = http.client.HTTPConnection("127.0.0.1", self.page_port, timeout=30)
        try:
            content = None if body is None else json.dumps(body)
            connection.request("GET" if body is None else "POST", path, content, sent)
            reply = connection.getresponse()
            return Reply(reply.status, dict(reply.headers), reply.read())
        finally:
            connection.close()

    def state_of(self, run_id: str) -> Json:
        return self.http(f"/api/runs/{run_id}/state").json

    def result(self, run_id: str) -> Json:
        """Waits for the run to end."""
        wait_until(lambda: self.state_of(run_id)["ended"], f"the end of {run_id}", 90)
        return self.http(f"/api/runs/{run_id}").json

    def await_load(self, run_id: str, test: str = "") -> None:
        def has_intervals() -> bool:
            loads = self.state_of(run_id).get("live", {}).get("loads", [])
            return any(load["ops_per_s"] and load["test"].endswith(test) for load in loads)

        wait_until(has_intervals, f"the load of {run_id}", 60)


@contextmanager
def serving(state: Path, *flags: object) -> Iterator[Service]:
    """With no flags, its fleet is two local agents. Its log is beside `state`."""
    ports = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    command = [LOCKSTEP, "serve", "--state", state, *ports, *(flags or ("--local", 2))]
    log_file = state.with_suffix(".log")
    with log_file.open("ab") as log, start(*command, stderr=log) as process:
        assert process.stdout
        _, submit, page = (process.stdout.readline().decode() for _ in range(3))
        link = re.search(r"http\S+", page)
        assert link, log_file.read_text()
        yield Service(process, state, shlex.split(submit[submit.index("--server") :]), link[0])
