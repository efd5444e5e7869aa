"""A spare takes nothing with it: companions, metadata, and one decision wherever it is asked for."""

import json
import sys
from urllib.request import Request, urlopen

import pytest
from PIL import ExifTags, Image, ImageOps

import palettedb_client
from benchmarks.library.clutter import contents
from benchmarks.pictures import opened
from palettedb_core import Item, limits
from palettedb_core.disk import JOURNAL
from palettedb_server.access import Tokens
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from pictures import encoded, jpeg, photo
from serving import fill
from sidecars import RAW, film, takeout, xmp

BEST = encoded(photo(side=200), quality=92)
POOR = encoded(opened(BEST), quality=60)


@pytest.fixture
def photos(tmp_path):
    return tmp_path / "photos"


@pytest.fixture
def clean(cli, location, photos, tmp_path):
    """Indexes some files and sets their spares aside. Gives the names that left, and the output."""

    def run(files, *options):
        cli("index", location, fill(photos, files))
        before = contents(photos)
        outcome = cli("duplicates", location, "--move-to", tmp_path / "aside", *options)
        return sorted(str(path.relative_to(photos)) for path in before.keys() - contents(photos)), outcome.out

    return run


@pytest.mark.parametrize(
    ("files", "gone"),
    [
        ({"a/1.jpg": BEST, "z/IMG_1.jpg": BEST, "z/IMG_1.MOV": film()}, ["a/1.jpg"]),
        (
            {"a/1.jpg": BEST, "a/1.MP4": film(), "z/IMG_1.jpg": BEST, "z/IMG_1.MOV": film()},
            ["z/IMG_1.MOV", "z/IMG_1.jpg"],
        ),
        ({"a/1.jpg": BEST, "a/1.MOV": film(), "z/1.jpg": BEST, "z/1.MOV": film(1)}, []),
        ({"1.jpg": BEST, "1.jpeg": POOR, "1.MOV": film()}, ["1.jpeg"]),
        (
            {"1.jpg": BEST, "1.MOV": film(), "z/1.jpg": POOR, "z/1.jpeg": POOR, "z/1.MOV": film()},
            ["z/1.MOV", "z/1.jpeg", "z/1.jpg"],
        ),
        ({"a.jpg": BEST, "z/1.jpg": POOR, "z/1.MOV": film()}, []),
        ({"a.jpg": BEST, "z/long.jpg": BEST, "z/long.cr2": RAW}, ["a.jpg"]),
        ({"a.jpg": BEST, "thesis.jpg": POOR, "thesis.txt": b"Chapter one"}, ["thesis.jpg"]),
        (
            {"a.jpg": BEST, "a.jpg.json": takeout(), "a(1).jpg": POOR, "a.jpg(1).json": takeout(views=2)},
            ["a(1).jpg", "a.jpg(1).json"],
        ),
        (
            {"a.jpg": BEST, "a.xmp": xmp(5), "b.jpg": BEST, "b.xmp": xmp(), "c.jpg": BEST, "c.xmp": xmp()},
            ["c.jpg", "c.xmp"],
        ),
    ],
    ids=[
        "a backup has the still alone",
        "a backup has both",
        "two films",
        "the keeper shares the film",
        "two spares share a film",
        "the better still has no film",
        "a RAW partner",
        "a text of the same name",
        "a numbered export",
        "another rating",
    ],
)
def test_companions_move_or_stay_together(cli, clean, photos, tmp_path, files, gone):
    before = contents(fill(photos, files))
    assert clean({})[0] == gone
    cli("restore", tmp_path / "aside")
    assert contents(photos) == before


def test_where_each_has_something_of_its_own_both_stay_and_the_output_says_what(clean, db):
    gone, out = clean({"a.jpg": BEST, "a.xmp": xmp(), "b.jpg": BEST, "b.mov": film()})
    assert gone == [] and "b.jpg: the keeper lacks" in out and "film" in out and "XMP sidecar" in out
    for as_indexed in (False, True):
        (group,) = db.duplicates(as_indexed=as_indexed)
        assert (group.ids, [each.id for each in group.staying]) == (("a.jpg",), ["b.jpg"])


def test_a_copy_that_stays_for_what_only_the_files_show_is_the_keeper_of_its_twin(clean):
    def captioned(caption):
        (exif := Image.Exif())[ExifTags.Base.ImageDescription] = caption
        return encoded(opened(BEST), quality=90, exif=exif)

    files = {f"{folder}/{name}.jpg": captioned(name) for folder in ("a", "backup") for name in "xyz"}
    assert clean(files)[0] == ["backup/x.jpg", "backup/y.jpg", "backup/z.jpg"]


