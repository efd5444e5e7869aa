"""Reads a video's frames in order, and hears its sound on the way."""

import os
from collections.abc import Iterator
from typing import Any, BinaryIO, Self

import av
from av.container import InputContainer
from av.stream import Disposition

from palettedb.pictures.video.clock import Clock
from palettedb.pictures.video.container import as_damage, decoder_of, open_container
from palettedb.pictures.video.frame import Display, VideoFrame
from palettedb.pictures.video.layout import cut_short, damaged, layout_of, read_at
from palettedb.pictures.video.soundtrack import Soundtrack
from palettedb_core import limits
from palettedb_core.errors import PictureError

__all__ = ["VideoFrame", "VideoReader"]

_COVER = Disposition.attached_pic | Disposition.timed_thumbnails
_STILL_CODECS = ("mjpeg", "png", "bmp")
_USUAL_RATE = 25
_MOST_LOST = 0.1  # of the frames. Players pass over a few, and a stream may begin between key frames
_MOST_LOST_IN_A_ROW = 600
_ZEROS = 512  # bytes
_SLACK = 1.0  # seconds by which a file may end before its stated duration, and a tenth of that besides


class VideoReader:
    """One pass over a video. Its errors are PictureErrors without their subject.

    `duration` and `sound` are known once every frame has been read.
    """

    def __init__(self, file: BinaryIO) -> None:
        layout = layout_of(file)
        self._size = file.seek(0, os.SEEK_END)
        self._ends_in_zeros = not any(read_at(file, max(self._size - _ZEROS, 0), _ZEROS))
        self.format = layout.format
        self.duration, self.sound = 0.0, b""
        self._container = open_container(file, layout)
        try:
            self._stream = _main_stream(self._container, self.format)
            self.stated_duration = self._stated_duration() if layout.states_duration else None
            self._check_header()
        except BaseException:
            self._container.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._container.close()

    def __iter__(self) -> Iterator[VideoFrame]:
        stream, display = self._stream, None
        tick = float(stream.time_base or 0)
        clock = Clock(1 / float(stream.average_rate or _USUAL_RATE), self.stated_duration)
        is_avi = self.format == "AVI"  # which has no times of showing, only an order of decoding
        with as_damage(self.format):
            for count, frame in enumerate(self._decoded(), 1):
                if display is None or frame.key_frame or display.coded != (frame.width, frame.height):
                    _check_size(frame.width, frame.height)
                    display = Display(frame, stream, display)
                stamp = frame.dts if is_avi else frame.pts
                time = clock.time_of(None if stamp is None else stamp * tick, frame.duration * tick)
                _check_length(time, count)
                yield VideoFrame(frame, time, display)
        if display is None:
            raise damaged(self.format, "it has no frame that can be decoded")
        self.duration = min(clock.end, limits.VIDEO_SECONDS)

    def _stated_duration(self) -> float | None:
        stream = self._stream
        if self.format not in ("WebM", "MKV") and stream.duration and stream.time_base:
            return max(float(stream.duration * stream.time_base), 0) or None
        # Matroska states when it ends, and need not begin at 0.
        entries = stream.index_entries
        first = stream.start_time or (entries[0].timestamp if len(entries) else 0)
        start = max(float(first * (stream.time_base or 0)), 0)
        return max((self._container.duration or 0) / av.time_base - start, 0) or None

    def _check_header(self) -> None:
        stream = self._stream
        _check_size(stream.codec_context.width, stream.codec_context.height)
        _check_length(self.stated_duration or 0, len(stream.index_entries))
        for each in self._container.streams:
            if len(entries := each.index_entries) and entries[-1].pos + entries[-1].size > self._size:
                raise cut_short(self.format)

    def _decoded(self) -> Iterator[av.VideoFrame]:
        stream, decoder = self._stream, decoder_of(self._stream)
        unseen = {each.index for each in _pictures(self._container) if not _is_still(each)} - {stream.index}
        soundtrack = Soundtrack()
        packets = lost = lost_in_a_row = 0
        last_packets: dict[int, av.Packet[Any]] = {}
        for packet in self._container.demux():
            if packet.size:
                if packet.is_corrupt:  # the file ends inside it
                    raise cut_short(self.format)
                last_packets[packet.stream_index] = packet
                (soundtrack.add_unseen if packet.stream_index in unseen else soundtrack.add)(packet)
            if packet.stream is not stream or not packet.size:
                continue
            packets += 1
            _check_length(0, packets)
            try:
                frames = decoder.decode(packet)
            except av.FFmpegError:
                self._check_failure(packet)
                lost, lost_in_a_row = lost + 1, lost_in_a_row + 1
                if lost_in_a_row > _MOST_LOST_IN_A_ROW:
                    raise damaged(self.format, "a long run of its frames cannot be decoded") from None
            else:
                lost_in_a_row = 0
                if _has_alpha(packet, frames):
                    soundtrack.add_unseen(packet)
                yield from frames
        yield from decoder.decode(None)
        if lost > max(1, _MOST_LOST * packets):
            raise damaged(self.format, f"{lost:,} of its {packets:,} frames cannot be decoded")
        self._check_end(list(last_packets.values()), lost_in_a_row)
        self.sound = soundtrack.fingerprint()

    def _check_failure(self, packet: "av.Packet[Any]") -> None:
        """Raises if a frame was refused for more than damage of its own."""
        decoder = self._stream.codec_context
        _check_size(decoder.width, decoder.height)
        if packet.has_sidedata("encryption_info"):
            raise PictureError("is an encrypted video", "unsupported_format")
        if not decoder.is_open:
            raise damaged(self.format, f"the header of its {decoder.name} stream cannot be used")

    def _check_end(self, last_packets: "list[av.Packet[Any]]", lost_at_end: int) -> None:
        """A download that stopped may have its full size, with zeros for the rest."""
        ends = [
            float(((each.pts or each.dts or 0) + (each.duration or 0)) * each.time_base)
            for each in last_packets
        ]
        is_short = max(ends, default=0) < (self.stated_duration or 0) - _SLACK / 4
        if self._ends_in_zeros and (is_short or lost_at_end > 1):
            raise cut_short(self.format)
        is_read = any((each.pos or 0) + each.size > 0.9 * self._size for each in last_packets)
        if (
            self.stated_duration
            and not is_read
            and max(ends, default=0) < 0.9 * self.stated_duration - _SLACK
        ):
            raise damaged(self.format, f"it ends long before its stated {self.stated_duration:,.1f} seconds")


