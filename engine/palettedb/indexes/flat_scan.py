"""A flat scan of the int8 vectors that a few rows of each segment have."""

import numpy as np

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.intrinsics import carray, pointer, squared_distance


@kernel
def rows_within(vectors: Array, rows: Array, starts: Array, queries: Array, farthest: int) -> Array:
    """`squared distance << 32 | position` of the listed rows that are so near to any query."""
    (count, dims), total = queries.shape, 0
    for segment in range(len(rows)):
        total += rows[segment, 1]
    keys, size, first_query = np.empty(total + 1, np.int64), 0, np.int64(queries.ctypes.data)
    for segment in range(len(rows)):
        listed = carray(pointer(rows[segment, 0]), rows[segment, 1], np.uint16)
        for i in range(len(listed)):
            least = farthest + 1
            for query in range(count):
                least = min(
                    least, squared_distance(vectors[segment, 0] + i * dims, first_query + query * dims, dims)
                )
            keys[size] = least << 32 | starts[segment] + listed[i]
            size += least <= farthest
    return keys[:size]