def test_a_crop_with_a_caption_of_its_own_stays_at_a_wider_level(clean):
    def captioned(caption, margin):
        (exif := Image.Exif())[ExifTags.Base.ImageDescription] = caption
        return encoded(ImageOps.crop(opened(BEST), margin), quality=90, exif=exif)

    files = {
        "a.jpg": captioned("Launch day", 0),
        "b.jpg": captioned("For Mum", 10),
        "c.jpg": captioned("Launch day", 12),
    }
    gone, out = clean(files, "--level", "edited", "--yes")
    assert gone == ["c.jpg"] and "b.jpg: the keeper lacks its caption" in out


def test_a_film_that_came_after_indexing_counts_and_a_rerun_records_it(cli, location, db, photos, tmp_path):
    cli("index", location, fill(photos, {"a.jpg": BEST, "b.jpg": BEST}))
    fill(photos, {"b.mov": film()})
    (group,) = json.loads(cli("duplicates", location, "--json").out)
    assert "b.jpg" not in group["ids"][1:]
    cli("index", location, photos)
    assert db.duplicates(as_indexed=True)[0].ids == ("b.jpg", "a.jpg")
    (photos / "b.mov").unlink()
    cli("index", location, photos, "--prune")
    assert db.duplicates(as_indexed=True)[0].ids == ("a.jpg", "b.jpg")


def test_a_large_picture_is_kept_before_its_enlargement(clean, cli, db, location, photos):
    large = photo("retina", 700)
    files = {"a.jpg": ImageOps.scale(large, 1.5), "original.jpg": large}
    clean({name: encoded(image, quality=92) for name, image in files.items()}, "--dry-run")
    (group,) = json.loads(cli("duplicates", location, "--json").out)
    assert db.duplicates()[0].ids == tuple(group["ids"]) == ("original.jpg", "a.jpg")
    assert group["reasons"] == ["detail"]
    (photos / "link.jpg").symlink_to("a.jpg")
    assert clean({})[0] == []
    (photos / "link.jpg").unlink()
    cli("index", location, photos, "--prune")
    assert clean({})[0] == ["a.jpg"]


def test_a_server_opens_no_file_that_a_client_recorded(db, photos):
    fill(photos, {"a.jpg": BEST, "b.jpg": POOR, "b.xmp": xmp()})
    db.index(Item(name, photos / name) for name in ("a.jpg", "b.jpg"))
    watched, touched = [str(photos)], []

    def note(event, arguments):
        if watched and event in ("open", "os.listdir") and str(arguments[0]).startswith(watched[0]):
            touched.append(arguments[0])

    sys.addaudithook(note)
    try:
        with (
            Server(db, Settings(port=0, http_port=0)) as server,
            palettedb_client.connect(server.address) as client,
        ):
            assert client.duplicates(as_indexed=False)[0].ids == ("a.jpg", "b.jpg")
            with urlopen(Request(f"{server.http_url}/v1/duplicates", method="POST")) as answer:
                assert json.loads(answer.readlines()[-1])["result"][0]["ids"] == ["a.jpg", "b.jpg"]
        assert not touched
        assert db.duplicates()[0].keeper == "b.jpg" and touched
    finally:
        watched.clear()


@pytest.fixture
def described(cli, db, photos, tmp_path):
    """A keeper and two spares, each with fields of its own."""
    cli("index", tmp_path / "db", fill(photos, {"a.jpg": BEST, "b.jpg": POOR, "c.jpg": POOR}))
    db.set_metadata("a.jpg", {"album": "best", "tags": ["sea"]})
    db.set_metadata("b.jpg", {"album": "chats", "tags": ["sun", "sea"], "stars": 5})
    db.set_metadata("c.jpg", {"album": "best"})


def test_a_spare_s_metadata_outlasts_its_record(cli, db, location, described, photos, tmp_path):
    before = db.info()
    cli("duplicates", location, "--move-to", tmp_path / "aside", "--dry-run")
    assert db.info() == before
    cli("duplicates", location, "--move-to", tmp_path / "aside")
    assert '"album": "chats"' in (tmp_path / "aside" / JOURNAL).read_text()
    cli("index", location, photos, "--prune")
    assert list(db.ids()) == ["a.jpg"]
    assert db.get("a.jpg").metadata == {"album": "best", "tags": ["sea", "sun"], "stars": 5}


