"""The sequences of a HEIC or AVIF file, which are tracks as in a film."""

import ctypes
import importlib
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from ctypes import byref, c_size_t, c_void_p
from functools import cache
from itertools import islice, repeat
from typing import NamedTuple

import numpy as np

from palettedb.pictures.decoders.boxes import boxes, children
from palettedb.pictures.picture import Size
from palettedb.pictures.samples import Samples
from palettedb_core import limits

_RGB, _RGBA, _INTERLEAVED = 1, 11, 10  # libheif's colour space, chroma and channel


class Track(NamedTuple):
    """A sequence of pictures. `durations` has each frame's milliseconds, up to one past the limit."""

    id: int
    size: Size
    durations: list[float]


def tracks_of(data: bytes) -> Iterator[Track]:
    """The tracks of pictures, but not of previews, alpha, depth or a film that follows the file."""
    starts = [end - len(content) - 8 for kind, content, end in children(data) if kind == b"ftyp"]
    for track in boxes(memoryview(data)[: starts[1] if starts[1:] else None], b"moov", b"trak"):
        if bytes(_box(track, b"mdia", b"hdlr")[8:12]) in (b"pict", b"vide") and not _box(
            track, b"tref", b"thmb"
        ):
            table, per_second = (
                _box(track, b"mdia", b"minf", b"stbl"),
                _after_dates(_box(track, b"mdia", b"mdhd")),
            )
            runs = struct.iter_unpack(">II", _box(table, b"stts")[8:])
            durations = (
                each for count, ticks in runs for each in repeat(1000 * ticks / (per_second or 1), count)
            )
            size = struct.unpack_from(">HH", _box(table, b"stsd"), 40)
            yield Track(_after_dates(_box(track, b"tkhd")), size, list(islice(durations, limits.FRAMES + 1)))


def _box(data: memoryview, *path: bytes) -> memoryview:
    return next(boxes(data, *path), data[:0])


def _after_dates(header: memoryview) -> int:
    """The number that follows the two dates of a header: a track's id, or its ticks in a second."""
    at = 20 if header[0] else 12
    return int.from_bytes(header[at : at + 4])


class _Error(ctypes.Structure):
    """libheif's heif_error."""

    _fields_ = (("code", ctypes.c_int), ("subcode", ctypes.c_int), ("message", ctypes.c_char_p))


def _raise_on(error: _Error, *_: object) -> _Error:
    if error.code:
        raise ValueError(error.message.decode(errors="replace"))
    return error


@cache
def _libheif() -> ctypes.CDLL:
    """The copy that pillow-heif decodes with. It has no call for a track."""
    library = ctypes.CDLL(importlib.import_module("_pillow_heif").__file__)
    if not hasattr(library, "heif_track_decode_next_image"):
        raise NotImplementedError("it is a sequence, which takes libheif 1.20 or later")
    for call in (library.heif_context_read_from_memory_without_copy, library.heif_track_decode_next_image):
        call.restype, call.errcheck = _Error, _raise_on  # type: ignore[assignment]
    library.heif_context_alloc.restype = library.heif_context_get_track.restype = c_void_p
    library.heif_image_get_plane_readonly2.restype = ctypes.POINTER(ctypes.c_uint8)
    return library


def frames_of_track(data: bytes, track: Track) -> Iterator[Samples]:
    """Each frame of an HEVC track, as (row, column, RGBA)."""
    heif = _libheif()
    with ExitStack() as held:
        held.callback(heif.heif_context_free, context := c_void_p(heif.heif_context_alloc()))
        heif.heif_context_read_from_memory_without_copy(context, data, c_size_t(len(data)), None)
        if not (handle := c_void_p(heif.heif_context_get_track(context, ctypes.c_uint32(track.id)))):
            raise NotImplementedError("it has a sequence that libheif does not read")
        held.callback(heif.heif_track_release, handle)
        for _ in track.durations:
            heif.heif_track_decode_next_image(handle, byref(image := c_void_p()), _RGB, _RGBA, None)
            yield _taken(image)


def _taken(image: c_void_p) -> Samples:
    """A copy of the pixels of a heif_image, which is then freed."""
    heif, stride = _libheif(), c_size_t()
    try:
        plane = heif.heif_image_get_plane_readonly2(image, _INTERLEAVED, byref(stride))
        width, height = (
            heif.heif_image_get_width(image, _INTERLEAVED),
            heif.heif_image_get_height(image, _INTERLEAVED),
        )
        rows = np.ctypeslib.as_array(plane, (height, stride.value))
        return rows[:, : 4 * width].copy().reshape(height, width, 4)
    finally:
        heif.heif_image_release(image)
