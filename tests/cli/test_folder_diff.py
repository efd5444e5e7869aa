"""palettedb index, on a folder that changes between runs"""

import json
import os
import shutil
import zlib
from dataclasses import replace

import pytest
from PIL import ImageOps

from benchmarks.library.versions import with_exif
from palettedb.library import facts
from palettedb_cli import picture_files
from palettedb_core import Item, Move, disk, files
from pictures import encoded, jpeg, synthetic
from serving import fill


@pytest.fixture
def photos(cli, db, tmp_path):
    """Each record has its first id as the field `was`."""
    names = ("a.jpg", "b.jpg", "trip/c.jpg", "trip/d.jpg")
    folder = fill(tmp_path / "photos", {name: jpeg(number) for number, name in enumerate(names)})
    cli("index", tmp_path / "db", folder)
    for name in names:
        db.set_metadata(name, {"was": name})
    return folder


@pytest.fixture
def rerun(cli, tmp_path, photos):
    def run(*options, folder=photos):
        return json.loads(cli("index", tmp_path / "db", folder, "--json", *options).out)

    return run


def history(db):
    return {id: db.get(id).metadata.get("was") for id in db.ids()}


def test_only_a_file_whose_size_or_times_changed_is_read(cli, db, location, photos, monkeypatch):
    before = (photos / "a.jpg").stat()
    (photos / "a.jpg").write_bytes(edited := jpeg(0)[:-9] + b"\0" + jpeg(0)[-8:])
    os.utime(photos / "a.jpg", ns=(before.st_atime_ns, before.st_mtime_ns))
    os.utime(photos / "b.jpg")
    opened, read = [], picture_files.read_file
    monkeypatch.setattr(
        picture_files, "read_file", lambda path: opened.append(os.path.basename(path)) or read(path)
    )
    monkeypatch.setattr(disk, "digest_of", opened.append)
    assert edited != jpeg(0)
    assert cli("index", location, photos).out == "Indexed 1 picture; 3 unchanged.\n"
    assert cli("index", location, photos).out == "Indexed 0 pictures; 4 unchanged.\n"
    assert opened == ["a.jpg", "b.jpg"]


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_file_that_release_0_2_0_indexed_is_read_again(cli, db, tmp_path, monkeypatch, is_moved):
    folder = fill(tmp_path / "photos", {"a.jpg": jpeg(0), "b.jpg": with_exif(jpeg(0))})
    of_picture = facts.of_picture
    with monkeypatch.context() as then:
        then.setattr(files, "folder_mark", lambda folder: zlib.crc32(folder.encode()))
        then.setattr(facts, "is_complete", lambda known: True)
        then.setattr(
            facts, "of_picture", lambda *it: {k: v for k, v in of_picture(*it).items() if k != "holds"}
        )
        db.index(Item(path.name, path, origin=str(folder)) for path in folder.iterdir())
    assert db.duplicates(as_indexed=True)[0].reasons != ("holds",)
    if is_moved:
        (folder / "b.jpg").rename(folder / "c.jpg")
    cli("index", tmp_path / "db", folder, "--prune")
    assert db.duplicates(as_indexed=True)[0].reasons == ("holds",)


def test_the_date_and_the_camera_are_stored_but_no_place(cli, db, location, tmp_path):
    folder = fill(tmp_path / "photos", {"a.jpg": with_exif(jpeg(0))})
    cli("index", location, folder)
    assert db.get("a.jpg").metadata == {"taken": "2024-05-17T14:03:59", "camera": "Acme Snap 7"}
    assert db.count({"taken": {"gte": "2024", "lt": "2025"}}) == 1
    db.update_metadata("a.jpg", {"taken": "1999"})
    os.utime(folder / "a.jpg")
    cli("index", location, folder)
    assert db.get("a.jpg").metadata["taken"] == "1999"


