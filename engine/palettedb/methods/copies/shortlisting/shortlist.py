"""The few rows worth aligning with a query, found through the indexes."""

import numpy as np

from palettedb.indexes import ivf, postings
from palettedb.indexes.ivf_kernels import MAX_QUERIES
from palettedb.indexes.postings import Reach
from palettedb.indexes.scanning import rows_within
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.kernels.gathering import SEGMENT_ROWS
from palettedb.methods.copies.describing import backdrop, hamming
from palettedb.methods.copies.describing.columns import DescribedQuery
from palettedb.methods.copies.describing.frames import ORIENTATIONS
from palettedb.methods.copies.describing.layout import LENGTH
from palettedb.methods.copies.shortlisting.voting import agreeing_votes, count_votes
from palettedb_core.options import DEFAULT_K

BY_LAYOUT, BY_KEYPOINTS = 10, 14  # rows
LAYOUT_BUDGET, _LAYOUTS_A_HIT = 8000, 20  # layouts compared
_LOOKUPS, _MOST_PROBES = 6000, 1200  # of keypoint words, in all and in one segment
_SMALL_SEGMENTS = 8  # cost as much to probe as a full one
_QUICK_DISTANCE = 7
_CHECKED = 6  # rows, for each that is wanted
# Among real photos, clutter gets as many bare votes as a photographed picture. So the closer look checks
# and keeps more rows as the collection grows: these are for the sizes in the first line.
_CLOSE_SIZES = (5000, 70_000, 500_000)
_CLOSE_CHECKED, _CLOSE_ROWS = (400, 5600, 12_000), (24, 96, 96)
_CLOSE_PROBES, _CLOSE_DISTANCE, _CLOSE_CROWD = (2400, 4800, 4800), (10, 12, 12), 48
_BY_BACKDROP, _NEAR_LAYOUT = 4, LENGTH**2 // 2  # rows, and a squared distance
_LONE_VOTES = 0.1  # the worth of a vote that agrees with no other


def by_layout(described: DescribedQuery, view: View, count: int, budget: int) -> Array:
    """Rows with about the layout of the query, or of what is inside its margins, in any orientation."""
    return ivf.nearest(view, "copies.layout_cells", described.layouts[:MAX_QUERIES], count, budget)[0]


def by_keypoints(described: DescribedQuery, view: View, count: int, reach: Reach, checked: int) -> Array:
    """Rows that share the most keypoints with the query, most first.

    The `checked` rows with the most votes are ranked again by the votes that agree on a transform.
    """
    mirror_bits, segments = hamming.basis().mirror_bits, view.segments
    matches = postings.matches(
        view, described.coefficients, described.codes, described.sure, mirror_bits, reach
    )
    positions, votes, lasts, *chains = count_votes(matches, len(described.codes))
    if len(votes) > checked:
        best = np.argpartition(votes, -checked)[-checked:]
        positions, votes, lasts = positions[best], votes[best], lasts[best]
    table = segments.table("copies.spots")
    agreeing = agreeing_votes(matches, lasts, chains[0], chains[1], described.spots, table, segments.starts)
    return positions[np.argsort(-agreeing - _LONE_VOTES * votes, kind="stable")[:count]]


def shortlist(described: DescribedQuery, view: View, k: int) -> Array:
    """For the quick look: rows that share the query's layout or its keypoints, with repeats.

    Its lookups are shared out among the segments, since a closer look follows where it finds nothing.
    """
    if view.count <= BY_KEYPOINTS:
        return np.flatnonzero(view.allowed)
    more = max(k - DEFAULT_K, 0)
    alike = by_layout(described, view, BY_LAYOUT + more, LAYOUT_BUDGET + _LAYOUTS_A_HIT * more)
    probes = _LOOKUPS / max(
        1.0, len(view.allowed) / SEGMENT_ROWS + len(view.segments.arrays) / _SMALL_SEGMENTS
    )
    count = BY_KEYPOINTS + 2 * more
    reach = Reach(min(int(probes), _MOST_PROBES), _QUICK_DISTANCE, 2 * count)
    return np.concatenate([alike, by_keypoints(described, view, count, reach, _CHECKED * count)])


def close_shortlist(described: DescribedQuery, view: View, k: int) -> Array:
    """For the closer look. Every segment gets all the probes, so its recall holds as a collection grows."""
    checked, count, probes, distance = (
        round(float(np.interp(view.count, _CLOSE_SIZES, values)))
        for values in (_CLOSE_CHECKED, _CLOSE_ROWS, _CLOSE_PROBES, _CLOSE_DISTANCE)
    )
    count += 2 * max(k - DEFAULT_K, 0)
    if view.count <= count:
        return np.flatnonzero(view.allowed)
    return by_keypoints(described, view, count, Reach(probes, distance, _CLOSE_CROWD), checked + count)


def by_backdrop(described: DescribedQuery, view: View) -> Array:
    """Transparent pictures that would have the query's layout on black."""
    if not backdrop.may_be_on_black(described.mips[0]):
        return np.empty(0, np.int64)
    table, upright = view.segments.table, described.layouts[::ORIENTATIONS].copy()
    keys = rows_within(
        table(backdrop.LAYOUTS), table(backdrop.ROWS), view.segments.starts, upright, _NEAR_LAYOUT
    )
    positions = np.sort(keys) % 2**32
    nearest: Array = positions[view.allowed[positions]][:_BY_BACKDROP]
    return nearest
