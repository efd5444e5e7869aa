"""Times typed into the page's filter."""

import json

from driving import read_filters
from palettedb_core import Item
from pictures import solid

STORED = {
    "a": "2024-05-01 09:30:15+02:00",
    "b": "2024-05-01T07:30:15.5Z",
    "c": "2024-05-01T23:59:59",
    "d": "2024-05-02T00:30:00+14:00",
}
READINGS = [
    ("in", "2024-05-01", "abc"),
    ("in", "2024-05-01T9", "a"),
    ("in", "2024-05-01 9:30+02:00", "ab"),
    ("in", "2024-05-01 07:30:15.50Z", "b"),
    ("in", "2024-05-01 23:59", "c"),
    ("lt", "2024-05-01 10:31Z", "abd"),
    ("lte", "2024-05-01 7:30:15.5", "b"),
    ("gt", "2024-05-01 9:30", "cd"),
]


def test_a_typed_time_is_a_period_in_any_spelling_and_zone(visit, db):
    db.index(Item(id, solid("red"), {"at": at}) for id, at in STORED.items())
    rows = [("at", *row) for row in READINGS]
    for row, where in zip(READINGS, read_filters(visit(db), rows), strict=True):
        assert "".join(db.ids(json.loads(where))) == row[2], row
