"""Declares kernels. numba is imported at the first call of one, so any module may be imported freely."""

import threading
from collections.abc import Callable
from functools import partial, update_wrapper
from importlib import import_module
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeAlias, TypeVar, cast

from numpy.typing import NDArray

from palettedb import forks
from palettedb.kernels.numba_version import is_tested
from palettedb.kernels.sources import source_key

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise, but infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_OPTIONS = {"nogil": True, "error_model": "numpy"}
_making = threading.RLock()


class Deferred:
    """Stands for one of numba's objects until that is needed."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make, self._made = make, None

    def made(self) -> Any:
        with forks.postponed(), _making:
            self._made = self._made or self._make()
            return self._made

    def for_kernels(self) -> Any:
        return self.made()

    def __call__(self, *arguments: Any) -> Any:
        return (self._made or self.made())(*arguments)


class Kernel(Deferred):
    """Compiled once for calls from Python, and once for calls from other kernels, as either is needed."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        # Read at import: by the first call, an upgrade may have replaced the running code's files.
        source = source_key(Path(function.__code__.co_filename))

        def make(is_inner: bool) -> Any:
            return _compiler()(_with_callees(function), source, is_inner, **_OPTIONS, **options)

        super().__init__(partial(make, False))
        self._inner = Deferred(partial(make, True))
        update_wrapper(self, function)

    def for_kernels(self) -> Any:
        return self._inner.made()


def _compiler() -> Callable[..., Any]:
    if is_tested():
        from palettedb.kernels.dispatcher import Dispatcher

        return Dispatcher
    from palettedb.kernels.plain_njit import compiled

    return compiled


def intrinsic(code: Callable[[], ModuleType], name: str) -> Deferred:
    """Stands for the function of that name in a module that emits LLVM's code, which `code` imports."""
    return Deferred(lambda: import_module("numba.extending").intrinsic(getattr(code(), name)))


def _with_callees(function: Callable[..., Any]) -> Callable[..., Any]:
    """The compiler reads a kernel's callees from its globals, so they must be real there."""
    scope = dict(function.__globals__)
    for name in _names_in(function.__code__):
        if isinstance(value := scope.get(name), Deferred):
            scope[name] = value.for_kernels()
    return FunctionType(function.__code__, scope)


def _names_in(code: Any) -> set[str]:
    inner = (_names_in(constant) for constant in code.co_consts if hasattr(constant, "co_names"))
    return set(code.co_names).union(*inner)


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the GIL. Call other kernels by bare names."""
    return cast(Function, Kernel(function, fastmath=_FAST_MATH))


def borrowing_kernel(function: Function) -> Function:
    """One that makes and returns no array. It counts no references, which in a hot loop is most of a call."""
    return cast(Function, Kernel(function, fastmath=_FAST_MATH, _nrt=False))


def inlined_kernel(function: Function) -> Function:
    """A borrowing one that the compiler would think too long to copy into the hot loop that calls it."""
    return cast(Function, Kernel(function, fastmath=_FAST_MATH, _nrt=False, forceinline=True))


def strict_kernel(function: Function) -> Function:
    """A kernel that rounds exactly as written, for results that must not depend on the call site."""
    return cast(Function, Kernel(function))
