"""Vectors of 16 float32, for use inside kernels only.

The compiler's own vector loops suit long arrays. On a thumbnail's rows, their checks for overlap and their
scalar ends take most of the time.

Lanes and numbers mix under + - * and /. A comparison gives an integer with a bit for each lane.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeAlias

from palettedb.kernels.compiling import Array, intrinsic
from palettedb.kernels.widths import FLOAT_LANES

Lanes: TypeAlias = Any
WIDTH = FLOAT_LANES


def _code() -> ModuleType:
    from palettedb.kernels import lane_code

    return lane_code


# These take a C-ordered array, a flat index, and how many items are left. Lanes past those are 0.
load: Callable[[Array, Any, Any], Lanes] = intrinsic(_code, "load")
store: Callable[[Array, Any, Any, Lanes], None] = intrinsic(_code, "store")
# An array's items at some flat indexes, and the items after those.
neighbours: Callable[[Array, Lanes], tuple[Lanes, Lanes]] = intrinsic(_code, "neighbours")
# Of three vectors in a row: the sums of the lanes 1, 2, 3 and 4 places either side of the middle one's.
flanks: Callable[[Lanes, Lanes, Lanes], tuple[Lanes, Lanes, Lanes, Lanes]] = intrinsic(_code, "flanks")
# Copies 16 x 16 items from a flat index of one 2-D array to that of another, with rows as columns.
transpose_block: Callable[[Array, Any, Array, Any], None] = intrinsic(_code, "transpose_block")
spread: Callable[[Any], Lanes] = intrinsic(_code, "spread")
where: Callable[[Any, Lanes, Lanes], Lanes] = intrinsic(_code, "where")
# Each gives its second argument if either is NaN.
larger: Callable[[Lanes, Lanes], Lanes] = intrinsic(_code, "larger")
smaller: Callable[[Lanes, Lanes], Lanes] = intrinsic(_code, "smaller")
absolute: Callable[[Lanes], Lanes] = intrinsic(_code, "absolute")
floor: Callable[[Lanes], Lanes] = intrinsic(_code, "floor")
root: Callable[[Lanes], Lanes] = intrinsic(_code, "root")
summed: Callable[[Lanes], Any] = intrinsic(_code, "summed")
