import json

import pytest

from models import PICTURE_MODEL, TEXT_MODEL, needs_models
from pictures import encoded, items, jpeg, photo
from serving import fill


def ids_of(outcome):
    assert outcome.status == 0, outcome.err
    return [hit["id"] for hit in json.loads(outcome.out)]


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n\r\n")])
def test_vectors_come_from_json_lines_and_a_bad_line_fails_alone(cli, db, location, tmp_path, start, end):
    db.index(items(1))
    lines = [
        '{"id": "p00000", "vectors": {"v": [1, 0]}, "metadata": {"new": 1}}',
        '{"id": 7, "vectors": {"v": [1, 1]}}',
        '{"id": "nan", "vectors": {"v": [NaN, 1]}}',
        '{"id": "typo", "vector": [1, 1]}',
        "[1, 2",
    ]
    (file := tmp_path / "vectors.jsonl").write_bytes((start + end.join(lines)).encode())
    report = json.loads(cli("add-vectors", location, file, "--json").out)
    failed = ["nan", *(f"line {1 + end.count(chr(10)) * n}" for n in (3, 4))]
    assert (report["indexed"], [each["id"] for each in report["failed"]]) == (2, failed)
    assert db.get("p00000").metadata == {"n": 0, "even": True, "new": 1} and db.thumbnail("p00000")
    assert ids_of(cli("query", location, "--vector", "[0, 1]", "--json")) == ["7", "p00000"]
    assert ids_of(cli("query", location, "--like", "7", "--using", "v", "--color", "red", "--json"))[0] == "7"
    assert "Vectors named v: 2 numbers each" in cli("info", location).out
    exported = cli("export", location, "--csv", "-")
    assert len(exported.out.splitlines()) == 2 and "nor a hash: 1 record" in exported.err
    assert "not valid JSON" in cli("query", location, "--vector", "1 0").err


@needs_models
def test_index_takes_a_model_and_query_takes_words(cli, tmp_path):
    folder, db = (
        fill(tmp_path / "in", {"cat.jpg": encoded(photo("chelsea")), "a.jpg": jpeg(1)}),
        tmp_path / "db",
    )
    assert cli("index", db, folder, "--model", TEXT_MODEL).err == ""
    assert ids_of(cli("query", db, "--text", "a cat", "--json")) == ["cat.jpg", "a.jpg"]
    for arguments in ((folder, "--model"), ("--model", folder), ("--model", "--prune", folder)):
        assert "2 unchanged" in cli("index", db, *arguments).out
    assert "drop-feature" in cli("index", db, "--model", PICTURE_MODEL).err
    cli("drop-feature", db, "model")
    assert f"Model: {PICTURE_MODEL} at " in cli("index", db, "--model", PICTURE_MODEL).out
