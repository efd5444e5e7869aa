"""Videos and PDFs in folders: indexed, found, grouped, set aside and restored."""

import io
import json
import tracemalloc
from functools import cache

import pytest
from PIL import Image

from benchmarks.library.clutter import contents
from documents import drawn, report, resaved
from extras import box
from films import film, remuxed, scene, tune, video
from palettedb.pictures import formats
from pictures import encoded, jpeg
from serving import fill
from sidecars import xmp

FRAMES = scene(3, 2)
CLIP = video(FRAMES, sound=tune(3, 2))
OTHER = film(4, seconds=2)
STILL = encoded(Image.fromarray(FRAMES[10]), quality=92)
PAPER = report(1, 2)
PLACE = {"location": "+48.8577+002.2950/"}


@cache
def smaller():
    return video(scene(3, 2, size=(128, 96)), sound=tune(3, 2))


@pytest.fixture
def library(tmp_path):
    return tmp_path / "library"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "videos.db"


@pytest.fixture
def clean(cli, library, tmp_path):
    """Indexes files, sets their spares aside and restores them. Gives the names that left, and the output."""

    def run(location, files, *options):
        assert (
            f"Indexed {sum(name[-4:] not in ('.srt', '.xmp') for name in files)} "
            in cli("index", location, fill(library, files)).out
        )
        before, aside = contents(library), tmp_path / "aside"
        outcome = cli("duplicates", location, "--move-to", aside, *options)
        assert outcome.status == 0
        if gone := sorted(str(path.relative_to(library)) for path in before.keys() - contents(library)):
            assert cli("restore", aside).status == 0
        assert contents(library) == before
        return gone, outcome.out

    return run


def without_extras(monkeypatch):
    monkeypatch.setattr(formats, "find_spec", lambda name: None)


def test_a_folder_of_videos_and_pdfs_is_indexed_and_searched(cli, location, library, tmp_path):
    files = {"a.mp4": CLIP, "b.mp4": OTHER, "c.pdf": PAPER, "cut.mp4": CLIP[:5000]}
    out = cli("index", location, fill(library, files | {"song.m4a": video([], sound=tune(1, 1))})).out
    assert "Indexed 3 " in out and "cut short" in out and "song.m4a" in out
    assert "; 3 unchanged" in cli("index", location, library).out
    asked = fill(tmp_path / "asked", {"1.mkv": remuxed(CLIP), "2.pdf": resaved(PAPER), "3.jpg": STILL})
    answers = json.loads(cli("query", location, asked, "--json").out)
    assert [each["hits"][0]["id"] for each in answers] == ["a.mp4", "c.pdf", "a.mp4"]


def test_without_the_extras_each_is_named_once_and_the_photos_are_indexed(cli, folder, library, monkeypatch):
    without_extras(monkeypatch)
    fill(library, {"a.jpg": jpeg(1), "a.mov": CLIP, "b.mp4": OTHER, "c.pdf": PAPER, "d.pdf": PAPER})
    for outcome in (cli("index", folder, library), cli("query", folder, library)):
        said = outcome.out + outcome.err
        assert (outcome.status, said.count("`video` extra"), said.count("`pdf` extra")) == (0, 1, 1)


def test_without_the_extra_only_an_identical_video_moves(cli, folder, library, tmp_path, monkeypatch):
    cli("index", folder, fill(library, {"a.mp4": CLIP, "b.mp4": CLIP, "c.mp4": CLIP[:-1] + b"9"}))
    without_extras(monkeypatch)
    out = cli("duplicates", folder, "--move-to", tmp_path / "aside").out
    assert "Moved 1 spare" in out and "`video` extra" in out


def test_a_remux_moves_and_a_new_encoding_stays(clean, location):
    files = {"a.mp4": CLIP, "b/a.mp4": CLIP, "mute.mkv": remuxed(CLIP, kinds=["video"]), "other.mp4": OTHER}
    files |= {"remux.mkv": remuxed(CLIP), "small.mp4": smaller()}
    gone, out = clean(location, files)
    assert gone == ["b/a.mp4", "remux.mkv"]
    assert "small.mp4: the keeper does not have its picture bit for bit" in out


