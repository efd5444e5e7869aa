"""How a video stands to another, or to an animation."""

import math
from dataclasses import dataclass, field
from functools import cache, partial

from palettedb.collection.frame_verdict import Pair, Pairs
from palettedb.collection.videos.key_pairs import KeyPairs
from palettedb.collection.videos.verdict import REACH, VideoVerdict, span_of
from palettedb.methods.base import Found
from palettedb.methods.copies.verification import matches
from palettedb.methods.copies.verification.judgement import EDITED_SCORES, SAME_SCORES, within
from palettedb.methods.motion.overlay import Overlay
from palettedb.methods.motion.placement import match_of
from palettedb.methods.motion.sameness import has_same_colors, normalized_difference
from palettedb.methods.motion.tracker import Tracker
from palettedb.methods.motion.tracks import Track
from palettedb.pictures.video.sound import is_same_sound
from palettedb.pictures.video.strip import colors_of
from palettedb_core.relations import EDITED, LOOKALIKE, SAME
from palettedb_core.results import Span

_SHORT = 30.0  # seconds: a stored video that is always searched whole, and a track that is worth keeping
_APART = 1.0  # seconds, within which two frames of the query lead to one track
_CLOSE = 0.9  # an agreement that no other placement would much improve
_LEFT, _LEFT_SHARE = 0.8, 0.08  # seconds and a share, of a video that a track still covers whole
_TITLES, _TITLES_SHARE = 10.0, 0.6  # seconds, and a share of the shorter one
_AT_AN_END, _IN_STEP = 0.2, 0.08  # seconds: that both may have beyond their titles, and that one may besides
_OVERLAP = 1.0  # seconds, by which two spans may
_SAME_SHAPE = 0.02


