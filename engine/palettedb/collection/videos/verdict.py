"""What the verdict on two moving pictures and that on a still have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from palettedb.collection.frame_verdict import Pair, Pairs
from palettedb.collection.videos.clips import Clip
from palettedb.kernels.compiling import Array
from palettedb.methods.base import Found
from palettedb.methods.copies.verification.judgement import LOOKALIKE_SCALE, RELATED_SCORES
from palettedb.methods.motion.overlay import whole_likeness
from palettedb.methods.motion.placement import gap, is_shifted, left_out, placement_of
from palettedb.pictures.video.strip import RATE, halved
from palettedb_core.relations import IDENTICAL, LOOKALIKE, RELATED
from palettedb_core.results import Span

REACH = 1.5  # seconds beyond a key frame's stretch, in which the other's frame may lie
_LIKELY_WHOLE, _SURELY_WHOLE = 0.7, 0.93  # correlations
_ONE_PLACE = 0.02
_CLEAR_EDIT = 0.85  # a score
_PADDING = 3  # shades, by which its cells deviate


@dataclass
class VideoVerdict(ABC):
    """For one record. `judge` compares a pair of frames that no search has reached."""

    query: Clip
    stored: Clip
    head: int
    judge: Callable[[Pair], Found | None]

    @abstractmethod
    def follow(self, ranked: list[tuple[Pair, Found]]) -> None:
        """Looks at the strips around the pairs that one frame of the query has, the best first."""

    @abstractmethod
    def covers(self, frame: int) -> bool:
        """Whether a frame of the query is known to lie in a stretch that the two share."""

    @property
    @abstractmethod
    def has_matches(self) -> bool: ...

    @abstractmethod
    def _copy(self, pairs: Pairs) -> Found | None: ...

    def of(self, pairs: Pairs) -> Found:
        """There must be a pair. Frames alone make the two no more than related."""
        pair, best = max(pairs.items(), key=lambda item: item[1].score)
        if best.relation == IDENTICAL:
            return replace(best, position=self.head, spans=self._throughout())
        if copy := self._copy(pairs):
            return copy
        if best.relation == LOOKALIKE or self.query.is_blank(pair[0]):
            return Found(self.head, min(best.score, LOOKALIKE_SCALE))
        (query_start, _, query_end), (start, _, end) = self.query.times(pair[0]), self.stored.times(pair[1])
        spans = (Span(start, end, query_start, query_end),)
        return Found(self.head, min(best.score, RELATED_SCORES[1]), RELATED, best.match, spans)

    def _throughout(self) -> tuple[Span, ...]:
        return (Span(0.0, self.stored.footage.duration, 0.0, self.query.footage.duration),)

    def _placements(self, pair: Pair, found: Found) -> Iterator[Array]:
        """Of the stored frame in the query's, the likeliest first.

        The frames' own is not enough: two moments of a pan line up under a shift that the videos lack.
        """
        likeness, whole = self._whole_likeness(pair)
        own = placement_of(found.match.corners) if found.match else None
        is_apart = own is None or gap(own, whole) > _ONE_PLACE
        if likeness > _SURELY_WHOLE:
            yield whole
        if own is not None and (is_apart or likeness <= _SURELY_WHOLE):
            yield own
        if is_apart and _LIKELY_WHOLE < likeness <= _SURELY_WHOLE:
            yield whole

    def _is_panned(self, pair: Pair, placement: Array) -> bool:
        """Whether each shows a side of the scene that the other lacks. A pan moves alike at any moment."""
        if not is_shifted(placement):
            return False
        sides = (self.query.plane(pair[0]), np.linalg.inv(placement)), (self.stored.plane(pair[1]), placement)
        own = [halved(plane).ravel()[left_out(way)] for plane, way in sides]
        return all(len(cells) and cells.std() > _PADDING for cells in own)

    def _whole_likeness(self, pair: Pair) -> tuple[float, Array]:
        sides = zip((self.query, self.stored), pair, strict=True)
        (still, own), (video, frame) = sides if self.stored.moves else reversed(list(sides))
        start, _, end = video.times(frame)
        ticks = video.footage.ticks(start - REACH, end + REACH, RATE)
        return whole_likeness(still.plane(own), video.footage.shades(ticks if len(ticks) else np.arange(1)))


def is_held_copy(found: Found | None) -> bool:
    """For a picture that a video holds still. One that differs somewhere must be a clear edit."""
    return bool(
        found
        and found.is_copy
        and (found.score > _CLEAR_EDIT or not (found.match and found.match.differences))
    )


def span_of(*times: float) -> Span:
    return Span(*(round(float(time), 3) for time in times))
