"""Features that a collection chooses, adds and drops, and records that lack some."""

import lmdb
import pytest
from PIL import ImageOps

import palettedb
from palettedb import InvalidArgumentError, Item
from pictures import encoded, items, jpeg, photo, synthetic

DEFAULT = ("copies", "similar", "colors", "gmrf", "csd")
NEEDS = {
    "copies": "copies",
    "region": "copies",
    "similar": "similar",
    "gmrf": "gmrf",
    "csd2": "csd",
    "pdq": "pdq",
}


def found(hits):
    return [(hit.id, hit.relation) for hit in hits if hit.relation != "lookalike"]


def hash_of(image, folder):
    with palettedb.open(folder / "hasher", thumbnails=False) as db:
        db.index([Item("it", image)])
        return db.get("it").pdq


def flipped(hex, bits):
    return f"{int(hex, 16) ^ sum(1 << 7 * n for n in range(bits)):064x}"


def test_a_collection_keeps_its_choice(tmp_path):
    with palettedb.open(tmp_path / "usual") as db:
        assert (db.info().features, db.info().thumbnails) == (DEFAULT, True)
    palettedb.open(tmp_path / "db", features=["pdq", "similar"]).close()
    for asked in (None, "pdq", ["similar", "pdq"]):
        with palettedb.open(tmp_path / "db", features=asked) as db:
            assert db.info().features == ("similar", "pdq")
    with pytest.raises(InvalidArgumentError, match=r'add_feature\("csd"\)'):
        palettedb.open(tmp_path / "db", features=["csd"])
    with pytest.raises(InvalidArgumentError, match="thumbnails=True"):
        palettedb.open(tmp_path / "db", thumbnails=False)
    with (
        lmdb.open(str(tmp_path / "own"), 2**26, max_dbs=6) as env,
        palettedb.attach(env, thumbnails=False) as db,
    ):
        assert (db.info().features, db.info().thumbnails) == (("pdq",), False)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"features": ["faces"]}, "unknown feature 'faces'"),
        ({"features": ["detail"]}, "unknown feature 'detail'"),
        ({"features": [7]}, "must be a string"),
        ({"features": ["similar"], "thumbnails": False}, "without thumbnails cannot have it"),
        ({"thumbnails": "false"}, "True or False"),
    ],
)
def test_a_bad_choice_makes_no_folder(tmp_path, options, words):
    with pytest.raises(InvalidArgumentError, match=words):
        palettedb.open(tmp_path / "db", **options)
    assert not (tmp_path / "db").exists()


@pytest.mark.parametrize(("method", "feature"), NEEDS.items())
def test_a_method_asks_for_its_feature_and_then_answers_as_if_it_had_always_been_there(
    tmp_path, method, feature
):
    query = ImageOps.crop(photo("coffee"), 2)
    stored = [Item(name, encoded(photo(name))) for name in ("coffee", "chelsea", "rocket")]
    with (
        palettedb.open(tmp_path / "a", features=["colors"]) as db,
        palettedb.open(tmp_path / "b", features=[feature]) as born,
    ):
        db.index(stored)
        born.index(stored)
        with pytest.raises(InvalidArgumentError, match=rf'add_feature\("{feature}"\)') as raised:
            db.query(query, method=method)
        assert raised.value.reason == "missing_feature"
        heard = []
        db.add_feature(feature, progress=heard.append)
        assert (heard[-1].done, heard[-1].total) == (3, 3) and db.info().lacking == {}
        hits, expected = (each.query(query, method=method) for each in (db, born))
        assert hits[0].id == "coffee" and [hit.id for hit in hits] == [hit.id for hit in expected]
        assert db.check().problems == ()


def test_to_drop_a_feature_and_add_it_again_changes_no_answer(db):
    db.index(items(70))
    before = [db.query(encoded(synthetic(3), quality=70), method=name) for name in ("auto", "gmrf", "csd1")]
    for name in DEFAULT:
        db.drop_feature(name)
    db.drop_feature("gmrf")
    assert db.info().features == () and db.get("p00003").colors == ()
    assert found(db.query(jpeg(3), level="identical")) == [("p00003", "identical")]
    with pytest.raises(InvalidArgumentError, match="by colour needs the feature colors"):
        db.query_colors(["navy"])
    for name in (*DEFAULT, "csd"):
        db.add_feature(name)
    assert [
        db.query(encoded(synthetic(3), quality=70), method=name) for name in ("auto", "gmrf", "csd1")
    ] == before


