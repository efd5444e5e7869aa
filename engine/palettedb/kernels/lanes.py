"""Vectors of 16 float32, for use inside kernels only.

The compiler's own vector loops suit long arrays. On a thumbnail's rows, their checks for overlap and their
scalar ends take most of the time.

Lanes and numbers mix under + - * and /. A comparison gives an integer with a bit for each lane.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from palettedb.kernels.compiling import Array, Deferred

Lanes: TypeAlias = Any
WIDTH = 16


def _intrinsic(name: str) -> Deferred:
    def make() -> Any:
        from numba.extending import intrinsic

        from palettedb.kernels import lane_code

        return intrinsic(getattr(lane_code, name))

    return Deferred(make)


# These take a C-ordered array, a flat index, and how many items are left. Lanes past those are 0.
load: Callable[[Array, Any, Any], Lanes] = _intrinsic("load")
store: Callable[[Array, Any, Any, Lanes], None] = _intrinsic("store")
# An array's items at some flat indexes, and the items after those.
neighbours: Callable[[Array, Lanes], tuple[Lanes, Lanes]] = _intrinsic("neighbours")
# Of three vectors in a row: the sums of the lanes 1, 2, 3 and 4 places either side of the middle one's.
flanks: Callable[[Lanes, Lanes, Lanes], tuple[Lanes, Lanes, Lanes, Lanes]] = _intrinsic("flanks")
# Copies 16 x 16 items from a flat index of one 2-D array to that of another, with rows as columns.
transpose_block: Callable[[Array, Any, Array, Any], None] = _intrinsic("transpose_block")
spread: Callable[[Any], Lanes] = _intrinsic("spread")
where: Callable[[Any, Lanes, Lanes], Lanes] = _intrinsic("where")
# Each gives its second argument if either is NaN.
larger: Callable[[Lanes, Lanes], Lanes] = _intrinsic("larger")
smaller: Callable[[Lanes, Lanes], Lanes] = _intrinsic("smaller")
absolute: Callable[[Lanes], Lanes] = _intrinsic("absolute")
floor: Callable[[Lanes], Lanes] = _intrinsic("floor")
root: Callable[[Lanes], Lanes] = _intrinsic("root")
summed: Callable[[Lanes], Any] = _intrinsic("summed")
