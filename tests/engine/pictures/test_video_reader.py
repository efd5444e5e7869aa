import io
import os
import socket
import struct
from fractions import Fraction
from itertools import pairwise, product

import av
import numpy as np
import pytest
from PIL import Image

from films import FORMATS, film, remuxed, scene, tune, video
from palettedb.pictures.video.clock import Clock
from palettedb.pictures.video.container import open_container
from palettedb.pictures.video.layout import Layout
from palettedb.pictures.video.reader import VideoReader
from palettedb_core import limits
from palettedb_core.errors import PictureError

FILMED = scene(1, 1)
LUMA = [0.299, 0.587, 0.114]


def read(data):
    with VideoReader(io.BytesIO(data)) as reader:
        return reader, list(reader)


def refusal(data, at_once=True):
    with pytest.raises(PictureError) as caught:
        VideoReader(io.BytesIO(data)) if at_once else read(data)
    return caught.value.reason, caught.value.message


def gap(a, b):
    return np.abs(a.astype(int) - b).mean()


def shows(frame, pixels, within=5):
    """Whether a frame has these pixels, and a grey plane that agrees with them."""
    grey = np.asarray(Image.fromarray(pixels).convert("L").resize((32, 32), Image.Resampling.BOX))
    is_of_size = frame.size == pixels.shape[1::-1]
    return is_of_size and gap(frame.rgb(frame.size), pixels) < within and gap(frame.grey(32), grey) < within


def times(data):
    return [frame.time for frame in read(data)[1]]


def tagged(**tags):
    def prepare(stream):
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)

    return prepare


@pytest.mark.parametrize("format", FORMATS)
def test_each_container_gives_its_frames_times_and_sound(format):
    reader, frames = read(video(FILMED, format, sound=tune(1, 1)))
    assert reader.format == format
    assert reader.duration == pytest.approx(1, abs=0.11)
    assert reader.stated_duration == pytest.approx(1, abs=0.11)
    assert [frame.time for frame in frames] == pytest.approx(np.arange(10) / 10, abs=0.101)
    for frame, filmed in zip(frames, FILMED, strict=True):
        assert shows(frame, filmed)
        assert gap(frame.grey(50), frame.rgb((50, 50)) @ LUMA) < 1.5
    assert 192 <= len(reader.sound) < 2 * 192
    assert read(video(FILMED, format))[0].sound == b""


@pytest.mark.parametrize(
    ("format", "codec", "pixels"),
    [
        ("MP4", "libx265", "yuv420p10le"),
        ("MP4", "libx264", "yuv444p"),
        ("MOV", "prores", "yuv422p10le"),
        ("MOV", "png", "rgb24"),
        ("WebM", "libvpx-vp9", "yuv420p"),
        ("MKV", "ffv1", "bgr0"),
        ("AVI", "mjpeg", "yuvj420p"),
        ("AVI", "libx264", "yuv420p"),
        ("AVI", "rawvideo", "bgr24"),
    ],
)
def test_codecs_and_kinds_of_pixel(format, codec, pixels):
    reader, frames = read(video(FILMED, format, codec=codec, pixels=pixels))
    assert all(shows(*pair) for pair in zip(frames, FILMED, strict=True))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(10) / 10)
    assert reader.duration == pytest.approx(1)


@pytest.mark.parametrize(("matrix", "range"), list(product(("ITU601", "ITU709"), ("MPEG", "JPEG"))))
def test_the_stated_matrix_and_range_are_used(matrix, range):
    source = av.VideoFrame.from_ndarray(FILMED[0].copy(), "rgb24")
    coded = source.reformat(format="yuv444p", dst_colorspace=matrix, dst_color_range=range)
    tags = tagged(colorspace=coded.colorspace, color_range=coded.color_range)
    (frame,) = read(video([coded], pixels="yuv444p", codec_options={"crf": "4"}, prepare=tags))[1]
    assert gap(frame.rgb(frame.size), FILMED[0]) < 1.2
    assert gap(frame.grey(48), frame.rgb((48, 48)) @ LUMA) < 1.5


