"""A query or a record as the comparison of videos reads it."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from palettedb.collection.query import Query
from palettedb.collection.snapshot import Searchable
from palettedb.collection.timeline import Timeline, is_blank
from palettedb.kernels.compiling import Array
from palettedb.methods.motion.footage import Footage, plane_of
from palettedb.pictures.picture import Size
from palettedb.pictures.thumbnails import decode_thumbnail
from palettedb.pictures.video.strip import EXTRA, Part
from palettedb_core.lazy import lazy

_KEPT_PARTS = 64


@dataclass(frozen=True)
class Clip:
    """A video, an animation or a still, read on demand by the number of a frame."""

    frames: int
    pixels: Callable[[int], Array]
    extra: Callable[[int], bytes | None]
    get_timeline: Callable[[], Timeline]
    get_size: Callable[[], Size]

    @classmethod
    def of_query(cls, query: Query) -> Self:
        pictures = query.pictures
        return cls(
            len(pictures),
            lambda frame: pictures[frame].rough_pixels,
            lambda frame: pictures[frame].extras.get(EXTRA),
            lambda: query.timeline,
            lambda: (pictures[0].width, pictures[0].height),
        )

    @classmethod
    def at(cls, records: Searchable, head: int) -> Self:
        view = records.view
        rows = view.rows_of([head]).tolist()
        return cls(
            len(rows),
            lambda frame: decode_thumbnail(view.thumbnail(rows[frame])),
            lambda frame: view.extra(rows[frame], EXTRA),
            lambda: records.timeline(head),
            lambda: ((record := records.record(head)).width, record.height),
        )

    @lazy
    def is_video(self) -> bool:
        return self.frames > 1 and self.extra(0) is not None

    @lazy
    def timeline(self) -> Timeline:
        return self.get_timeline()

    @lazy
    def moves(self) -> bool:
        """Whether it has footage. Pages have none."""
        return self.is_video or (self.frames > 1 and self.timeline.has_times)

    @lazy
    def is_timed_or_still(self) -> bool:
        return self.is_video or not (self.timeline.has_pages or self.timeline.is_partial)

    @lazy
    def aspect(self) -> float:
        width, height = self.get_size()
        return width / height

    @lazy
    def part(self) -> Callable[[int], Part]:
        return lru_cache(_KEPT_PARTS)(lambda frame: Part.unpack(self.extra(frame) or b""))

    @lazy
    def plane(self) -> Callable[[int], Array]:
        return lru_cache(_KEPT_PARTS)(lambda frame: plane_of(self.pixels(frame)))

    @lazy
    def footage(self) -> Footage:
        if self.is_video:
            return Footage.of_parts(self.part, self.frames)
        _, starts, ends, frames = zip(*self.timeline.showings, strict=True)
        return Footage.of_planes(self.plane, starts, frames, ends[-1])

    @lazy
    def _first_showings(self) -> dict[int, tuple[int, int, int]]:
        showings = reversed(self.timeline.showings)
        return {each.frame: (each.start, (each.start + each.end) // 2, each.end) for each in showings}

    def times(self, frame: int) -> tuple[float, float, float]:
        """Seconds: the start of the stretch that a frame stands for, its own time, and the end."""
        if not self.moves:
            return 0.0, 0.0, 0.0
        part = self.part(frame) if self.is_video else None
        start, key, end = (part.start, part.key, part.end) if part else self._first_showings[frame]
        return start / 1000, key / 1000, end / 1000

    def is_blank(self, frame: int) -> bool:
        return is_blank(self.pixels(frame))

    def frame_at(self, time: float) -> int:
        if not self.is_video:
            return self.timeline.frame_at(time)
        return max(bisect_right(range(self.frames), 1000 * time, key=lambda n: self.part(n).start) - 1, 0)
