"""Decides which segments to rewrite, so that they stay few and hold few dead rows, and which to join.

Joint indexes come in tiers. One alone would be built again for each new segment, or leave dozens outside it.
"""

from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from palettedb_storage.manifest import JointIndex, Segment

# The rows at which the tail is sealed, and then those of each merge. The tail is short because every
# write indexes it anew. A batch of 256 is over half the second size, so it skips that merge.
SIZES = (64, 448, 4096, 32_768)
_LONGEST_RUN = 32
_HEAVY_TERM_BYTES = 16 * 2**20  # past this a segment merges no further, which bounds a merge's memory
MOST_MEMBERS = 512  # of a joint index, which bounds the memory that building one takes
_TIER = 8  # a joint index is built again once the segments outside it are this part of its own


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


class Join(NamedTuple):
    """Build a joint index over `members`, if there are any, in place of those with the `retired` groups."""

    members: list[Segment]
    retired: list[int]


def next_join(segments: Sequence[Segment], joint: Sequence[JointIndex], sizes: Sequence[int]) -> Join | None:
    """Only segments of the last size are joined, since the others will soon be merged."""
    loose = {each.group: each for each in segments if each.rows > sizes[-2]}
    kept, stale = {}, []
    for index in joint:
        if 2 * len(left := [group for group in index.members if group in loose]) > len(index.members):
            kept[index.group] = [loose.pop(group) for group in left]
        else:
            stale.append(index.group)
    members, absorbed = list(loose.values())[:MOST_MEMBERS], list[int]()
    for group, own in sorted(kept.items(), key=lambda each: len(each[1])):
        if len(own) <= min(_TIER * len(members), MOST_MEMBERS - len(members)):
            members, absorbed = own + members, [*absorbed, group]
    if len(members) > 1:
        return Join(members, stale + absorbed)
    return Join([], stale) if stale else None
