"""Grouping and paging, against a plain reference."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import palettedb
from filter_reference import moment
from palettedb.collection.collector import Collector
from palettedb.methods.base import Found
from palettedb_core import Item
from palettedb_core.options import QueryOptions
from pictures import jpeg

COUNT = 60
TIMES = ["2024-05-01T12:00Z", "2024-05-01 14:00:00+02:00", "2024-05-01T12:00", "2024-05-01T12:00+02:00"]
VALUES = [*TIMES, 1, 1.0, True, "1", ["x", "y"], ["y", "z"], "z", [], None]


@pytest.fixture(scope="module")
def listings(tmp_path_factory):
    """Most pictures share one value of `big`, and some are one file, so that they tie."""
    with palettedb.open(tmp_path_factory.mktemp("listings") / "db") as db:
        db.index(
            Item(f"{n:02}", jpeg(n % 45), {"big": max(n - 55, 0), "mixed": VALUES[n % len(VALUES)]})
            for n in range(COUNT)
        )
        yield db


def grouped(hits, field):
    taken = set()
    for hit in hits:
        value = hit.metadata.get(field, [])
        values = {
            (type(each) is bool, moment(each) or each)
            for each in (value if isinstance(value, list) else [value])
        }
        if not values & taken:
            taken |= values
            yield hit


@settings(max_examples=60)
@given(st.integers(0, 50), st.sampled_from(["big", "mixed", "never"]), st.integers(1, 8), st.integers(0, 6))
def test_groups_and_pages_are_cut_from_the_whole_ranking(listings, seed, field, k, offset):
    whole = listings.query(jpeg(seed), COUNT, "similar", exact=True)
    found = listings.query(jpeg(seed), k, "similar", exact=True, group_by=field, offset=offset)
    assert [hit.id for hit in found] == [hit.id for hit in grouped(whole, field)][offset : offset + k]


def test_grouping_keeps_to_the_filter_the_level_and_the_least_score(listings):
    assert [hit.id for hit in listings.query(jpeg(12), level="identical", group_by="big")] == ["12", "57"]
    assert [hit.id for hit in listings.query(jpeg(3), min_score=0.99, group_by="big")] == ["03"]
    assert {hit.id for hit in listings.query(jpeg(3), where={"big": {"gt": 2}}, group_by="big")} == {
        "58",
        "59",
    }


def test_the_stored_query_is_found_when_a_shortlist_drops_it(listings):
    def first_rows(view, k):
        return [Found(position, 1.0) for position in view.allowed.nonzero()[0][:k].tolist()]

    with listings.collection.snapshot() as snapshot:
        hits = Collector(snapshot, first_rows, QueryOptions(k=3), like="59").hits()
    assert [hit.id for hit in hits] == ["59", "00", "01"]