def test_what_only_the_original_can_give_is_filled_in_by_indexing_again(tmp_path):
    (file := tmp_path / "a.jpg").write_bytes(encoded(photo(), quality=90))
    item, resaved = Item("a", file, origin=str(tmp_path)), encoded(photo(), quality=75)
    with palettedb.open(tmp_path / "db", features=["similar"]) as db:
        db.index([item])
        with pytest.raises(InvalidArgumentError, match="the level edited needs the feature copies or pdq"):
            db.query(resaved, level="edited")
        db.add_feature("copies")
        assert (db.info().lacking_detail, db.get("a").is_complete, db.stamps(str(tmp_path))) == (
            1,
            False,
            {"a": ""},
        )
        assert found(db.query(resaved)) == [("a", "edited")]
        assert [db.index([item]).unchanged for _ in range(2)] == [0, 1]
        assert (db.info().lacking_detail, db.get("a").is_complete) == (0, True) and db.stamps(str(tmp_path))[
            "a"
        ]
        assert found(db.query(resaved)) == [("a", "same")]
        db.add_feature("pdq")
        assert db.get("a").has_detail and not db.get("a").is_complete
        db.index([item])
        assert db.get("a").is_complete and db.get("a").pdq == hash_of(file, tmp_path)


def test_searches_and_writes_go_on_while_a_feature_is_added(db, tmp_path):
    db.index(items(5))

    def meanwhile(_):
        if not db.get("late"):
            assert db.query(jpeg(2), 1)[0].id == "p00002"
            db.index([Item("late", encoded(photo()))])

    db.add_feature("pdq", progress=meanwhile)
    with palettedb.open(tmp_path / "db") as other:
        assert found(other.query(pdq=hash_of(photo(), tmp_path))) == [("late", "edited")]


@pytest.fixture
def mixed(tmp_path):
    """A picture, and another's hash."""
    with palettedb.open(tmp_path / "db", features=[*DEFAULT, "pdq"]) as db:
        db.index(
            [Item("seen", encoded(photo("coffee"))), Item("listed", pdq=hash_of(photo(), tmp_path).upper())]
        )
        yield db


def test_a_hash_alone_is_found_by_the_default_search_and_by_no_other(mixed):
    for options in ({}, {"method": "copies"}, {"level": "edited"}, {"method": "pdq"}):
        hit = mixed.query(photo(), **options)[0]
        assert (hit.id, hit.relation, hit.match) == ("listed", "edited", None)
    assert mixed.query(photo(), level="same") == []
    for method in ("similar", "gmrf", "csd1"):
        assert [hit.id for hit in mixed.query(photo(), method=method)] == ["seen"]
    assert [hit.id for hit in mixed.query_colors(["black"])] == ["seen"]
    assert found(mixed.query(like="listed")) == [("listed", "edited")]
    assert mixed.index([Item("new", photo())], skip_copies="edited").skipped[0].copy_of == "listed"
    assert mixed.info().lacking == dict.fromkeys(DEFAULT, 1) and mixed.info().lacking_detail == 0
    record = mixed.get("listed")
    assert (record.width, record.digest, record.colors, record.pdq.islower()) == (0, "", (), True)
    with pytest.raises(palettedb.NotFoundError, match="no picture"):
        mixed.thumbnail("listed")


def test_a_hash_finds_records_up_to_the_usual_distance(mixed):
    for id in ("seen", "listed"):
        assert [found(mixed.query(pdq=flipped(mixed.get(id).pdq, bits))) for bits in (31, 32)] == [
            [(id, "edited")],
            [],
        ]
    with pytest.raises(InvalidArgumentError, match="needs a picture"):
        mixed.query(pdq=mixed.get("seen").pdq, method="similar")


def test_a_hash_never_overrules_the_verdict_on_a_stored_picture(mixed, tmp_path):
    mixed.index([Item("seen", encoded(photo("coffee")), pdq=(given := hash_of(photo("rocket"), tmp_path)))])
    assert mixed.get("seen").pdq == given
    assert found(mixed.query(photo("rocket"))) == []
    assert found(mixed.query(photo("rocket"), method="pdq")) == [("seen", "edited")]


def test_no_hash_is_lost_and_no_picture_is_lost_to_its_own_hash(mixed):
    with pytest.raises(InvalidArgumentError, match="only a hash"):
        mixed.drop_feature("pdq")
    assert "pdq" in mixed.info().features and mixed.check().problems == ()
    report = mixed.index([Item(id, metadata={"n": 1}, pdq=mixed.get(id).pdq) for id in ("seen", "listed")])
    assert (report.indexed, report.replaced) == (2, 0)
    assert mixed.thumbnail("seen") and mixed.get("seen").metadata == {"n": 1}
    other = Item("listed", pdq=flipped("0" * 64, 36), origin="another partner")
    assert [each.reason for each in mixed.index([other]).failed] == ["id_taken"]
    assert mixed.index([other], replace_other_origins=True).replaced == 1


def test_a_bad_or_unwanted_hash_fails_alone(db):
    report = db.index([Item("a", pdq="f" * 64), Item("b", pdq="f" * 63), Item("c"), Item("d", jpeg(1))])
    assert [each.reason for each in report.failed] == ["missing_feature", "invalid_argument", "not_a_picture"]
    assert list(db.ids()) == ["d"]


def test_tuning_and_evaluating_pass_over_hashes(mixed):
    mixed.index(items(6))
    assert mixed.evaluate(samples=6).overall.queries == 6
    assert (
        mixed.tune("similar", generations=1, samples=6, refit_palette=True, dry_run=True).before.queries == 3
    )
