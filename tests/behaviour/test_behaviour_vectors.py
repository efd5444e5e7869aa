"""A caller's named vectors, embedded and through both clients."""

import numpy as np
import pytest
from PIL import ImageOps

from palettedb_core import File, InvalidArgumentError, Item, LimitError, Move, NotFoundError, limits
from pictures import encoded, items, jpeg, photo, solid

X, Y, Z = [1, 0, 0], [0, 1, 0], [0, 0, 1]


def ids_of(hits):
    return [hit.id for hit in hits]


def refusal(call, *arguments, **options):
    with pytest.raises(InvalidArgumentError) as caught:
        call(*arguments, **options)
    return caught.value.message


def test_vectors_rank_by_cosine_with_filters_groups_and_pages(api):
    stored = np.random.default_rng(0).normal(size=(150, 24)) * np.logspace(-30, 30, 150)[:, None]
    report = api.index(
        Item(f"{n:03}", metadata={"n": n, "group": n % 7}, vectors={"v": each})
        for n, each in enumerate(stored)
    )
    wanted = np.random.default_rng(1).normal(size=24).astype(np.float32)
    cosines = stored @ wanted / np.linalg.norm(stored, axis=1) / np.linalg.norm(wanted)
    order = np.argsort(-cosines).tolist()

    def found(**options):
        return [int(hit.id) for hit in api.query(vector=wanted, **options)]

    hits = api.query(vector=wanted, k=150)
    assert report.indexed == 150 and list(map(int, ids_of(hits))) == order
    assert [hit.score for hit in hits] == pytest.approx((1 + cosines[order]) / 2, abs=1e-4)
    assert {(hit.relation, hit.is_copy) for hit in hits} == {("lookalike", False)}
    assert found(where={"n": {"lt": 30}}, using="v") == [n for n in order if n < 30][:10]
    assert found(offset=7, k=5, exact=True) == order[7:12]
    assert found(group_by="group") == sorted({n % 7: n for n in order[::-1]}.values(), key=order.index)
    assert found(min_score=0.65, k=150) == [n for n in order if cosines[n] >= 0.3]
    assert [(hit.id, hit.score) for hit in api.query(like="042", k=1)] == [("042", 1.0)]
    assert api.info().vectors == {"v": 24} and api.check().problems == ()


def test_a_bad_vector_fails_its_item_alone_and_leaves_no_name(api):
    bad = {
        "short": ({"v": [1, 2]}, "has 2 numbers, and those named 'v' have 3"),
        "short beside a new one": ({"new": X, "v": [1, 2]}, "has 2 numbers"),
        "nan": ({"v": [1, float("nan"), 0]}, "NaN"),
        "infinite": ({"v": np.array([np.inf, 1, 0])}, "infinite"),
        "zeros": ({"v": [0, 0, 0]}, "no direction"),
        "nested": ({"v": np.ones((1, 3))}, "shape (1, 3)"),
        "text": ({"v": "1,2,3"}, "flat list"),
        "words": ({"v": ["1", "2", "3"]}, "real numbers"),
        "long": ({"w": [1] * (limits.VECTOR_LENGTH + 1)}, "past the limit"),
        "misnamed": ({"a.b": X}, "cannot name a vector"),
        "unnamed": (X, "a mapping"),
        "unknown": ({"v": X, "w": None}, "no vectors named 'w'"),
    }
    given = [Item("first", vectors={"v": X}), *(Item(id, vectors=it) for id, (it, _) in bad.items())]
    report = api.index(
        [*given, Item("broken", b"no picture", vectors={"x": X}), Item("last", vectors={"v": Y})]
    )
    failed = {each.id: each.message for each in report.failed}
    assert failed.keys() == {*bad, "broken"}
    assert [id for id, (_, words) in bad.items() if words not in failed[id]] == []
    assert list(api.ids()) == ["first", "last"] and api.info().vectors == {"v": 3}