@pytest.mark.parametrize(
    ("files", "gone"),
    [
        (lambda: {"a.mp4": CLIP, "a.mkv": remuxed(CLIP)}, ["a.mp4"]),
        (lambda: {"a.mp4": CLIP, "z.mkv": remuxed(CLIP, metadata=PLACE)}, ["a.mp4"]),
        (lambda: {"a.mp4": CLIP + box(b"zzzz", b"?"), "z.mkv": remuxed(CLIP, metadata=PLACE)}, []),
        (lambda: {"a.mp4": CLIP, "z.mp4": CLIP, "z.en.srt": b"1"}, ["a.mp4"]),
        (lambda: {"a.mp4": CLIP, "a.srt": b"1", "z.mp4": CLIP, "z.srt": b"2"}, []),
        (lambda: {"a.mp4": CLIP, "a.srt": b"1", "z.mp4": CLIP, "z.srt": b"1"}, ["z.mp4", "z.srt"]),
        (lambda: {"a.mp4": CLIP, "a.mkv": remuxed(CLIP), "a.xmp": xmp(5)}, ["a.mp4"]),
        (lambda: {"a.pdf": PAPER, "b.pdf": PAPER, "b.mp4": CLIP}, ["b.pdf"]),
        (lambda: {"a.pdf": PAPER, "b.pdf": resaved(PAPER)}, []),
        (lambda: {"a.pdf": report(1), "b.pdf": resaved(report(1))}, []),
    ],
)
def test_what_moves(clean, folder, files, gone):
    assert clean(folder, files())[0] == gone


LIVE = {"a/1.jpg": STILL, "a/1.mov": CLIP}


@pytest.mark.parametrize("options", [(), ("--as-indexed",), ("--level", "related", "--yes")])
def test_a_live_photo_moves_once_and_whole(clean, location, options):
    gone, out = clean(location, LIVE | {"z/1.jpg": STILL, "z/1.mov": CLIP}, *options)
    assert gone == ["z/1.jpg", "z/1.mov"]
    assert "Moved 1 spare and 1 companion" in out and "left 0" in out and "1 group" in out


@pytest.mark.parametrize(
    ("files", "gone"),
    [
        ({"z/1.jpg": jpeg(1), "z/1.mov": CLIP}, []),
        ({"z/loose.mov": CLIP}, ["z/loose.mov"]),
        ({"0.mov": CLIP}, ["0.mov"]),
        ({"z/1.jpg": STILL, "z/1.mov": OTHER}, []),
        ({"z/1.jpg": STILL}, ["z/1.jpg"]),
    ],
)
def test_no_film_leaves_its_still(clean, folder, files, gone):
    assert clean(folder, LIVE | files)[0] == gone


def test_a_chosen_film_keeps_its_still(cli, folder, library, tmp_path):
    cli("index", folder, fill(library, LIVE | {"z/1.jpg": STILL, "z/1.mov": CLIP}))
    cli("choose", folder, "z/1.mov", "--keep")
    assert "Moved 0 spares" in cli("duplicates", folder, "--move-to", tmp_path / "aside").out


def test_a_film_that_comes_later_is_noted_beside_its_still(cli, folder, library):
    cli("index", folder, fill(library, {"a/1.jpg": STILL, "z/1.jpg": STILL}))
    cli("index", folder, fill(library, {"z/1.mov": CLIP}))
    (group,) = json.loads(cli("duplicates", folder, "--as-indexed", "--json").out)
    assert group["ids"] == ["z/1.jpg", "a/1.jpg"]


def test_a_frame_a_page_and_an_excerpt_are_never_spares(clean, location):
    files = {
        "clip.mp4": CLIP,
        "frame.jpg": STILL,
        "part.mp4": video(FRAMES[:12]),
    }
    files |= {
        "held.mp4": video(scene(9, 0.1) * 10),
        "held frame.png": encoded(Image.fromarray(scene(9, 0.1)[0]), "PNG"),
    }
    files |= {"page.pdf": report(5), "page image.png": encoded(drawn(report(5)), "PNG")}
    assert clean(location, files, "--level", "edited", "--yes")[0] == []


def test_an_animation_and_its_video_both_stay(clean, folder):
    pictures = list(map(Image.fromarray, FRAMES))
    pictures[0].save(gif := io.BytesIO(), "GIF", save_all=True, append_images=pictures[1:], duration=100)
    files = {"clip.mp4": video(FRAMES), "moving.gif": gif.getvalue()}
    gone, out = clean(folder, files, "--level", "edited", "--yes")
    assert gone == [] and "it is a picture, and the keeper a video" in out


def test_the_keeper_is_the_longer_then_the_larger(cli, folder, library):
    cli(
        "index",
        folder,
        fill(library, {"a.mp4": smaller(), "b.mp4": CLIP, "c.mp4": video(scene(3, 1.4, size=(384, 288)))}),
    )
    (group,) = json.loads(cli("duplicates", folder, "--level", "edited", "--json").out)
    assert group["keeper"] == "b.mp4"
    assert {each["id"]: each["reason"] for each in group["staying"]} == {"a.mp4": "pixels", "c.mp4": "longer"}


def test_no_video_is_read_whole(cli, folder, library, tmp_path):
    cli("index", folder, fill(library, {"a.mp4": CLIP}))
    fill(library, dict.fromkeys(("b.mp4", "c.mp4"), CLIP + box(b"free", bytes(60 * 2**20))))
    tracemalloc.start()
    try:
        cli("index", folder, library)
        out = cli("duplicates", folder, "--move-to", tmp_path / "aside").out
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "Moved 2 spares" in out and peak < 50 * 2**20
