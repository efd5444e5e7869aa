"""Finds a track from one pair of frames that look alike.

A search over offsets and speeds gives the line on which the two videos' motion agrees best. The track then
grows both ways, a block at a time.
"""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.methods.motion.footage import Footage
from palettedb.methods.motion.kernels import best_line, motions, products
from palettedb.methods.motion.overlay import Overlay
from palettedb.methods.motion.placement import gap
from palettedb.methods.motion.registration import refined
from palettedb.methods.motion.tracks import ALIKE, HELD_WORTH, Ticks, Track
from palettedb.pictures.video.strip import RATE
from palettedb_core.cancellation import checkpoint

Stretch: TypeAlias = tuple[float, float]  # seconds

_SPEEDS = np.array([1, 1.1, 0.9, 1.25, 0.8, 1.5, 2 / 3, 2, 0.5, 1.37, 0.73, 1.75, 0.58])
_OTHER_SPEED = 0.04  # the share by which any but the first must do better
_BLOCK, _SCANNED = 4.0, 60.0  # seconds: of the query, and of the stored video, searched at a time
_DRIFTS, _LEEWAY = np.array([1, 0.96, 1.04]), 0.19  # by which a block's speed and offset may change
_IN_STEP = 0.9  # an agreement, at which they have not
_NOISE, _MOVING = 2.0, 40.0  # shades, and the power of a motion that counts half
_AGREES_SOMEWHAT = 0.2  # on a line that may not be placed well yet
_WORTH_PLACING = 0.13  # its worth, for each tick in which the query moves
_PROMISING, _REFINED_PLANES, _SETTLED = 0.35, 4, 0.01
_LOST = 2.0  # the score that a track may lose and still go on


class _Line(NamedTuple):
    """The query at `time` shows the stored video at `stored`, which runs `speed` times as fast."""

    time: float
    stored: float
    speed: float

    def query_time(self, stored: float) -> float:
        return self.time + (stored - self.stored) / self.speed

    def query_times(self, stored: Array) -> Array:
        return self.time + (stored - self.stored) / self.speed

    def stored_time(self, time: float) -> float:
        return self.stored + (time - self.time) * self.speed


class _Seen(NamedTuple):
    """Some ticks of one video, on the stored cells that both show."""

    times: Array
    shades: Array
    looks: Array