def test_a_query_that_cannot_be_answered_says_why(api):
    api.index(items(1))
    assert "no vectors" in refusal(api.query, vector=X)
    assert "add_model" in refusal(api.query, text="a cat")
    api.index([Item("a", vectors={"v": X, "w": [1, 2]})])
    assert "using=: 'v', 'w'" in refusal(api.query, vector=X)
    assert "no vectors named 'u'; it has 'v', 'w'" in refusal(api.query, vector=X, using="u")
    assert "named 'w' have 2" in refusal(api.query, vector=X, using="w")
    assert "NaN" in refusal(api.query, vector=[float("nan"), 1], using="w")
    assert "needs a picture" in refusal(api.query, vector=X, using="v", level="edited")
    assert "method gmrf" in refusal(api.query, vector=X, using="v", method="gmrf")
    assert "record has no vector" in refusal(api.query, like="p00000", using="v")
    assert "needs a vector" in refusal(api.query, jpeg(0), using="v")
    assert "the record has none" in refusal(api.query, like="a", method="similar")
    assert "not both" in refusal(api.query, vector=X, text="a cat")
    assert "at least one colour" in refusal(api.query, vector=X, using="v", colors=[])


def test_vectors_change_without_the_picture(api):
    api.index(items(70))  # a segment and a tail, from before the name
    before = api.get("p00003"), api.thumbnail("p00003")
    api.update_vectors("p00003", {"v": X, "w": [1, 1]})
    api.update_vectors("p00069", {"v": Y})
    assert ids_of(api.query(vector=[1, 2, 0], using="v")) == ["p00069", "p00003"]
    api.update_vectors("p00003", {"v": [1, 2, 0], "w": None})
    assert ids_of(api.query(vector=[1, 2, 0], using="v")) == ["p00003", "p00069"]
    after = api.get("p00003")
    assert (after.vectors, after.metadata, after.is_complete) == (("v",), before[0].metadata, True)
    assert api.thumbnail("p00003") == before[1] and api.query(jpeg(3))[0].relation == "identical"
    with pytest.raises(NotFoundError):
        api.update_vectors("nobody", {"u": X})
    assert "have 3" in refusal(api.update_vectors, "p00003", {"v": [1, 2]})
    info = api.info()
    assert (info.vectors, info.lacking) == ({"v": 3, "w": 2}, {"vector:v": 68, "vector:w": 70})
    assert api.check().problems == ()


def test_a_record_keeps_its_vectors_until_another_picture_takes_its_id(api):
    cat = photo("chelsea")
    steps = [
        (Item("a", vectors={"v": X}), ("v",), 0),
        (Item("a", encoded(cat), vectors={"w": Y}), ("v", "w"), 0),
        (Item("a", encoded(cat)), ("v", "w"), 0),
        (Item("a", vectors={"v": Z}), ("v", "w"), 0),
        (Item("a", encoded(cat, quality=50), vectors={"w": None}), ("v",), 0),
        (Item("a", jpeg(1), vectors={"w": X}), ("w",), 1),
    ]
    for number, (item, names, replaced) in enumerate(steps):
        report, record = api.index([item]), api.get("a")
        assert (report.replaced, report.unchanged) == (replaced, number == 2)
        assert (record.vectors, bool(record.width)) == (names, number > 0)
        if number == 4:
            assert api.query(vector=Z, using="v")[0].score == 1
    assert api.index([steps[-1][0]]).unchanged == 1
    api.set_metadata("a", {"n": 1})
    assert api.query(vector=X, using="w")[0].score == 1


def test_vectors_alone_keep_the_metadata_and_a_move_keeps_both_records_vectors(api):
    api.index([Item("old", jpeg(1), {"n": 1}, vectors={"v": X, "w": X}), Item("new", jpeg(1), {"m": 2})])
    api.index([Item("new", vectors={"w": Y})])
    api.move([Move("old", api.get("old").digest, "new", "", File("/new.jpg"))])
    assert api.get("new").metadata == {"m": 2, "n": 1}
    assert api.query(vector=X, using="v")[0].score == api.query(vector=Y, using="w")[0].score == 1


