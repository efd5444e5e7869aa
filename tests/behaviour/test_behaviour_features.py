"""Features, hashes and descriptions, embedded and through both clients."""

import pytest
from PIL import ImageEnhance

import palettedb
from palettedb_core import Failure, InvalidArgumentError, Item, NotFoundError
from pictures import encoded, items, jpeg, photo
from serving import SIDES, reached

DEFAULT = {"copies", "similar", "colors", "gmrf", "csd"}
HASH = "5a" * 16 + "c3" * 16


def flipped(hash, bits):
    return f"{int(hash, 16) ^ (2**bits - 1):064x}"


def reason_of(error, call, *arguments, **options):
    with pytest.raises(error) as caught:
        call(*arguments, **options)
    return caught.value.reason


def found(hits):
    return [(hit.id, hit.relation) for hit in hits]


@pytest.fixture(params=SIDES)
def hashed(request, tmp_path):
    """An empty collection with thumbnails and hashes."""
    features = ["copies", "similar", "pdq"]
    with palettedb.open(tmp_path / "db", features=features) as db, reached(db, request.param) as api:
        yield api


@pytest.fixture(params=SIDES)
def blocklist(request, tmp_path):
    with palettedb.open(tmp_path / "db", thumbnails=False) as db, reached(db, request.param) as api:
        yield api


@pytest.fixture(scope="module")
def cat():
    return encoded(photo("chelsea"), quality=90)


@pytest.fixture(scope="module")
def paler_cat():
    return encoded(ImageEnhance.Contrast(photo("chelsea", 300)).enhance(0.8), quality=60)


def test_a_feature_is_filled_in_from_the_thumbnails_and_dropped_again(api, cat, paler_cat):
    api.index([Item("cat", cat), *items(3)])
    assert (set(api.info().features), api.info().thumbnails, api.get("cat").pdq) == (DEFAULT, True, None)
    with pytest.raises(InvalidArgumentError, match=r"add.feature") as caught:
        api.query(cat, method="pdq")
    assert caught.value.reason == "missing_feature"

    seen = []
    api.add_feature("pdq", progress=seen.append)
    assert seen[-1].done == seen[-1].total > 0
    assert (set(api.info().features), api.info().lacking) == (DEFAULT | {"pdq"}, {})
    assert found(api.query(paler_cat, method="pdq")) == [("cat", "edited")]
    assert api.query(pdq=api.get("cat").pdq, method="pdq")[0].id == "cat"

    api.drop_feature("pdq")
    assert (set(api.info().features), api.get("cat").pdq, api.check().problems) == (DEFAULT, None, ())
    assert reason_of(InvalidArgumentError, api.query, cat, method="pdq") == "missing_feature"


def test_a_dropped_feature_comes_back_with_the_same_answers(api):
    api.index(items(6))
    before = {method: api.query(jpeg(2), method=method) for method in ("gmrf", "auto")}
    api.drop_feature("gmrf")
    assert reason_of(InvalidArgumentError, api.query, jpeg(2), method="gmrf") == "missing_feature"
    assert api.query(jpeg(2)) == before["auto"]
    api.add_feature("gmrf")
    assert api.query(jpeg(2), method="gmrf") == before["gmrf"]


@pytest.mark.parametrize("verb", ["add_feature", "drop_feature"])
@pytest.mark.parametrize(
    ("feature", "cause"), [("pdf", "copies"), ("", "copies"), (None, "must be a string")]
)
def test_an_unknown_feature_is_refused_and_changes_nothing(api, verb, feature, cause):
    before = api.info()
    with pytest.raises(InvalidArgumentError, match=cause):
        getattr(api, verb)(feature)
    assert api.info() == before


def test_a_record_may_be_a_hash_alone(hashed):
    report = hashed.index([Item("listed", pdq=HASH.upper(), metadata={"by": "partner"}), *items(2)])
    record = hashed.get("listed")
    assert (report.indexed, record.pdq, record.metadata) == (3, HASH, {"by": "partner"})
    assert (record.width, record.height, record.digest) == (0, 0, "")
    assert hashed.info().lacking == {"copies": 1, "similar": 1}
    assert reason_of(NotFoundError, hashed.thumbnail, "listed") == "no_thumbnail"
    assert reason_of(NotFoundError, hashed.thumbnail, "never") == "not_found"
    for method in ("auto", "pdq"):
        assert found(hashed.query(pdq=flipped(HASH, 31), method=method)) == [("listed", "edited")]
        assert hashed.query(pdq=flipped(HASH, 32), method=method) == []
    assert hashed.query(like="listed", k=1)[0].id == "listed"
    assert hashed.index([Item("listed", pdq=HASH, metadata={"by": "partner"})]).unchanged == 1


