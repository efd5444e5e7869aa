"""Every frame of an animation, and every page of a file of several."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from PIL import Image

from palettedb.pictures.decoders.base import Decoder
from palettedb.pictures.decoding import OpenFile, check_size, turn_of
from palettedb.pictures.digests import digest_of_frame
from palettedb.pictures.picture import Picture
from palettedb.pictures.plain_jpeg import plain_picture
from palettedb_core import limits
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import PictureError


class Frame(NamedTuple):
    """One showing of a frame. A frame that comes back later in the file has several."""

    number: int  # of the distinct frame that it shows, from 0
    picture: Picture | None  # None where it repeats an earlier frame's pixels
    start: int  # in milliseconds, as is `end`. Both are 0 for a still or a page
    end: int
    page: int  # from 1; 0 for a still or a timed frame


class _Survey(NamedTuple):
    """What a file shows, learnt before any Picture is made."""

    showings: list[Frame]  # without their pictures
    positions: list[int]  # for each distinct frame, where it first comes among the file's frames
    is_damaged: bool


def frames_of(data: bytes, digest: bytes, name: str) -> Iterator[Frame]:
    """The showings, in order, of the bytes of a file whose SHA-256 is known.

    A file of several frames is decoded twice. The first pass only compares pixels, so that a file past a
    limit is refused before its first frame is given, and every frame says whether the file is damaged.
    Nothing is locked or reserved while the caller has a frame.
    """
    if plain := plain_picture(data, digest):
        yield Frame(0, plain, 0, 0, 0)
        return
    file = OpenFile(data, name)
    if not file.decoder.has_more_frames:
        yield Frame(0, file.picture(file.decoder, digest), 0, 0, 0)
        return
    survey = _survey(file)
    pictures, given = _pictures(OpenFile(data, name), digest, survey), 0
    for showing in survey.showings:
        is_new = showing.number == given
        given += is_new
        yield showing._replace(picture=next(pictures)) if is_new else showing


def decoders_of(file: OpenFile) -> Iterator[Decoder]:
    """A decoder for each of a file's frames, once their headers have been checked against the limits."""
    with file.reading():
        decoders = list(islice(file.decoder.frames(), limits.FRAMES + 1))
        if len(decoders) > limits.FRAMES:
            raise PictureError(f"has more frames or pages than the limit of {limits.FRAMES:,}", "too_large")
        for decoder in decoders:
            check_size(*(max(1, side) for side in decoder.size))
        if sum(each.size[0] * each.size[1] for each in decoders) > limits.PIXELS_OF_ALL_FRAMES:
            raise PictureError(
                f"has more pixels in its {len(decoders):,} frames or pages than the limit of "
                f"{limits.PIXELS_OF_ALL_FRAMES // 10**6:,} megapixels",
                "too_large",
            )
    decoders.reverse()
    while decoders:  # so that what each one holds is freed in its turn
        checkpoint()
        yield decoders.pop()


def _survey(file: OpenFile) -> _Survey:
    showings: list[Frame] = []
    positions: list[int] = []
    numbers: dict[bytes, int] = {}
    clock, is_damaged, failure = 0.0, False, ""
    for position, decoder in enumerate(decoders_of(file)):
        start, clock = round(clock), clock + (decoder.duration or 0)
        try:
            key = _key(file, decoder)
        except PictureError as error:
            if error.reason not in ("damaged", "empty"):  # another program may show what this one cannot
                raise
            failure = failure or error.message
            continue
        is_damaged |= decoder.is_damaged
        if (number := numbers.setdefault(key, len(numbers))) == len(positions):
            positions.append(position)
        if len(positions) > limits.DISTINCT_FRAMES:
            raise PictureError(
                f"{file.name} has more distinct frames or pages than the limit of {limits.DISTINCT_FRAMES:,}",
                "too_large",
            )
        if decoder.duration is None:
            showings.append(Frame(number, None, 0, 0, position + 1))
        elif showings and showings[-1].number == number and not showings[-1].page:
            showings[-1] = showings[-1]._replace(end=round(clock))
        else:
            showings.append(Frame(number, None, start, round(clock), 0))
    if not showings:
        raise PictureError(
            failure or f"{file.name} is a damaged {file.format} file: it has no frame", "damaged"
        )
    if len(showings) == 1:
        showings = [Frame(0, None, 0, 0, 0)]
    return _Survey(showings, positions, is_damaged or bool(failure) or file.decoder.is_damaged)


def _key(file: OpenFile, decoder: Decoder) -> bytes:
    with file.room_for(decoder):
        decoder.load()
        return digest_of_frame(decoder, turn_of(decoder))


def frame_digest(digest: bytes, number: int) -> bytes:
    """The first frame has its file's digest, and each later one a digest that no picture's file has."""
    return hashlib.sha256(digest + number.to_bytes(4)).digest() if number else digest


def _pictures(file: OpenFile, digest: bytes, survey: _Survey) -> Iterator[Picture]:
    """The picture of each distinct frame."""
    for number, decoder in _distinct(file, survey, range(len(survey.positions))):
        picture = file.picture(decoder, frame_digest(digest, number))
        assert picture.original
        original = replace(picture.original, has_more_frames=False, is_damaged=survey.is_damaged)
        yield replace(picture, source=original)


class Surveyed:
    """A file whose `showings` are known, and of whose frames a few are to be looked at."""

    def __init__(self, data: bytes, name: str) -> None:
        self._open = partial(OpenFile, data, name)
        self._survey = _survey(self._open())
        self.showings = self._survey.showings

    def images(self, numbers: Sequence[int], side: int) -> list[Image.Image]:
        file = self._open()
        images = {number: file.image(it, side) for number, it in _distinct(file, self._survey, numbers)}
        return [images[each] for each in numbers]


def _distinct(file: OpenFile, survey: _Survey, wanted: Iterable[int]) -> Iterator[tuple[int, Decoder]]:
    """Each must be decoded before the next is asked for."""
    numbers = {survey.positions[number]: number for number in wanted}
    for position, decoder in enumerate(decoders_of(file)):
        if position in numbers:
            yield numbers[position], decoder
        else:
            _pass_over(file, decoder)


def _pass_over(file: OpenFile, decoder: Decoder) -> None:
    """Decode a repeated or spoilt frame, if the next is drawn over it."""
    if decoder.duration is None:
        return
    try:
        with file.room_for(decoder):
            decoder.load()
    except PictureError as error:
        if error.reason not in ("damaged", "empty"):
            raise
