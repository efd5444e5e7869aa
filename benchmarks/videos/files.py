"""Reads and writes the benchmark's videos."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np

RATE, SMALL = 15, (320, 180)


def frames_of(path: Path) -> Iterator[av.VideoFrame]:
    with path.open("rb") as file, av.open(file, options={"protocol_whitelist": "none"}) as video:
        video.streams.video[0].codec_context.thread_count = 1
        yield from video.decode(video=0)


def seconds_of(path: Path) -> float:
    with path.open("rb") as file, av.open(file, options={"protocol_whitelist": "none"}) as video:
        return video.duration / av.time_base


def written(path: Path, frames: Iterable[np.ndarray], rate: int, preset: str = "veryfast") -> Path:
    """As H.264, unless an earlier run has left it."""
    if not path.exists():
        with av.open(partial_path := path.with_suffix(".part.mp4"), "w") as video:
            stream = video.add_stream("libx264", rate, {"preset": preset}, pix_fmt="yuv420p")
            for number, pixels in enumerate(frames):
                if not number:
                    stream.height, stream.width = pixels.shape[:2]
                video.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")))
            video.mux(stream.encode(None))
        partial_path.rename(path)
    return path


def pixels_of(path: Path, size: tuple[int, int]) -> Iterator[np.ndarray]:
    return (frame.to_ndarray(width=size[0], height=size[1], format="rgb24") for frame in frames_of(path))
