"""The few rows worth aligning with a query, found through the indexes."""

import math
from itertools import islice
from typing import NamedTuple

import numpy as np

from palettedb.indexes import ivf, postings
from palettedb.indexes.flat_scan import rows_within
from palettedb.indexes.ivf_kernels import LOW_HALF, MAX_QUERIES
from palettedb.indexes.multiprobe import ProbeWeights, probes_of
from palettedb.indexes.postings import ProbeLimits
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.kernels.segments import SEGMENT_ROWS
from palettedb.methods.copies.features import backdrop, hamming
from palettedb.methods.copies.features.columns import DescribedQuery
from palettedb.methods.copies.features.crops import ORIENTATIONS
from palettedb.methods.copies.features.layout import LENGTH
from palettedb.methods.copies.retrieval.votes import VoteWeights, most_voted
from palettedb.methods.copies.retrieval.weights import fitted
from palettedb_core.options import DEFAULT_K

BY_LAYOUT, BY_KEYPOINTS = 10, 14  # rows
LAYOUT_BUDGET, _LAYOUTS_A_HIT = 8000, 20  # layouts compared
CLOSE_ROWS, REGION_ROWS, _MAX_MATCHES = 24, 250, 32
_BY_BACKDROP, _NEAR_LAYOUT = 4, LENGTH**2 // 2  # rows, and a squared distance
# Past so many rows, chance matches crowd true ones out unless the slack falls.
_FEW_ROWS, _TIGHTENING = 65_000, 0.75


class _Budget(NamedTuple):
    """Probes are cheap in a small collection, whose lists are short. Past a million rows they grow slowly."""

    among_few: int
    among_a_million: int
    slack: float

    def limits(self, view: View, max_matches: int) -> ProbeLimits:
        rows = len(view.allowed)
        probes = self.among_a_million * max(rows / 1e6, 1) ** postings.GROWTH
        probes += (self.among_few - self.among_a_million) * min(SEGMENT_ROWS / rows, 1)
        slack = self.slack - _TIGHTENING * math.log(max(view.count / _FEW_ROWS, 1))
        return ProbeLimits(round(probes), slack, max_matches)


_QUICK = _Budget(among_few=1200, among_a_million=400, slack=0.0)
_CLOSE = _Budget(among_few=4000, among_a_million=3000, slack=1.0)
_REGION = _Budget(among_few=4000, among_a_million=2500, slack=2.0)


def by_layout(described: DescribedQuery, view: View, count: int, budget: int) -> Array:
    """Rows with about the layout of the query, or of what is inside its margins, in any orientation."""
    return ivf.nearest(view, "copies.layout_cells", described.layouts[:MAX_QUERIES], count, budget)[0]


def matches_of(described: DescribedQuery, view: View, limits: ProbeLimits, weights: ProbeWeights) -> Array:
    given = described.coefficients, described.codes, described.priors, hamming.basis().mirror_bits
    return postings.matches(view, probes_of(*given, weights, limits.probes, limits.slack), weights, limits)


def voted(described: DescribedQuery, matches: Array, count: int, weights: VoteWeights) -> Array:
    return most_voted(matches, described.keypoints, weights, count) & LOW_HALF


def by_keypoints(described: DescribedQuery, view: View, count: int, limits: ProbeLimits) -> Array:
    """Rows that share the most keypoints with the query, in one arrangement, most first."""
    return voted(described, matches_of(described, view, limits, fitted().probes), count, fitted().votes)


def shortlist(described: DescribedQuery, view: View, k: int) -> list[int]:
    """For the quick look: rows that share the query's layout or its keypoints, with repeats."""
    if view.count <= BY_KEYPOINTS:
        return [*np.flatnonzero(view.allowed).tolist()]
    more = max(k - DEFAULT_K, 0)
    alike = by_layout(described, view, BY_LAYOUT + more, LAYOUT_BUDGET + _LAYOUTS_A_HIT * more)
    count = BY_KEYPOINTS + 2 * more
    return [*alike.tolist(), *by_keypoints(described, view, count, _QUICK.limits(view, 2 * count)).tolist()]


def close_limits(view: View) -> ProbeLimits:
    return _CLOSE.limits(view, _MAX_MATCHES)


def close_shortlist(described: DescribedQuery, view: View, k: int) -> Array:
    """Positions for the closer look."""
    count = CLOSE_ROWS + 2 * max(k - DEFAULT_K, 0)
    if view.count <= count:
        return np.flatnonzero(view.allowed)
    return by_keypoints(described, view, count, close_limits(view))


def region_shortlist(described: DescribedQuery, view: View, k: int) -> Array:
    """Positions of which the query may be a small part. It shares few keypoints, so the list is long."""
    if view.count <= REGION_ROWS:
        return np.flatnonzero(view.allowed)
    return by_keypoints(described, view, REGION_ROWS + k, _REGION.limits(view, _MAX_MATCHES))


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
