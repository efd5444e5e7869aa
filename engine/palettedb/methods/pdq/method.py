"""The `pdq` method: every hash within Meta's usual distance of the query's, nearest first."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.base import USUAL, Found, Method, QueryFrame, Weights, best
from palettedb.methods.copies.verification.judgement import EDITED_SCORES, LOOKALIKE_SCALE
from palettedb.methods.pdq.feature import PDQ_FEATURE, folded, other_hashes
from palettedb.methods.pdq.hashes import GOOD_QUALITY
from palettedb.methods.pdq.kernels import rows_within
from palettedb_core.options import QueryOptions
from palettedb_core.relations import EDITED

MAX_DISTANCE = 31


class PdqMethod(Method):
    """A match is `edited`, or a lookalike if either hash is of low quality."""

    name = "pdq"
    needs = ("pdq",)

    def search(
        self, query: QueryFrame, view: View, k: int, weights: Weights, options: QueryOptions = USUAL
    ) -> list[Found]:
        rows = [query.described(PDQ_FEATURE), *other_hashes(query.picture)]
        positions, scores = map(np.concatenate, zip(*(_matches(row, view) for row in rows), strict=True))
        if len(rows) > 1:
            order = np.argsort(-scores)
            positions, firsts = np.unique(positions[order], return_index=True)
            scores = scores[order[firsts]]
        found = best(positions, scores, k)
        return [replace(hit, relation=EDITED) if hit.score >= EDITED_SCORES[0] else hit for hit in found]


def _matches(row: Mapping[str, Array], view: View) -> tuple[Array, Array]:
    """The allowed positions within MAX_DISTANCE of a row's hash, and their scores."""
    segments, bits = view.segments, np.array(row["pdq.hash"])  # a stored one is read-only, and unaligned
    tables = segments.table("pdq.folds"), segments.table("pdq.hash")
    fold, words = folded(bits[None]).reshape(-1), bits.view(np.uint64)
    keys = rows_within(*tables, segments.starts, view.allowed, fold, words, MAX_DISTANCE)
    positions, nearness = keys & 0xFFFFFFFF, 1 - (keys >> 32) / (MAX_DISTANCE + 1)
    is_good = np.minimum(segments.gather("pdq.quality", positions), row["pdq.quality"]) >= GOOD_QUALITY
    low, high = EDITED_SCORES
    return positions, np.where(is_good, low + nearness * (high - low), nearness * LOOKALIKE_SCALE)


PDQ = PdqMethod()
