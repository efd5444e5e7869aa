"""The verbs that a shared service needs, embedded and through both clients."""

from datetime import UTC, date, datetime

import pytest

from earlier_records import without_detail
from palettedb_core import InvalidArgumentError, Item, LimitError, NotFoundError, Skipped, limits
from pictures import encoded, items, jpeg, photo


def test_among_says_what_skip_copies_compares_with(api):
    def upload(id, seller):
        item = Item(id, jpeg(1), {"seller": seller})
        return api.index([item], skip_copies=True, among={"seller": seller}).skipped

    assert upload("a", "s1") == upload("b", "s2") == []
    assert upload("c", "s2") == [Skipped("c", "b", "identical")]
    assert list(api.ids()) == ["a", "b"]


def test_an_earlier_item_counts_only_if_it_is_among(api):
    batch = [Item(id, jpeg(1), {"live": id != "draft"}) for id in ("draft", "first", "second")]
    assert api.index(batch, skip_copies=True, among={"live": True}).skipped == [
        Skipped("second", "first", "identical")
    ]


def test_a_level_widens_what_is_skipped(api, edited_cat):
    api.index([Item("cat", encoded(photo("chelsea"), quality=90))])
    assert api.index([Item("crop", edited_cat)], skip_copies="edited").skipped == [
        Skipped("crop", "cat", "edited")
    ]
    assert api.index([Item("crop", edited_cat)], skip_copies=True).indexed == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"among": {"n": 1}}, "needs skip_copies"),
        ({"skip_copies": "lookalike"}, "the level must be"),
        ({"skip_copies": "false"}, "the level must be"),
        ({"skip_copies": True, "among": {"n": [1]}}, "is a list"),
    ],
    ids=str,
)
def test_mistaken_options_of_index_store_nothing(api, options, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        api.index(items(1), **options)
    assert api.count() == 0


def test_update_metadata_merges(api):
    api.index(items(1))
    api.update_metadata("p00000", {"even": None, "never": None, "tags": ["a"], "n": 0.0})
    assert repr(sorted(api.get("p00000").metadata.items())) == "[('n', 0.0), ('tags', ['a'])]"
    assert api.count({"tags": "a"}) == 1
    with pytest.raises(NotFoundError):
        api.update_metadata("never", {"n": 1})
    half = "x" * (limits.METADATA_BYTES // 2)
    api.update_metadata("p00000", {"a": half})
    with pytest.raises(LimitError):
        api.update_metadata("p00000", {"b": half})
    assert [
        each.reason for each in api.index([Item("p00000", jpeg(0), {"b": half})], merge_metadata=True).failed
    ] == ["limit_exceeded"]
    assert api.get("p00000").metadata.keys() == {"n", "tags", "a"}


def test_index_can_merge_metadata(api):
    def index(seed, metadata, origin="here"):
        report = api.index(
            [Item("a", jpeg(seed), metadata, origin)], merge_metadata=True, replace_other_origins=True
        )
        return report.unchanged, api.get("a").metadata

    assert index(1, {"x": 1, "none": None}) == (0, {"x": 1})
    assert index(1, {"y": 2}) == (0, {"x": 1, "y": 2})
    assert index(1, None) == index(1, {"x": 1}) == (1, {"x": 1, "y": 2})
    assert index(1, {"x": None}) == (0, {"y": 2})
    assert index(1, {}, "moved") == (0, {"y": 2})
    assert index(3, {"z": 3}, "elsewhere") == (
        0,
        {"z": 3},
    )  # another picture, which the old fields do not describe


def test_a_date_is_its_iso_string_and_none_is_absent(api):
    noon = datetime(2024, 5, 6, 12, 30, tzinfo=UTC)
    assert api.index([Item("a", jpeg(1), {"day": date(2024, 5, 6), "at": [noon], "gone": None})]).indexed == 1
    assert api.get("a").metadata == {"day": "2024-05-06", "at": ["2024-05-06T12:30:00+00:00"]}
    assert api.count({"day": {"gte": date(2024, 1, 1)}, "at": noon, "gone": {"exists": False}}) == 1
    api.set_metadata("a", {"day": None, "at": noon})
    assert api.get("a").metadata == {"at": noon.isoformat()}
    with pytest.raises(InvalidArgumentError, match="a missing value"):
        api.count({"day": None})


def test_delete_by_a_filter(api):
    api.index(items(5))
    assert (api.delete(where={"even": True, "n": {"gt": 0}}), api.delete(where={"n": {"in": []}})) == (2, 0)
    assert list(api.ids()) == ["p00000", "p00001", "p00003"]


def test_a_delete_that_is_not_what_was_meant_is_refused(api):
    api.index(items(1))
    for where in ({}, {"$and": []}, {"$or": [{}, {"n": 9}]}, {"$not": {"$or": []}}, {"n": {"nin": []}}):
        assert api.count(where) == 1
        with pytest.raises(InvalidArgumentError, match="no condition"):
            api.delete(where=where)
    with pytest.raises(InvalidArgumentError, match=r"delete\(where="):
        api.delete({"p00000": "s4"})
    for ids, where in ((None, None), ("p00000", {"n": 0})):
        with pytest.raises(InvalidArgumentError, match="either ids or where"):
            api.delete(ids, where=where)
    assert api.count() == 1


def test_pages_follow_one_another(gallery):
    whole = gallery.query(jpeg(3), 60, "similar")
    pages = [gallery.query(jpeg(3), 25, "similar", offset=offset) for offset in (0, 25, 50, 75)]
    assert [hit for page in pages for hit in page] == whole and len(whole) == 56


def test_group_by_keeps_the_best_hit_for_each_value(gallery):
    whole = gallery.query(jpeg(3), 60, "similar")
    best = {
        hit.metadata.get("kind", hit.id): hit for hit in reversed(whole)
    }  # one without the field stands alone
    expected = [hit for hit in whole if hit in best.values()]
    assert gallery.query(jpeg(3), 60, "similar", group_by="kind") == expected and len(expected) == 42
    assert gallery.query_batch([jpeg(3)], 3, "similar", group_by="kind", offset=39) == [expected[39:]]


def test_a_level_keeps_the_closer_hits(gallery, edited_cat):
    assert [(hit.id, hit.relation) for hit in gallery.query(edited_cat, level="edited")] == [
        ("chelsea", "edited")
    ]
    assert gallery.query(edited_cat, level="same") == []
    assert gallery.query_batch([jpeg(3)], level="identical")[0][0].relation == "identical"


def test_indexing_a_file_again_fills_in_the_detail_that_its_record_lacks(db, api):
    api.index([*items(2), Item("twin", jpeg(0))])
    with db.collection.write() as writer, db.collection.store.read() as reader:
        writer.put(without_detail(reader.entry(reader.serial("p00000")), reader.generation.schema))
    assert (api.info().lacking_detail, api.get("p00000").has_detail, api.get("twin").has_detail) == (
        1,
        False,
        True,
    )
    report = api.index(items(2), skip_copies=True)
    assert (report.indexed, report.unchanged, report.skipped) == (2, 1, [])
    assert (api.info().lacking_detail, api.get("p00000").has_detail) == (0, True)
