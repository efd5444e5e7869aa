"""The few machine operations that numba does not expose, for use inside kernels only."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from palettedb.kernels.compiling import Array, Deferred

LANES = 32  # the length of a vector for `squared_distance` must be a multiple of this
SIGNATURE_LANES = 16


def _intrinsic(name: str) -> Deferred:
    def make() -> Any:
        from numba.extending import intrinsic

        from palettedb.kernels import machine_code

        return intrinsic(getattr(machine_code, name))

    return Deferred(make)


# `carray(pointer(address), shape, dtype)` views stored bytes in place.
carray: Callable[..., Array] = Deferred(lambda: import_module("numba").carray)
pointer: Callable[[Any], Any] = _intrinsic("pointer")
popcount: Callable[[Any], int] = _intrinsic("popcount")
prefetch: Callable[[Any], None] = _intrinsic("prefetch")
# Lets a kernel's loops use 512-bit registers, which the compiler avoids on Intel's processors.
prefer_wide_vectors: Callable[[], None] = _intrinsic("prefer_wide_vectors")
# The sum of (a - b)² over the int8 vectors at two addresses.
squared_distance: Callable[[Any, Any, int], int] = _intrinsic("squared_distance")
# A bit for each of SIGNATURE_LANES uint32 at an address, set if it lies within a distance of a signature. A
# differing bit counts once if it is in the low half of a mask, and twice more if it is in the high half.
near_signatures: Callable[[Any, Any, Any, int], Any] = _intrinsic("near_signatures")