@dataclass
class Tracker:
    """It refines its `overlay` as it goes."""

    query: Footage
    stored: Footage
    overlay: Overlay

    def follow(self, time: float, start: float, end: float) -> Track | None:
        """The track that has the query at about `time` between two times of the stored video."""
        first = max(min(time - _BLOCK / 2, self.query.duration - _BLOCK), 0)
        window = first, first + _BLOCK
        if not (line := self._search(window, time, (start, end), _SPEEDS)):
            return None
        for _ in range(2):
            before = self.overlay.placement
            if not self._refine(line, window):
                return None
            if gap(before, self.overlay.placement) < _SETTLED:
                break
            old, line = line, self._search_near(line, window) or line
            if line.speed == old.speed and abs(line.stored - old.stored) < 1 / RATE:
                break
        track = self._grown(line, window)
        return track if track and track.is_sure else self._uncovered(line, window) or track

    def _uncovered(self, line: _Line, window: Stretch) -> Track | None:
        """A sure track in the cells that no banner or logo covers, if one does."""
        if not ((pairs := self._pairs(line, window)) and (overlay := self.overlay.uncovered(*pairs))):
            return None
        tracker = Tracker(self.query, self.stored, overlay)
        again = tracker._search_near(line, window)
        track = again and tracker._grown(again, window)
        return track if track and track.is_sure else None

    def _query_seen(self, start: float, end: float) -> _Seen | None:
        if not len(ticks := self.query.ticks(start, end)):
            return None
        shades = self.overlay.laid(self.query.planes(ticks))
        return _Seen(ticks / self.query.rate, shades, self.overlay.looks(shades))

    def _stored_seen(self, start: float, end: float) -> _Seen | None:
        if not len(ticks := self.stored.ticks(start, end, RATE)):
            return None
        shades = self.overlay.own(self.stored.shades(ticks))
        return _Seen(ticks / RATE, shades, self.overlay.looks(shades))

    def _motions(self, shades: Array, looks: Array, lag: int = 1) -> tuple[Array, Array]:
        """By tick: the direction of its motion, and how surely it moves, from 0 to 1."""
        directions, powers = motions(shades, looks, self.overlay.within, lag, _NOISE)
        return directions, powers / (powers + np.float32(_MOVING))

    def _search(self, window: Stretch, time: float, among: Stretch, speeds: Array) -> _Line | None:
        """The best line for a window of the query, on which `time` falls `among` some stored times."""
        if not (ours := self._query_seen(*window)):
            return None
        our_motion, our_moving = self._motions(ours.shades, ours.looks, self.query.rate // RATE)
        before, after = (float(speeds.max()) * abs(edge - time) for edge in window)
        times, costs = RATE * (ours.times - time), _OTHER_SPEED * (speeds != speeds[0])
        found = []
        for first in np.arange(*among, _SCANNED).tolist():
            checkpoint()
            places = np.arange(first, min(first + _SCANNED, among[1]), 0.5 / RATE)
            if not (its := self._stored_seen(first - before, places[-1] + after + 1 / RATE)):
                continue
            motion, moving = self._motions(its.shades, its.looks)
            scores = products(our_motion, motion) * np.sqrt(np.outer(our_moving, moving))
            scores -= _AGREES_SOMEWHAT * np.maximum.outer(our_moving, moving)
            scores += HELD_WORTH * (products(ours.looks, its.looks) - ALIKE)
            places = places[np.argsort(np.abs(places - time), kind="stable")]  # a tie goes to no offset
            worth, speed, place = best_line(scores, times, speeds, RATE * (places - its.times[0]), costs)
            found.append((worth, _Line(time, float(places[place]), float(speeds[speed]))))
        worth, line = max(found, key=lambda each: each[0], default=(0, None))
        return (
            line
            if worth >= _WORTH_PLACING * our_moving.sum() * min(self.stored.duration / _BLOCK, 1)
            else None
        )

    def _search_near(self, line: _Line, window: Stretch) -> _Line | None:
        return self._search(window, line.time, (line.stored - 1, line.stored + 1), _SPEEDS)

    def _pairs(self, line: _Line, window: Stretch) -> tuple[Array, Array] | None:
        """The query's planes and the stored shades, at every second tick along a line."""
        start, end = map(line.stored_time, window)
        if not len(ticks := self.stored.ticks(start, end, RATE)[::2]):
            return None
        ours = np.rint(line.query_times(ticks / RATE) * self.query.rate).astype(int)
        return self.query.planes(ours), self.stored.shades(ticks)

    def _refine(self, line: _Line, window: Stretch) -> bool:
        """By a few pairs of planes along a line. False if none is alike."""
        if not (pairs := self._pairs(line, window)):
            return False
        overlay, (planes, shades) = self.overlay, pairs
        look = np.einsum("tc,tc->t", overlay.looks(overlay.laid(planes)), overlay.looks(overlay.own(shades)))
        if look.max() < _PROMISING:
            return False
        good = np.flatnonzero(look > 0.8 * look.max())
        chosen = good[:: -(-len(good) // _REFINED_PLANES)]
        self.overlay = refined(overlay, shades[chosen], planes[chosen])
        return True

    def _compared(self, line: _Line, start: float, end: float) -> Ticks | None:
        """Along a line, between two times of the stored video, as far as both go."""
        tick = 1 / RATE
        first = max(start - tick, line.stored_time(-tick / 2))
        last = min(end + tick, line.stored_time(self.query.duration))
        its = self._stored_seen(first, last)
        ours = its and self._query_seen(line.query_time(first) - tick, line.query_time(last) + tick)
        if not (its and ours):
            return None
        times = line.query_times(its.times)
        # Another frame rate shows a frame a little earlier or later.
        nearest = np.rint((times - ours.times[0]) * self.query.rate).astype(int)
        near = np.clip(nearest[:, None] + (0, -1, 1), 0, len(ours.times) - 1)
        likeness = np.take_along_axis(products(its.looks, ours.looks), near, axis=1)
        chosen = near[range(len(near)), likeness.argmax(axis=1)]
        our_motion, our_moving = self._motions(ours.shades[chosen], our_looks := ours.looks[chosen])
        motion, moving = self._motions(its.shades, its.looks)
        agreement = np.einsum("tc,tc->t", our_motion, motion)
        shown = np.maximum(*(np.einsum("tc,tc->t", each, each) for each in (our_looks, its.looks)))
        ticks = Ticks(
            its.times, times, likeness.max(axis=1), agreement, np.maximum(our_moving, moving), shown
        )
        ticks = ticks.at(slice(*its.times.searchsorted([start - 1e-6, end - 1e-6])))
        return ticks if len(ticks.stored) else None

    def _grown(self, line: _Line, window: Stretch) -> Track | None:
        if not (seed := self._compared(line, line.stored_time(window[0]), line.stored_time(window[1]))):
            return None
        sums = np.cumsum(np.append(0, seed.scores()))
        if not (end := int(np.argmax(sums - np.minimum.accumulate(sums)))):
            return None
        middle, backwards = (int(np.argmin(sums[: end + 1])) + end) // 2, slice(None, None, -1)
        earlier, before = self._onward(line, seed.at(slice(middle)).at(backwards), seed.stored[0], -1)
        later, after = self._onward(line, seed.at(slice(middle, None)), seed.stored[-1] + 1 / RATE, 1)
        ticks = Ticks.joined([earlier.at(backwards), later])
        return Track(ticks, self.overlay.placement, line.speed, before + after) if len(ticks.stored) else None

    def _onward(self, line: _Line, ticks: Ticks, edge: float, way: int) -> tuple[Ticks, float]:
        """The run that begins with some ticks and may go on past the stored time `edge`, and its strays."""
        blocks, sums = [ticks], np.cumsum(np.append(0, ticks.scores()))
        top = sums.max()
        while top - sums[-1] < _LOST and (block := self._block(line, edge, way)):
            checkpoint()
            line, edge = block[0], edge + way * _BLOCK
            blocks.append(block[1].at(slice(None, None, way)))
            sums = sums[-1] + np.cumsum(blocks[-1].scores())
            top = max(top, sums.max())
        ticks = Ticks.joined(blocks)
        end = int(np.argmax(np.cumsum(np.append(0, ticks.scores()))))
        beyond = ticks.at(slice(end + 1, end + 1 + RATE))
        return ticks.at(slice(end)), float(beyond.moving @ (beyond.look > ALIKE)) / RATE

    def _block(self, line: _Line, edge: float, way: int) -> tuple[_Line, Ticks] | None:
        """The next ticks, on this line or on one to which it has drifted."""
        start, end = sorted((edge, edge + way * _BLOCK))
        if not (ticks := self._compared(line, start, end)):
            return None
        if ticks.moving @ ticks.agreement < _IN_STEP * ticks.moving.sum() - 0.5:
            window, among = (line.query_time(start), line.query_time(end)), (edge - _LEEWAY, edge + _LEEWAY)
            other = self._search(window, line.query_time(edge), among, line.speed * _DRIFTS)
            again = other and self._compared(other, start, end)
            if other and again and again.scores().sum() > ticks.scores().sum():
                return other, again
        return line, ticks
