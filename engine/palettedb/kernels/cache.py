"""Keeps compiled kernels on disk.

numba's own cache looks at a kernel's file alone, though the kernels and constants of other files are
compiled into it, and it fails for good on a cut file or a full disk. Here a file's name is a digest of all
that went into it, and any fault means compiling again.
"""

import hashlib
import logging
import os
import pickle
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

log = logging.getLogger("palettedb.kernels")

_DIGEST_BYTES = 32
_OUTDATED_SECONDS = 7 * 24 * 3600  # two releases may share a folder during an upgrade


def cached_dispatcher(function: Callable[..., Any], source: str, **options: Any) -> Any:
    dispatcher = numba.njit(function, **options)
    dispatcher._cache = _KernelCache(function, source)
    return dispatcher


def folders() -> list[Path]:
    """All are read, and the first that is writable is written."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "palettedb")]
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [Path(__file__).with_name("__pycache__"), Path(home, "palettedb")]


@cache
def _warn_once(cause: str) -> None:
    log.warning("compiled kernels cannot be kept (%s); set NUMBA_CACHE_DIR to a writable folder", cause)


class _KernelCache(NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], source: str) -> None:
        self._kernel = f"{function.__module__}.{function.__name__}"
        self._prefix = f"{self._kernel}-{source}-"

    def _file_name(self, signature: Any, codegen: Any) -> str:
        tools = sys.implementation.cache_tag, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
        key = repr((str(signature), codegen.magic_tuple(), tools))
        return f"{self._prefix}{hashlib.sha256(key.encode()).hexdigest()[:16]}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        name = self._file_name(signature, context.codegen())
        for folder in folders():
            with suppress(OSError):
                content = (folder / name).read_bytes()
                if hashlib.sha256(payload := content[_DIGEST_BYTES:]).digest() == content[:_DIGEST_BYTES]:
                    return CompileResult._rebuild(context, *pickle.loads(payload))
        log.info("compiling %s", self._kernel)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # it holds addresses of this process
            return _warn_once(f"{self._kernel} refers to a large global")
        payload, name = dumps(result._reduce()), self._file_name(signature, result.codegen)
        for folder in folders():
            partial = folder / f"{uuid.uuid4().hex}.partial"
            try:
                folder.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(hashlib.sha256(payload).digest() + payload)
                partial.replace(folder / name)
                return self._remove_outdated(folder)
            except OSError as error:
                cause = f"{folder}: {error.strerror}"
                with suppress(OSError):
                    partial.unlink()
        _warn_once(cause)

    def _remove_outdated(self, folder: Path) -> None:
        for file in folder.glob(f"{self._kernel}-*.nbc"):
            with suppress(OSError):
                is_old = file.stat().st_mtime < time.time() - _OUTDATED_SECONDS
                if is_old and not file.name.startswith(self._prefix):
                    file.unlink()