def _pictures(container: InputContainer) -> list[av.VideoStream]:
    return [each for each in container.streams.video if not each.disposition & _COVER]


def _has_alpha(packet: "av.Packet[Any]", frames: list[av.VideoFrame]) -> bool:
    is_in_frames = any(each.is_alpha for frame in frames[:1] for each in frame.format.components)
    return is_in_frames or packet.has_sidedata("matroska_block_additional")


def _is_still(stream: av.VideoStream) -> bool:
    """Whether it may be a cover that is not marked as one."""
    return stream.codec_context is not None and stream.codec_context.name in _STILL_CODECS


def _main_stream(container: InputContainer, format: str) -> av.VideoStream:
    if not (streams := _pictures(container)):
        if container.streams.audio:
            raise PictureError("has only sound, and no picture", "not_a_picture")
        raise damaged(format, "it has no video stream")
    if not (known := [each for each in streams if each.codec_context is not None]):
        raise PictureError(f"is a video in {format} whose codec is not supported", "unsupported_format")
    return max(
        known,
        key=lambda each: (
            not _is_still(each),
            bool(each.disposition & Disposition.default),
            each.codec_context.width * each.codec_context.height,
        ),
    )


def _check_size(width: int, height: int) -> None:
    if width * height > limits.VIDEO_FRAME_PIXELS:
        raise PictureError(
            f"has frames of {width:,} x {height:,} pixels; the limit is {limits.VIDEO_FRAME_PIXELS:,} pixels",
            "too_large",
        )


def _check_length(seconds: float, frames: int) -> None:
    if seconds > limits.VIDEO_SECONDS:
        raise PictureError(f"is longer than the limit of {limits.VIDEO_SECONDS:,} seconds", "too_large")
    if frames > limits.VIDEO_FRAMES:
        raise PictureError(f"has more frames than the limit of {limits.VIDEO_FRAMES:,}", "too_large")
