"""Times, missing values and arrays in metadata and filters, the same on every API."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from palettedb_core import InvalidArgumentError, Item
from pictures import encoded, jpeg, photo

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)
TIMES = {  # in order, which is not that of their text
    "a": "2024-05-02T00:30:00+14:00",
    "b": "2024-05-01 14:00+0200",
    "c": "2024-05-01T12:00:00.000Z",
    "d": "2024-05-01T12:00:00.0000000001Z",
    "e": datetime(2024, 5, 1, 5, tzinfo=timezone(timedelta(hours=-8))),
}
MISSING = [
    None,
    float("nan"),
    np.float32("nan"),
    np.datetime64("NaT", "s"),
    np.timedelta64("NaT", "ns"),
    np.ma.masked,
    np.array(np.nan),
    pd.NA,
    pd.NaT,
    Decimal("NaN"),
    Decimal("sNaN"),
]


def store(api, values):
    assert api.index(Item(id, jpeg(0), {"at": value}) for id, value in values.items()).failed == []


def test_instants_compare_as_instants_and_come_back_as_given(api):
    store(api, TIMES)
    for test, expected in [
        ({"lt": NOON}, "a"),
        ({"gt": "2024-05-01T13:00+01:00"}, "de"),
        ({"eq": pd.Timestamp(NOON).tz_convert("Asia/Tokyo")}, "bc"),
        ({"nin": [NOON, "2024-05-01T13:00Z"]}, "ad"),
        ({"gt": "2024-05-01T20:00+14:00", "gte": NOON}, "bcde"),
        ({"gte": date(2024, 5, 2)}, "a"),
        ({"gte": "2024", "lt": "2024-05-01T12:30"}, "cde"),
    ]:
        assert "".join(api.ids({"at": test})) == expected, test
    assert api.get("b").metadata == {"at": TIMES["b"]}
    assert api.fields() == {"at": [TIMES["a"], "2024-05-01T05:00:00-08:00"]}
    assert [hit.id for hit in api.query(jpeg(0), group_by="at")] == ["a", "b", "d", "e"]
    assert (api.delete(where={"at": {"lte": NOON}}), list(api.ids())) == (3, ["d", "e"])


def test_skip_copies_compares_among_instants(api):
    api.index([Item("old", encoded(photo()), {"at": TIMES["a"]})])
    again = [Item(id, encoded(photo()), {"at": TIMES["e"]}) for id in ("new", "newer")]
    report = api.index(again, skip_copies=True, among={"at": {"gte": NOON}})
    assert [(each.id, each.copy_of) for each in report.skipped] == [("newer", "new")]


@pytest.mark.parametrize("zone_is_stored", [False, True])
def test_a_delete_that_hangs_on_an_unknown_zone_is_refused(api, zone_is_stored):
    stored, bound = (NOON, NOON.replace(tzinfo=None))[:: 1 if zone_is_stored else -1]
    store(api, {"days before": stored - timedelta(days=2), "an hour before": stored - timedelta(hours=1)})
    assert api.count({"at": {"lt": bound}}) == 2
    for where in ({"at": {"lt": bound}}, {"at": {"nin": [bound, 5]}}, {"$not": {"at": bound}}):
        with pytest.raises(
            InvalidArgumentError, match="whether 1 of the pictures match depends on a time zone"
        ):
            api.delete(where=where)
    assert api.delete(where={"at": {"ne": stored - timedelta(hours=1), "gt": "2000"}}) == 1
    assert (api.delete(where={"at": {"lt": bound + timedelta(days=2)}}), api.count()) == (1, 0)


def test_a_missing_value_is_absent(api):
    missing = {str(n): value for n, value in enumerate(MISSING)}
    assert api.index([Item("a", jpeg(0), missing | {"list": [1, *MISSING, 2]})]).failed == []
    assert api.get("a").metadata == {"list": [1, 2]}
    api.update_metadata("a", {"list": pd.NA})
    assert api.get("a").metadata == {}


def test_a_missing_value_in_a_filter_is_refused(api):
    store(api, {"a": 1})
    for value in MISSING:
        for test in (value, {"ne": value}, {"lt": value}, {"nin": [2, value]}):
            with pytest.raises(InvalidArgumentError, match="'at' has a missing value"):
                api.delete(where={"at": test})
    assert api.count() == 1


def test_the_values_of_numpy_and_pandas_become_plain_ones(api):
    time = "2024-05-01T12:00:00"
    pairs = [
        (np.array([1, 2]), [1, 2]),
        (np.array(["x"]), ["x"]),
        (np.array([]), []),
        (np.ma.array([1.5, 2.5], mask=[True, False]), [2.5]),
        (np.array([time, "NaT"], "datetime64[ns]"), [time]),
        (pd.Series([1, None], index=[7, 8], dtype="Int64"), [1]),
        (pd.Series(["x", None], dtype="category"), ["x"]),
        (pd.array([True, None]), [True]),
        (pd.to_datetime([f"{time}Z", None]), [f"{time}+00:00"]),
        (pd.Timestamp(f"{time}.000000001"), f"{time}.000000001"),
        (np.datetime64(f"{time}.000000001"), f"{time}.000000001"),
        (np.datetime64(1, "as"), "1970-01-01T00:00:00.000000000000000001"),
        *((np.datetime64(time, unit), time) for unit in ("h", "m", "s", "ms", "us", "ns")),
        *((np.datetime64(0, unit), "1970-01-01T00:00:00") for unit in ("ps", "fs", "as")),
        *((np.datetime64(0, unit), "1970-01-01") for unit in "YMWD"),
        (Decimal("19.90"), 19.9),
        (Decimal(2**60 + 1), 2**60 + 1),
    ]
    api.index([Item("a", jpeg(0), {f"{n:02}": given for n, (given, _) in enumerate(pairs)})])
    assert repr([*dict(sorted(api.get("a").metadata.items())).values()]) == repr([it for _, it in pairs])
    for n, (given, plain) in enumerate(pairs):
        assert isinstance(plain, list) or api.count({f"{n:02}": given}) == 1, given
    assert [api.count({"00": {"in": kind([2, 3])}}) for kind in (np.array, pd.Series)] == [1, 1]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.zeros((2, 2)), "not ndarray"),
        (np.timedelta64(5, "ns"), "not timedelta64"),
        (np.datetime64("12345-01-01"), "not datetime64"),
        (Decimal("0.1234567890123456789"), "would lose digits"),
    ],
)
def test_a_value_with_no_plain_form_fails_with_its_cause(api, value, cause):
    assert cause in api.index([Item("a", jpeg(0), {"at": value})]).failed[0].message
