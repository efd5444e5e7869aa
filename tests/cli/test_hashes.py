"""Lists of hashes in and out, features, and collections without thumbnails."""

import json

import pytest

import palettedb
from animations import animation
from palettedb_core import Item
from palettedb_server.folders import FolderCollections
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from pictures import PHOTO_FOLDER, encoded, jpeg, photo
from serving import ServerProcess, fill

# By pdqhash, of scikit-image's photos.
COFFEE = "8c629e779a663698b9a33866c026726c21a679f61eb6e1f8c79ba7e23c8299e0"
CAT = "5feb5321f01da156898e2bf629a5d3438412cdbd23f48942464526315db33ffd"
LIST = f"id,pdq,source\n007,{COFFEE},north\n2,{CAT},south\n"
SAVED = {
    "plain": LIST,
    "by Excel": "\ufeff" + LIST.replace("\n", ",,\r\n"),
    "in capitals": LIST.replace("id,pdq", "ID,PDQ").replace(CAT, f" {CAT.upper()} "),
    "with semicolons and a title": "Shared in May\n\n" + LIST.replace(",", ";"),
    "with empty paths": LIST.replace("\n", ",\n").replace("source,", "source,path"),
    "with a repeated row": LIST + LIST.splitlines()[1],
}
DEFAULT = {"copies", "similar", "colors", "gmrf", "csd"}


@pytest.fixture
def listed(tmp_path):
    return lambda text, name="list.csv": fill(tmp_path, {name: text.encode()}) / name


@pytest.fixture(params=["folder", "grpc"])
def blocklist(request, tmp_path):
    """An empty collection without thumbnails, and where the command line finds it."""
    with palettedb.open(tmp_path / "blocklist", thumbnails=False) as db:
        if request.param == "folder":
            yield db, tmp_path / "blocklist"
        else:
            with Server(db, Settings(port=0)) as server:
                yield db, f"grpc://{server.address}"


def stored(db):
    return {record.id: (record.pdq, record.metadata) for record in db.records()}


def found(cli, *arguments):
    return [(hit["id"], hit["relation"]) for hit in json.loads(cli("query", *arguments, "--json").out)]


@pytest.mark.parametrize("form", SAVED)
def test_a_list_reads_the_same_however_it_was_saved(cli, listed, tmp_path, form):
    assert "Indexed 2 records" in cli("index", tmp_path / "new", "--csv", listed(SAVED[form])).out
    with palettedb.open(tmp_path / "new") as db:
        assert stored(db) == {"007": (COFFEE, {"source": "north"}), "2": (CAT, {"source": "south"})}
        assert (db.info().features, db.info().thumbnails) == (("pdq",), True)


def test_a_new_database_of_pictures_and_hashes_has_the_features_for_both(cli, listed, tmp_path):
    fill(tmp_path, {"a.jpg": jpeg(0)})
    file = listed(f"id,path,pdq\na,a.jpg,\nb,,{CAT}\n")
    assert "--features needs pdq" in cli("index", tmp_path / "new", "--csv", file, "--features", "csd").err
    cli("index", tmp_path / "new", "--csv", file)
    assert set(palettedb.info(tmp_path / "new").features) == DEFAULT | {"pdq"}
    assert found(cli, tmp_path / "new", PHOTO_FOLDER / "chelsea.png")[0] == ("b", "edited")
    assert cli("duplicates", tmp_path / "new") == (0, "0 groups of copies.\n", "")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{CAT}\n{COFFEE}\n", "no header row with the columns id and path, or pdq"),
        (LIST + f"3,{CAT[:-1]}\n", "line 4: a PDQ hash is a string of 64 hex digits"),
        (LIST + "3,1.23457E+63\n", "line 4: a PDQ hash is"),
        (LIST + "3,,west\n", "line 4: the row has neither a path nor a pdq hash"),
        (LIST + f",{CAT}\n", "line 4: the row has no id"),
        (LIST + f"2,{COFFEE},south\n", "line 4: the id '2' is on an earlier, different row"),
        (f"pdq,n\n{CAT},1\n{CAT},2\n", "Give the file an id column"),
        (f"id,pdq\n4.01E+12,{CAT}\n", "a spreadsheet has rounded"),
        (f"id,pdq,a:json\n1,{CAT},[\n", "line 2: the cell is not valid JSON"),
        (f"id,pdq,a:json,a\n1,{CAT},1,2\n", "both as plain cells and as JSON"),
    ],
)
def test_a_mistake_in_a_list_is_named_and_makes_no_database(cli, listed, tmp_path, text, cause):
    assert cause in cli("index", tmp_path / "new", "--csv", listed(text)).err
    assert not (tmp_path / "new").exists()


