"""Runs a decoder in another process, so that its crash or hang is the failure of one file."""

import pickle
import signal
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from typing import Any

from palettedb.pictures.formats import LIBRARIES, require_library
from palettedb.pictures.processes import messages, pool
from palettedb.pictures.processes.messages import ALIVE, FAILED, ITEM, READY
from palettedb.pictures.processes.turns import Turn
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import PictureError
from palettedb_core.inputs import LongFile
from palettedb_core.progress import advance
from palettedb_core.signatures import VIDEO

_REASONS = ("unreadable", "empty", "not_a_picture", "unsupported_format", "damaged", "too_large")


class _GaveWay(Exception):
    """The file is to be decoded again when its turn comes."""


def isolated(
    function: Callable[..., Iterator[Any]], file: LongFile, *arguments: object
) -> Generator[Any, None, None]:
    """What a module-level generator `function(binary_file, *arguments)` yields in a decoder process.

    That is plain data and arrays, and must be the same on every run. The process stays only a little ahead,
    and is killed if this generator is closed or cancelled. Any failure is a PictureError without its subject.
    """
    require_library(file.kind)
    modules, job = (LIBRARIES[file.kind][0], function.__module__), pickle.dumps((function, arguments))
    turn, given = Turn(), 0

    def check() -> None:
        checkpoint()
        if turn.must_give_way():
            raise _GaveWay

    while True:
        with suppress(_GaveWay), turn, closing(_items(modules, file, job, check)) as items:
            for number, item in enumerate(items):
                if number == given:
                    given += 1
                    yield item
            return


def _items(
    modules: pool.Modules, file: LongFile, job: bytes, check: Callable[[], None]
) -> Generator[Any, None, None]:
    process, is_sound, reached = _begun(modules, file, job), False, 0
    try:
        _tell(file, 0)
        while (message := _next_message(process, file, check))[0] in (ITEM, ALIVE):
            tag, value = message
            if tag == ITEM:
                yield value
            else:
                _tell(file, reached := max(reached, value))
        is_sound = True
    finally:
        if is_sound:
            pool.keep(process)
        else:
            process.end()
    file.check_unchanged()
    if message[0] == FAILED:
        raise PictureError(*message[1])
    _tell(file, file.size)


def _tell(file: LongFile, position: int) -> None:
    if file.kind == VIDEO:  # a PDF is not read from its start to its end
        advance(file.title, "reading", position, file.size)


def _next_message(process: pool.Process, file: LongFile, check: Callable[[], None]) -> tuple[str, Any]:
    check()
    try:
        with suppress(EOFError, ValueError):
            match message := process.receive(check):
                case (messages.ITEM, _) | (messages.ALIVE, int()) | (messages.DONE, None):
                    return message[0], message[1]
                case (messages.FAILED, (str(cause), str(reason))) if reason in _REASONS:
                    return FAILED, (cause[:1000], reason)
        how = f"crashed ({_cause(process.end())}): it is damaged, or needs more memory than the limit"
    except TimeoutError:
        how = f"made no progress for {pool.SILENT_SECONDS:g} s"
    file.check_unchanged()
    raise PictureError(f"is a {file.kind} on which the decoder {how}", "damaged")


def _begun(modules: pool.Modules, file: LongFile, job: bytes) -> pool.Process:
    """A process that has taken the job. One that died while it idled is no fault of the file's."""
    while True:
        idle, is_ready = pool.take_idle(modules), False
        try:
            process = idle or pool.Process(modules)
        except OSError as error:
            raise _no_process(error.strerror) from None
        try:
            process.begin(file, job)
            is_ready = process.receive(checkpoint) == (READY, None)
        except (EOFError, OSError, ValueError):
            pass
        finally:
            status = 0 if is_ready else process.end()
        if is_ready:
            return process
        if not idle:
            raise _no_process(_cause(status))


def _no_process(cause: str | None) -> PictureError:
    return PictureError(f"cannot be read, since no decoder process would start ({cause})", "unreadable")


def _cause(status: int) -> str:
    return (status < 0 and signal.strsignal(-status)) or f"status {status}"
