"""Compiles with `numba.njit` and its own cache, for a numba that `dispatcher.py` was not tested with."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np

from palettedb import forks
from palettedb.kernels import cache
from palettedb.kernels.trust import UntrustedError, require_trusted

_PUBLIC_OPTIONS = ("nogil", "error_model", "fastmath")  # the others only make a kernel quicker


def compiled(function: Callable[..., Any], source: str, is_inner: bool, **options: Any) -> Any:
    """Takes the arguments of `Dispatcher`. An inner kernel is kept only as a part of its callers."""
    public = {"fastmath": False} | {name: options[name] for name in _PUBLIC_OPTIONS if name in options}
    # numba looks at a kernel's own file alone. It names the cache after the function, so that says the rest.
    key = repr((source, np.__version__, numba.config.BOUNDSCHECK))
    function.__qualname__ = f"{function.__name__}_{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    return numba.njit(**public)(function) if is_inner else _Cached(function, public)


class _Cached:
    """A kernel for calls from Python. It does without a cache that is unsafe, damaged or full."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._kernel = self._uncached = numba.njit(**options)(function)
        self._pattern = f"*.{function.__qualname__}-*"
        is_on_disk = False
        try:
            cached = numba.njit(cache=True, **options)(function)
            self._folder = Path(cached.stats.cache_path)
            files = list(self._folder.glob(self._pattern))
            for path in (self._folder, *files):  # they are pickles
                require_trusted(path)
            self._kernel, is_on_disk = cached, bool(files)
        except UntrustedError:
            cache.warn_once(cache.NOT_KEPT, "another account can write where numba keeps them")
        except (OSError, RuntimeError):
            cache.warn_once(cache.NOT_KEPT, "numba has no folder for them")
        if not is_on_disk:
            cache.announce(f"{function.__module__}.{function.__name__}")

    def __call__(self, *arguments: Any) -> Any:
        with forks.postponed():  # any call may compile
            try:
                return self._kernel(*arguments)
            except OSError as error:  # a kernel raises none of these itself
                cache.warn_once(cache.NOT_KEPT, error.strerror)
            except (EOFError, pickle.PickleError):
                for file in self._folder.glob(self._pattern):
                    with suppress(OSError):
                        file.unlink()
            self._kernel = self._uncached
            return self._kernel(*arguments)