@pytest.mark.parametrize("matrix", [3, 8, 10, 14])
def test_a_rare_matrix_is_read_as_a_common_one(matrix):
    data = video(FILMED[:1], "MKV", codec="mpeg4", prepare=tagged(colorspace=matrix))
    assert shows(read(data)[1][0], FILMED[0], within=10)


def test_reading_starts_no_thread():
    data = video(FILMED, sound=tune(1, 1), sample_rate=44_100, codec_options={"slices": "4"})
    before = set(os.listdir("/proc/self/task"))
    with VideoReader(io.BytesIO(data)) as reader:
        frames = [frame for frame in reader if frame.grey(16).any() and frame.rgb((64, 64)).any()]
        assert frames and set(os.listdir("/proc/self/task")) <= before


@pytest.mark.parametrize(("pixels", "most"), [("yuv444p10le", 3), ("yuv420p10le", 8)])
@pytest.mark.parametrize("transfer", [16, 18])
def test_hdr_looks_like_the_sdr_that_it_was_made_of(transfer, pixels, most):
    signal = FILMED[0] / 255
    light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    to_2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])
    nits = 203 * light @ to_2020.T
    if transfer == 16:
        power = (nits / 10_000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:
        luminance = nits @ [0.2627, 0.678, 0.0593] / 1000 + 1e-9
        lit = nits / 1000 * luminance[..., None] ** (-0.2 / 1.2)
        upper = 0.17883277 * np.log(np.maximum(12 * lit - 0.28466892, 1e-9)) + 0.55991073
        signal = np.where(lit <= 1 / 12, np.sqrt(3 * lit), upper)
    source = av.VideoFrame.from_ndarray(np.rint(65535 * signal).astype(np.uint16), "rgb48le")
    coded = source.reformat(format=pixels, dst_colorspace="BT2020", dst_color_range="MPEG")
    tags = tagged(colorspace=9, color_primaries=9, color_trc=transfer, color_range=1)
    (frame,) = read(video([coded], pixels=pixels, codec_options={"crf": "4"}, prepare=tags))[1]
    assert gap(frame.rgb(frame.size), FILMED[0]) < most
    assert gap(frame.grey(48), frame.rgb((48, 48)) @ LUMA) < 8


@pytest.mark.parametrize("format", ["MP4", "MKV"])
@pytest.mark.parametrize(("turns", "is_mirrored"), list(product(range(4), (False, True))))
def test_a_turned_or_mirrored_video_is_upright(format, turns, is_mirrored):
    stored = np.rot90(FILMED[0][:, ::-1] if is_mirrored else FILMED[0], -turns)
    data = video([stored] * 2, format, prepare=lambda it: it.set_display_rotation(90 * turns, is_mirrored))
    assert all(shows(frame, FILMED[0]) for frame in read(data)[1])


@pytest.mark.parametrize("format", ["MP4", "MKV", "AVI"])
def test_pixels_that_are_not_square_are_made_so(format):
    squeezed = Image.fromarray(FILMED[0]).resize((128, 144))
    data = video([squeezed], format, prepare=tagged(sample_aspect_ratio=Fraction(3, 2)))
    assert shows(read(data)[1][0], FILMED[0], within=6)


@pytest.mark.parametrize("format", ["MP4", "WebM", "MKV"])
def test_a_variable_frame_rate_keeps_its_times(format):
    uneven = [0, 0.03, 0.1, 0.5, 0.52, 3, 3.3, 3.4, 9, 9.1]
    assert times(video(FILMED, format, times=uneven)) == pytest.approx(uneven)


def test_times_start_at_the_first_frame_that_an_edit_list_shows():
    data = video(FILMED, sound=tune(1, 1))
    frames = read(remuxed(data, "MP4", shift=-0.4))[1]
    assert [frame.time for frame in frames] == pytest.approx(np.arange(6) / 10)
    assert shows(frames[0], FILMED[4])


@pytest.mark.parametrize("format", ["MP4", "MKV"])
def test_a_video_that_starts_late_is_neither_long_nor_cut(format):
    reader, frames = read(remuxed(video(FILMED), format, shift=2 * limits.VIDEO_SECONDS))
    assert frames[0].time == 0
    assert reader.duration == pytest.approx(1)
    assert reader.stated_duration == pytest.approx(1)


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        ([None, None, None], [0, 1, 2]),
        ([None, 50, 52, None], [0, 1, 3, 5]),
        ([7, 7, 7], [0, 1, 2]),
        ([5, 6, 7, 0, 1], [0, 1, 2, 3, 4]),
        ([0, 1, 0.9, 2], [0, 1, 1, 2]),
        ([0, 1, 90_000, 3, 4], [0, 1, 2, 3, 4]),
    ],
)
def test_missing_and_odd_timestamps(stamps, expected):
    clock = Clock(usual_step=1, stated_duration=10)
    assert [clock.time_of(stamp, 0) for stamp in stamps] == expected


