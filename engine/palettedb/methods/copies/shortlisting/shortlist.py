"""The few rows worth aligning with a query, found through the indexes."""

import numpy as np

from palettedb.indexes import ivf, postings
from palettedb.indexes.ivf_kernels import MAX_QUERIES
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.copies.describing import hamming
from palettedb.methods.copies.describing.columns import DescribedQuery


def by_layout(described: DescribedQuery, view: View, count: int, budget: int) -> Array:
    """Rows with about the layout of the query, or of what is inside its margins, in any orientation."""
    return ivf.nearest(view, "copies.layout_cells", described.layouts[:MAX_QUERIES], count, budget)[0]


def by_keypoints(described: DescribedQuery, view: View, count: int, lookups: int) -> Array:
    """Rows that share the most keypoints with the query."""
    mirror_bits = hamming.basis().mirror_bits
    return postings.search(
        view, described.coefficients, described.codes, described.sure, mirror_bits, count, lookups
    )


LAYOUT_BUDGET = 8000  # layouts compared
LOOKUPS = 6000  # of keypoint words
BY_LAYOUT = 10
BY_KEYPOINTS = 20
USUAL_K = 10  # asking for fewer hits gives the first of these


def shortlist(described: DescribedQuery, view: View, k: int) -> Array:
    """Rows that share the query's layout or its keypoints, with repeats."""
    if view.count <= BY_KEYPOINTS:
        return np.flatnonzero(view.allowed)
    more = max(k - USUAL_K, 0)
    alike = by_layout(described, view, BY_LAYOUT + more, LAYOUT_BUDGET + 20 * more)
    return np.concatenate([alike, by_keypoints(described, view, BY_KEYPOINTS + 2 * more, LOOKUPS)])