@dataclass
class FootageVerdict(VideoVerdict):
    """A copy moves as the other does for a while. With too little motion, it must match from end to end."""

    _tracks: list[tuple[Track, Found]] = field(default_factory=list)  # each with the pair that led to it
    _followed: float = -math.inf  # the time in the query
    _misses: int = 0

    @property
    def has_matches(self) -> bool:
        return bool(self._tracks)

    def covers(self, frame: int) -> bool:
        if not self._tracks:
            return False
        time = self.query.times(frame)[1]
        return any(it.query[0] <= time <= it.query[1] and self._is_settled(it, by) for it, by in self._tracks)

    def _is_settled(self, track: Track, found: Found) -> bool:
        return track.is_sure or track.length > _SHORT or (self._is_whole(track) and found.is_copy)

    def follow(self, ranked: list[tuple[Pair, Found]]) -> None:
        pair, found = ranked[0]
        time = self.query.times(pair[0])[1]
        if found.relation != LOOKALIKE:  # which costs a search, where most lookalikes cost a glance
            if abs(time - self._followed) < _APART:
                return
            self._followed = time
        (start, _, end), duration = self.stored.times(pair[1]), self.stored.footage.duration
        is_near = found.relation != LOOKALIKE
        if is_near and duration <= _SHORT:
            self._track(pair, found, 0, duration)
        elif not self._track(pair, found, max(start - REACH, 0), min(end + REACH, duration)) and is_near:
            # Before a fixed camera any frame may match, so all of it is searched, ever more rarely.
            self._misses += 1
            if self._misses.bit_count() == 1 and self._track(pair, found, 0, duration):
                self._misses = 0

    def _track(self, pair: Pair, found: Found, start: float, end: float) -> bool:
        """Whether it finds a sure track between two times of the stored video."""
        query, stored, is_sure = self.query.footage, self.stored.footage, False
        for placement in self._placements(pair, found):
            overlay = Overlay.of(placement, query.side)
            track = overlay and Tracker(query, stored, overlay).follow(
                self.query.times(pair[0])[1], start, end
            )
            if not track or self._is_panned(pair, track.placement):
                continue
            if track.is_sure or track.length > _SHORT or self._is_whole(track) or self._is_an_end(track):
                self._tracks.append((track, found))
                is_sure |= track.is_sure
                if track.is_sure and track.agreement > _CLOSE:
                    break
        return is_sure

    @property
    def _shorter(self) -> float:
        return min(self.query.footage.duration, self.stored.footage.duration)

    def _is_whole(self, track: Track) -> bool:
        sides = (self.query.footage.duration, track.query), (self.stored.footage.duration, track.stored)
        return track.is_unbroken and any(
            duration - (end - start) < min(_LEFT_SHARE * duration, _LEFT) for duration, (start, end) in sides
        )

    def _is_an_end(self, track: Track) -> bool:
        """Whether it is a short stretch with which both begin, or both end, but for plain frames."""
        if not track.is_likely or track.length > _TITLES:
            return False
        sides = (self.query.footage, track.query), (self.stored.footage, track.stored)
        before = _IN_STEP + min(_AT_AN_END, *(start for _, (start, _) in sides))
        after = _IN_STEP + min(_AT_AN_END, *(it.duration - end for it, (_, end) in sides))
        return all(it.is_plain(0, start - before) for it, (start, _) in sides) or all(
            it.is_plain(end + after, it.duration) for it, (_, end) in sides
        )

    def _without_titles(self, sure: list[Track]) -> list[Track]:
        """Their ends are what a series has in common, unless those are most of a video, as after a cut."""
        if not all(map(self._is_an_end, sure)):
            return sure
        ends = [*sure, *(it for it, _ in self._tracks if sure and not it.is_sure and self._is_an_end(it))]
        shared = sum(each.end - each.start for each in self._spans(ends))
        return ends if shared > _TITLES_SHARE * self._shorter else []

    def _copy(self, pairs: Pairs) -> Found | None:
        judge = cache(lambda pair: pairs.get(pair) or self.judge(pair))
        keys = partial(KeyPairs, self.query, self.stored, judge=judge)
        sure = [track for track, _ in self._tracks if track.is_sure and not keys(track).say_other_words()]
        tracks = self._without_titles(sure) or [
            track
            for track, found in self._tracks
            if self._is_whole(track) and found.is_copy and keys(track).are_held_copies()
        ]
        if not tracks:
            return None
        best, *others = sorted(tracks, key=lambda each: -each.worth)
        if (difference := self._difference_if_same(best)) is not None and not keys(best).differ():
            score = within(SAME_SCORES, 1 - difference)
            return Found(self.head, score, SAME, matches.UNMOVED, self._throughout())
        score = within(EDITED_SCORES, best.agreement if best.is_sure else 0.5)
        match = match_of(best.placement, self.query.aspect)
        return Found(self.head, score, EDITED, match, self._spans([best, *others]))

    def _spans(self, tracks: list[Track]) -> tuple[Span, ...]:
        """In the query's order. Where two tracks claim one stretch of it, the earlier in the list has it."""
        spans: list[Span] = []
        for track in tracks:
            (start, end), (query_start, query_end) = track.stored, track.query
            least = min(_OVERLAP, (query_end - query_start) / 2)
            if all(min(query_end, it.query_end) - max(query_start, it.query_start) < least for it in spans):
                ends = min(end, self.stored.footage.duration), min(query_end, self.query.footage.duration)
                spans.append(span_of(start, ends[0], query_start, ends[1]))
        return tuple(sorted(spans, key=lambda each: each.query_start))

    def _difference_if_same(self, track: Track) -> float | None:
        query, stored = self.query, self.stored
        if not (query.is_video and stored.is_video) or abs(query.aspect / stored.aspect - 1) > _SAME_SHAPE:
            return None
        lag = track.query[0] - track.stored[0]
        if (difference := normalized_difference(query.footage, stored.footage, lag)) >= 1:
            return None
        if not has_same_colors(*(colors_of(map(each.part, range(each.frames))) for each in (query, stored))):
            return None
        if not is_same_sound(*(each.part(each.frames - 1).sound for each in (query, stored))):
            return None
        return difference
