"""Proposes the pairs that may be `same`. Only layouts are shuffled, by a coarse key and its neighbours."""

import math
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.linalg import hadamard

from palettedb.indexes.view import Segments, View
from palettedb.kernels.compiling import Array
from palettedb.kernels.segments import SEGMENT_ROWS
from palettedb.methods.copies.features.layout import FREQUENCIES
from palettedb.methods.copies.pairs import near_same, shortlist_arrays
from palettedb_core.relations import SAME
from palettedb_ray import graph, stages
from palettedb_ray.census import Census
from palettedb_ray.described import LAYOUT
from palettedb_ray.stages import PART, Dataset, Table

BUCKET_ROWS = 16_384
# Whole numbers, so that every machine gives one key. A code's product with one has a deviation of about 250.
_DIRECTIONS = hadamard(FREQUENCIES**2)[1:].T.astype(np.int32)
_REACH = 96  # a neighbouring bucket is searched if it is no further than this
_DOUBTFUL_BITS, _MOST_PROBES = 5, 8
_ROW_BYTES = LAYOUT.itemsize + 24


def proposed(light: Dataset, census: Census) -> Array:
    """(pair, 2): the key of a file, and that of one which may be `same`."""
    bits = math.ceil(math.log2(max(census.frames / BUCKET_ROWS, 1)))
    probes = stages.mapped(light, _bucketed, census, bits)
    size = census.frames * _ROW_BYTES * min(1 + bits / 2, _MOST_PROBES)
    return graph.rows_in(stages.shuffled(probes, 2**bits, size, _neighbours))


def buckets_of(codes: Array, bits: int) -> Array:
    """(code, probe): each code's own bucket, then those that a resave may have fallen into, and then -1."""
    products = codes.astype(np.int32) @ _DIRECTIONS[:, :bits]
    own = (products > 0) @ (1 << np.arange(bits))
    doubtful = np.argsort(np.abs(products), axis=1, kind="stable")[:, :_DOUBTFUL_BITS]
    flips = np.arange(2 ** doubtful.shape[1])[None] >> np.arange(doubtful.shape[1])[:, None] & 1
    distances = np.take_along_axis(products, doubtful, 1) ** 2 @ flips
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :_MOST_PROBES]
    buckets = np.take_along_axis(own[:, None] ^ ((1 << doubtful) @ flips), nearest, 1)
    return np.where(np.take_along_axis(distances, nearest, 1) <= _REACH**2, buckets, -1)


def _bucketed(table: Table, census: Census, bits: int) -> Table:
    table = census.searched(table)
    layouts = np.frombuffer(b"".join(table["layouts"].to_pylist()), LAYOUT)
    keys = table["key"].to_numpy().repeat(pc.binary_length(table["layouts"]).to_numpy() // LAYOUT.itemsize)
    buckets, asks = buckets_of(layouts["copies.frame"], bits), census.asks(keys)
    buckets[~asks, 1:] = -1
    rows, probes = np.nonzero(buckets >= 0)
    packed = pa.array(layouts[rows].view(f"V{LAYOUT.itemsize}").tolist(), pa.binary())
    return pa.table(
        {
            PART: buckets[rows, probes],
            "key": keys[rows],
            "layout": packed,
            "is_own": probes == 0,
            "asks": asks[rows],
        }
    )


def _neighbours(table: Table) -> Table:
    table = table.group_by(table.column_names, use_threads=False).aggregate([])
    table = table.sort_by([("key", "ascending"), ("layout", "ascending")])
    layouts, keys = np.frombuffer(b"".join(table["layout"].to_pylist()), LAYOUT), table["key"].to_numpy()
    is_own, asks = table["is_own"].to_numpy(), table["asks"].to_numpy()
    if not (is_own.any() and asks.any()):
        return graph.as_table([])
    index, own_keys = _index(layouts[is_own]), keys[is_own]
    asked = zip(
        keys[asks].tolist(), layouts["copies.frame"][asks], layouts["size.pixels"][asks].tolist(), strict=True
    )
    return graph.as_table((key, own_keys[near_same(index, code, *size)]) for key, code, size in asked)


def _index(layouts: Array) -> View:
    parts = [layouts[start:end] for start, end in pairwise([*range(0, len(layouts), SEGMENT_ROWS), None])]
    arrays = [shortlist_arrays(lambda name, part=part: part[name].copy(), SAME) for part in parts]  # type: ignore[misc]
    return View.whole(Segments(arrays, list(map(len, parts))))
