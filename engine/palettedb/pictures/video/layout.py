"""What a video's container says of itself: which it is, and whether all of it is there.

FFmpeg plays what it can of a cut file, and says nothing. The stated lengths show the cut at once.
"""

import os
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO, NamedTuple

from palettedb_core.errors import PictureError

_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"free", b"skip", b"wide", b"pnot")
_EBML, _DOC_TYPE, _SEGMENT, _INFO, _DURATION, _CLUSTER = (
    0x1A45DFA3,
    0x4282,
    0x18538067,
    0x1549A966,
    0x4489,
    0x1F43B675,
)
_BLOCKS = (0xA0, 0xA3)
_UNSTATED_RIFF = (0, 0xFFFFFFFF)  # written to a pipe
_MOST_PARTS = 2_000_000  # that are walked


class Layout(NamedTuple):
    format: str
    demuxer: str
    states_duration: bool  # where a file does not, FFmpeg guesses one from a bit rate


class Part(NamedTuple):
    """A box, an element or a chunk. `start` and `end` are those of its content."""

    kind: bytes | int
    start: int
    end: int


def layout_of(file: BinaryIO) -> Layout:
    """Raises a PictureError, without its subject, for a file that is cut or is no video."""
    size, head = file.seek(0, os.SEEK_END), read_at(file, 0, 12)
    if head[:4] == _EBML.to_bytes(4):
        return _matroska(file, size)
    if head[:4] == b"RIFF" and head[8:] == b"AVI ":
        return _avi(file, size)
    if head[4:8] in _FIRST_BOXES:
        return _movie(file, size, "MP4" if head[4:8] == b"ftyp" and head[8:] != b"qt  " else "MOV")
    raise PictureError("is not a video in MP4, MOV, WebM, MKV or AVI", "not_a_picture")


def damaged(format: str, cause: str) -> PictureError:
    return PictureError(f"is a damaged {format}: {cause}", "damaged")


def cut_short(format: str) -> PictureError:
    return damaged(format, "the file is cut short")


def read_at(file: BinaryIO, start: int, length: int) -> bytes:
    file.seek(start)
    return file.read(length)


def boxes(file: BinaryIO, at: int, end: int) -> Iterator[Part]:
    """Those of MP4 and MOV."""
    while at + 8 <= end:
        head = read_at(file, at, 16)
        length, start = int.from_bytes(head[:4]) or end - at, at + 8
        if length == 1:
            length, start = int.from_bytes(head[8:]), at + 16
        at = max(at + length, start)
        yield Part(head[4:8], start, at)


def elements(file: BinaryIO, at: int, end: int) -> Iterator[Part]:
    """Those of Matroska. One of unknown length is given as empty, and followed by what is in it."""
    while at < end:
        head = read_at(file, at, 12).ljust(12, b"\x80")
        id_bytes = 9 - head[0].bit_length()
        if id_bytes > 4 or not head[id_bytes]:
            return
        length_bytes = 9 - head[id_bytes].bit_length()
        unknown = (1 << 7 * length_bytes) - 1
        length = int.from_bytes(head[id_bytes : id_bytes + length_bytes]) & unknown
        start = at + id_bytes + length_bytes
        at = start if length == unknown else start + length
        yield Part(int.from_bytes(head[:id_bytes]), start, at)


def chunks(file: BinaryIO, at: int, end: int) -> Iterator[Part]:
    """Those of AVI."""
    while at + 8 <= end:
        head = read_at(file, at, 8)
        length = int.from_bytes(head[4:], "little")
        yield Part(head[:4], at + 8, at + 8 + length)
        at += 8 + length + length % 2


def _movie(file: BinaryIO, size: int, format: str) -> Layout:
    kinds = set()
    for box in islice(boxes(file, 0, size), _MOST_PARTS):
        if box.kind in (b"moov", b"moof", b"mdat"):  # phones append trailers that are no boxes
            if box.end > size:
                raise cut_short(format)
            kinds.add(box.kind)
    if b"moov" not in kinds:
        raise damaged(format, "it has no index, so it is cut short or its recording was not finished")
    return Layout(format, "mov", True)


def _matroska(file: BinaryIO, size: int) -> Layout:
    format, states_duration = "MKV", False
    for part in islice(elements(file, 0, size), _MOST_PARTS):
        if part.end > size and part.kind in (_EBML, _SEGMENT, _CLUSTER, *_BLOCKS):
            raise cut_short(format)
        if part.kind == _EBML:
            names = (read_at(file, each.start, 4) for each in _inside(file, part) if each.kind == _DOC_TYPE)
            format = "WebM" if b"webm" in names else "MKV"
        for info in _inside(file, part) if part.kind == _SEGMENT else [part]:
            if info.kind == _INFO:
                states_duration = any(each.kind == _DURATION for each in _inside(file, info))
                break
        if part.kind == _SEGMENT and part.end > part.start:
            break
    return Layout(format, "matroska", states_duration)


def _inside(file: BinaryIO, part: Part) -> Iterator[Part]:
    return islice(elements(file, part.start, min(part.end, file.seek(0, os.SEEK_END))), 64)


def _avi(file: BinaryIO, size: int) -> Layout:
    for chunk in islice(chunks(file, 0, size), _MOST_PARTS):
        if chunk.kind != b"RIFF":
            break
        if chunk.end - chunk.start in _UNSTATED_RIFF:
            return Layout("AVI", "avi", False)
        if chunk.end > size + 8:  # some writers count the chunk's own header
            raise cut_short("AVI")
    return Layout("AVI", "avi", True)
