"""One hit a record, whatever frames it has, and the verdict on the whole."""

from functools import cache

import pytest
from PIL import Image, ImageOps

import palettedb
from animations import animation
from palettedb import Item, PagePair, Span
from palettedb.pictures.thumbnails import decode_thumbnail
from pictures import encoded, synthetic


@cache
def frame(number):
    return Image.new("RGB", (200, 150), "white") if number is None else synthetic(number, (200, 150))


def film(numbers, format="APNG", **options):
    return animation([frame(each) for each in numbers], format, **options)


def found(hits):
    return [(hit.id, hit.relation) for hit in hits if hit.relation != "lookalike"]


@pytest.mark.parametrize(
    ("query", "stored", "relation"),
    [
        ([1, 2, 3], [1, 2, 3], "same"),
        ([1, 2, 1, 2], [1, 2, 1, 2], "same"),
        ([1, 2, 1, 2], [1, 2], "edited"),
        ([3, 2, 1], [1, 2, 3], "edited"),
        ([2, 3], [1, 2, 3, 4, 5], "edited"),
        ([8, 1, 2, 9], [1, 2], "edited"),
        ([1, 2], [1, 3], "related"),
        ([1, 2, 3, 4, 5], [1, 6, 7, 8, 9], "related"),
        ([None, 1], [None, 2], "lookalike"),
        ([None, 1], [1, None], "edited"),
        ([1, 2], [3, 4], "lookalike"),
    ],
)
@pytest.mark.parametrize("formats", [("WebP", "APNG"), ("TIFF", "TIFF")])
def test_the_relation_is_that_of_the_whole(db, query, stored, relation, formats):
    files = (
        film(query, formats[0], **{"compression": "tiff_lzw"} if "TIFF" in formats else {}),
        film(stored, formats[1]),
    )
    db.index([Item("stored", files[1])])
    for k in (1, 10):
        assert [hit.relation for hit in db.query(files[0], k)] == [relation]
    assert db.compare(*files).relation == relation
    for level in ("same", "edited"):
        is_within = palettedb.RELATIONS.index(relation) <= palettedb.RELATIONS.index(level)
        assert len(db.query(files[0], level=level)) == is_within
        assert len(db.index([Item("new", files[0])], skip_copies=level).skipped) == is_within
        db.delete("new")
    assert len(db.query(files[0], method="copies")) == (relation in ("same", "edited"))


def test_another_pace_is_an_edit(db):
    db.index([Item("a", film([1, 2, 3], duration=33))])
    assert [found(db.query(film([1, 2, 3], "WebP", duration=each))) for each in (30, 100)] == [
        [("a", "same")],
        [("a", "edited")],
    ]


def test_spans_pages_and_thumbnails_say_where(db):
    db.index([Item("film", film([1, 2, 3, 4, 2], duration=1000)), Item("book", film([5, 6, 7, 6], "TIFF"))])
    assert db.query(film([1, 2, 3, 4, 2], duration=1000), 1)[0].spans == (Span(0, 5, 0, 5),)
    assert db.query(frame(2), 1)[0].spans == (Span(1, 2, 0, 0), Span(4, 5, 0, 0))
    assert db.query(film([9, 3, 4], duration=500), 1)[0].spans == (Span(2, 4, 0.5, 1.5),)
    assert db.query(frame(6), 1)[0].pages == (PagePair(2, 1), PagePair(4, 1))
    hit = db.query(film([7, 9, 5], "TIFF"), 1)[0]
    assert (hit.pages, hit.spans) == ((PagePair(3, 1), PagePair(1, 3)), ())
    for id, at, number in [
        ("film", None, 1),
        ("film", 2.0, 3),
        ("film", 99, 2),
        ("book", 3, 7),
        ("book", 0, 5),
    ]:
        assert db.compare(decode_thumbnail(db.thumbnail(id, at)), frame(number)).is_copy
    assert (db.get("film").frames, db.get("book").frames, db.count(), db.info().count) == (4, 3, 2, 2)


def test_no_record_s_frames_crowd_out_another_record(db):
    """Each film is thirty views of one picture."""
    views = [[frame(n).crop((x, 0, 170 + x, 150)) for x in range(30)] for n in range(3)]
    db.index(Item(f"film {n}", animation(each, "APNG"), {"n": n}) for n, each in enumerate(views))
    db.index([Item("still", encoded(frame(0), "PNG"), {"n": 3})])
    for method in ("auto", "similar", "gmrf"):
        assert sorted(hit.id for hit in db.query(frame(0), 4, method)) == sorted(db.ids())
    assert found(db.query(frame(0), 1)) == [("still", "same")]
    assert found(db.query(frame(0), 2)) == [("still", "same"), ("film 0", "edited")]
    assert len(db.query_colors(["navy"])) == 4
    assert [hit.id for hit in db.query(frame(0), where={"n": {"gt": 1}})] == ["still", "film 2"]
    assert len(db.query(frame(0), group_by="n")) == 4 and db.query(like="film 1")[0].relation == "identical"


