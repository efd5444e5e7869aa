import io
import tracemalloc
from functools import cache

import av
import numpy as np
import pytest

from films import SAMPLE_RATE, remuxed, scene, tune, video
from palettedb.pictures.video.reader import VideoReader
from palettedb.pictures.video.sound import is_fingerprint, is_same_sound
from palettedb_core import limits
from palettedb_core.errors import PictureError

SECONDS = 6
FRAMES = scene(1, SECONDS, 1, (32, 32))
TUNE, OTHER = tune(7, SECONDS), tune(8, SECONDS)


def heard(data):
    with VideoReader(io.BytesIO(data)) as reader:
        list(reader)
    return reader.sound


def of(sound, format="AVI", **options):
    return heard(video(FRAMES, format, 1, sound=sound, **options))


@cache
def original():
    return of(np.stack([TUNE, 0.7 * TUNE]), "MP4", bit_rate=128_000)


def replaced(start, end, by):
    during = slice(int(start * SAMPLE_RATE), int(end * SAMPLE_RATE))
    samples = TUNE.copy()
    samples[during] = by[during]
    return samples


@pytest.mark.parametrize(
    ("format", "options"),
    [
        ("MP4", {"sample_rate": 22_050, "bit_rate": 48_000}),
        ("MP4", {"sample_rate": 8000, "bit_rate": 24_000}),
        ("WebM", {"bit_rate": 48_000}),
        ("WebM", {"sound_codec": "vorbis"}),
        ("AVI", {"sample_rate": 44_100}),
        ("MKV", {"sound_codec": "ac3", "bit_rate": 192_000}),
        ("MOV", {"sound_codec": "pcm_s16le"}),
    ],
)
def test_another_encoding_is_the_same_sound(format, options):
    encoded = of(np.stack([TUNE, TUNE]) if "sound_codec" in options else TUNE, format, **options)
    assert is_fingerprint(encoded)
    assert is_same_sound(original(), encoded) and is_same_sound(encoded, original())


@pytest.mark.parametrize("delay", [0.02, 0.05, 0.09])
def test_an_encoders_delay_is_allowed_for(delay):
    assert is_same_sound(original(), of(np.pad(TUNE, (int(delay * SAMPLE_RATE), 0))))


@pytest.mark.parametrize(
    "sound",
    [
        OTHER,
        TUNE + 0.2 * OTHER,
        replaced(2, 3, 0 * TUNE),
        replaced(3, 4, OTHER),
        replaced(5, 6, 0 * TUNE),
        TUNE[: 4 * SAMPLE_RATE],
        np.roll(TUNE, SAMPLE_RATE // 2),
        TUNE / 30,
        0 * TUNE,
        None,
        [TUNE, OTHER],
    ],
    ids=[
        "other",
        "mixed",
        "muted",
        "replaced",
        "faded",
        "short",
        "late",
        "faint",
        "silent",
        "none",
        "dubbed",
    ],
)
def test_other_sound_is_not_the_same(sound):
    edited = of(sound)
    assert not is_same_sound(original(), edited) and not is_same_sound(edited, original())


def test_a_silent_track_is_no_sound():
    assert of(0 * TUNE) == of(None) == b""
    assert is_same_sound(b"", b"")
    assert is_same_sound(original(), of([0 * TUNE, TUNE]))


def test_channels_of_opposite_sign_are_not_silence():
    assert is_same_sound(original(), of(np.stack([TUNE, -TUNE]), "MOV", sound_codec="pcm_s16le"))


def test_the_order_of_tracks_does_not_matter():
    assert is_same_sound(of([TUNE, OTHER]), of([OTHER, TUNE], "MKV"))


def test_a_gap_in_a_track_is_silence():
    data, file = video(FRAMES, "MKV", 1, sound=replaced(1.8, 4.2, 0 * TUNE)), io.BytesIO()
    with av.open(io.BytesIO(data)) as source, av.open(file, "w", "matroska") as target:
        streams = [target.add_stream_from_template(each) for each in source.streams]
        for packet in filter(lambda each: each.size, source.demux()):
            if packet.stream.type == "video" or not 2000 <= packet.pts < 4000:
                packet.stream = streams[packet.stream.index]
                target.mux(packet)
    assert is_same_sound(heard(file.getvalue()), heard(data))


def test_sound_is_timed_from_the_start_of_the_video():
    assert is_same_sound(original(), heard(remuxed(video(FRAMES, "MKV", 1, sound=TUNE), shift=500)))


def test_a_track_in_an_unknown_codec_is_the_same_only_as_its_own_bytes():
    def unknown(sound):
        return heard(video(FRAMES, "MKV", 1, sound=sound).replace(b"A_OPUS", b"A_ZZZZ"))

    assert is_fingerprint(unknown(TUNE)) and is_same_sound(unknown(TUNE), unknown(TUNE))
    assert not any(is_same_sound(unknown(TUNE), other) for other in (unknown(OTHER), original(), b""))


def test_a_second_picture_is_the_same_only_as_its_own_bytes():
    def with_second(seed):
        parts = [av.open(io.BytesIO(video(scene(each, 1, 1, (32, 32))))) for each in (1, seed)]
        with av.open(file := io.BytesIO(), "w", "mp4") as target:
            streams = [target.add_stream_from_template(each.streams[0]) for each in parts]
            for part, stream in zip(parts, streams, strict=True):
                packet = next(part.demux())
                packet.stream = stream
                target.mux(packet)
        return heard(file.getvalue())

    assert is_same_sound(with_second(2), with_second(2))
    assert not is_same_sound(with_second(2), with_second(3))


@pytest.mark.parametrize(
    ("format", "codec", "pixels"), [("MOV", "png", "rgba"), ("WebM", "libvpx-vp9", "yuva420p")]
)
def test_transparency_is_the_same_only_as_its_own_bytes(format, codec, pixels):
    def with_alpha(seed):
        planes = zip(scene(1, 1, 4, (32, 32)), scene(seed, 1, 4, (32, 32)), strict=True)
        frames = [av.VideoFrame.from_ndarray(np.dstack([rgb, it[..., 0]]), "rgba") for rgb, it in planes]
        return heard(video(frames, format, codec=codec, pixels=pixels))

    assert is_same_sound(with_alpha(2), with_alpha(2))
    assert not is_same_sound(with_alpha(2), with_alpha(3))


def test_long_sound_takes_little_memory_and_192_bytes_a_second():
    data = video(FRAMES, "MOV", 1, sound=np.tile(TUNE, 20), sound_codec="pcm_s16le", sample_rate=16_000)
    tracemalloc.start()
    fingerprint = heard(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(fingerprint) == pytest.approx(192 * 20 * SECONDS, rel=0.02)
    assert peak < 6 * 2**20  # its samples alone would take 15 MiB


def test_too_many_tracks_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "SOUND_TRACKS", 1)
    with pytest.raises(PictureError, match="more tracks of sound") as caught:
        of([TUNE, OTHER])
    assert caught.value.reason == "too_large"


def test_whatever_passes_for_a_fingerprint_can_be_compared():
    random = np.random.default_rng(0)
    assert not any(
        map(is_fingerprint, (b"\1", original()[:-1], b"\0" + original()[1:], b"\x40" + original()[1:]))
    )
    for rows in range(30):
        levels = random.choice([0, 255, random.integers(256)], 24 * rows).astype(np.uint8)
        forged = bytes([random.integers(1, 25)]) + bytes(16) + levels.tobytes()
        assert is_fingerprint(forged) and not is_same_sound(forged, original())