def test_a_listed_hash_is_found_by_a_picture_and_by_a_hash(cli, blocklist, listed):
    _, location = blocklist
    cli("index", location, "--csv", listed(f"pdq\n{COFFEE}\n{CAT}\n"), "--prefix", "a")
    for query in (
        [PHOTO_FOLDER / "chelsea.png"],
        [PHOTO_FOLDER / "chelsea.png", "-m", "pdq"],
        ["--pdq", CAT],
    ):
        assert found(cli, location, *query) == [(f"a/{CAT}", "edited")]
    assert "has no colours" in cli("colors", location, f"a/{CAT}").err
    assert "64 hex digits" in cli("query", location, "--pdq", "abc").err
    assert "not with a folder" in cli("query", location, PHOTO_FOLDER, "--pdq", CAT).err


def test_a_rerun_of_a_list_takes_what_changed(cli, blocklist, listed):
    db, location = blocklist
    cli("index", location, "--csv", listed(LIST))
    assert (
        "Indexed 1 record; 1 unchanged."
        in cli("index", location, "--csv", listed(LIST.replace("south", ""))).out
    )
    assert stored(db)["2"] == (CAT, {})
    assert "Replaced 1" in cli("index", location, "--csv", listed(LIST.replace(CAT, COFFEE))).out
    assert db.get("2").pdq == COFFEE


def test_one_partners_list_does_not_overwrite_anothers_ids(cli, blocklist, listed):
    db, location = blocklist
    cli("index", location, "--csv", listed(LIST))
    outcome = cli("index", location, "--csv", listed(f"id,pdq\n2,{COFFEE}\n", "other.csv"))
    assert (outcome.status, "--prefix" in outcome.out, db.get("2").pdq) == (1, True, CAT)


def test_an_export_reads_back_to_the_same_records(cli, blocklist, tmp_path):
    db, location = blocklist
    metadata = {"note": "=1+1", "tags": ["a", "b"], "n": 3, "path": "x"}
    db.index([Item("007", jpeg(0), metadata), Item("b", pdq=CAT)])
    assert cli("export", location, "--csv", tmp_path / "out.csv") == (0, "Exported 2 records.\n", "")
    cli("index", tmp_path / "new", "--csv", tmp_path / "out.csv", "--no-thumbnails")
    with palettedb.open(tmp_path / "new") as new:
        assert (stored(new), new.info().thumbnails) == (stored(db), False)
    assert len(cli("export", location, "--csv", "-", "--where", '{"n": 3}').out.splitlines()) == 2


def test_an_export_keeps_every_frame_and_adds_nothing_when_read_back(cli, blocklist, tmp_path):
    db, location = blocklist
    frames, file = [photo(name, 300) for name in ("coffee", "chelsea", "astronaut")], tmp_path / "out.csv"
    db.index([Item("clip", animation(frames, "TIFF"), {"case": 7})])
    first, *later = db.hashes("clip")
    assert cli("export", location, "--csv", file) == (0, "Exported 1 record and 2 later frames.\n", "")
    cli("index", tmp_path / "new", "--csv", file, "--no-thumbnails")
    with palettedb.open(tmp_path / "new") as new:
        ids = ["clip", *(f"clip#{pdq}" for pdq in later)]
        assert stored(new) == {id: (pdq, {"case": 7}) for id, pdq in zip(ids, [first, *later], strict=True)}
        assert [[hit.id for hit in new.query(frame)] for frame in frames] == [[id] for id in ids]
    assert "Indexed 0 records; 1 unchanged." in cli("index", location, "--csv", file).out
    assert list(db.ids()) == ["clip"]