def test_an_item_that_is_not_stored_fixes_no_name(api):
    api.index([Item("a", jpeg(1), origin="here")])
    given = [Item("a", jpeg(2), origin="there", vectors={"v": X}), Item("b", jpeg(1), vectors={"w": X})]
    report = api.index(given, skip_copies=True)
    assert ([it.reason for it in report.failed], len(report.skipped)) == (["id_taken"], 1)
    assert api.info().vectors == {} and "no vectors named 'v'" in refusal(api.drop_feature, "vector:v")


def test_with_a_picture_verified_hits_come_first(api):
    cat = photo("chelsea")
    api.index(
        [Item("cat", encoded(cat), vectors={"v": Z}), Item("bare", vectors={"v": [1, 1, 0]}), *items(2)]
    )
    api.update_vectors("p00001", {"v": X})
    hits = api.query(encoded(ImageOps.crop(cat, 16)), vector=X)
    assert [(hit.id, hit.relation) for hit in hits] == [
        ("cat", "edited"),
        ("p00001", "lookalike"),
        ("bare", "lookalike"),
    ]
    assert hits[0].score >= 0.8 > hits[1].score
    assert ids_of(api.query(encoded(cat), vector=X, level="edited")) == ["cat"]
    assert ids_of(api.query(like="p00001", using="v")) == ["p00001", "bare", "cat"]


def test_wanted_colours_reorder_what_is_near_and_do_not_lift_what_is_far(api):
    stored = {"red": [1, 0.1, 0], "blue": [1, 0.3, 0], "navy": [0.2, 1, 0]}
    api.index(Item(color, solid(color), {"shade": color}, vectors={"v": it}) for color, it in stored.items())
    assert ids_of(api.query(vector=X)) == ["red", "blue", "navy"]
    assert ids_of(api.query(vector=X, colors=["blue"])) == ["blue", "red", "navy"]
    assert ids_of(api.query(vector=X, colors={"blue": 0.9}, offset=1, where={"shade": {"ne": "red"}})) == [
        "navy"
    ]
    assert ids_of(api.query(like="red", using="v", colors=["blue"])) == ["red", "blue", "navy"]
    plain = {hit.id: hit.score for hit in api.query(like="red", method="similar")}
    greener = {hit.id: hit.score / 0.6 for hit in api.query(like="red", method="similar", colors=["green"])}
    assert greener == pytest.approx(plain)
    assert api.query(colors=["blue"], offset=1) == api.query_colors(["blue"])[1:]


def test_records_of_vectors_alone_are_copies_of_nothing(api):
    given = [Item(id, vectors={"v": X}) for id in "abc"]
    report = api.index([*given, Item("d", jpeg(1)), Item("e", jpeg(1))], skip_copies=True)
    assert (report.indexed, [each.id for each in report.skipped]) == (4, ["e"])
    assert api.duplicates(level="related") == [] == api.duplicates(level="identical")
    assert ids_of(api.query(jpeg(1))) == ["d"] and ids_of(api.query(like="b")) == ["b", "a", "c"]
    assert (api.get("a").digest, api.hashes("a")) == ("", [])


def test_a_dropped_name_is_free_again_and_other_features_come_and_go(api):
    api.index([Item("a", jpeg(1), vectors={"v": X, "w": Y}), Item("b", vectors={"v": Y})])
    api.add_feature("pdq")
    api.drop_feature("pdq")
    assert ids_of(api.query(vector=Y, using="v")) == ["b", "a"]
    api.drop_feature("vector:v")
    assert api.info().vectors == {"w": 3} and ids_of(api.query(vector=X)) == ["a"]
    api.update_vectors("b", {"v": [1, 2]})
    assert ids_of(api.query(vector=[2, 1], using="v")) == ["b"]
    assert "first write" in refusal(api.add_feature, "vector:u")


def test_a_collection_has_a_limited_number_of_names(api):
    api.index([Item("a", vectors={f"v{n}": X for n in range(limits.VECTOR_NAMES)})])
    with pytest.raises(LimitError):
        api.update_vectors("a", {"another": X})
    assert len(api.info().vectors) == limits.VECTOR_NAMES
