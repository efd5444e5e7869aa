"""A decoder process: it runs one module's generators, on one file after another."""

import fcntl
import os
import pickle
import socket
import sys
import time
from contextlib import suppress
from importlib import import_module
from typing import Any

from palettedb.pictures.processes import confinement
from palettedb.pictures.processes.messages import ALIVE, DONE, FAILED, ITEM, READY, send
from palettedb_core.errors import PictureError
from palettedb_core.inputs import LongFile

_PULSE_SECONDS = 0.2
_PASSES, _SPARE_BYTES = 8, 64 * 2**20  # a decoder that has read more than this is going round in circles


class _WatchedFile(LongFile):
    """To read it is a sign of life, since a long and still scene may give no item for minutes."""

    def __init__(self, descriptor: int, kind: str, channel: socket.socket) -> None:
        super().__init__(descriptor, kind)
        self._channel, self._read, self._said = channel, 0, time.monotonic()

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer)
        self._read += max(count, 512)
        is_due = time.monotonic() > self._said + _PULSE_SECONDS
        if is_due and self._read < _PASSES * self.size + _SPARE_BYTES:
            send(self._channel, ALIVE, min(self._read, self.tell()))  # an index at the end is read first
            self._said = time.monotonic()
        return count


def main(descriptor: str, memory: str, *modules: str) -> None:
    channel = socket.socket(fileno=int(descriptor))
    # Only the parent holds the other end of the input. On Linux, the signal at its end stops any hang.
    fcntl.fcntl(sys.stdin, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(sys.stdin, fcntl.F_SETFL, os.O_ASYNC)
    for module in modules:
        with suppress(ImportError):  # the first file will meet it again, and say so
            import_module(module)
    confinement.confine(int(memory))
    with channel.makefile("rb") as jobs:
        while descriptors := socket.recv_fds(channel, 1, 1)[1]:
            kind, job = pickle.load(jobs)
            send(channel, READY, None)
            with _WatchedFile(descriptors[0], kind, channel) as file:
                outcome = _run(job, file, channel)
            send(channel, *outcome)


def _run(job: bytes, file: LongFile, channel: socket.socket) -> tuple[str, object]:
    try:
        function, arguments = pickle.loads(job)
        for item in function(file, *arguments):
            send(channel, ITEM, item)
    except PictureError as error:
        return FAILED, (error.message, error.reason)
    except MemoryError:
        return FAILED, ("needs more memory to decode than the limit", "too_large")
    except Exception as error:
        cause = ascii(str(error).strip()[:200] or type(error).__name__)[1:-1]
        if isinstance(error, ImportError):
            return FAILED, (
                f"is a {file.kind}, whose decoder cannot be loaded: {cause}",
                "unsupported_format",
            )
        return FAILED, (f"is a damaged {file.kind}: {cause}", "damaged")
    return DONE, None