def test_spares_are_not_moved_where_no_path_is_known(cli, blocklist, tmp_path):
    outcome = cli("duplicates", blocklist[1], "--move-to", tmp_path / "aside")
    assert outcome.status == 1 and "records no files for --move-to" in outcome.err


@pytest.mark.parametrize("features", ["colors", "similar", "pdq"])
def test_a_prune_passes_metadata_on_without_the_feature_copies(cli, tmp_path, features):
    folder = fill(tmp_path / "photos", {"a.jpg": jpeg(0), "b.jpg": jpeg(0), "c.jpg": jpeg(1)})
    cli("index", tmp_path / "new", folder, "--features", features)
    with palettedb.open(tmp_path / "new") as new:
        new.set_metadata("b.jpg", {"stars": 5})
    (folder / "b.jpg").unlink()
    assert cli("index", tmp_path / "new", folder, "--prune").status == 0
    with palettedb.open(tmp_path / "new") as new:
        assert {each.id: each.metadata for each in new.records()} == {"a.jpg": {"stars": 5}, "c.jpg": {}}


def test_info_shows_the_parameters_of_only_the_methods_that_can_run(cli, tmp_path):
    palettedb.open(tmp_path / "new", features=["gmrf"]).close()
    lines = cli("info", tmp_path / "new").out.splitlines()
    assert [line.split(":")[0] for line in lines if " = " in line] == ["gmrf"]


def test_an_edited_export_changes_metadata_and_keeps_the_pictures(cli, db, location, tmp_path):
    db.index([Item("a", jpeg(0), {"room": "hall"}, "/photos"), Item("b", jpeg(1))])
    file = tmp_path / "out.csv"
    assert (
        "Without a hash: 2 records. Run `palettedb add-feature" in cli("export", location, "--csv", file).err
    )
    cli("add-feature", location, "pdq")
    cli("export", location, "--csv", file)
    file.write_bytes(file.read_bytes().replace(b"hall", b"attic"))
    assert "Indexed 1 record; 1 unchanged." in cli("index", location, "--csv", file).out
    assert (db.get("a").metadata, db.query(jpeg(0), k=1)[0].relation) == ({"room": "attic"}, "identical")
    assert db.get("a").origin == "/photos"


def test_a_row_with_a_picture_keeps_its_own_hash_if_it_has_one(cli, blocklist, listed, tmp_path):
    db, location = blocklist
    fill(tmp_path, {"a.jpg": jpeg(0)})
    file = listed(f"id,path,pdq\ngiven,a.jpg,{CAT}\nmade,a.jpg,\nbare,,{COFFEE}\n")
    cli("index", location, "--csv", file)
    assert (db.get("given").pdq, db.get("bare").pdq) == (CAT, COFFEE)
    assert db.get("made").pdq not in (None, CAT) and db.get("given").digest == db.get("made").digest != ""
    assert "Indexed 0 records; 3 unchanged." in cli("index", location, "--csv", file).out


def test_without_the_feature_a_pdq_column_beside_pictures_is_metadata(cli, db, location, listed, tmp_path):
    fill(tmp_path, {"a.jpg": jpeg(0)})
    file = listed("id,path,PDQ\n'a,a.jpg,unknown\n")
    assert "kept as metadata" in cli("index", location, "--csv", file).err
    assert stored(db) == {"'a": (None, {"PDQ": "unknown"})}
    assert "run `palettedb add-feature DB pdq`" in cli("index", location, "--csv", listed(LIST, "b.csv")).err
    db.add_feature("pdq")
    assert "line 2: a PDQ hash is" in cli("index", location, "--csv", file).err
    assert cli("index", location, "--csv", file, "--text", "PDQ").status == 0
    assert db.get("'a").metadata == {"PDQ": "unknown"}


