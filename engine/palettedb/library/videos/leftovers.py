"""The parts of a video's container that FFmpeg passes over in silence.

A part is coding, or a text that FFmpeg has reported, or else a leftover: it is only where its very bytes are.
"""

import hashlib
from collections.abc import Collection, Iterator
from typing import BinaryIO

from palettedb.library.holdings.kinds import Holding, Holdings, Kind
from palettedb.pictures.video.layout import Part, boxes, chunks, elements, read_at

_LONGEST_TEXT, _CHUNK_BYTES = 2**16, 2**20

_BOXES_OF_BOXES = b"moov trak mdia minf stbl edts dinf mvex moof traf mfra udta meta ilst".split()
_CODING_BOXES = (
    b"ftyp styp sidx wide iods mvhd tkhd mdhd hdlr vmhd smhd nmhd sthd gmhd dref elst tapt tref stts ctts "
    b"cslg stss stps sdtp stsc stsz stz2 stco co64 sgpd sbgp trex mehd mfhd tfhd tfdt trun tfra mfro "
    b"avcC hvcC av1C vpcC esds glbl dOps dfLa dac3 dec3 alac wave chan chnl pcmC pasp fiel btrt"
).split()
_REPORTED_BOXES = (b"keys", b"chpl", b"covr", b"loci")
_CODING_ENTRIES = (b"tx3g", b"text", b"tmcd")
_SOUND_ENTRY_BYTES = {0: 28, 1: 44, 2: 64}  # by its version
_PICTURE_ENTRY_BYTES = 78
_MDAT_SLACK = 16  # bytes, for a header inside it


def _ids(text: str) -> set[int]:
    return {int(each, 16) for each in text.split()}


# Segment, Info, Tracks, TrackEntry, Video, Colour, Projection, Audio; then those of tags, chapters and files
_ELEMENTS_OF_ELEMENTS = _ids(
    "18538067 1549A966 1654AE6B AE E0 55B0 7670 E1 1254C367 7373 67C8 1043A770 45B9 B6 80 1941A469 61A7"
)
_CODING_ELEMENTS = _ids(
    "1A45DFA3 114D9B74 1C53BB6B EC BF 1F43B675 E7 A7 AB A3 A0"  # the header, indexes, padding and clusters
    " 2AD7B1 4489 4D80 5741 73A4 4461"  # of Info
    " D7 73C5 83 B9 88 55AA 55AB 55AC 55AD 55AE 55AF 9C 6DE7 6DF8 23E383 23314F 55EE 22B59C 22B59D"
    " 86 63A2 258688 AA 56AA 56BB"  # of TrackEntry
    " 9A 9D 53C0 B0 BA 54B0 54BA 54B2 2EB524 55B1 55B2 55B7 55B8 55B9 55BA 55BB 7673 7674 7675"  # of Video
    " B5 78B5 9F 6264"  # of Audio
    " 63C0 45A3 447A 447B 4484"  # of a tag
    " 45BC 45DB 73C4 91 92 437C 437D 4598"  # of a chapter
    " 465C 46AE"  # of an attached file
)
_TRACK_ENTRY = 0xAE

_CODING_CHUNKS = (b"avih", b"strh", b"strf", b"indx", b"vprp", b"dmlh", b"idx1")
_INDEX_HEADER_BYTES = 24  # with which padding begins, if it is kept for an index