def test_a_size_that_changes_is_followed_and_earlier_frames_stay_valid():
    small, file = scene(2, 1, size=(96, 128)), io.BytesIO()
    parts = [av.open(io.BytesIO(video(each, "WebM"))) for each in (FILMED, small)]
    with av.open(file, "w", "webm") as joined:
        stream = joined.add_stream_from_template(parts[0].streams.video[0])
        for number, part in enumerate(parts):
            for packet in filter(lambda each: each.size, part.demux()):
                packet.pts = packet.dts = packet.pts + 1000 * number
                packet.stream = stream
                joined.mux(packet)
    assert all(shows(*pair, within=7) for pair in zip(read(file.getvalue())[1], FILMED + small, strict=True))


def with_cover(data, format, kinds):
    file, cover = (
        io.BytesIO(),
        av.open(io.BytesIO(video(scene(5, 0.1, size=(400, 400)), "MOV", codec="mjpeg", pixels="yuvj420p"))),
    )
    with av.open(io.BytesIO(data)) as source, av.open(file, "w", format) as target:
        kept = [cover.streams.video[0], *(each for each in source.streams if each.type in kinds)]
        streams = [target.add_stream_from_template(each) for each in kept]
        streams[0].disposition = av.stream.Disposition.attached_pic
        for old, new in zip(kept, streams, strict=True):
            old.container.seek(0)
            for packet in filter(lambda each: each.size, old.container.demux(old)):
                packet.stream = new
                target.mux(packet)
    return file.getvalue()


@pytest.mark.parametrize("format", ["mp4", "matroska"])
def test_cover_art_is_not_the_video(format):
    frames = read(with_cover(video(FILMED), format, ["video"]))[1]
    assert all(shows(*pair) for pair in zip(frames, FILMED, strict=True))


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_with_only_sound_is_refused(format):
    assert refusal(video([], format, sound=tune(1, 1))) == ("not_a_picture", "has only sound, and no picture")


def test_a_song_with_a_cover_has_only_sound():
    assert "only sound" in refusal(with_cover(video([], sound=tune(1, 1)), "mp4", ["audio"]))[1]


