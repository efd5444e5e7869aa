"""The `pdq` method: every hash within Meta's usual distance of the query's, nearest first."""

from dataclasses import replace

import numpy as np

from palettedb.indexes.view import View
from palettedb.methods.base import USUAL, Found, Method, QueryFrame, Weights, best
from palettedb.methods.copies.verification.judgement import EDITED_SCORES, LOOKALIKE_SCALE
from palettedb.methods.pdq.feature import PDQ_FEATURE, folded
from palettedb.methods.pdq.hashes import GOOD_QUALITY
from palettedb.methods.pdq.kernels import rows_within
from palettedb_core.options import QueryOptions
from palettedb_core.relations import EDITED

MAX_DISTANCE = 31


class PdqMethod(Method):
    """A match is `edited`, or a lookalike if either hash is of low quality."""

    name = "pdq"

    def search(
        self, query: QueryFrame, view: View, k: int, weights: Weights, options: QueryOptions = USUAL
    ) -> list[Found]:
        row, segments = query.described(PDQ_FEATURE), view.segments
        bits = np.array(row["pdq.hash"])  # a stored one is read-only, and may not be aligned
        tables = segments.table("pdq.folds"), segments.table("pdq.hash")
        fold, words = folded(bits[None]).reshape(-1), bits.view(np.uint64)
        keys = rows_within(*tables, segments.starts, view.allowed, fold, words, MAX_DISTANCE)
        if not len(keys):
            return []
        positions, nearness = keys & 0xFFFFFFFF, 1 - (keys >> 32) / (MAX_DISTANCE + 1)
        is_good = np.minimum(segments.gather("pdq.quality", positions), row["pdq.quality"]) >= GOOD_QUALITY
        low, high = EDITED_SCORES
        scores = np.where(is_good, low + nearness * (high - low), nearness * LOOKALIKE_SCALE)
        return [
            replace(hit, relation=EDITED) if hit.score >= low else hit for hit in best(positions, scores, k)
        ]


PDQ = PdqMethod()