def test_so_does_what_was_set_after_the_move(cli, db, location, described, photos, tmp_path):
    cli("duplicates", location, "--move-to", tmp_path / "aside")
    db.update_metadata("c.jpg", {"owner": "Ann"})
    db.update_metadata("a.jpg", {"stars": 4})
    assert "c.jpg into a.jpg" in cli("index", location, photos, "--prune").out
    assert db.get("a.jpg").metadata == {"album": "best", "tags": ["sea", "sun"], "stars": 4, "owner": "Ann"}


@pytest.mark.parametrize("is_known_missing", [False, True])
@pytest.mark.parametrize(("deleted", "heir", "other"), [("b", "a", "c"), ("a", "b", "c")])
def test_so_does_that_of_a_file_deleted_by_hand(
    cli, db, location, described, photos, is_known_missing, deleted, heir, other
):
    (photos / f"{deleted}.jpg").unlink()
    if is_known_missing:
        cli("index", location, photos)
    cli("index", location, photos, "--prune")
    assert {id: sorted(db.get(id).metadata.get("tags", ())) for id in db.ids()} == {
        f"{heir}.jpg": ["sea", "sun"],
        f"{other}.jpg": [],
    }


def test_but_not_for_a_picture_that_was_set_apart(cli, db, location, described, photos):
    db.choose(apart=["a.jpg", "b.jpg"])
    for name in ("b.jpg", "c.jpg"):
        (photos / name).unlink()
    cli("index", location, photos, "--prune")
    assert [db.get(id).metadata for id in db.ids()] == [{"album": "best", "tags": ["sea"]}]


def test_a_record_is_not_pruned_if_its_metadata_cannot_be_passed_on(cli, db, location, described, photos):
    for id, field in (("a.jpg", "one"), ("b.jpg", "other")):
        db.set_metadata(id, {field: "x" * (limits.METADATA_BYTES // 2)})
    (photos / "b.jpg").unlink()
    assert "b.jpg: its metadata cannot be merged" in cli("index", location, photos, "--prune").out
    assert db.files("b.jpg")[0].file.is_missing


def test_so_does_that_of_its_file_s_other_id(cli, db, described, photos, tmp_path):
    cli("index", tmp_path / "db", photos / "c.jpg", "--prefix", "shop", "--metadata", '{"sku": 7}')
    cli("duplicates", tmp_path / "db", "--move-to", tmp_path / "aside")
    assert db.get("a.jpg").metadata["sku"] == 7


def test_a_spare_stays_if_its_metadata_cannot_be_passed_on(cli, db, described, photos, tmp_path, monkeypatch):
    monkeypatch.setenv("PALETTEDB_TOKEN", "reader")
    with Server(db, Settings(port=0, tokens=Tokens([], ["reader"]))) as server:
        outcome = cli("duplicates", f"grpc://{server.address}", "--move-to", tmp_path / "aside")
    assert (outcome.status, "b.jpg: its metadata cannot be merged" in outcome.out) == (1, True)
    assert sorted(path.name for path in photos.iterdir()) == ["a.jpg", "b.jpg"]
    for id, field in (("a.jpg", "one"), ("b.jpg", "other")):
        db.set_metadata(id, {field: "x" * (limits.METADATA_BYTES // 2)})
    assert "larger than the limit" in cli("duplicates", tmp_path / "db", "--move-to", tmp_path / "aside").out
    assert (photos / "b.jpg").exists()


def test_a_reviewed_list_bounds_what_moves(cli, clean, db, location, photos, tmp_path):
    files = {f"{n}{copy}.jpg": jpeg(n) for n in range(4) for copy in ("", " copy")}
    cli("index", location, fill(photos, files))
    listed = [
        {"path": spare.path, "digest": spare.digest, "keeper": keeper.path, "keeper_digest": keeper.digest}
        | {"companions": []}
        for keeper, spare in (group.members for group in db.duplicates())
    ]
    (file := tmp_path / "list.json").write_text(json.dumps(listed))
    db.choose(keep="1 copy.jpg")
    since = {
        "0 new.jpg": jpeg(0),
        "2.xmp": xmp(),
        "2 copy.xmp": xmp(),
        "3.jpg": jpeg(9),
        "3 copy.jpg": jpeg(9),
    }
    gone, out = clean(since, "--reviewed", file)
    assert gone == ["0 copy.jpg"]
    assert all(f"{n} copy.jpg, which stays" in out for n in (1, 2, 3))
    file.write_text('[{"path": 1}]')
    assert "not a list that the page wrote" in cli("duplicates", location, "--reviewed", file).err
    assert "is gone" in cli("duplicates", location, "--reviewed", tmp_path / "none.json").err
