"""Animations and files of several pages, embedded and through both clients."""

import io

import numpy as np
import pytest
from PIL import Image

from animations import animation
from palettedb_core import Extent, InvalidArgumentError, Item, NotFoundError, PagePair, Span
from pictures import encoded, photo, solid
from statements import statement

NAMES = ("astronaut", "chelsea", "coffee", "rocket")


@pytest.fixture(scope="module")
def frames():
    return [photo(name).resize((256, 192)) for name in NAMES]


@pytest.fixture(scope="module")
def clip(frames):
    """Its frames begin at 0, 0.5, 0.75 and 1.75 s, and it ends at 2."""
    return animation(frames, "WebP", [500, 250, 1000, 250])


def shown(jpeg, frames):
    """Which of the frames a thumbnail shows."""
    small = [np.asarray(each.resize((16, 12)), float) for each in (Image.open(io.BytesIO(jpeg)), *frames)]
    return int(np.argmin([np.abs(small[0] - each).mean() for each in small[1:]]))


def test_a_still_is_found_in_a_later_frame(api, frames, clip):
    api.index([Item("clip", clip, {"n": 1})])
    assert (api.count(), api.get("clip").frames, list(api.ids())) == (1, 4, ["clip"])
    (hit,) = api.query(still := encoded(frames[2], quality=90))
    assert (hit.relation, hit.metadata, hit.spans, hit.pages) == (
        "edited",
        {"n": 1},
        (Span(0.75, 1.75, 0, 0),),
        (),
    )
    comparison = api.compare(still, clip)
    assert (comparison.relation, comparison.spans) == ("edited", hit.spans)


def test_an_animation_finds_a_still_and_an_excerpt_its_place(api, frames, clip):
    api.index([Item("still", encoded(frames[1], quality=90))])
    assert [(hit.id, hit.spans) for hit in api.query(clip, level="edited")] == [
        ("still", (Span(0, 0, 0.5, 0.75),))
    ]
    api.index([Item("clip", clip)])
    (hit,) = api.query(animation(frames[2:], "WebP", [1000, 250]), level="edited")
    assert (hit.id, hit.relation, hit.spans) == ("clip", "edited", (Span(0.75, 2, 0, 1.25),))


def test_animations_that_share_only_a_first_frame_are_no_copies(api, frames):
    api.index([Item("one", animation(frames[:3], "WebP"))])
    other = animation([frames[0], frames[3], photo("camera").resize((256, 192))], "WebP")
    assert [(hit.relation, hit.is_copy) for hit in api.query(other)] == [("related", False)]
    assert api.index([Item("other", other)], skip_copies="edited").indexed == 1


def test_pages_are_paired_from_one(api, frames):
    api.index([Item("scan", scan := animation(frames, "TIFF"))])
    excerpt = animation([frames[3], frames[1]], "TIFF")
    (hit,) = api.query(excerpt)
    assert (sorted(hit.pages), hit.spans) == ([PagePair(2, 2), PagePair(4, 1)], ())
    assert api.compare(excerpt, scan).pages == hit.pages
    assert api.query(encoded(frames[2]))[0].pages == (PagePair(3, 1),)


def test_two_stills_have_neither_spans_nor_pages(api, frames):
    api.index([Item("still", encoded(frames[0]))])
    (hit,) = api.query(encoded(frames[0], quality=60))
    assert (hit.is_copy, hit.spans, hit.pages, api.get("still").frames) == (True, (), (), 1)


def test_a_thumbnail_is_that_of_the_nearest_time_or_page(api, frames, clip):
    api.index(
        [Item("clip", clip), Item("scan", animation(frames, "TIFF")), Item("still", encoded(frames[1]))]
    )
    times = [None, 0, 0.6, 1.7, 1.8, 99]
    assert [shown(api.thumbnail("clip", at), frames) for at in times] == [0, 0, 1, 2, 3, 3]
    assert [shown(api.thumbnail("scan", at=at), frames) for at in (None, 1, 3, 9)] == [0, 0, 2, 3]
    assert api.thumbnail("still", at=5) == api.thumbnail("still")
    for at in (-1, float("nan"), "2", True):
        with pytest.raises(InvalidArgumentError, match="a time in seconds or a page"):
            api.thumbnail("clip", at)


def test_an_extent_has_the_length_and_the_times_of_the_frames(api, frames, clip):
    api.index(
        [Item("clip", clip), Item("scan", animation(frames, "TIFF")), Item("still", encoded(frames[1]))]
    )
    extent = api.extent("clip")
    assert (extent.seconds, extent.pages) == (api.query(clip)[0].spans[0].end, 0)
    assert [shown(api.thumbnail("clip", at), frames) for at in extent.times] == [0, 1, 2, 3]
    assert (api.extent("scan"), api.extent("still")) == (Extent(pages=4), Extent())
    with pytest.raises(NotFoundError):
        api.extent("other")


def test_fine_print_is_drawn_in_where_a_frame_has_some(api):
    def error(jpeg):
        printed = Image.open(io.BytesIO(jpeg)).convert("L").resize((532, 752), Image.Resampling.BICUBIC)
        wanted = statement("1111").convert("L").resize(printed.size, Image.Resampling.BOX)
        return np.abs(np.array(printed, float) - wanted).mean()

    api.index([Item("scan", animation([solid("red"), statement("1111")], "TIFF"))])
    assert error(api.thumbnail("scan", 2, fine_print=True)) < error(api.thumbnail("scan", 2)) / 2
    assert api.thumbnail("scan", fine_print=True) == api.thumbnail("scan")