@pytest.mark.parametrize(
    ("format", "options"),
    [*((each, {}) for each in FORMATS), ("MP4", {"movflags": "frag_keyframe+empty_moov"})],
)
def test_a_cut_file_is_refused_before_any_frame(format, options):
    data = video(FILMED, format, sound=tune(1, 1), muxer_options=options)
    for length in np.linspace(12, len(data) - 200, 40, dtype=int):
        assert refusal(data[:length])[0] == "damaged"
    assert "cut short" in refusal(data[: len(data) // 2])[1]


def index_first(folder):
    with (
        av.open(io.BytesIO(film(1))) as source,
        av.open(path := folder / "a.mp4", "w", options={"movflags": "faststart"}) as target,
    ):
        stream = target.add_stream_from_template(source.streams[0])
        for packet in filter(lambda each: each.size, source.demux()):
            packet.stream = stream
            target.mux(packet)
    return path.read_bytes()


def test_the_index_shows_a_cut_where_the_boxes_state_no_length(tmp_path):
    data = bytearray(index_first(tmp_path))
    at = data.index(b"mdat")
    data[at - 4 : at] = bytes(4)
    assert len(read(data)[1]) == 30
    assert "cut short" in refusal(data[:-500])[1]


@pytest.mark.parametrize("format", ["MP4", "WebM", "MKV", "AVI"])
@pytest.mark.parametrize("share", [0.5, 0.8, 0.9])
def test_a_download_whose_rest_is_zeros_is_damaged(format, share, tmp_path):
    data = index_first(tmp_path) if format == "MP4" else film(1, format, seconds=5, size=(96, 72))
    assert refusal(data[: int(len(data) * share)].ljust(len(data), b"\0"), at_once=False)[0] == "damaged"


@pytest.mark.parametrize("format", ["WebM", "MKV", "AVI"])
def test_a_streamed_file_states_no_duration_and_is_whole(format):
    data = video(FILMED, format, sound=tune(1, 1), streamed=True)
    reader, frames = read(data)
    assert (reader.stated_duration, len(frames)) == (None, 10)
    assert reader.duration == pytest.approx(1, abs=0.11)
    assert "cut short" in refusal(data[: len(data) * 3 // 4], at_once=format != "AVI")[1]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("trailer", [b"\x7fSEFH a phone's trailer", bytes(4096)], ids=["notes", "padding"])
def test_a_trailer_is_no_damage(format, trailer):
    assert len(read(video(FILMED, format) + trailer)[1]) == 10


@pytest.mark.parametrize(
    ("muxer", "codec"), [("mpegts", "libx264"), ("mpeg", "mpeg2video"), ("flv", "libx264"), ("asf", "wmv2")]
)
def test_another_container_is_an_unsupported_format(db, muxer, codec):
    with av.open(file := io.BytesIO(), "w", muxer) as container:
        stream = container.add_stream(codec, 25, width=FILMED[0].shape[1], height=FILMED[0].shape[0])
        for frame in (*(av.VideoFrame.from_ndarray(each) for each in FILMED), None):
            container.mux(stream.encode(frame))
    with pytest.raises(PictureError, match="the supported formats are") as caught:
        db.query(file.getvalue())
    assert caught.value.reason == "unsupported_format"


@pytest.mark.parametrize(
    ("format", "name", "other"),
    [("MP4", b"avc1", b"zzz9"), ("WebM", b"V_VP8", b"V_ZZ9"), ("AVI", b"FMP4", b"ZZZ9")],
)
def test_an_unknown_codec_is_an_unsupported_format(format, name, other):
    assert refusal(video(FILMED, format).replace(name, other))[0] == "unsupported_format"


def test_an_encrypted_video_is_an_unsupported_format():
    options = {"encryption_scheme": "cenc-aes-ctr", "encryption_key": "1" * 32, "encryption_kid": "2" * 32}
    reason, message = refusal(video(FILMED, muxer_options=options), at_once=False)
    assert (reason, message) == ("unsupported_format", "is an encrypted video")


@pytest.mark.parametrize(("format", "streamed"), [("MP4", False), ("MKV", False), ("MKV", True)])
def test_a_video_past_the_limit_of_length(format, streamed):
    data = video(FILMED, format, times=np.arange(10) * limits.VIDEO_SECONDS / 8, streamed=streamed)
    reason, message = refusal(data, at_once=not streamed)
    assert reason == "too_large" and f"{limits.VIDEO_SECONDS:,} seconds" in message


@pytest.mark.parametrize(("format", "at_once"), [("MP4", True), ("AVI", True), ("WebM", False)])
def test_a_video_past_the_limit_of_frames(format, at_once, monkeypatch):
    monkeypatch.setattr(limits, "VIDEO_FRAMES", 9)
    assert refusal(video(FILMED, format), at_once) == ("too_large", "has more frames than the limit of 9")


@pytest.mark.parametrize("format", FORMATS)
def test_a_frame_past_the_limit_of_size(format, monkeypatch):
    monkeypatch.setattr(limits, "VIDEO_FRAME_PIXELS", 10_000)
    reason, message = refusal(video(FILMED, format))
    assert reason == "too_large" and "192 x 144" in message


def test_a_header_cannot_hide_the_size_of_the_frames(monkeypatch):
    monkeypatch.setattr(limits, "VIDEO_FRAME_PIXELS", 10_000)
    data = video(FILMED).replace(struct.pack(">HH", 192, 144), struct.pack(">HH", 16, 16))
    assert refusal(data, at_once=False)[0] == "too_large"


@pytest.mark.parametrize("format", FORMATS)
def test_damage_anywhere_gives_frames_or_a_picture_error(format):
    data, random = (
        video(scene(1, 0.6, size=(64, 48)), format, sound=tune(1, 0.6), bit_rate=16_000),
        np.random.default_rng(3),
    )
    outcomes = set()
    for _ in range(60):
        broken = np.frombuffer(data, np.uint8).copy()
        count = random.choice([2, 20, 400])
        broken[random.integers(12, len(data), count)] = random.integers(0, 256, count)
        try:
            frames = read(broken.tobytes())[1]
        except PictureError:
            outcomes.add("refused")
        else:
            outcomes.add("read")
            assert all(a.time <= b.time for a, b in pairwise(frames))
            assert frames[-1].grey(8).shape == frames[-1].rgb((8, 8)).shape[:2]
    assert outcomes == {"read", "refused"}


def test_a_playlist_opens_no_file_and_no_address(tmp_path):
    (named := tmp_path / "private.mp4").write_bytes(video(FILMED))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/a.mp4"
        for target in (named, address):
            playlists = {
                "hls": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n",
                "concat": f"ffconcat version 1.0\nfile '{target}'\n",
            }
            for demuxer, text in playlists.items():
                assert refusal(text.encode())[0] == "not_a_picture"
                assert refusal(b"\0\0\0\x08moov\n" + text.encode())[0] == "damaged"
                with pytest.raises(PictureError):  # even if its own demuxer were let in
                    open_container(io.BytesIO(text.encode()), Layout("MP4", demuxer, False))
        with pytest.raises(BlockingIOError):
            listener.accept()


def with_reference(data, name):
    """A MOV whose samples are said to be in the file of that name, in the same folder."""
    path = f"drive:{name}".encode().ljust(32, b"\0")
    alias = (
        bytes(10)
        + b"\5drive".ljust(28, b"\0")
        + bytes(12)
        + (bytes([len(name)]) + name.encode()).ljust(64, b"\0")
    )
    alias += (
        bytes(16) + struct.pack(">hh", 1, 1) + bytes(16) + struct.pack(">hH", 2, 32) + path + b"\xff\xff\0\0"
    )
    entry = struct.pack(">I4sI", 12 + len(alias), b"alis", 0) + alias
    data, at = bytearray(data), data.index(b"dref") + 12
    for kind in (b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref"):
        start = data.rindex(kind, 0, at) - 4
        struct.pack_into(">I", data, start, int.from_bytes(data[start : start + 4]) + len(alias))
    data[at : at + 12] = entry
    start, end = data.index(b"mdat") + 4, data.rindex(b"moov") - 4
    data[start:end] = bytes(end - start)
    return bytes(data)


def test_a_reference_in_a_mov_is_not_followed(tmp_path):
    (tmp_path / "private.mov").write_bytes(data := video(FILMED, "MOV"))
    (path := tmp_path / "upload.mov").write_bytes(with_reference(data, "private.mov"))
    with av.open(path, container_options={"enable_drefs": "1"}) as trusting:
        assert len(list(trusting.decode())) == 10
    with path.open("rb") as file, pytest.raises(PictureError), VideoReader(file) as reader:
        next(iter(reader))
