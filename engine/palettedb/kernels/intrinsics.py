"""The few machine operations that numba does not expose, for use inside kernels only."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

from palettedb.kernels.compiling import Array, Deferred, intrinsic


def _code() -> ModuleType:
    from palettedb.kernels import machine_code

    return machine_code


# `carray(pointer(address), shape, dtype)` views stored bytes in place.
carray: Callable[..., Array] = Deferred(lambda: import_module("numba").carray)
pointer: Callable[[Any], Any] = intrinsic(_code, "pointer")
popcount: Callable[[Any], int] = intrinsic(_code, "popcount")
prefetch: Callable[[Any], None] = intrinsic(_code, "prefetch")
# Lets a kernel's loops use 512-bit registers, which the compiler avoids on Intel's processors.
prefer_wide_vectors: Callable[[], None] = intrinsic(_code, "prefer_wide_vectors")
# The sum of (a - b)² over the int8 vectors at two addresses.
squared_distance: Callable[[Any, Any, int], int] = intrinsic(_code, "squared_distance")
# A bit for each of SIGNATURE_LANES uint32 at an address, set if it lies within a distance of a signature. A
# differing bit counts once if it is in the low half of a mask, and twice more if it is in the high half.
near_signatures: Callable[[Any, Any, Any, int], Any] = intrinsic(_code, "near_signatures")
