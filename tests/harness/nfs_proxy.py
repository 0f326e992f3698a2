"""Stands between a client and this namespace's NFSv3 server, to watch and to spoil its calls."""

import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

LOOKUP, READ, WRITE, CREATE, REMOVE, COMMIT = 3, 6, 7, 8, 12, 21
UNSTABLE = 0
_JUKEBOX = 10008
# How many empty sets of attributes follow the status of a failed call.
_ATTRIBUTE_SETS = {LOOKUP: 1, READ: 1, WRITE: 2, CREATE: 2, REMOVE: 2, COMMIT: 2}


def _word(data: bytes | bytearray, at: int) -> int:
    return int.from_bytes(data[at : at + 4], "big")


def _after_opaque(data: bytes | bytearray, at: int) -> int:
    return at + 4 + (_word(data, at) + 3) // 4 * 4


@dataclass
class Call:
    record: bytearray

    @property
    def procedure(self) -> int:
        return _word(self.record, 20)

    @property
    def _after_handle(self) -> int:
        credentials_end = _after_opaque(self.record, 28)
        return _after_opaque(self.record, _after_opaque(self.record, credentials_end + 4))

    @property
    def count(self) -> int:
        """Of a READ, WRITE or COMMIT."""
        return _word(self.record, self._after_handle + 8)

    @property
    def stability(self) -> int:
        return _word(self.record, self._after_handle + 12)

    def blank_data(self) -> None:
        start = self._after_handle + 20
        self.record[start:] = bytes(len(self.record) - start)

    def jukebox(self) -> bytes:
        """The answer that means 'try again later'."""
        accepted = struct.pack(">6I", 1, 0, 0, 0, 0, _JUKEBOX)
        return bytes(self.record[:4]) + accepted + bytes(4 * _ATTRIBUTE_SETS[self.procedure])


def _receive(connection: socket.socket) -> bytearray:
    record = bytearray()
    while len(header := connection.recv(4, socket.MSG_WAITALL)) == 4:
        record += connection.recv(_word(header, 0) & 0x7FFFFFFF, socket.MSG_WAITALL)
        if header[0] & 0x80:
            return record
    raise ConnectionResetError


def _send(connection: socket.socket, record: bytes | bytearray) -> None:
    connection.sendall(struct.pack(">I", 0x80000000 | len(record)) + record)


# Takes a call, and a function that has the server answer it. Returns the answer, or None to break
# the connection.
Meddler = Callable[[Call, Callable[[], bytearray]], bytes | bytearray | None]


def start_nfs_proxy(meddle: Meddler) -> int:
    """Returns its port. It lasts as long as the process, which a rig gives to one test."""
    listener = socket.create_server(("127.0.0.1", 0))

    def relay(client: socket.socket) -> None:
        with client, socket.create_connection(("127.0.0.1", 2049)) as server, suppress(OSError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

            def forward() -> bytearray:
                _send(server, call.record)
                return _receive(server)

            while (answer := meddle(call := Call(_receive(client)), forward)) is not None:
                _send(client, answer)

    def accept() -> None:
        while True:
            threading.Thread(target=relay, args=listener.accept()[:1], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return int(listener.getsockname()[1])
