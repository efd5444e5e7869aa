"""Opens an untrusted video, so that FFmpeg can read that file and nothing else."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import av
from av.container import InputContainer

from palettedb.pictures.video.layout import Layout, damaged
from palettedb_core import limits


def open_container(file: BinaryIO, layout: Layout) -> InputContainer:
    options = {
        # Playlists, and MOV's references, name other files and addresses.
        "format_whitelist": layout.demuxer,
        "protocol_whitelist": "none",
        "enable_drefs": "0",
        # Probing would decode frames before their size is checked, and cost a twentieth of a short clip.
        "codec_whitelist": "none",
        "probesize": "32",
    }
    file.seek(0)
    with as_damage(layout.format):
        return av.open(
            file, "r", layout.demuxer, container_options=options, metadata_errors="backslashreplace"
        )


def decoder_of(stream: av.VideoStream) -> av.VideoCodecContext:
    """With one thread, and a bound on what it allocates that leaves room for a frame's padding."""
    decoder = stream.codec_context
    if not decoder.is_open:
        decoder.thread_count = 1
        decoder.options = {"max_pixels": str(limits.VIDEO_FRAME_PIXELS * 9 // 8)}
    return decoder


@contextmanager
def as_damage(format: str) -> Iterator[None]:
    """Turns FFmpeg's errors into a PictureError without its subject."""
    try:
        yield
    except av.FFmpegError as error:
        raise damaged(format, (error.strerror or "it cannot be read").lower()) from None
