"""Declares kernels. numba is imported at the first call of one, so any module may be imported freely."""

import threading
from collections.abc import Callable
from functools import update_wrapper
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

from numpy.typing import NDArray

from palettedb.kernels.sources import source_key

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise, but infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_making = threading.RLock()


class Deferred:
    """Stands for one of numba's objects until that is needed."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make, self._made = make, None

    def made(self) -> Any:
        with _making:
            self._made = self._made or self._make()
            return self._made

    def __call__(self, *arguments: Any) -> Any:
        return (self._made or self.made())(*arguments)


def _deferred(function: Function, **options: Any) -> Function:
    # Read at import: by the first call, an upgrade may have replaced the files of the code that is running.
    source = source_key(Path(function.__code__.co_filename))

    def make() -> Any:
        from palettedb.kernels.cache import cached_dispatcher

        # The compiler reads a kernel's callees from its module, so they must be real by then.
        scope = function.__globals__
        for name, value in list(scope.items()):
            if isinstance(value, Deferred) and name in _names_in(function.__code__):
                scope[name] = value.made()
        return cached_dispatcher(
            function, source, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options
        )

    return cast(Function, update_wrapper(Deferred(make), function))


def _names_in(code: Any) -> set[str]:
    inner = (_names_in(constant) for constant in code.co_consts if hasattr(constant, "co_names"))
    return set(code.co_names).union(*inner)


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the GIL. Call other kernels by bare names."""
    return _deferred(function, fastmath=_FAST_MATH)


def strict_kernel(function: Function) -> Function:
    """A kernel that rounds exactly as written, for results that must not depend on the call site."""
    return _deferred(function)
