"""Videos, embedded and through both clients."""

import io

import pytest
from PIL import Image

from extras import box
from films import film, scene, video
from palettedb_core import Item, Skipped, watching
from palettedb_core.batches import BATCH_BYTES
from pictures import encoded


@pytest.fixture(scope="module")
def movie(tmp_path_factory):
    """Six seconds, in a file that is large enough to travel in chunks."""
    path = tmp_path_factory.mktemp("movie") / "movie.mp4"
    path.write_bytes(film(1, seconds=6) + box(b"free", bytes(BATCH_BYTES)))
    return path


@pytest.fixture(scope="module")
def excerpt():
    return video(scene(1, seconds=3, start=2), "WebM")


def test_an_excerpt_and_a_frame_find_their_place_in_a_video(api, movie, excerpt):
    report = api.index([Item("movie", movie), Item("again", movie)], skip_copies=True)
    assert (report.indexed, report.skipped) == (1, [Skipped("again", "movie", "identical")])
    assert (api.get("movie").format, api.get("movie").file_size) == ("MP4", movie.stat().st_size)
    frame = encoded(Image.fromarray(scene(1, seconds=0.1, start=4)[0]), quality=90)
    (by_excerpt,), error, (by_frame,) = api.query_batch([excerpt, excerpt[:300], frame], level="edited")
    assert (by_excerpt.id, by_frame.id, error.reason) == ("movie", "movie", "damaged")
    assert list(by_excerpt.spans) == [pytest.approx((2, 5, 0, 3), abs=0.5)]
    assert any(span.start - 0.5 <= 4 <= span.end + 0.5 for span in by_frame.spans)
    assert api.compare(io.BytesIO(excerpt), movie).spans == by_excerpt.spans


def test_a_watcher_sees_each_stage_and_may_stop_the_call(api, movie):
    def stop(progress):
        if progress.stage == "reading":
            raise KeyError(progress.name)

    with watching(stop), pytest.raises(KeyError, match="movie"):
        api.query(movie)
    with watching((seen := []).append):
        assert api.query(movie) == []
    ends = [(each.name, each.stage) for each in seen if each.done == each.total and each.stage != "sending"]
    assert ends == [(repr(str(movie)), "reading"), (repr(str(movie)), "searching")]
