"""What `export` writes, `index --csv` reads back unchanged, and a spreadsheet leaves alone."""

import csv
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palettedb_cli.catalogue.reader import open_table, read_catalogue
from palettedb_cli.catalogue.writer import write_catalogue

HASH = "8c629e779a663698b9a33866c026726c21a679f61eb6e1f8c79ba7e23c8299e0"
AWKWARD = (
    "007|12|1,5|1.500|=1+1|-|n/a|TRUE|'|'tis| a |a\r\nb|a\nb|\"|[1]|31-Jan|2024-01-31|2024-01-31T10:00:00|"
    "01/02/2024|4.00638E+12|id|PDQ|path|a:json"
)
TEXTS = st.sampled_from(AWKWARD.split("|")) | st.text(max_size=4)
NUMBERS = st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False, allow_infinity=False)
SCALARS = TEXTS | NUMBERS | st.booleans()
KINDS = st.sampled_from([TEXTS, NUMBERS, st.booleans(), SCALARS, st.lists(SCALARS, max_size=2)])
FIELDS = TEXTS.filter(lambda name: name and name[0] != "$")


@st.composite
def records(draw):
    kinds = draw(st.dictionaries(FIELDS, KINDS, max_size=3))
    metadata = st.fixed_dictionaries({}, optional=kinds)
    return draw(st.dictionaries(TEXTS.filter(bool), metadata, min_size=1, max_size=4))


def written(file, metadata, pdq=HASH):
    write_catalogue(file, list(metadata), [pdq] * len(metadata), list(metadata.values()))
    with file.open(encoding="utf-8-sig", newline="") as text:
        return list(csv.DictReader(text))


@settings(max_examples=400)
@given(records(), st.sampled_from([HASH, "0" * 64, "1" * 61 + "e10"]))
def test_any_records_read_back_with_their_types(tmp_path, metadata, pdq):
    written(tmp_path / "list.csv", metadata, pdq)
    catalogue = read_catalogue(open_table(tmp_path / "list.csv"), "", (), with_hashes=True)
    read = {
        id: {name: it for name, it in catalogue.fields(id).items() if it is not None} for id in catalogue.rows
    }
    assert json.dumps(read, sort_keys=True) == json.dumps(metadata, sort_keys=True)
    assert {row.pdq for row in catalogue.rows.values()} == {pdq}


def test_everyday_values_are_plain_cells(tmp_path):
    metadata = {"a.jpg": {"by": "Zoë", "n": -3, "x": 1.125, "seen": True, "tags": ["a", 1]}, "7": {}}
    first, second = written(tmp_path / "list.csv", metadata)
    plain = {"by": "Zoë", "n": "-3", "seen": "True", "tags:json": '["a", 1]', "x": "1.125"}
    assert first == {"id": "a.jpg", "pdq": HASH, **plain}
    assert second == {"id": "7", "pdq": HASH, **dict.fromkeys(plain, "")}


@pytest.mark.parametrize(
    "text", ["=1+1", "@a", "+44 20", "007", "1E5", "true", "Jan 31", "3-Mar", "$3", "2:03 PM"]
)
def test_text_that_a_spreadsheet_would_change_is_marked(tmp_path, text):
    rows = written(tmp_path / "list.csv", {text: {"note": text}, "b": {"note": "words"}})
    assert [(row["id"], row["note"]) for row in rows] == [(f"'{text}", f"'{text}"), ("b", "words")]


def test_a_fields_name_is_no_formula(tmp_path):
    assert list(written(tmp_path / "list.csv", {"a": {"=1+1": 2}})[0]) == ["id", "pdq", '"=1+1":json']