@pytest.mark.parametrize("by_copying", [False, True])
@pytest.mark.parametrize("is_reported_first", [False, True])
def test_moves_are_reported_and_then_followed(cli, db, location, photos, by_copying, is_reported_first):
    if by_copying:
        shutil.copytree(photos / "trip", photos / "2024")
        shutil.rmtree(photos / "trip")
    else:
        (photos / "trip").rename(photos / "2024")
    (photos / "b.jpg").unlink()
    if is_reported_first:
        out = cli("index", location, photos).out
        assert "2 files moved:\n  trip/c.jpg is now 2024/c.jpg" in out and "1 file missing:\n  b.jpg" in out
        assert (db.count(), db.duplicates()) == (6, [])
    assert "Followed 2 files" in cli("index", location, photos, "--prune").out
    assert history(db) == {"a.jpg": "a.jpg", "2024/c.jpg": "trip/c.jpg", "2024/d.jpg": "trip/d.jpg"}
    assert db.get("2024/c.jpg").path == str(photos / "2024/c.jpg")
    assert cli("index", location, photos).out == "Indexed 0 pictures; 3 unchanged.\n"


@pytest.mark.parametrize(
    ("renames", "expected"),
    [
        (("b>e", "a>b"), {"b.jpg": "a.jpg", "e.jpg": "b.jpg"}),
        (("b>e", "a>b", "e>a"), {"a.jpg": "b.jpg", "b.jpg": "a.jpg"}),
        (("a>b",), {"b.jpg": "a.jpg"}),
    ],
    ids=["renumbered", "swapped", "overwritten"],
)
@pytest.mark.parametrize("is_reported_first", [False, True])
def test_metadata_follows_the_picture_and_not_the_name(
    db, photos, rerun, renames, expected, is_reported_first
):
    for old, _, new in renames:
        (photos / f"{old}.jpg").rename(photos / f"{new}.jpg")
    if is_reported_first:
        rerun()
    rerun("--prune")
    assert {id: was for id, was in history(db).items() if "/" not in id} == expected


def test_an_edit_that_leaves_a_backup_is_no_move(db, photos, rerun):
    (photos / "a.jpg").rename(photos / "a.jpg_original")
    fill(photos, {"a.jpg": encoded(ImageOps.mirror(synthetic(0)))})
    assert rerun("--prune")["moved"] == []
    assert (history(db)["a.jpg"], history(db)["a.jpg_original"]) == ("a.jpg", None)


@pytest.mark.parametrize(("seed", "was", "replaced"), [(0, "a.jpg", 0), (9, None, 1)])
def test_a_file_moved_over_another_keeps_its_fields_if_it_is_an_edit(db, photos, rerun, seed, was, replaced):
    fill(photos, {"e.jpg": encoded(ImageOps.mirror(synthetic(seed)))})
    rerun()
    db.set_metadata("e.jpg", {"stars": 5})
    (photos / "e.jpg").rename(photos / "a.jpg")
    assert rerun("--prune")["replaced"] == replaced
    assert (history(db)["a.jpg"], db.get("a.jpg").metadata["stars"], db.get("e.jpg")) == (was, 5, None)


@pytest.mark.parametrize("options", [(), ("--prune",)])
def test_a_file_that_made_way_for_another_picture_takes_its_record_along(cli, db, location, photos, options):
    (photos / "a.jpg").rename(photos / "e.jpg")
    fill(photos, {"a.jpg": jpeg(9)})
    out = cli("index", location, photos, *options).out
    assert "a.jpg is now e.jpg" in out and "Replaced" not in out and "Add --prune" not in out
    assert (history(db)["a.jpg"], history(db)["e.jpg"]) == (None, "a.jpg")


