"""Where in an animation or a file of pages a hit is, in each form of output."""

import csv
import io
import json

import pytest

from animations import animation
from palettedb_core import Item
from pictures import encoded, synthetic
from serving import fill

FRAMES = [synthetic(seed) for seed in range(3)]


@pytest.mark.parametrize(
    ("format", "words", "column", "part"),
    [
        ("APNG", "at 0.1 to 0.2 s", "spans", {"start": 0.1, "end": 0.2, "query_start": 0, "query_end": 0}),
        ("TIFF", "page 2 (query's 1)", "pages", {"page": 2, "query_page": 1}),
    ],
)
def test_a_hit_names_its_frames(cli, db, location, tmp_path, format, words, column, part):
    db.index([Item("many", animation(FRAMES, format))])
    folder = fill(tmp_path / "queries", {"still.png": encoded(FRAMES[1], "PNG")})
    for query in (folder, folder / "still.png"):
        assert words in cli("query", location, query).out
        (row,) = csv.DictReader(io.StringIO(cli("query", location, query, "--csv", "-").out))
        assert json.loads(row[column]) == [part]
    assert json.loads(cli("query", location, query, "--json").out)[0][column] == [part]
