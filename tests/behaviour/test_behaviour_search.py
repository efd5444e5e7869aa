"""Searching, the same embedded, through the blocking client and through the asyncio one."""

import io

import numpy as np
import pytest
from PIL import Image

import palettedb
from palettedb_core import METHODS, InvalidArgumentError, Item, LimitError, PictureError, limits
from pictures import encoded, jpeg, photo, solid, synthetic


@pytest.fixture(scope="module")
def embedded(gallery_folder):
    with palettedb.open(gallery_folder) as db:
        yield db


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_a_smaller_copy(gallery, embedded, method):
    query = encoded(photo("astronaut", 300), quality=90)
    hits = gallery.query(query, k=5, method=method)
    assert hits[0].id == "astronaut"
    assert hits == sorted(hits, key=lambda hit: (-hit.score, hit.id))
    assert all(0 <= hit.score <= 1 and type(hit.is_copy) is bool for hit in hits)
    assert hits == embedded.query(query, k=5, method=method)
    assert gallery.query(query, k=5, method=method, exact=True)[0].id == "astronaut"


def test_a_copy_comes_first_and_says_how_it_matched(gallery, edited_cat):
    first, *others = gallery.query(edited_cat)
    assert (first.id, first.is_copy, first.metadata) == ("chelsea", True, {"kind": "photo"})
    assert (first.match.mirrored, first.match.identical) == (True, False)
    assert [hit.is_copy for hit in others] == [False] * 9


def test_a_stranger_has_no_copy(gallery):
    assert gallery.query(jpeg(999), method="copies") == []
    assert gallery.query(jpeg(999), min_score=0.95) == []


def test_an_empty_database_has_no_hits(api):
    assert [api.query(jpeg(0), method=method) for method in METHODS] == [[]] * len(METHODS)
    assert api.query_colors(["navy"]) == []
    assert api.duplicates() == []


def test_a_stored_id_stands_in_for_a_picture(gallery):
    hits = gallery.query(like="coffee, small", method="copies")
    assert "coffee" in [hit.id for hit in hits]


def test_a_region_has_its_box(gallery):
    whole = photo("astronaut")
    part = whole.crop([round(share * 384) for share in (0.25, 0.0, 0.75, 0.5)])
    hit = gallery.query(encoded(part, quality=90), method="region")[0]
    assert hit.id == "astronaut"
    assert hit.box == pytest.approx((0.25, 0.0, 0.75, 0.5), abs=0.05)


@pytest.mark.parametrize(
    ("where", "numbers"),
    [
        ({"n": 3}, [3]),
        ({"n": 3.0}, [3]),
        ({"n": True}, []),
        ({"n": {"in": [1, 2, "3"]}}, [1, 2]),
        ({"n": {"in": []}}, []),
        ({"n": {"gt": 1, "lte": 4}, "even": True}, [2, 4]),
        ({"n": {"gte": 0, "lt": 4, "ne": 0, "nin": [2]}}, [1, 3]),
        ({"$or": [{"n": 0}, {"$and": [{"n": {"gt": 36}}, {"$not": {"even": True}}]}]}, [0, 37, 39]),
        ({"$or": []}, []),
        ({"$not": {}}, []),
        ({"kind": {"exists": False}, "n": {"lt": 2}}, [0, 1]),
    ],
    ids=str,
)
def test_filters_apply_before_ranking(gallery, edited_cat, where, numbers):
    ids = [f"p{n:05}" for n in numbers]
    assert sorted(hit.id for hit in gallery.query(edited_cat, k=3, where=where)) == ids
    assert sorted(gallery.ids(where)) == ids
    assert gallery.count(where) == len(ids)


def test_a_batch_answers_as_single_queries_do(gallery, edited_cat, tmp_path):
    images = [edited_cat, b"no picture", tmp_path / "missing.jpg", synthetic(7)]
    options = {"k": 3, "where": {"$not": {"n": 1}}, "min_score": 0.1}
    cat, garbage, missing, drawing = gallery.query_batch(iter(images), **options)
    assert [cat, drawing] == [gallery.query(image, **options) for image in (edited_cat, synthetic(7))]
    assert (cat[0].id, drawing[0].id) == ("chelsea", "p00007")
    assert [(type(error), error.reason) for error in (garbage, missing)] == [
        (PictureError, "not_a_picture"),
        (PictureError, "unreadable"),
    ]
    assert gallery.query_batch([]) == []


def test_one_picture_does_not_pass_for_a_batch(gallery, edited_cat):
    for one in (np.zeros((8, 8, 3), np.uint8), np.zeros((8, 8), np.uint8), io.BytesIO(edited_cat)):
        with pytest.raises(InvalidArgumentError, match="for one picture, use query"):
            gallery.query_batch(one)