def test_a_second_memory_card_starts_afresh_and_an_edit_does_not(cli, db, location, tmp_path):
    card = fill(tmp_path / "card", {"1.jpg": with_exif(jpeg(0)), "2.jpg": with_exif(jpeg(1))})
    cli("index", location, card, "--metadata", '{"owner": "Ann"}')
    first = db.get("2.jpg").metadata
    fill(card, {"1.jpg": jpeg(2), "2.jpg": encoded(ImageOps.mirror(synthetic(1)))})
    assert cli("index", location, card).out == (
        "Indexed 2 pictures; 0 unchanged.\nReplaced 1 different picture of the same id.\n"
    )
    assert (db.get("1.jpg").metadata, db.get("2.jpg").metadata, len(first)) == ({}, first, 3)
    fill(card, {"1.jpg": jpeg(3)})
    assert json.loads(cli("index", location, card, "--json").out)["replaced"] == 1


def test_a_renamed_root_is_followed(cli, db, photos, rerun, tmp_path):
    (photos / "b.jpg").unlink()
    assert rerun("--prune", folder=photos.rename(tmp_path / "pictures"))["missing"] == ["b.jpg"]
    assert db.get("a.jpg").path == str(tmp_path / "pictures/a.jpg")
    rerun("--prune", "--prefix", "old", folder=(tmp_path / "pictures").rename(tmp_path / "old"))
    assert history(db) == {f"old/{id}": id for id in ("a.jpg", "trip/c.jpg", "trip/d.jpg")}


@pytest.mark.parametrize("mount_point", ["", "trip"])
def test_an_unmounted_folder_keeps_its_records(db, photos, rerun, tmp_path, mount_point):
    before = history(db)
    (photos / mount_point).rename(tmp_path / "elsewhere")
    (photos / mount_point).mkdir()
    assert "trip/c.jpg" in rerun("--prune")["unreachable"]
    assert history(db) == before


def test_so_does_a_drive_whose_mount_point_went_with_it(db, photos, rerun):
    for each in db.files(["trip/c.jpg", "trip/d.jpg"]):
        db.move([Move(each.id, each.digest, each.id, each.origin, replace(each.file, device=1))])
    shutil.rmtree(photos / "trip")
    assert (len(rerun("--prune")["unreachable"]), db.count()) == (2, 4)


def test_so_does_an_unreadable_folder(db, photos, rerun, monkeypatch):
    def refusing(function):
        def call(path, *arguments, **options):
            if f"{photos}/trip" in str(path) and (function is os_open or str(path).endswith(".jpg")):
                raise PermissionError(13, "Permission denied", path)
            return function(path, *arguments, **options)

        return call

    os_open = os.open
    for name in ("open", "stat", "lstat"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    assert (rerun("--prune")["missing"], db.count()) == ([], 4)


@pytest.mark.parametrize("remove", [shutil.rmtree, lambda folder: [f.unlink() for f in folder.iterdir()]])
def test_a_folder_that_was_removed_or_emptied_loses_them(db, photos, rerun, remove):
    remove(photos / "trip")
    rerun("--prune")
    assert list(db.ids()) == ["a.jpg", "b.jpg"]


def test_prune_leaves_the_records_of_other_runs_and_programs(db, photos, rerun):
    rerun("--prefix", "card")
    db.index([Item("sku-1", photos / "a.jpg", origin=str(photos))])
    (photos / "a.jpg").unlink()
    assert (rerun("--prune")["missing"], db.count()) == (["a.jpg"], 8)


def test_a_record_from_before_paths_were_stored_is_followed_too(db, photos, rerun):
    db.index([Item("old.jpg", jpeg(7), {"was": "old.jpg"}, str(photos))])
    fill(photos, {"new.jpg": jpeg(7)})
    rerun("--prune")
    assert (history(db)["new.jpg"], db.get("old.jpg")) == ("old.jpg", None)


def test_no_file_is_skipped_as_a_copy_of_its_old_path_or_of_a_link_to_it(photos, rerun):
    (photos / "a.jpg").rename(photos / "e.jpg")
    (photos / "0.jpg").symlink_to(fill(photos, {"f.jpg": jpeg(8)}) / "f.jpg")
    assert [(each["id"], each["copy_of"]) for each in rerun("--skip-copies")["skipped"]] == [
        ("0.jpg", "f.jpg")
    ]
