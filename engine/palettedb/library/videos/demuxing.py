"""Lists a video's contents, in a decoder process. Only the first frame of each picture is decoded."""

import hashlib
import os
import re
from array import array
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.stream import AttachmentStream, Discard, Disposition

from palettedb.library.holdings.kinds import Holding, Holdings, Kind
from palettedb.library.videos.contents import ATTACHMENT, COVER, DATA, PICTURE, SOUND, SUBTITLES, Stream
from palettedb.library.videos.leftovers import Leftovers
from palettedb.pictures.video.container import as_damage, decoder_of, open_container
from palettedb.pictures.video.frame import Display
from palettedb.pictures.video.layout import layout_of
from palettedb_core.errors import PictureError

_KINDS = {"video": PICTURE, "audio": SOUND, "subtitle": SUBTITLES, "attachment": ATTACHMENT}
_MOST_PARTS = 10_000
_MOST_PACKETS = 16_000_000  # of all its streams, whose times are kept
_TRIES = 64  # packets that are decoded for a first frame
_TRIMS = "skip_samples"  # a container's way to state an encoder's delay
_UNSPECIFIED_COLOR = {"colorspace": 2, "color_primaries": 2, "color_trc": 2, "color_range": 0}
# What a muxer writes of itself and of the streams, as `name=value`
_BOOKKEEPING = re.compile(
    r"(encoder|software|(major|compatible)_brands?|minor_version|vendor_id|duration|bps|number_of_(frames|bytes)"
    r"|_statistics_\w+)=.*|language=und|[^=]*=|handler_name=(\w+ ?Handler|Core Media \w+|ISO Media file.*)",
    re.DOTALL,
)
_KIND_OF_TAG = {
    "location": Kind.POSITION,
    "date": Kind.TIME,
    "time": Kind.TIME,
    "title": Kind.CAPTION,
    "description": Kind.CAPTION,
    "keywords": Kind.KEYWORDS,
    "rating": Kind.RATING,
    "artist": Kind.CREDIT,
    "author": Kind.CREDIT,
    "copyright": Kind.CREDIT,
    "make": Kind.CAMERA,
    "model": Kind.CAMERA,
}
_WRITTEN = "creation_time"  # each track repeats the file's


def contents(file: BinaryIO) -> Iterator[tuple[list[Stream], list[Holding]]]:
    layout = layout_of(file)
    size = file.seek(0, os.SEEK_END)
    with open_container(file, layout) as container, as_damage(layout.format):
        readers = [_StreamReader(each, layout.format == "AVI") for each in container.streams]
        for count, packet in enumerate(container.demux()):
            if count == _MOST_PACKETS:
                raise PictureError("has too many packets to compare", "too_large")
            if packet.size:
                readers[packet.stream.index].add(packet)
        origin = next((min(each.times) for each in readers if each.kind == PICTURE and each.times), 0.0)
        streams = [each.stream(origin) for each in readers if not each.is_chapters]
        leftovers = Leftovers(file, size, set(_texts(container)))
        holdings = list(islice(_holdings(container), _MOST_PARTS))
        holdings += islice(leftovers.of(layout.demuxer), _MOST_PARTS)
    tracks = [each for each in readers if each.kind not in (COVER, ATTACHMENT)]
    is_all_read = leftovers.tracks <= len(readers) and leftovers.sample_bytes <= sum(it.size for it in tracks)
    if len(holdings) >= _MOST_PARTS or not is_all_read:  # as with footage that an edit list has trimmed
        holdings += leftovers.whole()
    yield streams, holdings


