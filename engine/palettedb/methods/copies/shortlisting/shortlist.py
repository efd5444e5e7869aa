"""The few rows worth aligning with a query, found through the indexes."""

import math
from itertools import islice
from typing import NamedTuple

import numpy as np

from palettedb.indexes import ivf, postings
from palettedb.indexes.ivf_kernels import LOW_HALF, MAX_QUERIES
from palettedb.indexes.postings import Reach
from palettedb.indexes.probing import probes_of
from palettedb.indexes.scanning import rows_within
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.kernels.gathering import SEGMENT_ROWS
from palettedb.methods.copies.describing import backdrop, hamming
from palettedb.methods.copies.describing.columns import DescribedQuery
from palettedb.methods.copies.describing.frames import ORIENTATIONS
from palettedb.methods.copies.describing.layout import LENGTH
from palettedb.methods.copies.shortlisting.voting import most_voted
from palettedb_core.options import DEFAULT_K

BY_LAYOUT, BY_KEYPOINTS = 10, 14  # rows
LAYOUT_BUDGET, _LAYOUTS_A_HIT = 8000, 20  # layouts compared
_SMALL_SEGMENTS = 8  # cost as much to probe as a full one
_CLOSE_ROWS, _CLOSE_CROWD = 24, 32
DETAIL_ROWS, _DETAIL_REACH = 500, Reach(probes=4000, slack=4.0, crowd=64)
_BY_BACKDROP, _NEAR_LAYOUT = 4, LENGTH**2 // 2  # rows, and a squared distance
# Past so many rows, chance matches crowd true ones out unless the slack falls.
_FEW_ROWS, _TIGHTENING = 65_000, 0.75


class _Budget(NamedTuple):
    lookups: int  # of words, in all
    fewest: int  # in one segment
    most: int
    slack: float

    def reach(self, view: View, crowd: int) -> Reach:
        segments = len(view.allowed) / SEGMENT_ROWS + len(view.segments.starts) / _SMALL_SEGMENTS
        slack = self.slack - _TIGHTENING * math.log(max(view.count / _FEW_ROWS, 1))
        return Reach(min(max(int(self.lookups / segments), self.fewest), self.most), slack, crowd)


_QUICK = _Budget(lookups=2000, fewest=32, most=1200, slack=0.0)
_CLOSE = _Budget(lookups=9000, fewest=3000, most=4000, slack=1.0)


def by_layout(described: DescribedQuery, view: View, count: int, budget: int) -> Array:
    """Rows with about the layout of the query, or of what is inside its margins, in any orientation."""
    return ivf.nearest(view, "copies.layout_cells", described.layouts[:MAX_QUERIES], count, budget)[0]


def by_keypoints(described: DescribedQuery, view: View, count: int, reach: Reach) -> Array:
    """Rows that share the most keypoints with the query, in one arrangement, most first."""
    coefficients, codes, mirror_bits = described.coefficients, described.codes, hamming.basis().mirror_bits
    probes = probes_of(coefficients, codes, described.priors, mirror_bits, reach.probes, reach.slack)
    matches, bounds = postings.matches(view, probes, reach.crowd)
    return most_voted(matches, bounds, view.segments.starts, probes, described.spots, count) & LOW_HALF


def shortlist(described: DescribedQuery, view: View, k: int) -> list[int]:
    """For the quick look: rows that share the query's layout or its keypoints, with repeats.

    Its lookups are shared out among the segments, since a closer look follows where it finds nothing.
    """
    if view.count <= BY_KEYPOINTS:
        return [*np.flatnonzero(view.allowed).tolist()]
    more = max(k - DEFAULT_K, 0)
    alike = by_layout(described, view, BY_LAYOUT + more, LAYOUT_BUDGET + _LAYOUTS_A_HIT * more)
    count = BY_KEYPOINTS + 2 * more
    return [*alike.tolist(), *by_keypoints(described, view, count, _QUICK.reach(view, 2 * count)).tolist()]


def close_shortlist(described: DescribedQuery, view: View, k: int) -> Array:
    """For the closer look. No segment gets very few probes, so its recall holds as a collection grows."""
    count = _CLOSE_ROWS + 2 * max(k - DEFAULT_K, 0)
    if view.count <= count:
        return np.flatnonzero(view.allowed)
    return by_keypoints(described, view, count, _CLOSE.reach(view, _CLOSE_CROWD))


def detail_shortlist(described: DescribedQuery, view: View, k: int) -> Array:
    """For a query that is a small part of a picture. It shares few keypoints with it, so the list is long."""
    if view.count <= DETAIL_ROWS:
        return np.flatnonzero(view.allowed)
    return by_keypoints(described, view, DETAIL_ROWS + k, _DETAIL_REACH)


def by_backdrop(described: DescribedQuery, view: View) -> list[int]:
    """Transparent pictures that would have the query's layout on black."""
    if not backdrop.may_be_on_black(described.mips[0]):
        return []
    table, upright = view.segments.table, described.layouts[::ORIENTATIONS].copy()
    keys = rows_within(
        table(backdrop.LAYOUTS), table(backdrop.ROWS), view.segments.starts, upright, _NEAR_LAYOUT
    )
    positions = (key & LOW_HALF for key in sorted(keys.tolist()))
    return list(islice(filter(view.allowed.item, positions), _BY_BACKDROP))
