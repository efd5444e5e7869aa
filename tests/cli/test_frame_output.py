"""Where in an animation or a file of pages a hit is, in each form of output."""

import csv
import io
import json

import numpy as np
import pytest

from animations import animation
from palettedb.collection.schema import absent_flag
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


def test_a_rerun_fills_in_an_animation_that_info_counts_as_a_first_frame(cli, db, location, tmp_path):
    folder = fill(tmp_path / "gifs", {"a.gif": animation(FRAMES), "b.png": encoded(FRAMES[0], "PNG")})
    cli("index", location, folder)
    with db.collection.write() as writer, db.collection.store.read() as reader:  # as an upgrade leaves it
        head, schema = reader.entry(reader.serial("a.gif")), reader.generation.schema
        row = schema.pack({**schema.unpack(head.row), absent_flag("frames"): np.True_})
        writer.put(head._replace(record=head.record._replace(facts={}, frames=1), row=row, later=()))
    assert "first frame or page alone: 1 animation. Index their files again" in cli("info", location).out
    assert "Indexed 1 picture; 1 unchanged." in cli("index", location, folder).out
    assert db.get("a.gif").frames == 3 and "first frame" not in cli("info", location).out
