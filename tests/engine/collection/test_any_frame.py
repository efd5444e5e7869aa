"""A picture is found in any frame of a file, as the query and as the stored record."""

import pytest

import palettedb
from animations import TIMED, animation
from palettedb import Item, PagePair, Span
from pictures import encoded, photo, synthetic

SIZE, COUNT = (256, 192), 5
WANTED = photo("chelsea").resize(SIZE)
INNOCENT = [synthetic(seed, SIZE) for seed in range(COUNT)]


def hiding(format, at, **options):
    return animation([*INNOCENT[:at], WANTED, *INNOCENT[at + 1 :]], format, **options)


def copies(db, image):
    return {hit.id: hit for hit in db.query(image, level="edited")}


@pytest.fixture(params=[True, False], ids=["thumbnails", "hashes alone"])
def db(request, tmp_path):
    with palettedb.open(tmp_path / "db", thumbnails=request.param) as db:
        yield db


@pytest.mark.parametrize("format", [*TIMED, "TIFF"])
def test_in_every_place_both_ways_round(db, format):
    files, still = {str(at): hiding(format, at) for at in range(COUNT)}, encoded(WANTED, quality=85)
    innocent = animation(INNOCENT, format)
    db.index(Item(id, file) for id, file in (files | {"innocent": innocent}).items())
    stored = copies(db, still)
    assert stored.keys() == files.keys()

    db.delete([*files, "innocent"])
    db.index([Item("still", still)])
    assert copies(db, innocent) == {}
    for at, (id, file) in enumerate(files.items()):
        asked, times = copies(db, file)["still"], (at / 10, (at + 1) / 10)
        assert stored[id].relation == asked.relation == "edited"
        if format == "TIFF":
            assert (stored[id].pages, asked.pages) == ((PagePair(at + 1, 1),), (PagePair(1, at + 1),))
        else:
            assert (stored[id].spans, asked.spans) == ((Span(*times, 0, 0),), (Span(0, 0, *times),))


@pytest.mark.parametrize(
    ("format", "at", "options"),
    [
        *((format, 2, {"duration": [9000, 9000, 0, 9000, 9000]}) for format in ("GIF", "WebP", "APNG")),
        ("APNG", 0, {"default_image": True}),
        *((format, 3, {}) for format in ("JPEG XL", "HEIC", "HEIC sequence")),
        ("MPO", 2, {}),
    ],
)
def test_however_briefly_and_in_the_rarer_formats(db, format, at, options):
    file, still = hiding(format, at, **options), encoded(WANTED, quality=85)
    db.index([Item("file", file), Item("still", still)])
    assert copies(db, file).keys() == copies(db, still).keys() == {"file", "still"}


def test_a_file_past_the_limit_is_refused_as_record_and_as_query(db, monkeypatch):
    monkeypatch.setattr("palettedb_core.limits.DISTINCT_FRAMES", COUNT - 1)
    file = hiding("GIF", COUNT - 1)
    assert [each.reason for each in db.index([Item("long", file)]).failed] == ["too_large"]
    with pytest.raises(palettedb.PictureError, match="more distinct frames"):
        db.query(file)
    assert db.count() == 0