def test_the_default_search_finds_a_picture_s_hash_and_never_calls_it_the_same(hashed, cat, paler_cat):
    hashed.index([Item("cat", cat)])
    hashed.index([Item("listed", pdq=hashed.get("cat").pdq), *items(3)])
    assert found(hashed.query(cat, level="edited")) == [("cat", "identical"), ("listed", "edited")]
    hashed.delete("cat")
    (hit,) = hashed.query(paler_cat, level="edited")
    assert (hit.id, hit.relation, hit.is_copy, hit.match) == ("listed", "edited", True, None)
    assert hashed.query(cat, level="same") == []


def test_a_given_hash_replaces_that_of_a_file_that_is_stored_already(hashed, cat):
    hashed.index([Item("cat", cat)])
    assert hashed.index([Item("cat", cat, pdq=HASH)]).unchanged == 0
    assert hashed.get("cat").pdq == HASH and hashed.query(cat)[0].relation == "identical"


def test_a_bad_hash_fails_alone(hashed):
    given = [Item("short", pdq="5a"), Item("nothing"), Item("good", pdq=HASH), Item("bytes", pdq=b"5a" * 32)]
    report = hashed.index(given)
    assert [(each.id, each.reason) for each in report.failed] == [
        ("short", "invalid_argument"),
        ("nothing", "not_a_picture"),
        ("bytes", "invalid_argument"),
    ]
    assert list(hashed.ids()) == ["good"]
    for options in ({"pdq": "5a"}, {"pdq": HASH, "like": "good"}):
        assert reason_of(InvalidArgumentError, hashed.query, **options) == "invalid_argument"


def test_a_hash_needs_the_feature(api):
    assert [each.reason for each in api.index([Item("listed", pdq=HASH)]).failed] == ["missing_feature"]
    assert reason_of(InvalidArgumentError, api.query, pdq=HASH) == "missing_feature"


def test_records_are_listed_whole_and_in_the_order_of_their_ids(blocklist):
    hashes = {f"h{n:04}": f"{n:04x}" * 16 for n in range(2100)}
    blocklist.index(Item(id, pdq=hash, metadata={"n": int(id[1:])}) for id, hash in hashes.items())
    assert [(record.id, record.pdq) for record in blocklist.records()] == list(hashes.items())
    assert list(blocklist.records({"n": {"lt": 9}}, after="h0007")) == [blocklist.get("h0008")]


def test_descriptions_store_what_their_pictures_would(api, tmp_path, cat, edited_cat):
    given = [Item("cat", cat, {"n": 1}, "card"), Item("page", b"<html>"), *items(2)]
    described = list(palettedb.describe(given))
    assert [type(each) for each in described] == [Item, Failure, Item, Item] and described[0].image is None
    with palettedb.open(tmp_path / "plain") as plain:
        assert api.index(described) == plain.index(given)
        assert list(api.records()) == list(plain.records()) and api.thumbnail("cat") == plain.thumbnail("cat")
        assert api.query(edited_cat) == plain.query(edited_cat)
    assert api.index(described).unchanged == 3


def test_a_damaged_description_fails_alone(api):
    (good,) = palettedb.describe(items(1))
    whole = good.description
    spoilt = {
        "empty": b"",
        "cut": whole[:-9],
        "changed": whole[:999] + bytes([whole[999] ^ 1]) + whole[1000:],
    }
    report = api.index([*(Item(id, description=each) for id, each in spoilt.items()), good])
    assert ([each.id for each in report.failed], list(api.ids())) == (list(spoilt), [good.id])


def test_a_collection_without_thumbnails_matches_by_hash_and_shows_nothing(
    blocklist, tmp_path, cat, paler_cat
):
    (path := tmp_path / "cat.jpg").write_bytes(cat)
    assert blocklist.index([Item("cat", path), Item("listed", pdq=HASH), *items(2)]).indexed == 4
    assert (blocklist.info().features, blocklist.info().thumbnails) == (("pdq",), False)
    record = blocklist.get("cat")
    assert (record.path, record.colors, record.width, len(record.pdq)) == ("", (), 384, 64)
    assert found(blocklist.query(cat)) == [("cat", "identical")]
    assert found(blocklist.query(paler_cat)) == [("cat", "edited")]
    assert reason_of(NotFoundError, blocklist.thumbnail, "cat") == "no_thumbnail"
    assert reason_of(InvalidArgumentError, blocklist.query, cat, method="similar") == "missing_feature"
    assert reason_of(InvalidArgumentError, blocklist.query_colors, ["red"]) == "missing_feature"
    with pytest.raises(InvalidArgumentError, match="thumbnails"):
        blocklist.add_feature("similar")
    assert blocklist.index([Item("cat", path)]).unchanged == 1


def test_it_keeps_no_thumbnail_of_a_description_that_has_one(blocklist, tmp_path, cat):
    assert blocklist.index(palettedb.describe([Item("cat", cat)], features=["copies", "pdq"])).indexed == 1
    assert blocklist.index(palettedb.describe(items(1), thumbnails=False)).indexed == 1
    assert reason_of(NotFoundError, blocklist.thumbnail, "cat") == "no_thumbnail"
    assert b"\xff\xd8\xff" not in (tmp_path / "db" / "data.mdb").read_bytes()
