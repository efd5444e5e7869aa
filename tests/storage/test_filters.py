import random

import numpy as np
import pytest
from hypothesis import given, settings

from filter_reference import NUMBERS, TEXTS, matches, wheres
from palettedb import InvalidArgumentError, LimitError
from palettedb_core import filters, limits
from palettedb_core.fields import extremes
from palettedb_storage import terms
from pictures import items, jpeg
from plain_store import delete, open_store, put

_VALUES = [*NUMBERS, *TEXTS, True, False]
_random = random.Random(0)
ROWS = [
    {},
    *({"a": value} for value in _VALUES),
    *(
        {
            field: _random.sample(_VALUES, _random.randrange(4))
            for field in _random.sample(["a", "ab", "é.b"], 2)
        }
        for _ in range(80)
    ),
]
TERMS = terms.build(ROWS)


def selected(where, rows):
    mask = terms.matcher(filters.parse(where))(terms.build(rows).__getitem__, len(rows))
    return [row for row, chosen in zip(rows, mask, strict=True) if chosen]


@settings(max_examples=400)
@given(wheres)
def test_terms_select_what_the_filter_means(where):
    mask = terms.matcher(filters.parse(where))(TERMS.__getitem__, len(ROWS))
    assert mask.tolist() == [matches(where, row) for row in ROWS]


@pytest.mark.parametrize(
    ("where", "values", "expected"),
    [
        (1, [1, 1.0, True, "1", [2, 1]], [1, 1.0, [2, 1]]),
        (True, [1, True], [True]),
        (2**53 + 1, [2**53, 2**53 + 1, 2.0**53], [2**53 + 1]),
        ({"gt": 1, "lt": 5}, [1, 2, 5, "3", [0, 9], [0, 4]], [2, [0, 4]]),
        ({"gte": "b"}, ["a", "b", "ba", 7], ["b", "ba"]),
        ({"ne": "x"}, ["x", "y", ["x", "y"], []], ["y", []]),
        ({"exists": True}, [[], False], [[], False]),
        ("plumless", ["plumless", "buckeroo"], ["plumless"]),  # their CRC-32 is the same
    ],
)
def test_examples(where, values, expected):
    found = selected({"v": where}, [{"v": value} for value in values])
    assert repr([row["v"] for row in found]) == repr(expected)


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("room", "must be a mapping"),
        ([], "must be a mapping"),
        ({"a": {"like": "x"}}, "unknown operator 'like'"),
        ({"a": {}}, "no operator"),
        ({"a": [1, 2]}, '"in"'),
        ({"or": [{"a": 1}]}, r'"\$or"'),
        ({"$xor": []}, "unknown filter key"),
        ({"a": {"in": "abc"}}, "takes a list"),
        ({"a": {"gt": 1, "lt": "z"}}, "all numbers or all strings"),
        ({"a": {"gt": True}}, "all numbers or all strings"),
        ({"a": float("inf")}, "finite"),
        ({"a": None}, "a missing value, None"),
        ({"a": 2**63}, "64-bit"),
    ],
)
def test_a_bad_filter_names_its_cause(db, where, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        db.count(where)


def test_filters_past_the_limits_are_refused():
    endless = {}
    endless["$not"] = endless
    with pytest.raises(LimitError, match="nested deeper"):
        filters.parse(endless)
    filters.parse({"a": {"in": list(range(limits.FILTER_TERMS))}})
    with pytest.raises(LimitError, match="terms"):
        filters.parse({"a": {"in": list(range(limits.FILTER_TERMS + 1))}})


def test_numpy_scalars_are_plain_values():
    assert selected({"v": np.int32(3)}, [{"v": 3}, {"v": 4}]) == [{"v": 3}]


def test_a_filter_applies_before_ranking(db):
    db.index(items(40))
    hits = db.query(jpeg(0), 3, "similar", {"even": False, "n": {"gt": 20}})
    ranking = db.query(jpeg(0), 40, "similar")
    assert hits == [hit for hit in ranking if hit.metadata["n"] in range(21, 40, 2)][:3]
    assert db.query(jpeg(0), 3, "similar", {"n": -1}) == []


@pytest.mark.parametrize("share", [1, 60, 100])
def test_ids_are_listed_by_page_for_narrow_and_broad_filters(tmp_path, share):
    store = open_store(tmp_path / "db", wide=1)
    ids = [f"{n * 7919 % 15_000:05}" + "x" * (n % 500 == 0) * 600 for n in range(15_000)]
    put(store, (store.features.entry(id, n, {"v": n % 100}, 1) for n, id in enumerate(ids)))
    tree, listed = filters.parse({"v": {"lt": share}}), []
    with store.read() as reader:
        while page := store.selector.ids(reader, tree, listed[-1] if listed else None, 4000):
            listed += page
    assert listed == sorted(id for n, id in enumerate(ids) if n % 100 < share)
    store.close()


def test_the_fields_of_segments_are_those_of_their_live_rows(tmp_path):
    store, rows = open_store(tmp_path / "db", wide=1), dict(enumerate(ROWS))
    rows |= {n: {"n": n} for n in range(len(ROWS), 3000)}
    put(store, (store.features.entry(str(n), n, row, 1) for n, row in rows.items()))
    for doomed in ([], range(0, 3000, 3), range(1, len(ROWS)), [2999]):
        delete(store, map(str, doomed))
        rows = {n: row for n, row in rows.items() if n not in doomed}
        with store.read() as reader:
            assert reader.revision.sealed_rows > len(ROWS)
            assert store.selector.fields(reader) == extremes(rows.values())
    store.close()
