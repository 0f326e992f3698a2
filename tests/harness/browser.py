"""Drives a headless Chromium over its debugging pipe, with no network."""

import base64
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from harness.commands import Json, start

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-first-run",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    # The 3-D surface needs WebGL, in software where there is no GPU.
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--window-size=1240,900",
]


class Browser:
    """One tab."""

    def __init__(self, commands: IO[bytes], replies: IO[bytes]) -> None:
        self._commands = commands
        self._replies = replies
        self._unread = b""
        self._calls = 0
        self._events: list[Json] = []
        self._tab: Json = {}
        target = self.call("Target.createTarget", url="about:blank")
        self._tab = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def _receive(self) -> Json:
        while b"\0" not in self._unread:
            chunk = os.read(self._replies.fileno(), 1 << 20)
            assert chunk, "Chromium has exited"
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        message: Json = json.loads(text)
        if "method" in message:
            self._events.append(message)
        return message

    def _seen(self, method: str) -> list[Json]:
        return [event["params"] for event in self._events if event["method"] == method]

    def call(self, method: str, **params: object) -> Json:
        self._calls += 1
        request = {"id": self._calls, "method": method, "params": params, **self._tab}
        self._commands.write(json.dumps(request).encode() + b"\0")
        self._commands.flush()
        while (reply := self._receive()).get("id") != self._calls:
            pass
        assert "error" not in reply, reply
        return dict(reply["result"])

    def open(self, page: Path | str) -> None:
        """Returns once the page has loaded, and a report has unpacked Plotly."""
        self._events.clear()
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        url = page.as_uri() if isinstance(page, Path) else page
        loader = self.call("Page.navigate", url=url)["loaderId"]
        while not any(
            (event["name"], event["loaderId"]) == ("load", loader)
            for event in self._seen("Page.lifecycleEvent")
        ):
            self._receive()
        self.evaluate("window.ready")

    def evaluate(self, script: str) -> Any:
        reply = self.call(
            "Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def complaints(self, own: str = "file:") -> list[object]:
        """The open page's exceptions, console errors and requests to any place but its own."""
        logged = [event["entry"] for event in self._seen("Log.entryAdded")]
        urls = [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]
        return [
            *self._seen("Runtime.exceptionThrown"),
            *(call for call in self._seen("Runtime.consoleAPICalled") if call["type"] == "error"),
            *(entry for entry in logged if entry["level"] == "error"),
            *(url for url in urls if not url.startswith((own, "data:", "blob:"))),
        ]

    def pdf(self) -> bytes:
        return base64.b64decode(self.call("Page.printToPDF")["data"])


@contextmanager
def chromium() -> Iterator[Browser]:
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "install Debian's chromium"
    flags = [*FLAGS, "--no-sandbox"] if os.geteuid() == 0 else FLAGS
    # Chromium wants its pipes as descriptors 3 and 4.
    wrapper = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
        start(
            *wrapper, program, *flags, f"--user-data-dir={profile}", stdin=subprocess.PIPE
        ) as run,
    ):
        assert run.stdin and run.stdout
        yield Browser(run.stdin, run.stdout)
