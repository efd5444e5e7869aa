"""Gives a client's writes their ids, by which a server applies each once, and none that was given up."""

import itertools
import os
import secrets
import threading

from palettedb_core.attempts import WRITE_HEADER, WriteId
from palettedb_proto import streamed, wire

_WRITES = {rpc.name for rpc in wire.SERVICE.methods if not (wire.only_reads(rpc) or rpc.server_streaming)}
_WRITES.add(streamed.WRITE)


class WriteIds:
    """The source of one client's `palettedb-write` headers."""

    def __init__(self) -> None:
        self._clients: dict[int, str] = {}  # by process, since a forked child goes on from the same numbers
        self._numbers, self._epoch = itertools.count(), 0
        self._lock = threading.Lock()

    def number_for(self, method: str) -> int | None:
        """None for a call that is no write."""
        return next(self._numbers) if method in _WRITES else None

    def header(self, number: int) -> tuple[str, str]:
        client = self._clients.setdefault(os.getpid(), secrets.token_hex(16))
        return WRITE_HEADER, str(WriteId(client, number, self._epoch))

    def fence(self) -> None:
        """Call it when an attempt ends with no word from the server, which may yet store it."""
        with self._lock:
            self._epoch += 1
