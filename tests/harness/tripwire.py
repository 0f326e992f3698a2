"""A TCP relay that calls a function when a chosen message of a run passes through it.

The message waits until the function returns, so a fault lands in the same stage every time.
"""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress

# The field numbers of Command and Report in proto/control.proto.
COMMANDS = {4: "Prepare", 5: "Start", 7: "Collect"}
REPORTS = {4: "Ready", 5: "Progress", 8: "Record"}

HTTP2_PREFACE_BYTES = 24
HTTP2_HEADER_BYTES = 9
GRPC_HEADER_BYTES = 5


def _frames(source: socket.socket, preface: int) -> Iterator[tuple[bytes, list[int]]]:
    """Each HTTP/2 frame, and the kinds of the messages that end in it."""
    data = b""
    with source.makefile("rb") as stream:
        yield stream.read(preface), []
        while len(header := stream.read(HTTP2_HEADER_BYTES)) == HTTP2_HEADER_BYTES:
            payload = stream.read(int.from_bytes(header[:3]))
            data += payload if header[3] == 0 else b""
            kinds = []
            while len(data) >= (end := GRPC_HEADER_BYTES + int.from_bytes(data[1:5])):
                kinds.append(data[GRPC_HEADER_BYTES] >> 3)
                data = data[end:]
            yield header + payload, kinds


class Tripwire:
    """Relays one unencrypted connection to `port`, and fires once `messages` have come in order."""

    def __init__(self, port: int, messages: list[str], fire: Callable[[], None]) -> None:
        self._awaited = list(messages)
        self._fire = fire
        self._lock = threading.Lock()
        self.fired = threading.Event()
        listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = listener.getsockname()[1]
        threading.Thread(target=self._serve, args=(listener, port), daemon=True).start()

    def _serve(self, listener: socket.socket, port: int) -> None:
        with listener:
            controller, _ = listener.accept()
        with controller, socket.create_connection(("127.0.0.1", port)) as agent:
            back = threading.Thread(
                target=self._relay, args=(agent, controller, REPORTS, 0), daemon=True
            )
            back.start()
            self._relay(controller, agent, COMMANDS, HTTP2_PREFACE_BYTES)
            back.join()

    def _relay(
        self, source: socket.socket, sink: socket.socket, names: dict[int, str], preface: int
    ) -> None:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            for frame, kinds in _frames(source, preface):
                for kind in kinds:
                    self._note(names.get(kind, ""))
                sink.sendall(frame)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def _note(self, message: str) -> None:
        with self._lock:
            if self._awaited[:1] != [message]:
                return
            del self._awaited[0]
            if not self._awaited:
                self._fire()
                self.fired.set()
