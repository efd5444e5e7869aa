"""Decides which segments to rewrite, so that they stay few and hold few dead rows."""

from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from palettedb_storage.manifest import Segment

# The rows at which the tail is sealed, and then those of each merge. The tail is short because every
# write indexes it anew. A batch of 256 is over half the second size, so it skips that merge.
SIZES = (64, 448, 4096, 32_768)
_LONGEST_RUN = 32
_HEAVY_TERM_BYTES = 16 * 2**20  # past this a segment merges no further, which bounds a merge's memory


class Merge(NamedTuple):
    """Rewrite the live rows of `segments[start:stop]` as segments of `size` rows and a remainder."""

    start: int
    stop: int
    size: int


def next_merge(segments: Sequence[Segment], sizes: Sequence[int]) -> Merge | None:
    for size in reversed(sizes[1:]):
        start = 0
        for is_small, members in groupby(
            2 * segment.rows <= size and segment.term_bytes < _HEAVY_TERM_BYTES for segment in segments
        ):
            stop = start + len(list(members))
            if is_small:
                for count, total in enumerate(accumulate(each.live for each in segments[start:stop]), 1):
                    if total >= size or count > _LONGEST_RUN:
                        return Merge(start, start + count, size)
            start = stop
    for number, segment in enumerate(segments):
        if 4 * segment.dead > segment.rows:
            return Merge(number, number + 1, sizes[-1])
    return None
