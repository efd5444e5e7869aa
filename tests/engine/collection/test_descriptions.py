"""`describe` in one place, and `index` in another."""

import pickle

import pytest

import palettedb
from animations import animation
from palette_changes import rolled
from palettedb import Item
from palettedb.methods.gmrf import GMRF
from pictures import jpeg, synthetic


def given(folder):
    (path := folder / "a.jpg").write_bytes(jpeg(1))
    film = animation([synthetic(2), synthetic(3)])
    return [Item("a", path, {"n": 1}, "here"), Item("bad", b"no picture"), Item("film", film)]


def entries(db):
    return {id: db.collection.entry(id)[0] for id in db.ids()}


@pytest.mark.parametrize(
    ("described_for", "collection"),
    [
        ({}, {}),
        ({"thumbnails": False}, {"thumbnails": False}),
        ({"features": ["copies", "pdq"]}, {"thumbnails": False}),
        ({"features": ["copies", "colors"]}, {}),
    ],
)
def test_a_description_is_stored_as_its_picture_would_be(tmp_path, described_for, collection):
    items = given(tmp_path)
    described = pickle.loads(pickle.dumps(list(palettedb.describe(items, **described_for))))
    assert [type(each).__name__ for each in described] == ["Item", "Failure", "Item"]
    with (
        palettedb.open(tmp_path / "a", **collection) as db,
        palettedb.open(tmp_path / "b", **collection) as usual,
    ):
        assert db.index(described) == usual.index(items)
        assert entries(db) == entries(usual) and len(entries(db)) == 2
        assert db.index(items).unchanged == db.index(described).unchanged == 2


def test_a_description_follows_fitted_palettes(db, tmp_path):
    db.collection.refit(rolled(db), {})
    db.index(items := given(tmp_path))
    expected = entries(db)
    for described in (palettedb.describe(items), db.describe(items)):
        db.delete(["a", "film"])
        db.index(described)
        assert entries(db) == expected


def test_a_description_that_cannot_be_used_fails_alone(db, monkeypatch):
    def described(**options):
        return next(palettedb.describe([Item("a", jpeg(1))], **options)).description

    good, bare = described(), described(thumbnails=False)
    monkeypatch.setattr(GMRF, "version", GMRF.version + 1)
    later = described(features=["gmrf", "pdq", "colors"])
    monkeypatch.undo()
    bad = {"cut": good[:-9], "picture": jpeg(1), "bare": bare, "later": later}
    report = db.index(
        [*(Item(id, description=each) for id, each in bad.items()), Item("a", description=good)]
    )
    assert [each.reason for each in report.failed] == ["bad_description"] * 4 and list(db.ids()) == ["a"]
    assert db.index([Item("upload", good)]).failed[0].reason == "not_a_picture"


def test_a_word_for_false_gives_no_viewable_description():
    with pytest.raises(palettedb.InvalidArgumentError, match="True or False"):
        palettedb.describe([], thumbnails="false")
