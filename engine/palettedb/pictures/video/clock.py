"""Gives each frame a time, whatever its timestamp."""

_RESTART = 0.5  # seconds. A timestamp that falls further has started again, as in files that were joined
_SLACK = 600.0  # seconds. With reordered frames, a stated duration can leave out the last pauses


class Clock:
    """Seconds from the first frame. They never fall."""

    def __init__(self, usual_step: float, stated_duration: float | None) -> None:
        self._step = usual_step
        self._longest_gap = stated_duration + _SLACK if stated_duration else float("inf")
        self._origin: float | None = None
        self._last: float | None = None
        self.end = 0.0  # of the last frame's showing

    def time_of(self, stamp: float | None, shown_for: float) -> float:
        """Both are in seconds. `shown_for` is 0 where the file does not say."""
        last, time = self._last, self.end
        if stamp is not None:
            if self._origin is None or last is None:
                self._origin = stamp - time
            elif 0 < (gap := stamp - self._origin - last) <= self._longest_gap:
                time, self._step = last + gap, gap
            elif not -_RESTART <= gap <= 0:
                self._origin = stamp - time
            elif gap:
                time = last
        self._last, self.end = time, time + (shown_for if 0 < shown_for <= self._longest_gap else self._step)
        return time