def test_a_collection_without_thumbnails_outlives_its_files(cli, blocklist, tmp_path):
    db, location = blocklist
    folder = fill(
        tmp_path / "seized", {"a.jpg": jpeg(0), "b.jpg": jpeg(1), "c.jpg": jpeg(2), "c.xmp": b"<x/>"}
    )
    cli("index", location, folder, "--no-thumbnails")
    revision = db.info().revision
    assert "Indexed 0 pictures; 3 unchanged." in cli("index", location, folder).out
    assert db.info().revision == revision
    (folder / "a.jpg").unlink()
    (folder / "b.jpg").write_bytes(jpeg(3))
    said = cli("index", location, folder).out
    assert "Indexed 1 picture; 1 unchanged." in said and "--prune" not in said
    assert "id taken" in cli("index", location, fill(tmp_path / "other", {"a.jpg": jpeg(4)})).out
    assert b"seized" not in (tmp_path / "blocklist" / "data.mdb").read_bytes()
    assert "records no files" in cli("index", location, folder, "--prune").err
    assert {record.id: record.path for record in db.records()} == dict.fromkeys(
        ("a.jpg", "b.jpg", "c.jpg"), ""
    )


def test_a_new_database_has_the_features_that_are_asked_for(cli, tmp_path):
    folder = fill(tmp_path / "photos", {"a.jpg": jpeg(0)})
    cli("index", tmp_path / "new", folder, "--features", "pdq, colors", "--features", "similar")
    assert set(palettedb.info(tmp_path / "new").features) == {"pdq", "colors", "similar"}
    assert "gmrf" in cli("query", tmp_path / "new", folder / "a.jpg", "-m", "gmrf").err
    for options in (["--features", "pdf"], ["--features", "copies", "--no-thumbnails"]):
        assert cli("index", tmp_path / "bad", folder, *options).status == 1
        assert not (tmp_path / "bad" / "data.mdb").exists()


@pytest.mark.parametrize("options", [["--no-thumbnails"], ["--features", "pdq"]])
def test_an_existing_collection_of_another_schema_takes_nothing(cli, db, location, tmp_path, options):
    outcome = cli("index", location, fill(tmp_path / "photos", {"a.jpg": jpeg(0)}), *options)
    assert (outcome.status, options[-1][-3:] in outcome.err, db.count()) == (1, True, 0)


def test_a_feature_is_added_and_dropped(cli, db, location):
    db.index([Item("cup", encoded(photo("coffee"), quality=95))])
    assert "pdq" in cli("add-feature", location, "pdq").out
    assert found(cli, location, "--pdq", COFFEE) == [("cup", "edited")]
    db.index([Item("cat", pdq=CAT)])
    assert "Without the feature copies: 1 record" in cli("info", location).out
    assert "gmrf" not in cli("drop-feature", location, "gmrf").out
    assert set(json.loads(cli("info", location, "--json").out)["features"]) == DEFAULT - {"gmrf"} | {"pdq"}


def test_a_server_makes_its_collections_with_the_schema_that_is_asked_for(cli, tmp_path):
    with ServerProcess(tmp_path / "one", "--no-thumbnails") as server:
        assert "Features: pdq; no thumbnails" in cli("info", server.url).out
    assert "collections --create" in cli("serve", tmp_path / "many", "--collections", "--no-thumbnails").err
    with FolderCollections(tmp_path / "many", 4, 60) as folders, Server(folders, Settings(port=0)) as server:
        address = f"grpc://{server.address}"
        cli("collections", address, "--create", "list", "--no-thumbnails")
        cli("collections", address, "--create", "shop", "--features", "colors,pdq")
        assert "Features: pdq; no thumbnails" in cli("info", f"{address}/list").out
        assert "Features: colors, pdq\n" in cli("info", f"{address}/shop").out
        assert "go with --create" in cli("collections", address, "--no-thumbnails").err