class _StreamReader:
    def __init__(self, stream: av.stream.Stream, is_avi: bool) -> None:
        self._stream, self._is_avi = stream, is_avi
        self.kind = _KINDS.get(stream.type, DATA)
        if stream.disposition & Disposition.attached_pic:
            self.kind = COVER
        self.is_chapters = self.kind == DATA and stream.discard == Discard.all  # FFmpeg has listed them
        codec = stream.codec_context.name if stream.codec_context else ""
        self._is_pcm = codec.startswith("pcm_")  # each container cuts it into packets of its own
        self._digest = hashlib.sha256(codec.encode())
        self._header = stream.data if isinstance(stream, AttachmentStream) else b""
        if stream.codec_context:
            self._header = stream.codec_context.extradata or b""
        if isinstance(stream, av.AudioStream) and self._is_pcm:
            self._digest.update(f"{stream.sample_rate} {stream.layout.nb_channels}".encode())
        self.times, self.size = array("d"), 0
        if self.is_chapters:
            self.size = sum(each.size for each in stream.index_entries)
        self._hidden = self._tries = 0
        self._shape, self._colors = "", list[str]()

    def add(self, packet: "av.Packet[Any]") -> None:
        if not self.size and self._header in bytes(packet):  # so one container needs none, and another does
            self._header = b""
        self._digest.update(packet)
        self.size += packet.size
        for side in packet.iter_sidedata():  # such as the frame's transparency
            if side.data_type != _TRIMS:
                self._digest.update(bytes(side))
        stamp = packet.dts if self._is_avi or packet.pts is None else packet.pts
        if self.kind != COVER and not (self._is_pcm and self.times):
            self.times.append(float((stamp or 0) * packet.time_base))
        if self.kind == SUBTITLES:
            self.times.append(self.times[-1] + float((packet.duration or 0) * packet.time_base))
        if self.kind == PICTURE:
            self._hidden += packet.is_discard
            self._look_at(packet)

    def _look_at(self, packet: "av.Packet[Any] | None") -> None:
        """Only a decoded frame tells how the container and the codec together would have it shown."""
        stream = self._stream
        if (
            self._shape
            or self._tries > _TRIES
            or not (isinstance(stream, av.VideoStream) and stream.codec_context)
        ):
            return
        self._tries += 1
        with suppress(av.FFmpegError):
            for frame in decoder_of(stream).decode(packet and av.Packet(bytes(packet)))[:1]:
                display = Display(frame, stream, None)
                self._shape = f"{display.size} {frame.rotation % 360} {display.flips}"
                stated = ((name, getattr(frame, name)) for name in _UNSPECIFIED_COLOR)
                self._colors = [f"{name}={code}" for name, code in stated if code != _UNSPECIFIED_COLOR[name]]

    def stream(self, origin: float) -> Stream:
        stream = self._stream
        if self.kind == PICTURE:
            self._look_at(None)
        roles = (each.name for each in Disposition if each in stream.disposition & ~Disposition.default)
        tags = [
            *self._colors,
            *map(str, roles),
            *(f"{a}={b}" for a, b in _tags(stream.metadata) if a != _WRITTEN),
        ]
        header = hashlib.sha256(self._header).digest() if self._header else b""
        times = np.sort(np.array(self.times)) - origin
        return Stream(self.kind, self._digest.digest(), header, times, self._hidden, self._shape, tags)


def _tags(metadata: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Matroska has names in capitals, and MOV repeats each with its language."""
    for name, value in metadata.items():
        name = re.sub(r"-[a-z]{3}$", "", name.lower())
        if not _BOOKKEEPING.fullmatch(f"{name}={value}"):
            yield name, value


def _holdings(container: InputContainer) -> Holdings:
    written = (tag for each in container.streams for tag in _tags(each.metadata) if tag[0] == _WRITTEN)
    for name, value in (*_tags(container.metadata), *written):
        kind = next((kind for word, kind in _KIND_OF_TAG.items() if word in name), Kind.COMMENT)
        yield Holding(kind, name, value.encode())
    for chapter in container.chapters():
        start = float(chapter["start"] * (chapter["time_base"] or 0))
        yield Holding(Kind.CHAPTERS, f"{start:.2f}", repr(sorted(_tags(chapter["metadata"]))).encode())


def _texts(container: InputContainer) -> Iterator[str]:
    yield from container.metadata.values()
    for stream in container.streams:
        yield from stream.metadata.values()
    for chapter in container.chapters():
        yield from chapter["metadata"].values()