class Leftovers:
    """`reported` has every text that FFmpeg gave. A walk also counts the `tracks` and the `sample_bytes`."""

    def __init__(self, file: BinaryIO, size: int, reported: Collection[str]) -> None:
        self._file, self._size, self._reported = file, size, reported
        self._handler = b""
        self.tracks = self.sample_bytes = 0

    def of(self, demuxer: str) -> Holdings:
        walk = {"mov": self._of_boxes, "matroska": self._of_elements, "avi": self._of_chunks}[demuxer]
        return walk(Part(b"", 0, self._size))

    def whole(self) -> Holdings:
        return self._leftover(Part(b"file", 0, self._size))

    def _of_boxes(self, parent: Part) -> Holdings:
        for box in self._within(boxes(self._file, parent.start, parent.end), parent):
            head = read_at(self._file, box.start, 12)
            self.tracks += box.kind == b"trak"
            if box.kind == b"hdlr" and parent.kind == b"mdia":
                self._handler = head[8:]
            if box.kind in _BOXES_OF_BOXES:
                has_version = box.kind == b"meta" and head[4:8] != b"hdlr"  # in MP4, but not in MOV
                yield from self._of_boxes(box._replace(start=box.start + 4 * has_version))
            elif box.kind == b"stsd":
                yield from self._of_entries(box._replace(start=box.start + 8))
            elif box.kind == b"mdat":
                self.sample_bytes += max(box.end - box.start - _MDAT_SLACK, 0)
            elif not (
                box.kind in (*_CODING_BOXES, *_REPORTED_BOXES)
                or (box.kind == b"colr" and head[:3] == b"ncl")
                or (parent.kind == b"ilst" and self._is_reported(box, 16))
                or (parent.kind == b"udta" and (self._is_reported(box, 4) or self._is_reported(box)))
            ):
                yield from self._leftover(box)

    def _of_entries(self, parent: Part) -> Holdings:
        """The descriptions of a track's samples, which end in boxes such as those of a 360-degree view."""
        for entry in self._within(boxes(self._file, parent.start, parent.end), parent):
            version = int.from_bytes(read_at(self._file, entry.start + 8, 2))
            lengths = {b"vide": _PICTURE_ENTRY_BYTES, b"soun": _SOUND_ENTRY_BYTES.get(version)}
            if length := lengths.get(self._handler):
                yield from self._of_boxes(entry._replace(start=entry.start + length))
            elif entry.kind not in _CODING_ENTRIES:
                yield from self._leftover(entry)

    def _of_elements(self, parent: Part) -> Holdings:
        for element in self._within(elements(self._file, parent.start, parent.end), parent):
            self.tracks += element.kind == _TRACK_ENTRY
            if element.kind in _ELEMENTS_OF_ELEMENTS:
                yield from self._of_elements(element)
            elif element.kind not in _CODING_ELEMENTS and not self._is_reported(element):
                yield from self._leftover(element)

    def _of_chunks(self, parent: Part) -> Holdings:
        for chunk in self._within(chunks(self._file, parent.start, parent.end), parent):
            self.tracks += chunk.kind == b"strh"
            if chunk.kind in (b"RIFF", b"LIST"):
                if (kind := read_at(self._file, chunk.start, 4)) != b"movi":
                    yield from self._of_chunks(Part(kind, chunk.start + 4, chunk.end))
            elif chunk.kind == b"JUNK":  # where some cameras keep their notes
                yield from self._leftover(chunk._replace(start=chunk.start + _INDEX_HEADER_BYTES))
            elif chunk.kind not in _CODING_CHUNKS and not self._is_reported(chunk):
                yield from self._leftover(chunk)

    def _within(self, parts: Iterator[Part], parent: Part) -> Iterator[Part]:
        """The parts that fit in their parent, and then whatever is left of it as one."""
        at = parent.start
        for part in parts:
            if part.end > parent.end:
                break
            yield part
            at = part.end
        if at < parent.end:
            yield Part(b"", at, parent.end)

    def _is_reported(self, part: Part, header: int = 0) -> bool:
        if not header < part.end - part.start <= _LONGEST_TEXT:
            return False
        text = read_at(self._file, part.start + header, part.end - part.start - header).rstrip(b"\0")
        return bool(text) and text.decode(errors="backslashreplace") in self._reported

    def _leftover(self, part: Part) -> Holdings:
        """Nothing, if it is all zeros."""
        digest, is_blank = hashlib.sha256(), True
        for at in range(part.start, part.end, _CHUNK_BYTES):
            digest.update(content := read_at(self._file, at, min(_CHUNK_BYTES, part.end - at)))
            is_blank &= not content.strip(b"\0")
        if not is_blank:
            yield Holding(Kind.UNKNOWN, repr(part.kind), digest.digest())
