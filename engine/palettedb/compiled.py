"""How kernels are compiled, and the few machine operations that numba does not expose."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise, but infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(function, cache=True, **options))
    except RuntimeError:  # no folder is writable, as in a read-only container
        return cast(Function, numba.njit(function, **options))


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the GIL."""
    return _compile(function, fastmath=_FAST_MATH)


def strict_kernel(function: Function) -> Function:
    """A kernel that rounds exactly as written, for results that must not depend on the call site."""
    return _compile(function)


def _pointer(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], cgutils.voidptr_t)

    return types.voidptr(types.int64), emit


def _popcount(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), emit


def _prefetch(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(32)
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        call = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        builder.call(call, [builder.inttoptr(arguments[0], cgutils.voidptr_t), word(0), word(3), word(1)])
        return context.get_dummy_value()

    return types.void(types.int64), emit


# For use inside kernels only. `carray(pointer(address), shape, dtype)` views stored bytes in place.
pointer: Callable[[Any], Any] = intrinsic(_pointer)
popcount: Callable[[Any], int] = intrinsic(_popcount)
prefetch: Callable[[Any], None] = intrinsic(_prefetch)
carray: Callable[..., Array] = numba.carray
