"""A webhook's receiver on loopback."""

import json
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness.commands import Json
from harness.waiting import wait_until


@dataclass
class Receiver:
    url: str = ""
    events: list[Json] = field(default_factory=list)
    # What it answers before it begins to accept. None is no answer at all.
    refusals: list[int | None] = field(default_factory=list)

    def of(self, kind: str) -> list[Json]:
        return [event for event in self.events if event["event"] == kind]

    def awaits(self, kind: str, seconds: float = 60) -> Json:
        wait_until(lambda: self.of(kind), f"the event {kind}", seconds)
        return self.of(kind)[-1]


@contextmanager
def receiving(*refusals: int | None, key: Path | None = None) -> Iterator[Receiver]:
    receiver = Receiver(refusals=list(refusals))
    closed = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = receiver.refusals.pop(0) if receiver.refusals else 200
            if status is None:
                closed.wait()
                return
            if status == 200:
                receiver.events.append(event)
            self.send_response(status)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if key:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(key)
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        receiver.url = f"http{'s' if key else ''}://127.0.0.1:{server.server_port}/hooks/s3cret"
        threading.Thread(target=server.serve_forever).start()
        try:
            yield receiver
        finally:
            closed.set()
            server.shutdown()
