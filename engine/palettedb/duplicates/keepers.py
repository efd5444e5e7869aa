"""Which of two copies to keep, and why. `palettedb_core.reasons` puts each reason in words."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from palettedb.duplicates import looks
from palettedb.library.holdings.kinds import MINOR, UNREAD, Kind
from palettedb.library.quality import PHONE_FORMATS, Quality, detail_of
from palettedb.pictures.formats import VIDEO_FORMATS
from palettedb.pictures.picture import Pixels
from palettedb_core.relations import IDENTICAL, SAME, Relation, admits
from palettedb_core.results import Match

_MORE_SCENE, _MORE_BORDER = 0.05, 0.03  # of the area that the two share
_CORNER_SLACK = 0.02
_GREY_SHARE = 0.3  # of the other's colourfulness
_SAME_SIZE = 0.01
_SAME_SECONDS = 0.5
_USUAL_OVERHEAD, _MOST_OVERHEAD = 0.02, 0.1  # of a video's size, by which its containers differ
_SAME_QUALITY = 2
_CAMERA_QUALITY, _FINEST_QUALITY = 80, 95
_NOISE_DECIBELS, _SHARPER_DECIBELS, _BLURRED_DECIBELS = 1.0, 1.5, 6.0


@dataclass(frozen=True, eq=False)
class Rival:
    """A file that might be kept. `chosen` is when the user chose it, and `preference` is higher if better.

    `holds` names what it has besides its pixels, such as "position". `pixels` gives its thumbnail, if any.
    """

    id: str
    width: int
    height: int
    file_size: int
    quality: Quality
    pixels: Callable[[], Pixels | None]
    chosen: int = 0
    preference: int = 0
    is_protected: bool = False
    holds: frozenset[str] = frozenset()
    frames: int = 1
    seconds: float = 0.0

    @property
    def is_video(self) -> bool:
        return self.quality.format in VIDEO_FORMATS


Relate: TypeAlias = Callable[[Rival, Rival], tuple[Relation, Match | None]]
"""What a query for the first says of the second."""


def best(rivals: Sequence[Rival], relate: Relate) -> Rival:
    """The rival to keep. The tests may run in a circle, so an early loser meets the later winner too."""
    winner, beaten = rivals[0], {rivals[0]}
    for rival in (*rivals, *rivals):
        if rival not in beaten and _verdict(rival, winner, relate)[1] > 0:
            winner, beaten = rival, {winner}
        beaten.add(rival)
    return winner


def reason(keeper: Rival, spare: Rival, relate: Relate) -> str:
    name, lead = _verdict(keeper, spare, relate)
    return name if lead > 0 else "overall"


def _verdict(a: Rival, b: Rival, relate: Relate) -> tuple[str, float]:
    """The first test that tells them apart, and a number that is positive if `a` wins it."""
    if a.id > b.id:  # one answer, whichever way round it is asked
        name, lead = _verdict(b, a, relate)
        return name, -lead
    return next(((name, lead) for name, lead in _tests(a, b, relate) if lead), ("name", 1))


def _tests(a: Rival, b: Rival, relate: Relate) -> Iterator[tuple[str, float]]:
    yield "chosen", a.chosen - b.chosen
    yield "undamaged", b.quality.is_damaged - a.quality.is_damaged
    yield "preferred", a.preference - b.preference
    yield "frames", a.is_video - b.is_video
    yield from _of_videos(a, b) if a.is_video and b.is_video else _of_pictures(a, b, relate)
    yield "holds", _more(a, b)
    yield "protected", a.is_protected - b.is_protected
    yield "file_size", _beyond(a.file_size - b.file_size, _USUAL_OVERHEAD * a.file_size * a.is_video)
    yield "name", len(b.id.rpartition("/")[2]) - len(a.id.rpartition("/")[2])


def _of_videos(a: Rival, b: Rival) -> Iterator[tuple[str, float]]:
    yield "longer", _beyond(a.seconds - b.seconds, _SAME_SECONDS)
    yield "pixels", _beyond(a.width * a.height / (b.width * b.height) - 1, 2 * _SAME_SIZE)
    yield "holds", _more(a, b, but=MINOR)
    yield "compression", _beyond(a.file_size / b.file_size - 1, _MOST_OVERHEAD)


def _of_pictures(a: Rival, b: Rival, relate: Relate) -> Iterator[tuple[str, float]]:
    yield "frames", a.frames - b.frames
    relation, match = relate(a, b)
    first, second = (None, None) if relation == IDENTICAL else (a.pixels(), b.pixels())
    if first is None or second is None:
        yield "pixels", a.width * a.height - b.width * b.height
    elif a.frames == 1 or admits(SAME, relation):  # or their first frames may show different things
        yield from _of_content(first, second, relation, match)
    yield "holds", _more(a, b, but=MINOR)
    if first is not None and second is not None:
        yield from _of_quality(a, b, np.array_equal(first, second))


def _more(a: Rival, b: Rival, but: Iterable[str] = ()) -> int:
    """1 if `a` has every kind of thing that `b` has and more, and -1 for the reverse."""
    left_out = {*but, *((UNREAD, *Kind) if UNREAD in a.holds | b.holds else ())}
    first, second = a.holds - left_out, b.holds - left_out
    return (first > second) - (first < second)


def _of_content(
    first: Pixels, second: Pixels, relation: Relation, match: Match | None
) -> Iterator[tuple[str, float]]:
    corners = match.corners if match else ()
    square = ((0, 0), (1, 0), (1, 1), (0, 1))
    offsets = (max(abs(x - u), abs(y - v)) for (x, y), (u, v) in zip(corners, square, strict=False))
    if admits(SAME, relation) or max(offsets, default=0) < _CORNER_SLACK:
        yield "undamaged", looks.soundness(first, second)
    elif corners:
        around_a, around_b = looks.surrounds(first, second, corners)
        yield "whole", _beyond(around_a.scene - around_b.scene, _MORE_SCENE)
        yield "unframed", _beyond(around_b.border - around_a.border, _MORE_BORDER)
    if not admits(SAME, relation):
        colors = looks.colorfulness(first) + 1, looks.colorfulness(second) + 1
        yield "color", (colors[0] - colors[1]) * (min(colors) < _GREY_SHARE * max(colors))


def _of_quality(a: Rival, b: Rival, look_equal: bool) -> Iterator[tuple[str, float]]:
    first, second = a.quality, b.quality
    yield "transparency", first.has_transparency - second.has_transparency
    if UNREAD not in a.holds | b.holds:  # each may have something of its own, but depth is in the picture
        yield "holds", (Kind.DEPTH in a.holds) - (Kind.DEPTH in b.holds)
    scale = max(a.width, a.height) / max(b.width, b.height)
    if abs(scale - 1) > _SAME_SIZE:
        name, larger_wins = of_size(first, second) if scale > 1 else of_size(second, first)
        yield name, 1 if larger_wins == (scale > 1) else -1
    detail = detail_of(first.spectrum, second.spectrum)
    sharper, exif = detail.gain if detail else 0, first.has_exif - second.has_exif
    yield "first_save", _is_exported(second, first, -sharper) - _is_exported(first, second, sharper)
    # A file that was saved again, however finely, has nothing that the camera's had not.
    yield "exif", exif * ((first if exif > 0 else second).saved_at >= _CAMERA_QUALITY)
    if first.spectrum == second.spectrum and look_equal:
        yield "exif", exif
        yield "first_save", second.saved_at - first.saved_at  # as a JPEG, against a PNG made of it
        yield "holds", _more(a, b)
    compression = _beyond(first.worst - second.worst, _SAME_QUALITY)
    if compression * sharper <= 0:
        yield "sharpness", _beyond(sharper, _BLURRED_DECIBELS)
    yield "compression", compression
    yield "exif", exif
    is_first_save = [abs(each.saved_at - each.worst) <= _SAME_QUALITY for each in (first, second)]
    yield "first_save", is_first_save[0] - is_first_save[1]
    yield "sharpness", _beyond(sharper, _SHARPER_DECIBELS)
    # The traces of an earlier JPEG, which both have, outlast only a very fine save.
    if not any(is_first_save):
        yield "first_save", (second.saved_at > _FINEST_QUALITY) - (first.saved_at > _FINEST_QUALITY)
    yield "compression", first.saved_at - second.saved_at


def _is_exported(file: Quality, source: Quality, sharper: float) -> bool:
    """Whether `file` is from a phone's original. A conversion the other way is smoother, or has traces."""
    is_from_phone = source.format in PHONE_FORMATS and source.has_exif and source.worst == source.saved_at
    return is_from_phone and file.format not in PHONE_FORMATS and sharper < _NOISE_DECIBELS


def of_size(larger: Quality, smaller: Quality) -> tuple[str, bool]:
    """The reason, and whether the larger wins. It does unless it is an enlargement."""
    if smaller.was_resized_from(larger):
        return "exif", True
    detail = detail_of(larger.spectrum, smaller.spectrum) if larger.shows_beyond(smaller) else None
    if detail and detail.enlargement + larger.odds_of_being_later(smaller) <= 0:
        return "detail", True
    if larger.has_exif != smaller.has_exif and (larger.has_exif or not detail):
        return "exif", larger.has_exif
    return ("detail", False) if detail else ("pixels", True)


def _beyond(lead: float, tolerance: float) -> float:
    return lead if abs(lead) > tolerance else 0
