"""Generators for decoder processes to run."""

import os
import signal
import socket
import sys
import time
from importlib import import_module

from palettedb_core.errors import PictureError


def echo(file, *values):
    yield from values


def pid(file):
    yield os.getpid()


def part(file, offset, size):
    file.seek(offset)
    yield file.read(size)


def count(file, stop, pause=0.0, size=0):
    for number in range(stop):
        yield number, os.getpid(), bytes(size)
        time.sleep(pause)


def crash(file):
    yield 1
    os.kill(os.getpid(), signal.SIGSEGV)


def hang(file):
    """As a loop in C does, it never lets Python run."""
    yield os.getpid()
    sum(range(10**15))


def read_slowly(file, seconds):
    for _ in range(round(seconds / 0.05)):
        time.sleep(0.05)
        file.read(1)
    yield "read"


def fail(file, how):
    yield 1
    if how == "memory":
        bytearray(2**33)
    raise PictureError("has only sound", "empty") if how == "clearly" else KeyError("moov")


def surroundings(file):
    for decoder in ("video.sampling", "pdf.rendering"):
        import_module(f"palettedb.pictures.{decoder}")
    descriptors = 0
    for descriptor in range(1024):
        try:
            os.fstat(descriptor)
            descriptors += 1
        except OSError:
            pass
    yield descriptors, [name for name, module in sys.modules.items() if module], list(os.environ)


def attempt(file, path):
    """Which of reading a file, writing one beside it, and making a socket are allowed."""
    for action in (lambda: open(path), lambda: open(path + ".new", "w"), socket.socket):  # noqa: SIM115
        try:
            action().close()
            yield True
        except PermissionError:
            yield False
