"""What the key frames along a track show, and its strips cannot: fine print, other words and a blur."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from palettedb.collection.frame_verdict import Pair
from palettedb.collection.videos.clips import Clip
from palettedb.collection.videos.verdict import REACH, is_held_copy
from palettedb.kernels.compiling import Array
from palettedb.kernels.planes import blur, luminance
from palettedb.methods.base import Found
from palettedb.methods.copies.verification.judgement import LOOKALIKE_SCALE
from palettedb.methods.motion.tracks import Track
from palettedb.pictures.video.strip import halved

_SAMPLES = 8
_GROUND_SHADES, _GROUND = 32, 0.6  # around a frame's median, and the share of its pixels
_STROKE, _THIN = 2.0, 0.42  # a sigma in pixels, and the share of the ink that such a blur moves
_LEGIBLE = 0.5  # the share of the query's frame that the stored one must fill
_LINED_UP = 0.95 * LOOKALIKE_SCALE  # a score
_ONE_MOMENT, _MOVED = 0.14, 30  # seconds, and the shades by which a cell then differs


@dataclass(frozen=True)
class KeyPairs:
    """Each stored key frame is paired with the query's that stands for the same time."""

    query: Clip
    stored: Clip
    track: Track
    judge: Callable[[Pair], Found | None]

    def say_other_words(self) -> bool:
        """Any typing or scrolling moves as any other does, so in writing the frames must not disagree."""
        if abs(np.linalg.det(self.track.placement)) < _LEGIBLE:
            return False
        pairs, copies, against = self._sampled(), 0, 0.0
        if 2 * sum(_is_writing(self.stored.pixels(frame)) for _, frame in pairs) <= len(pairs):
            return False
        for pair in pairs:
            ours, its = self._times(pair)
            if (found := self.judge(pair)) and found.is_copy:
                copies += 1
            elif found and found.score > _LINED_UP and abs(ours - its) < REACH:
                is_one = abs(ours - its) < _ONE_MOMENT or self.stored.footage.is_unchanged(ours, its)
                against += 1 if is_one else 0.5  # another moment may well differ
        return against >= max(2 * copies, 1)

    def are_held_copies(self) -> bool:
        return all(map(is_held_copy, self._held()))

    def differ(self) -> bool:
        """Whether any held pair does, or most of the others that show one moment."""
        if not all(map(_is_flawless, self._held())):
            return True
        moments = [pair for pair in self._sampled() if self._is_one_moment(pair)]
        return 2 * sum(_is_flawless(self.judge(pair)) for pair in moments) < len(moments)

    def _pair(self, frame: int) -> Pair:
        return self.query.frame_at(self.track.query_time(self.stored.times(frame)[1])), frame

    def _times(self, pair: Pair) -> tuple[float, float]:
        """Both in the stored video."""
        return self.track.stored_time(self.query.times(pair[0])[1]), self.stored.times(pair[1])[1]

    def _is_one_moment(self, pair: Pair) -> bool:
        """A frame earlier or later, whatever moves fast would pass for a difference."""
        ours, its = self._times(pair)
        if abs(ours - its) > _ONE_MOMENT or self.stored.is_blank(pair[1]):
            return False
        gaps = halved(self.query.plane(pair[0])).astype(int) - halved(self.stored.plane(pair[1]))
        return bool(np.abs(gaps).max() < _MOVED)

    def _sampled(self) -> list[Pair]:
        times = np.linspace(*self.track.stored, 2 * _SAMPLES + 1)[1::2].tolist()
        return list(map(self._pair, sorted(set(map(self.stored.frame_at, times)))))

    def _held(self) -> Iterator[Found | None]:
        """The verdicts on the pictures that both hold still, which have their fine print."""
        stored = self.stored
        first, last = map(stored.frame_at, self.track.stored)
        for frame in range(first, last + 1) if stored.is_video else ():
            if not stored.part(frame).is_held or stored.is_blank(frame):
                continue
            if stored.footage.is_unchanged(*self._times(pair := self._pair(frame))):
                yield self.judge(pair)


def _is_flawless(found: Found | None) -> bool:
    return bool(found and found.is_copy and found.match and not found.match.differences)


def _is_writing(pixels: Array) -> bool:
    """Whether it is thin strokes on a plain ground of no colour, which a playing field is not."""
    if np.ptp(np.median(pixels[::5, ::5], axis=(0, 1))) > _GROUND_SHADES:
        return False
    shades = luminance(pixels)
    ink = np.abs(shades - np.median(shades[::3, ::3]))
    if (ink <= _GROUND_SHADES).mean() < _GROUND:
        return False
    return bool(np.abs(shades - blur(shades, _STROKE)).sum() > _THIN * ink.sum())
