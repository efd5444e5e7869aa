"""Times in filters, against a plain reference."""

from datetime import UTC, datetime, timedelta
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import palettedb
from filter_reference import NEAR_TIMES, ZONES, in_order, matches, moment, some_time, time_ranges, time_wheres
from palettedb_core import Item, filters, times
from palettedb_storage import terms
from pictures import jpeg
from plain_store import delete, open_store, put

_random = Random(0)
_VALUES = [*NEAR_TIMES, *(some_time(_random) for _ in range(150))]
ROWS = [{}, *({"at": value} for value in _VALUES), *({"at": _random.sample(_VALUES, 2)} for _ in range(30))]
TERMS = terms.build(ROWS)
RANGES = st.fixed_dictionaries({"at": time_ranges})


def chosen(tree, arrays=TERMS, count=None):
    return terms.matcher(tree)(arrays.__getitem__, count or len(ROWS))


@settings(max_examples=300)
@given(time_wheres | RANGES)
def test_terms_select_what_the_filter_means(where):
    assert chosen(filters.parse(where)).tolist() == [matches(where, row) for row in ROWS]


@settings(max_examples=100)
@given(RANGES | st.fixed_dictionaries({"$not": RANGES}))
def test_a_narrowed_filter_takes_what_matches_in_every_zone(where):
    bounds = [*where.get("$not", where)["at"].values()]
    for row, is_doomed in zip(ROWS, chosen(filters.parse(filters.in_every_zone(where))), strict=True):
        assert matches(where, row) or not is_doomed
        if moment(row.get("at")):
            in_each = [matches(where, row, zone) for zone in (ZONES[0], ZONES[-1])]
            assert is_doomed == all(in_each) or (len(bounds) > 1 and not is_doomed)


@pytest.fixture(scope="module")
def instants(tmp_path_factory):
    with palettedb.open(tmp_path_factory.mktemp("instants") / "db") as db:
        values = [value for value in _VALUES if (time := moment(value)) and time.whole.tzinfo]
        yield db, [Item(str(n), jpeg(0, (16, 16)), {"at": value}) for n, value in enumerate(values[:25])]


@settings(max_examples=25)
@given(st.randoms(use_true_random=True), st.sampled_from(["lt", "lte", "gt", "gte", "eq", "ne"]))
def test_a_delete_by_an_instant_takes_just_the_instants_that_match(instants, random, operator):
    db, items = instants
    db.index(items)
    where = {"at": {operator: random.choice(items).metadata["at"]}}
    kept = {item.id for item in items if not matches(where, item.metadata)}
    assert (db.delete(where=where), set(db.ids())) == (len(items) - len(kept), kept)


@pytest.mark.parametrize(
    ("test", "value", "expected"),
    [
        ({"gte": "2024"}, "2024-01-01T00:30+02:00", True),
        ({"lt": "2024-01-01"}, "2024-01-01T00:30+02:00", False),
        ({"lt": "2024-01-01T00:00"}, "2024-01-01", False),
        ({"lt": "2024-01-01T09"}, "2024-01-01 23:00", False),
        ({"lt": "2024-01-01T09:00"}, "2024-01-01 23:00", False),
        ({"lt": "2024-01-01T12:00-23:59"}, "2024-01-03T11:57+23:59", True),
        ({"gt": "2024-01-03T11:57+23:59"}, "2024-01-01T12:00-23:59", True),
        ({"eq": "2017-01-01T00:00Z"}, "2016-12-31T23:59:60Z", True),
        ({"eq": "1900-01-01T00:00Z"}, "1900-01-01T00:19:32+00:19:32", True),
        ({"eq": "2024-01-01T12:00Z"}, "2024-01-01T12:00", False),
        ({"gt": "0001-01-01T00:00+14:00"}, "0001-01-01T00:00Z", True),
        ({"lt": "9999-12-31T23:59-12:00"}, "9999-12-31T23:59Z", True),
    ],
)
def test_examples(test, value, expected):
    assert chosen(filters.parse({"at": test}), terms.build([{"at": value}]), 1).tolist() == [expected]


def test_a_full_segment_of_one_day_is_not_read_a_time_at_a_time(monkeypatch):
    start, read = datetime(2024, 5, 1, tzinfo=UTC), []
    stored = [(start + timedelta(seconds=2 * n)).astimezone(ZONES[n % len(ZONES)]) for n in range(32_768)]
    arrays = terms.build({"at": time.isoformat()} for time in stored)
    monkeypatch.setattr(terms, "time_in", lambda value: read.append(value) or times.time_in(value))
    for operator, expected in (("lt", range(20_000)), ("eq", [20_000])):
        mask = chosen(filters.parse({"at": {operator: stored[20_000]}}), arrays, len(stored))
        assert mask.nonzero()[0].tolist() == list(expected)
    assert len(read) < 20


def test_the_extremes_of_segments_are_the_earliest_and_the_latest(tmp_path):
    store, random = open_store(tmp_path / "db", wide=1), Random(1)
    values = {str(n): some_time(random) for n in range(3000)} | {"month": "2024-01", "odd": "2023-12-29 x"}
    put(store, (store.features.entry(id, 1, {"at": value}, 1) for id, value in values.items()))
    for _ in range(12):
        ordered = sorted(values, key=lambda id: in_order(values[id]))
        with store.read() as reader:
            assert reader.revision.sealed_rows > len(values) / 2
            assert store.selector.fields(reader) == {"at": [values[ordered[0]], values[ordered[-1]]]}
        delete(store, doomed := ordered[:110] + ordered[-110:])
        values = {id: value for id, value in values.items() if id not in doomed}
    store.close()
