"""The command line refuses JSON that gives a key twice, or is given twice."""

import re

import pytest

from pictures import items, jpeg

TWICE = '{"n": {"gte": 2}, "n": {"lte": 3}}'


@pytest.mark.parametrize(
    "command",
    [
        ("delete", "DB", "--where", TWICE),
        ("query", "DB", "new/a.jpg", "--where", TWICE),
        ("index", "DB", "new", "--skip-copies", "--among", TWICE),
        ("index", "DB", "new", "--metadata", '{"n": 1, "n": 2}'),
        ("delete", "DB", "--where", '{"n": {"gte": 2}}', "--where", '{"n": {"lte": 3}}'),
        ("index", "DB", "new", "--skip-copies", "--among", '{"n": 1}', "--among", '{"even": true}'),
        ("index", "DB", "new", "--metadata", '{"n": 1}', "--metadata", '{"m": 2}'),
    ],
    ids=lambda command: " ".join(word for word in command if word[0] != "{"),
)
def test_a_repeated_key_or_option_is_refused(cli, db, tmp_path, monkeypatch, command):
    db.index(items(5))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "new").mkdir()
    (tmp_path / "new" / "a.jpg").write_bytes(jpeg(9))
    outcome = cli(*(tmp_path / "db" if word == "DB" else word for word in command))
    assert outcome.status != 0 and re.search("'n' is given twice|--\\w+ is given more than once", outcome.err)
    assert db.count() == 5
