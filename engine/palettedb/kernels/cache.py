"""Keeps compiled kernels on disk.

numba's own cache looks at a kernel's file alone, though the kernels and constants of other files are
compiled into it, and it fails for good on a cut file or a full disk. Here a file's name is a digest of all
that went into it, and any fault means compiling again.
"""

import fcntl
import hashlib
import logging
import os
import pickle
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np

from palettedb.kernels import helpers, targets
from palettedb.kernels.trust import UntrustedError, require_trusted

log = logging.getLogger("palettedb.kernels")

NOT_KEPT = "compiled kernels cannot be kept (%s); set NUMBA_CACHE_DIR to a writable folder of your own"
_NOT_USED = "compiled kernels in %s are not used, since another account can write to %s"
_UNFIT = "the kernels that came with palettedb need %s, so others are compiled"

SHIPPED = Path(__file__).with_name("shipped")  # only the wheel from `make wheel` has it
REQUIREMENTS = "requirements.txt"  # in that folder

_DIGEST_BYTES = 32
_OUTDATED_SECONDS = 7 * 24 * 3600  # two releases may share a folder during an upgrade
_PATIENCE_SECONDS = 30  # with another process that is compiling the same kernel, and may be stopped


def folders() -> list[Path]:
    """All are read, and the first that is writable is written. None is open to other accounts."""
    if (chosen := os.environ.get("NUMBA_CACHE_DIR")) and _may_use(folder := Path(chosen, "palettedb")):
        return [folder]
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return list(filter(_may_use, [Path(__file__).with_name("__pycache__"), Path(home, "palettedb")]))


def requirements() -> str:
    """The libraries whose kernels this process takes, as pip names them. numba heeds no patch of numpy."""
    return f"numba=={numba.__version__} numpy=={'.'.join(np.__version__.split('.')[:2])}.*"


def announce(kernel: str) -> None:
    """That it is about to be compiled, and why, if the installed wheel was to spare that."""
    with suppress(OSError, ValueError):
        if (needed := (SHIPPED / REQUIREMENTS).read_text().split()) != requirements().split():
            warn_once(_UNFIT, " and ".join(needed))
    log.info("compiling %s", kernel)


def _may_use(folder: Path) -> bool:
    """It may be missing, so each use checks again."""
    try:
        require_trusted(folder)
    except UntrustedError as error:
        warn_once(_NOT_USED, folder, error.filename)
        return False
    except OSError:
        pass
    return True


@cache
def warn_once(message: str, *arguments: object) -> None:
    log.warning(message, *arguments)


def _payload(file: Path) -> bytes | None:
    """The pickle in a file, unless that is missing or damaged, or another account could have written it."""
    try:
        require_trusted(file)
        content = file.read_bytes()
    except UntrustedError:
        warn_once(_NOT_USED, f"some files of {file.parent}", "them")
        return None
    except OSError:
        return None
    payload = content[_DIGEST_BYTES:]
    return payload if hashlib.sha256(payload).digest() == content[:_DIGEST_BYTES] else None


class KernelCache:
    """The files of one kernel: one for each list of argument types and each kind of processor."""

    def __init__(self, function: Callable[..., Any], source: str, is_inner: bool) -> None:
        self._kernel, self._is_inner = f"{function.__module__}.{function.__name__}", is_inner
        self._prefix = f"{self._kernel}-{source}-"

    def _file_name(self, signature: Any, target: targets.Target) -> str:
        tools = sys.implementation.cache_tag, requirements(), numba.config.BOUNDSCHECK
        key = repr((str(signature), self._is_inner, target, tools))
        return f"{self._prefix}{hashlib.sha256(key.encode()).hexdigest()[:16]}.nbc"

    def load(self, signature: Any) -> Any:
        places = [SHIPPED, *folders()] if os.path.isdir(SHIPPED) and _may_use(SHIPPED) else folders()
        for target in targets.usable():
            for folder in places:
                if payload := _payload(folder / self._file_name(signature, target)):
                    return pickle.loads(payload)
        return None

    @contextmanager
    def sole_compiler(self, signature: Any) -> Iterator[None]:
        """Waits for any other process that is compiling this, and gets help with the other kernels."""
        with ExitStack() as stack:
            for folder in folders():
                with suppress(OSError):
                    require_trusted(folder, create=True)
                    stack.enter_context(_locked(folder / f"{self._file_name(signature, targets.own())}.lock"))
                    helpers.start(folder)
                    break
            yield

    def announce(self) -> None:
        announce(self._kernel)

    def give_up(self, cause: str) -> None:
        warn_once(NOT_KEPT, f"{self._kernel}: {cause}")

    def save(self, signature: Any, payload: bytes) -> None:
        name = self._file_name(signature, targets.own())
        cause = "other accounts can write to every folder for them"
        for folder in folders():
            partial = folder / f"{self._prefix}{uuid.uuid4().hex}.partial"
            try:
                require_trusted(folder, create=True)
                partial.touch(0o644)
                partial.write_bytes(hashlib.sha256(payload).digest() + payload)
                partial.replace(folder / name)
                return self._remove_outdated(folder)
            except OSError as error:
                cause = f"{folder}: {error.strerror}"
                with suppress(OSError):
                    partial.unlink()
        warn_once(NOT_KEPT, cause)

    def _remove_outdated(self, folder: Path) -> None:
        for file in folder.glob(f"{self._kernel}-*"):
            with suppress(OSError):
                is_old = file.stat().st_mtime < time.time() - _OUTDATED_SECONDS
                if is_old and not file.name.startswith(self._prefix):
                    file.unlink()


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """It only saves work: two processes that compile one kernel make files that serve alike."""
    with helpers.lock_file(path) as file:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except (BlockingIOError, PermissionError):
                time.sleep(0.02)
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()
