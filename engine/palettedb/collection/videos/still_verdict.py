"""How a video stands to a still, whichever of them is the query."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from palettedb.collection.frame_verdict import Pair, Pairs
from palettedb.collection.videos.clips import Clip
from palettedb.collection.videos.verdict import VideoVerdict, is_held_copy, span_of
from palettedb.methods.base import Found
from palettedb.methods.copies.verification.judgement import EDITED_SCORES, within
from palettedb.methods.motion.moments import Moment, moment_of
from palettedb.methods.motion.placement import match_of
from palettedb_core.relations import EDITED, LOOKALIKE

_AROUND = 10.0  # seconds either side of a key frame's stretch, where it is the same scene
_NEAR = 3.0  # and where it is only a lookalike
_PAIRS = 3


class _Sighting(NamedTuple):
    moment: Moment
    found: Found  # the pair of frames that led to it


@dataclass
class StillVerdict(VideoVerdict):
    """A copy shows one of the video's moments. Another moment of its scene may well pass for a key frame."""

    _sightings: list[_Sighting] = field(default_factory=list)
    _searched: list[tuple[float, float]] = field(default_factory=list)  # stretches of a stored video

    @property
    def has_matches(self) -> bool:
        return bool(self._sightings)

    @property
    def _video(self) -> Clip:
        return self.query if self.query.moves else self.stored

    def covers(self, frame: int) -> bool:
        return False

    def follow(self, ranked: list[tuple[Pair, Found]]) -> None:
        is_query, video = self.query.moves, self._video
        still = (self.stored if is_query else self.query).plane(0)
        for pair, found in ranked[:_PAIRS]:
            start, _, end = video.times(pair[0] if is_query else pair[1])
            reach = _NEAR if is_query or found.relation == LOOKALIKE else _AROUND
            if found.relation == LOOKALIKE and any(a <= start and end <= b for a, b in self._searched):
                continue
            self._searched += [] if is_query else [(start - reach, end + reach)]
            for placement in self._placements(pair, found):
                of_video = np.linalg.inv(placement) if is_query else placement
                moment = moment_of(still, video.footage, of_video, start - reach, end + reach)
                if not (moment and moment.is_on_path):
                    continue
                if not self._is_panned(
                    pair, np.linalg.inv(moment.placement) if is_query else moment.placement
                ):
                    self._sightings.append(_Sighting(moment, found))
                    if moment.is_proven:
                        return

    def _is_shown(self, sighting: _Sighting, pairs: Pairs) -> bool:
        """Where a key frame is held, its verdict has seen more than a strip can show."""
        (moment, found), video = sighting, self._video
        frame = video.frame_at((moment.start + moment.end) / 2)
        if not (moment.is_held and moment.start <= video.times(frame)[1] <= moment.end):
            return found.is_copy or moment.is_proven
        pair = (frame, 0) if self.query.moves else (0, frame)
        return is_held_copy(pairs.get(pair) or self.judge(pair))

    def _copy(self, pairs: Pairs) -> Found | None:
        shown = [each.moment for each in self._sightings if self._is_shown(each, pairs)]
        if not shown:
            return None
        best = max(shown, key=lambda each: each.look)
        if self.query.moves:
            placement = np.linalg.inv(best.placement)
            spans = [span_of(0, 0, *each) for each in _joined(shown)]
        else:
            placement, spans = best.placement, [span_of(best.start, best.end, 0, 0)]
        score, match = within(EDITED_SCORES, best.look), match_of(placement, self.query.aspect)
        return Found(self.head, score, EDITED, match, tuple(spans))


def _joined(moments: list[Moment]) -> list[tuple[float, float]]:
    stretches: list[tuple[float, float]] = []
    for start, end in sorted((each.start, each.end) for each in moments):
        if stretches and start <= stretches[-1][1]:
            start, end = stretches[-1][0], max(end, stretches.pop()[1])
        stretches.append((start, end))
    return stretches
