"""A video has lost nothing only if its streams are in the other bit for bit, with all else that it holds."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest

from extras import box
from films import FORMATS, remuxed, scene, tune, video
from palettedb.library.videos.comparison import contents_of, kinds_in, loss
from palettedb_core.errors import PictureError
from palettedb_core.inputs import take_file

FRAMES, TUNE = scene(1, 1, size=(96, 72)), tune(1, 1)
PLAIN = video(FRAMES, sound=TUNE)


def contents(data):
    with take_file(data) as file:
        return contents_of(file)


def lost(keeper, spare):
    return loss(contents(keeper), contents(spare))


def rewritten(muxer, change, data=PLAIN, retime=None):
    """A remux in which `change(container, streams)` has had its say. It may give packets to add."""
    file = io.BytesIO()
    with av.open(io.BytesIO(data)) as source, av.open(file, "w", muxer) as target:
        streams = [target.add_stream_from_template(each) for each in source.streams]
        added = change(target, streams)
        for packet in filter(lambda each: each.size, source.demux()):
            if retime:
                packet.pts, packet.dts = (retime(packet, at) for at in (packet.pts, packet.dts))
            packet.stream = streams[packet.stream.index]
            target.mux(packet)
        target.mux(added if isinstance(added, list) else [])
    return file.getvalue()


def subtitles(text, seconds=0.5):
    def add(container, streams):
        with av.open(
            io.BytesIO(f"1\n00:00:00,100 --> 00:00:00,{int(1000 * seconds)}\n{text}\n".encode())
        ) as srt:
            packet = next(srt.demux())
            packet.stream = container.add_stream_from_template(srt.streams[0])
            return [packet]

    return add


def chapter(title):
    part = {"id": 1, "start": 0, "end": 900, "time_base": Fraction(1, 1000), "metadata": {"title": title}}
    return lambda container, streams: container.set_chapters([part])


def tag(name, value):
    return lambda container, streams: container.metadata.update({name: value})


@pytest.mark.parametrize("format", ["MP4", "MOV", "MKV"])
@pytest.mark.parametrize("first", ["MP4", "MOV", "MKV"])
def test_a_remux_loses_nothing_either_way(first, format):
    notes = {"title": "Été", "comment": "by the lake"}
    original = video(FRAMES, first, sound=TUNE, sound_codec="aac", metadata=notes)
    copy = remuxed(original, format, metadata=notes)
    assert (lost(original, copy), lost(copy, original)) == ("", "")


@pytest.mark.parametrize(
    ("first", "options", "format", "muxer_options"),
    [
        ("WebM", {}, "MKV", {}),
        ("WebM", {"streamed": True}, "WebM", {}),
        ("WebM", {"codec": "libvpx-vp9"}, "MP4", {}),
        ("AVI", {}, "AVI", {}),
        ("AVI", {}, "MKV", {}),
        ("MOV", {"sound_codec": "pcm_s16le"}, "MKV", {}),
        ("MP4", {"codec": "libx265"}, "MKV", {}),
        ("MP4", {}, "MP4", {"movflags": "frag_keyframe+delay_moov"}),
    ],
)
def test_remuxes_of_other_codecs_and_layouts(first, options, format, muxer_options):
    original = video(FRAMES, first, sound=TUNE, **options)
    copy = remuxed(original, format, muxer_options=muxer_options)
    assert (lost(original, copy), lost(copy, original)) == ("", "")


def test_a_stream_that_was_encoded_again_is_lost():
    assert "its picture bit for bit" in lost(PLAIN, video(FRAMES, sound=TUNE, codec_options={"crf": "21"}))
    assert "its sound bit for bit" in lost(PLAIN, video(FRAMES, sound=TUNE, bit_rate=48_000))


def test_a_copy_without_its_sound_can_go_but_not_keep():
    mute = remuxed(PLAIN, kinds=["video"])
    assert (lost(PLAIN, mute), lost(mute, PLAIN)) == ("", "the keeper lacks its sound")
    dubbed = video(FRAMES, sound=[tune(2, 1), TUNE])
    assert (lost(dubbed, PLAIN), "sound" in lost(PLAIN, dubbed)) == ("", True)
    assert kinds_in(contents(mute)) < kinds_in(contents(PLAIN)) < kinds_in(contents(dubbed))


@pytest.mark.parametrize(
    ("muxer", "make", "values", "word"),
    [
        ("matroska", subtitles, ("Hello", "Hullo"), "subtitles"),
        ("matroska", lambda seconds: subtitles("Hello", seconds), (0.5, 0.9), "subtitles"),
        (
            "matroska",
            lambda data: lambda it, _: it.add_attachment("a.ttf", "font/ttf", data),
            (b"a", b"b"),
            "attachment",
        ),
        ("matroska", chapter, ("One", "Two"), "chapters"),
        ("mp4", chapter, ("One", "Two"), "chapters"),
        ("mp4", lambda text: tag("title", text), ("One", "Two"), "caption"),
        ("matroska", lambda text: tag("anything", text), ("One", "Two"), "comment"),
        (
            "mov",
            lambda place: tag("location", place),
            ("+48.8577+002.2950/", "+48.8578+002.2950/"),
            "position",
        ),
        (
            "mp4",
            lambda place: tag("location", place),
            ("+48.8577+002.2950/", "+48.8579+002.2950/"),
            "position",
        ),
        ("mp4", lambda day: tag("creation_time", f"2024-05-{day}T10:00:00Z"), (17, 18), "time of capture"),
        ("mp4", lambda name: lambda _, it: it[1].metadata.update(language=name), ("fra", "deu"), "language"),
        ("matroska", lambda name: lambda _, it: it[1].metadata.update(title=name), ("A", "B"), "title"),
    ],
)
def test_what_a_spare_holds_must_be_in_the_keeper_with_its_value(muxer, make, values, word):
    first, second = (rewritten(muxer, make(value)) for value in values)
    assert lost(first, PLAIN) == lost(first, first + bytes(8)) == ""
    for keeper in (PLAIN, second):
        assert (why := lost(keeper, first)) and word in why


@pytest.mark.parametrize("muxer", ["mp4", "matroska"])
@pytest.mark.parametrize("turn", [(90,), (180,), (0, True)])
def test_a_turn_is_never_lost(muxer, turn):
    turned = rewritten(muxer, lambda _, streams: streams[0].set_display_rotation(*turn))
    assert lost(PLAIN, turned) == lost(turned, PLAIN) == "the keeper is turned or shaped otherwise"
    assert lost(turned, remuxed(turned, "MOV")) == ""


def test_the_same_packets_at_other_times_are_another_video():
    slow = rewritten(
        "mp4", lambda *_: None, retime=lambda it, at: at * (2 if it.stream.type == "video" else 1)
    )
    late = rewritten("mp4", lambda *_: None, retime=lambda it, at: at + 9600 * (it.stream.type == "audio"))
    assert lost(PLAIN, slow) == "the keeper times its picture otherwise"
    assert lost(PLAIN, late) == "the keeper times its sound otherwise"


def test_footage_that_an_edit_list_hides_is_not_lost():
    whole = video(FRAMES, codec_options={"g": "2", "bf": "0"})
    trimmed = remuxed(whole, "MP4", shift=-0.6)
    assert lost(trimmed, whole) and lost(whole, trimmed)
    assert lost(remuxed(trimmed, "MP4"), trimmed) == "the keeper lacks its unknown data"


def inside(data, path, content):
    """An MP4 with its index last, and with this at the end of the last box of a path."""
    data = bytearray(data)
    starts = [data.index(kind, data.rindex(b"moov")) - 4 for kind in path]
    end = starts[-1] + int.from_bytes(data[starts[-1] :][:4])
    for at in starts:
        data[at : at + 4] = (int.from_bytes(data[at : at + 4]) + len(content)).to_bytes(4)
    return bytes(data[:end] + content + data[end:])


@pytest.mark.parametrize(
    "path",
    ["moov", "moov udta", "moov udta meta ilst", "moov trak", "moov trak mdia minf stbl stsd avc1"],
)
def test_a_box_that_is_not_understood_stays(path):
    first, second = (inside(PLAIN, path.encode().split(), box(b"zzzz", it)) for it in (b"one", b"two"))
    assert lost(PLAIN, first) == lost(second, first) == "the keeper lacks its unknown data"
    assert lost(first, PLAIN) == ""


@pytest.mark.parametrize("format", FORMATS)
def test_a_trailer_stays_unless_it_is_padding(format):
    data = video(FRAMES, format, sound=TUNE)
    for trailer in (b"x", box(b"uuid", bytes(16) + b"some XMP"), np.random.default_rng(1).bytes(300)):
        assert lost(data, data + trailer) == "the keeper lacks its unknown data"
    assert lost(data, data + bytes(100)) == ""


def test_an_element_that_is_not_understood_stays():
    data = remuxed(PLAIN, metadata={"title": "abcdef"})
    assert lost(remuxed(PLAIN), data.replace(b"\x7b\xa9\x86abcdef", b"\x7b\xaa\x86abcdef"))


def test_a_cut_file_cannot_be_compared():
    with pytest.raises(PictureError, match="cut short"):
        contents(PLAIN[:-100])