def test_many_films_that_share_a_frame_hide_no_copy(db):
    db.index(Item(f"other {n}", film([0, 100 + n])) for n in range(25))
    db.index([Item("still", encoded(ImageOps.crop(frame(0), 10))), Item("copy", film([0, 1, 2, 3]))])
    assert found(db.query(film([0, 50]), 1, level="edited")) == [("still", "edited")]
    assert found(db.query(film([0, 1, 2, 3], "WebP"), 1)) == [("copy", "same")]


def test_an_excerpt_is_found_though_longer_films_share_all_its_frames(db):
    db.index(Item(f"other {n}", film([0, 1, 100 + n, 200 + n])) for n in range(12))
    db.index([Item("excerpt", animation([ImageOps.crop(frame(n), 10) for n in (0, 1)], "APNG"))])
    assert found(db.query(film([0, 1, 50, 51]), level="edited")) == [("excerpt", "edited")]


def test_an_exact_search_goes_through_every_film_that_shares_a_frame(db):
    db.index(Item(f"other {n}", film([n % 2, 100 + n])) for n in range(24))
    db.index([Item("whole", animation([ImageOps.crop(frame(n), 10) for n in range(4)], "APNG"))])
    assert found(db.query(film([0, 1]), level="edited", exact=True)) == [("whole", "edited")]


def test_many_copies_of_a_film_are_each_judged_whole(db):
    versions = [[ImageOps.crop(frame(each), 1 + (n + 5 * each) % 24) for each in range(4)] for n in range(24)]
    db.index(Item(str(n), animation(each, "TIFF")) for n, each in enumerate(versions))
    assert [hit.relation for hit in db.query(film(range(4)), 3, level="edited")] == ["edited"] * 3


def test_edits_write_the_head_alone(db, tmp_path):
    def next_serial():
        with db.collection.store.records() as records:
            return records.stored_manifest().next_serial

    (path := tmp_path / "a.png").write_bytes(film(range(70)))
    db.index([Item("a", path, {"n": 1})])
    before, (stored,) = next_serial(), db.files("a")
    db.set_metadata("a", {"n": 2})
    db.choose(keep="a")
    db.index([Item("a", path, {"n": 3})])
    assert db.move([palettedb.Move("a", stored.digest, new, "", stored.file) for new in "bc"]) == 1
    assert next_serial() == before + 4
    assert [found(db.query(frame(66), where={"n": n})) for n in (2, 3)] == [[], [("b", "edited")]]
    assert (db.count({"n": {"ne": 3}}), list(db.ids({"n": {"exists": False}}))) == (0, [])
    db.add_feature("pdq")
    db.compact()
    assert found(db.query(frame(66), method="pdq")) == [("b", "edited")] and db.check().problems == ()
    assert db.delete(where={"n": 3}) == 1 and db.query(frame(66)) == [] and db.check().problems == ()


def test_hashes_alone_find_a_later_frame(tmp_path):
    with palettedb.open(tmp_path / "db", thumbnails=False) as db:
        db.index([Item("film", film([1, 2])), Item("still", frame(3))])
        assert found(db.query(frame(2))) == [("film", "edited")]
        assert found(db.query(film([4, 3]))) == [("still", "edited")]
        assert found(db.query(film([1, 5]))) == [("film", "related")]
        assert found(db.query(film([1, 2]))) == found(db.query(like="film")) == [("film", "identical")]


def test_a_long_query_keeps_its_later_frames_small(db, monkeypatch):
    db.index([Item("a", film(range(4)))])
    monkeypatch.setattr("palettedb.collection.query._ORIGINALS_BYTES", 200_000)
    assert found(db.query(film(range(4), "WebP"))) == [("a", "same")]


def test_evaluating_counts_a_film_once(db):
    db.index(Item(str(n), film([n, n + 10])) for n in range(4))
    labels = [palettedb.Label([str(n)], encoded(frame(n + 10))) for n in range(4)]
    assert db.evaluate(labels=labels).overall.mean_average_precision == 1
    assert db.tune(generations=1, samples=4, dry_run=True).before.queries > 0