def test_compare_gives_the_verdict_of_a_query(gallery, edited_cat):
    verdict = gallery.compare(edited_cat, encoded(photo("chelsea"), quality=90))
    hit = gallery.query(edited_cat, k=1)[0]
    assert (verdict.is_copy, verdict.match.mirrored) == (True, True)
    assert verdict.score == pytest.approx(hit.score, abs=0.01)
    assert not gallery.compare(edited_cat, jpeg(0)).is_copy


def test_colours_are_listed_and_searched(api):
    def flag(navy_columns):
        image = solid("#c03020", (100, 60))
        image.paste(Image.new("RGB", (navy_columns, 60), "navy"))
        return encoded(image, "PNG")

    api.index([Item(f"{share}% navy", flag(share), {"navy": share}) for share in (20, 50, 80)])
    api.index([Item("green", solid("green"))])
    assert [part.share for part in api.colors(flag(20))[:2]] == pytest.approx([0.8, 0.2], abs=0.05)
    assert api.query_colors({"#c03020": 0.2, "navy": 0.8})[0].id == "80% navy"
    assert api.query_colors({"navy": 0.2, "#c03020": None})[0].id == "20% navy"
    assert api.query_colors(["green"], k=1, ignore_background=False)[0].id == "green"
    assert [hit.id for hit in api.query_colors({"navy": 0.8}, 1, {"navy": {"lt": 60}})] == ["50% navy"]


def test_a_colour_word_is_a_family_and_a_hex_value_a_shade(api):
    api.index([Item("brick", solid("#a52a2a")), Item("walnut", solid("#5c4033"))])
    assert api.query_colors(["brown"])[0].id == api.query_colors({"Brown": 0.9})[0].id == "walnut"
    assert api.query_colors(["#a52a2a"])[0].id == "brick"


def test_duplicates_are_grouped_with_the_largest_first(gallery):
    seen = []
    (group,) = gallery.duplicates(progress=seen.append)
    assert (group.ids, group.keeper) == (("coffee", "coffee, small"), "coffee")
    assert seen[-1].done == seen[-1].total > 0
    assert gallery.duplicates({"kind": "photo"}) == []


def nested(depth):
    return {"$not": nested(depth - 1)} if depth else {"n": 1}


MISTAKES = {
    "no picture": (lambda db: db.query(), InvalidArgumentError, "either a picture, pdq"),
    "two subjects": (lambda db: db.query(jpeg(0), like="a"), InvalidArgumentError, "either a picture"),
    "k of zero": (lambda db: db.query(jpeg(0), k=0), InvalidArgumentError, "k must be"),
    "huge k": (lambda db: db.query(jpeg(0), k=limits.K + 1), LimitError, "limit of 1000"),
    "method": (lambda db: db.query(jpeg(0), method="best"), InvalidArgumentError, "methods are auto"),
    "min_score": (lambda db: db.query(jpeg(0), min_score=90), InvalidArgumentError, "from 0 to 1"),
    "operator": (lambda db: db.count({"n": {"near": 1}}), InvalidArgumentError, "unknown operator 'near'"),
    "listing": (lambda db: db.ids({"n": {}}), InvalidArgumentError, "no operator"),
    "deep filter": (lambda db: db.count(nested(limits.FILTER_DEPTH)), LimitError, "nested deeper"),
    "garbage": (lambda db: db.query(b"<html>"), PictureError, "not a picture"),
    "named garbage": (lambda db: db.query(__file__), PictureError, "test_behaviour_search.py' is not a"),
    "missing file": (lambda db: db.compare(jpeg(0), "no-such.jpg"), PictureError, "'no-such.jpg' cannot"),
    "colour": (lambda db: db.query_colors(["blurple"]), InvalidArgumentError, "blurple"),
    "share": (lambda db: db.query_colors({"red": 30}), InvalidArgumentError, "share"),
    "empty id": (lambda db: db.get(""), InvalidArgumentError, "must not be empty"),
    "not items": (lambda db: db.index([("a", jpeg(0))]), InvalidArgumentError, "Item"),
    "effort": (lambda db: db.tune(generations=10**6), LimitError, "generations"),
    "samples": (lambda db: db.evaluate(samples=10**6), LimitError, "samples"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_raises_the_same_error(gallery, embedded, mistake):
    call, kind, words = MISTAKES[mistake]
    raised = []
    for db in (gallery, embedded):
        with pytest.raises(kind, match=words) as caught:
            call(db)
        raised.append((caught.type, caught.value.reason, caught.value.message))
    assert raised[0] == raised[1]
    assert raised[0][0] is kind


def test_a_stored_picture_leads_the_hits_that_tie_with_it(api):
    api.index(Item(f"{n:02}", jpeg(1), {"n": n}) for n in range(11))
    for method in METHODS:
        assert [hit.id for hit in api.query(like="10", method=method)][:2] == ["10", "00"]
        assert "10" not in [hit.id for hit in api.query(like="10", method=method, where={"n": {"lt": 10}})]
