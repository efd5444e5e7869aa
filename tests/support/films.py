"""Small videos in every container: moving textured scenes from a seed, with or without sound."""

import io
from fractions import Fraction

import av
import numpy as np
from PIL import Image

from pictures import synthetic

FORMATS = ("MP4", "MOV", "WebM", "MKV", "AVI")
SAMPLE_RATE = 48_000
# The muxer, and its usual codecs
_WRITTEN_AS = {
    "MP4": ("mp4", "libx264", "aac"),
    "MOV": ("mov", "libx264", "aac"),
    "WebM": ("webm", "libvpx", "libopus"),
    "MKV": ("matroska", "libx264", "libopus"),
    "AVI": ("avi", "mpeg4", "libmp3lame"),
}
_CODEC_OPTIONS = {
    "libx264": {"preset": "veryfast", "crf": "20", "mbtree": "0"},  # with which its bytes would vary
    "libx265": {"preset": "ultrafast", "crf": "18", "x265-params": "log-level=none:pools=none"},
    "libvpx": {"deadline": "realtime", "cpu-used": "8", "crf": "8", "b": "2M"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "20", "b": "0"},
    "mjpeg": {"qmin": "2", "qmax": "3"},
    "mpeg4": {"qmin": "2", "qmax": "3"},
}


def scene(seed, seconds=3, rate=10, size=(192, 144), start=0):
    """Frames, as arrays, of a camera that wanders over a picture while two things cross it.

    They depend on the seed and the time alone, so another `rate`, `size` or `start` films the same scene.
    """
    ground = synthetic(seed, size=(480, 360)).convert("RGB")
    things = [synthetic(1000 * seed + n, size=(70, 70)).convert("RGB") for n in (501, 502)]
    random = np.random.default_rng(seed)
    speeds, phases = random.uniform(0.4, 1.7, (2, 6)), random.uniform(0, 7, (2, 6))
    frames = []
    for time in start + np.arange(round(seconds * rate)) / rate:
        x, y, *places = 0.5 + np.sin(speeds * time + phases).sum(axis=0) / 4
        stage = ground.copy()
        for thing, across, down in zip(things, places[::2], places[1::2], strict=True):
            stage.paste(thing, (round(40 + 330 * across), round(30 + 230 * down)))
        view = (120 * x, 90 * y, 120 * x + 360, 90 * y + 270)
        frames.append(np.asarray(stage.resize(size, Image.Resampling.BILINEAR, view)))
    return frames


def tune(seed, seconds=3):
    """Mono samples at SAMPLE_RATE: plucked notes with overtones."""
    random = np.random.default_rng(seed)
    samples, at = np.zeros(round(seconds * SAMPLE_RATE), np.float32), 0
    while at < len(samples):
        time = np.arange(min(int(random.uniform(0.15, 0.5) * SAMPLE_RATE), len(samples) - at)) / SAMPLE_RATE
        pitch = 110 * 2 ** (random.integers(36) / 12)
        note = sum(np.sin(2 * np.pi * pitch * n * time) / n for n in range(1, 5))
        samples[at : at + len(time)] = 0.25 * note * np.exp(-5 * time) * np.minimum(200 * time, 1)
        at += len(time)
    return samples


def film(seed=0, format="MP4", seconds=3, rate=10, size=(192, 144), sound=False, **options):
    """The bytes of a video of `scene(seed)`. `sound` is True for `tune(seed)`, or as for `video`."""
    sound = tune(seed, seconds) if sound is True else None if sound is False else sound
    return video(scene(seed, seconds, rate, size), format, rate, sound=sound, **options)


def video(
    frames,
    format="MP4",
    rate=10,
    *,
    sound=None,
    times=None,
    codec=None,
    codec_options=None,
    pixels="yuv420p",
    sound_codec=None,
    sample_rate=SAMPLE_RATE,
    bit_rate=64_000,
    muxer_options=None,
    metadata=None,
    prepare=None,
    streamed=False,
):
    """The bytes of a video of these frames: RGB arrays, PIL images or PyAV's frames.

    `sound` is samples at SAMPLE_RATE, in one row or two, or a list of such tracks. `times` are the frames'
    own, in seconds. `prepare(stream)` may tag the video stream. A `streamed` file is written as to a pipe.
    """
    muxer, usual_codec, usual_sound_codec = _WRITTEN_AS[format]
    file = _Pipe() if streamed else io.BytesIO()
    with av.open(file, "w", muxer, container_options=muxer_options or {}) as container:
        container.metadata.update(metadata or {})
        encoders = []
        if len(frames):
            codec = codec or usual_codec
            options = {"threads": "1", **_CODEC_OPTIONS.get(codec, {}), **(codec_options or {})}
            stream = container.add_stream(codec, rate, options)
            frames = [_frame(each) for each in frames]
            stream.width, stream.height, stream.pix_fmt = frames[0].width, frames[0].height, pixels
            tick = stream.codec_context.time_base = 1 / Fraction(rate if times is None else 1000)
            for n, frame in enumerate(frames):
                frame.pts, frame.time_base = n if times is None else round(times[n] / tick), tick
            if prepare:
                prepare(stream)
            encoders.append((stream, frames))
        for track in [] if sound is None else sound if isinstance(sound, list) else [sound]:
            rows = np.ascontiguousarray(np.atleast_2d(track), np.float32)
            layout = {1: "mono", 2: "stereo", 6: "5.1"}[len(rows)]
            stream = container.add_stream(sound_codec or usual_sound_codec, sample_rate, layout=layout)
            stream.bit_rate, stream.codec_context.options = bit_rate, {"strict": "experimental"}
            samples = av.AudioFrame.from_ndarray(rows, "fltp", layout)
            samples.sample_rate, samples.pts, samples.time_base = SAMPLE_RATE, 0, Fraction(1, SAMPLE_RATE)
            encoders.append((stream, [samples]))
        container.start_encoding()
        packets = [
            each for stream, parts in encoders for part in [*parts, None] for each in stream.encode(part)
        ]
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return file.getvalue()


def remuxed(data, format="MKV", *, kinds=("video", "audio"), shift=0, metadata=None, muxer_options=None):
    """The same packets in another container, `shift` seconds later."""
    file = io.BytesIO()
    with (
        av.open(io.BytesIO(data)) as source,
        av.open(file, "w", _WRITTEN_AS[format][0], container_options=muxer_options or {}) as target,
    ):
        target.metadata.update(metadata or {})
        kept = [stream for stream in source.streams if stream.type in kinds]
        streams = {stream.index: target.add_stream_from_template(stream) for stream in kept}
        for packet in source.demux(kept):
            if packet.size:
                ticks = round(shift / packet.time_base)
                packet.pts, packet.dts = (
                    None if at is None else at + ticks for at in (packet.pts, packet.dts)
                )
                packet.stream = streams[packet.stream.index]
                target.mux(packet)
    return file.getvalue()


def _frame(pixels):
    if isinstance(pixels, av.VideoFrame):
        return pixels
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")


class _Pipe:
    def __init__(self):
        file = io.BytesIO()
        self.write, self.getvalue = file.write, file.getvalue
