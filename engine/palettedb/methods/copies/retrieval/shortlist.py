"""The few rows worth aligning with a query, found through the indexes."""

import math
from itertools import islice
from typing import NamedTuple

import numpy as np

from palettedb.indexes import ivf, postings
from palettedb.indexes.flat_scan import rows_within
from palettedb.indexes.ivf_kernels import LOW_HALF, MAX_QUERIES
from palettedb.indexes.multiprobe import probes_of
from palettedb.indexes.postings import ProbeLimits
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.kernels.segments import SEGMENT_ROWS
from palettedb.methods.copies.features import backdrop, hamming
from palettedb.methods.copies.features.columns import DescribedQuery
from palettedb.methods.copies.features.crops import ORIENTATIONS
from palettedb.methods.copies.features.layout import LENGTH
from palettedb.methods.copies.retrieval.votes import most_voted
from palettedb_core.options import DEFAULT_K

BY_LAYOUT, BY_KEYPOINTS = 10, 14  # rows
LAYOUT_BUDGET, _LAYOUTS_A_HIT = 8000, 20  # layouts compared
_SMALL_SEGMENTS = 8  # cost as much to probe as a full one
_CLOSE_ROWS, _CLOSE_MAX_MATCHES = 24, 32
REGION_ROWS, _REGION_PROBES = 500, ProbeLimits(probes=4000, slack=4.0, max_matches=64)
_BY_BACKDROP, _NEAR_LAYOUT = 4, LENGTH**2 // 2  # rows, and a squared distance
# Past so many rows, chance matches crowd true ones out unless the slack falls.
_FEW_ROWS, _TIGHTENING = 65_000, 0.75


class _Budget(NamedTuple):
    lookups: int  # of words, in all
    fewest: int  # in one segment
    most: int
    slack: float

    def limits(self, view: View, max_matches: int) -> ProbeLimits:
        segments = len(view.allowed) / SEGMENT_ROWS + len(view.segments.starts) / _SMALL_SEGMENTS
        slack = self.slack - _TIGHTENING * math.log(max(view.count / _FEW_ROWS, 1))
        return ProbeLimits(min(max(int(self.lookups / segments), self.fewest), self.most), slack, max_matches)


_QUICK = _Budget(lookups=2000, fewest=32, most=1200, slack=0.0)
_CLOSE = _Budget(lookups=9000, fewest=3000, most=4000, slack=1.0)


def by_layout(described: DescribedQuery, view: View, count: int, budget: int) -> Array:
    """Rows with about the layout of the query, or of what is inside its margins, in any orientation."""
    return ivf.nearest(view, "copies.layout_cells", described.layouts[:MAX_QUERIES], count, budget)[0]


def by_keypoints(described: DescribedQuery, view: View, count: int, limits: ProbeLimits) -> Array:
    """Rows that share the most keypoints with the query, in one arrangement, most first."""
    coefficients, codes, mirror_bits = described.coefficients, described.codes, hamming.basis().mirror_bits
    probes = probes_of(coefficients, codes, described.priors, mirror_bits, limits.probes, limits.slack)
    matches, bounds = postings.matches(view, probes, limits.max_matches)
    return most_voted(matches, bounds, view.segments.starts, probes, described.keypoints, count) & LOW_HALF


def shortlist(described: DescribedQuery, view: View, k: int) -> list[int]:
    """For the quick look: rows that share the query's layout or its keypoints, with repeats.

    Its lookups are shared out among the segments, since a closer look follows where it finds nothing.
    """
    if view.count <= BY_KEYPOINTS:
        return [*np.flatnonzero(view.allowed).tolist()]
    more = max(k - DEFAULT_K, 0)
    alike = by_layout(described, view, BY_LAYOUT + more, LAYOUT_BUDGET + _LAYOUTS_A_HIT * more)
    count = BY_KEYPOINTS + 2 * more
    return [*alike.tolist(), *by_keypoints(described, view, count, _QUICK.limits(view, 2 * count)).tolist()]


def close_shortlist(described: DescribedQuery, view: View, k: int) -> Array:
    """Positions for the closer look. No segment gets very few probes, so recall holds at any size."""
    count = _CLOSE_ROWS + 2 * max(k - DEFAULT_K, 0)
    if view.count <= count:
        return np.flatnonzero(view.allowed)
    return by_keypoints(described, view, count, _CLOSE.limits(view, _CLOSE_MAX_MATCHES))


def region_shortlist(described: DescribedQuery, view: View, k: int) -> Array:
    """Positions of which the query may be a small part. It shares few keypoints, so the list is long."""
    if view.count <= REGION_ROWS:
        return np.flatnonzero(view.allowed)
    return by_keypoints(described, view, REGION_ROWS + k, _REGION_PROBES)


def by_backdrop(described: DescribedQuery, view: View) -> list[int]:
    """Positions of transparent pictures that would have the query's layout on their other ground."""
    if not backdrop.may_be_on_other_ground(described.mips[0]):
        return []
    table, upright = view.segments.table, described.layouts[::ORIENTATIONS].copy()
    keys = rows_within(
        table(backdrop.LAYOUTS), table(backdrop.ROWS), view.segments.starts, upright, _NEAR_LAYOUT
    )
    positions = (key & LOW_HALF for key in sorted(keys.tolist()))
    return list(islice(filter(view.allowed.item, positions), _BY_BACKDROP))
