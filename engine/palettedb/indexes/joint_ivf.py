"""A joint index's IVF, in two levels: *regions* of the space, each with cells of its own.

Under a feature's `name` it stores:

    name.regions   int8 (region, dims)   their centres. A crowded one is listed several times
    name.firsts    int32 (region + 1)    the first cell of each
    name.centres   int8 (cell, dims)
    name.cells     int32 (cell, 3)       its chunk, its first entry there, and its size
    name.vectors   int8 (entry, dims)    in chunks
    name.entries   uint32 (entry)        in chunks: the member and the row of each
"""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from palettedb.indexes.clustering import cluster
from palettedb.indexes.ivf_kernels import assign
from palettedb.indexes.joint_ivf_kernels import gather_ranks, read_joint_cells
from palettedb.indexes.view import Joint
from palettedb.kernels.compiling import Array
from palettedb_storage import Members

CELL_ROWS = 64  # a page of memory
_OPENED = 32  # cells are ranked for each that is read
_SAMPLE = 100  # vectors for each region
_REGION_STRIDES, _CELL_STRIDES = (3, 2, 1, 1, 1), (5, 3, 2)
_REGION_ROWS = 32_768  # at most
_CHUNK_BYTES, _BATCH_BYTES = 3 * 2**20, 2**25  # about
_PARTS = ("regions", "firsts", "centres", "cells", "vectors", "entries")


def join(name: str, members: Members, strides: Sequence[int] = _CELL_STRIDES) -> Iterator[tuple[str, Array]]:
    """From the arrays that `ivf.build` gave each member. It gives nothing if they list no row."""
    numbers = range(len(members.rows))
    listed = [len(members.read(n, f"{name}.rows")) for n in numbers]
    if not (total := sum(listed)):
        return
    count = math.isqrt(total // CELL_ROWS) + 1
    stride = total // (count * _SAMPLE) + 1
    sample = np.concatenate([members.read(n, f"{name}.vectors")[::stride].copy() for n in numbers])
    regions = cluster(sample, count, _REGION_STRIDES)[0]
    width = regions.shape[1]
    region_of, sizes = [np.empty(rows, np.uint16) for rows in listed], np.zeros(len(regions), np.int64)
    for n in numbers:
        assign(members.read(n, f"{name}.vectors"), regions, 1, region_of[n])
        sizes += np.bincount(region_of[n], minlength=len(regions))
    ranks = np.cumsum(sizes) - sizes
    pieces = [
        (region, start, min(start + _REGION_ROWS, first + size))
        for region, (first, size) in enumerate(zip(ranks.tolist(), sizes.tolist(), strict=True))
        for start in range(first, first + size, _REGION_ROWS)
    ]
    centres, cells, chunk = [], [], 0
    for batch in _grouped(pieces, _BATCH_BYTES // width):
        low, high = batch[0][1], batch[-1][2]
        vectors, rows = np.empty((high - low, width), np.int8), np.empty(high - low, np.uint32)
        next_ranks = ranks - low
        for n in numbers:
            own = members.read(n, f"{name}.vectors"), members.read(n, f"{name}.rows")
            gather_ranks(*own, n, region_of[n], next_ranks, vectors, rows)
        for together in _grouped(batch, _CHUNK_BYTES // width):
            order = []
            for _, start, stop in together:
                wanted = (stop - start) // CELL_ROWS + 1
                own_centres, cell_of = cluster(vectors[start - low : stop - low], wanted, strides)
                counts = np.bincount(cell_of)
                firsts = start - together[0][1] + np.cumsum(counts) - counts
                centres.append(own_centres)
                cells.append(np.column_stack([np.full(len(counts), chunk), firsts, counts]).astype(np.int32))
                order.append(start - low + np.argsort(cell_of, kind="stable"))
            yield f"{name}.vectors", vectors[np.concatenate(order)]
            yield f"{name}.entries", rows[np.concatenate(order)]
            chunk += 1
    yield f"{name}.regions", regions[[region for region, _, _ in pieces]]
    yield f"{name}.firsts", np.cumsum([0, *map(len, centres)], dtype=np.int32)
    yield f"{name}.centres", np.concatenate(centres)
    yield f"{name}.cells", np.concatenate(cells)


def _grouped(pieces: list[tuple[int, int, int]], rows: int) -> Iterator[list[tuple[int, int, int]]]:
    return (list(group) for _, group in groupby(pieces, lambda piece: piece[1] // rows))


def nearest(
    joint: Joint,
    name: str,
    allowed: Array,
    share: float,
    is_sparse: bool,
    queries: Array,
    count: int,
    budget: int,
) -> Array:
    """Ascending `distance << 32 | position`, where a `share` of the rows is `allowed`."""
    regions, firsts, centres, cells, vectors, rows = (joint.table(f"{name}.{part}") for part in _PARTS)
    tables, wanted = (
        (regions, firsts, centres, cells, vectors, rows),
        int(max(budget, count) / share) // CELL_ROWS + 1,
    )
    while True:
        keys, is_enough = read_joint_cells(
            tables, joint.extents, allowed, is_sparse, queries, count, budget, wanted, _OPENED * wanted
        )
        if is_enough:
            return keys
        wanted *= 4  # a filter has emptied the near cells
