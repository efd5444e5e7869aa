"""Starts decoder processes, keeps them for the next file, and ends them."""

import atexit
import fcntl
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from palettedb import forks
from palettedb.cores import cores
from palettedb.kernels.helpers import import_path
from palettedb.pictures.budget import decode_memory
from palettedb.pictures.processes import messages
from palettedb_core.inputs import LongFile

Modules: TypeAlias = tuple[str, ...]

POLL_SECONDS = 0.1
SILENT_SECONDS = 60.0
IDLE_SECONDS = 30.0
_LEAST_MEMORY = 512 * 2**20
_BUFFER_BYTES = 2 * 2**20
# The package is entered without running its __init__, which would load all of the engine. Nor may
# `forks` load LMDB.
_START = """
import importlib.util, sys
sys.modules["lmdb"] = None
sys.modules["palettedb"] = importlib.util.module_from_spec(importlib.util.find_spec("palettedb"))
from palettedb.pictures.processes.child import main
main(*sys.argv[1:])
"""
_KEPT_VARIABLES = ("PYTHON", "LD_", "DYLD_", "HOME")  # by their starts. Others may hold secrets


class Process:
    """A decoder process that has loaded `modules`. Its methods raise EOFError once it has died."""

    def __init__(self, modules: Modules) -> None:
        self.modules, self.idle_since = modules, 0.0
        memory = max(decode_memory(), _LEAST_MEMORY)
        variables = {name: value for name, value in os.environ.items() if name.startswith(_KEPT_VARIABLES)}
        variables |= {"PYTHONPATH": os.pathsep.join(import_path()), "OPENBLAS_NUM_THREADS": "1"}
        with forks.postponed():  # a child would keep the ends that are about to be closed
            self._channel, end = socket.socketpair()
            # Past the standard streams' numbers, which are free in a daemon that has closed those.
            with end, socket.socket(fileno=fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 3)) as theirs:
                with suppress(OSError):
                    theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
                theirs.setblocking(True)
                self._popen = subprocess.Popen(
                    [_python(), "-P", "-c", _START, str(theirs.fileno()), str(memory), *modules],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    env=variables | {"PALETTEDB_CORES": str(cores())},
                    cwd="/",
                    start_new_session=True,  # Ctrl-C is for the parent to act on
                )
            _all.add(self)

    def begin(self, file: LongFile, job: bytes) -> None:
        self._channel.settimeout(SILENT_SECONDS)
        try:
            socket.send_fds(self._channel, [b"\0"], [file.fileno()])
            self._channel.sendall(pickle.dumps((file.kind, job)))
        except ConnectionError:
            raise EOFError from None
        self._channel.settimeout(POLL_SECONDS)

    def receive(self, while_waiting: Callable[[], None]) -> Any:
        """Its next message. Polls are counted, not the clock, so that a host that slept loses no file."""
        polls = SILENT_SECONDS / POLL_SECONDS

        def fill(buffer: memoryview) -> None:
            nonlocal polls
            while buffer:
                try:
                    count = self._channel.recv_into(buffer)
                except ConnectionError:
                    count = 0
                except TimeoutError:
                    while_waiting()
                    if (polls := polls - 1) <= 0:
                        raise
                    continue
                if not count:
                    raise EOFError
                buffer = buffer[count:]

        return messages.receive(fill)

    def end(self) -> int:
        """Returns its status, which is a signal's number less than zero."""
        self._popen.kill()
        self._close()
        with suppress(subprocess.TimeoutExpired):  # it is stuck on a disk
            self._popen.wait(5)
        return self._popen.returncode or 0

    def disown(self) -> None:
        """In a fork of its parent, which must neither use it, nor end it, nor keep it alive."""
        self._popen.returncode = 0
        self._close()

    def _close(self) -> None:
        assert self._popen.stdin
        self._channel.close()
        self._popen.stdin.close()
        _all.discard(self)


_all: set[Process] = set()
_idle: list[Process] = []  # the longest idle first
_lock = threading.Lock()
_is_swept = False


def _python() -> str:
    """A program that embeds Python, as uWSGI does, names itself as the executable."""
    beside = Path(sys.exec_prefix, "bin", "python{}.{}".format(*sys.version_info))
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    return sys.executable if is_python or not beside.exists() else str(beside)


def take_idle(modules: Modules) -> Process | None:
    with _lock:
        if found := next((each for each in reversed(_idle) if each.modules == modules), None):
            _idle.remove(found)
        return found


def keep(process: Process) -> None:
    """For the next file, until it has idled too long or too many others idle."""
    global _is_swept
    with _lock:
        process.idle_since = time.monotonic()
        _idle.append(process)
        spare = _idle.pop(0) if len(_idle) > cores() + 1 else None
        if not _is_swept:
            with suppress(RuntimeError):  # the interpreter is ending
                threading.Thread(target=_sweep, name="palettedb-decoders", daemon=True).start()
                _is_swept = True
    if spare:
        spare.end()


def _sweep() -> None:
    global _is_swept
    while True:
        with _lock:
            if not _idle:
                _is_swept = False
                return
            left = _idle[0].idle_since + IDLE_SECONDS - time.monotonic()
            stale = _idle.pop(0) if left <= 0 else None
        if stale:
            stale.end()
        else:
            time.sleep(min(left, 1))


@atexit.register
def end_idle() -> None:
    with _lock:
        stale, _idle[:] = _idle[:], []
    for process in stale:
        process.end()


def _in_child() -> None:
    global _lock, _is_swept
    _lock, _is_swept = threading.Lock(), False
    _idle.clear()
    for process in list(_all):
        process.disown()


os.register_at_fork(after_in_child=_in_child)
