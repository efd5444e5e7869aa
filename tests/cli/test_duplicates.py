"""palettedb duplicates, choose and restore"""

import errno
import json
import os
from random import Random

import pytest
from PIL import ImageOps

from benchmarks.library.cleaning import Cleaning
from benchmarks.library.clutter import contents, invoice
from benchmarks.pictures import opened
from palettedb.companions.folders import Companions
from palettedb.duplicates.objections import objection_of_files
from palettedb_core import Item, Member
from palettedb_core.disk import JOURNAL
from pictures import PHOTOS, encoded, jpeg, photo
from serving import fill
from sidecars import takeout, xmp

BEST = encoded(photo(side=200), quality=92)
POOR = encoded(opened(BEST), quality=60)


@pytest.fixture
def library(cli, db, tmp_path):
    """Writes some files and indexes their folder."""

    def make(files):
        cli("index", tmp_path / "db", folder := fill(tmp_path / "photos", files))
        return folder

    return make


@pytest.fixture
def groups(cli, tmp_path):
    def listed(*options):
        return [
            group["ids"] for group in json.loads(cli("duplicates", tmp_path / "db", "--json", *options).out)
        ]

    return listed


@pytest.fixture
def set_aside(cli, tmp_path):
    return lambda *options: cli("duplicates", tmp_path / "db", "--move-to", tmp_path / "aside", *options)


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in contents(folder) if path.name != JOURNAL)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_links_in_an_album_make_no_spares(library, groups, db, link):
    photos = library({f"2024/{n}.jpg": jpeg(n) for n in range(6)})
    (photos / "0 album").mkdir()
    for n in range(6):
        link(photos / f"2024/{n}.jpg", photos / f"0 album/{n}.jpg")
    library({})
    assert (db.count(), groups(), db.duplicates()) == (12, [], [])


def test_bins_and_thumbnail_folders_are_left_out_and_named(cli, db, groups, tmp_path):
    hiding = ("$RECYCLE.BIN/S-1", "#recycle", ".Trash-1000/files", "trip/@eaDir/a.jpg")
    photos = fill(tmp_path / "photos", {"trash/a.jpg": POOR} | {f"{folder}/a.jpg": BEST for folder in hiding})
    out = cli("index", tmp_path / "db", photos).out
    assert "Skipped 3, recycle bin:" in out and "Skipped 1, folder of thumbnails:" in out
    db.index([Item("#recycle/a.jpg", BEST, origin=str(photos / "#recycle"))])  # as an earlier release did
    assert groups() == []
    cli("index", tmp_path / "db", photos, "--prune")
    assert list(db.ids()) == ["trash/a.jpg"]


def test_a_folder_and_its_sub_folder_make_no_spares(cli, library, groups, tmp_path):
    photos = library({"trip/a.jpg": BEST})
    cli("index", tmp_path / "db", photos / "trip")
    cli("index", tmp_path / "db", photos, photos / "trip")
    assert groups() == []


@pytest.mark.parametrize(
    "spoil",
    [
        os.unlink,
        lambda path: path.write_bytes(jpeg(0)),
        lambda path: path.unlink() or path.symlink_to("b.jpg"),
    ],
    ids=["gone", "changed", "now a link"],
)
def test_a_file_that_is_not_as_indexed_is_no_keeper(library, groups, spoil):
    photos = library({"a.jpg": BEST, "b.jpg": POOR, "c.jpg": POOR})
    spoil(photos / "a.jpg")
    assert (groups(), groups("--as-indexed")) == ([["b.jpg", "c.jpg"]], [["a.jpg", "b.jpg", "c.jpg"]])


def test_the_list_says_why_and_follows_the_user(cli, library, location, groups):
    photos = library({"a.jpg": BEST, "chats/b.jpg": POOR})
    assert cli("duplicates", location).out.splitlines()[2].endswith("is less compressed")
    assert groups("--prefer", photos / "chats") == groups("--prefer", "chats") == [["chats/b.jpg", "a.jpg"]]
    assert groups("--protect", photos / "chats") == []
    assert "no such folder" in cli("duplicates", location, "--protect", "chat").err
    cli("choose", location, "chats/b.jpg", "--keep")
    assert groups() == [["chats/b.jpg", "a.jpg"]]
    cli("choose", location, "a.jpg", "chats/b.jpg", "--not-duplicates")
    assert groups() == []


def test_an_enlargement_of_a_large_picture_is_told_at_full_size(library, groups):
    large = photo("retina", 700)
    files = {
        "a.jpg": ImageOps.scale(large, 1.5),
        "original.jpg": large,
        "small.jpg": ImageOps.scale(large, 0.7),
    }
    library({name: encoded(image, quality=92) for name, image in files.items()})
    assert groups() == [["original.jpg", "a.jpg", "small.jpg"]]


@pytest.mark.parametrize("refusal", [None, errno.EXDEV, errno.EPERM], ids=["plain", "two drives", "no links"])
def test_spares_go_with_their_sidecars_and_come_back(cli, library, location, tmp_path, monkeypatch, refusal):
    sidecars = {"a.xmp": xmp(), "a.json": takeout(), "x/b.xmp": xmp(), "x/b.jpg.json": takeout("b.jpg")}
    photos = library({"a.jpg": BEST, "x/b.jpg": POOR, "x/c.jpg": POOR, **sidecars})
    before, aside, link = contents(photos), tmp_path / "aside", os.link

    def refusing(source, target):
        if refusal == errno.EPERM or (refusal and source.parent != target.parent):
            raise OSError(refusal, "refused")
        link(source, target)

    monkeypatch.setattr(os, "link", refusing)
    assert "Would move 2 spares" in cli("duplicates", location, "--move-to", aside, "--dry-run").out
    assert (contents(photos), aside.exists()) == (before, False)
    assert "Moved 2 spares and 2 companions" in cli("duplicates", location, "--move-to", aside).out
    assert names(aside) == ["x/b.jpg", "x/b.jpg.json", "x/b.xmp", "x/c.jpg"]
    assert cli("restore", aside.rename(tmp_path / "renamed")) == (0, "Restored 4 files.\n", "")
    assert (contents(photos), os.listdir(tmp_path / "renamed")) == (before, [])


def test_nothing_is_overwritten_on_the_way_out_or_back(cli, library, set_aside, tmp_path):
    photos = library({"a.jpg": BEST, "b.jpg": POOR})
    set_aside()
    library({"b.jpg": BEST})
    set_aside()
    assert names(tmp_path / "aside") == ["2/b.jpg", "b.jpg"]
    outcome = cli("restore", tmp_path / "aside")
    assert (outcome.status, "another file has its place" in outcome.out) == (1, True)
    (photos / "b.jpg").rename(photos / "c.jpg")
    cli("restore", tmp_path / "aside")
    assert [(photos / name).read_bytes() for name in names(photos)] == [BEST, POOR, BEST]


def test_a_folder_set_aside_within_the_library_is_not_indexed(cli, db, library, tmp_path):
    photos = library({"a.jpg": BEST, "b.jpg": POOR, "trip/c.jpg": jpeg(0)})
    assert "holds other files" in cli("duplicates", tmp_path / "db", "--move-to", photos / "trip").err
    cli("duplicates", tmp_path / "db", "--move-to", photos / "spares")
    cli("index", tmp_path / "db", photos, "--prune")
    assert list(db.ids()) == ["a.jpg", "trip/c.jpg"]


def test_the_files_themselves_have_the_last_word(db, library):
    photos = library({f"{digit}.png": encoded(invoice(0, digit), "PNG") for digit in (8, 6)})
    keeper, spare = (
        Member(each.id, "same", 0, 0, 0, each.file.path, digest=each.digest)
        for each in db.files(["8.png", "6.png"])
    )
    assert "differ near pixel" in objection_of_files(keeper, spare, Companions())
    fill(photos, {"8.png": BEST})
    assert objection_of_files(spare, keeper, Companions()) == "it has changed since it was indexed"


def test_a_stale_list_moves_nothing(library, set_aside):
    photos = library({"a.jpg": BEST, "b.jpg": BEST})
    (photos / "a.jpg").unlink()
    assert "Moved 0 spares" in set_aside("--as-indexed").out
    assert names(photos) == ["b.jpg"]


def test_a_wider_level_asks_first(library, set_aside):
    photos = library({"a.jpg": BEST, "crop.jpg": encoded(ImageOps.crop(opened(BEST), 20))})
    outcome = set_aside("--level", "edited")
    assert (outcome.status, "Move them?" in outcome.err, len(names(photos))) == (1, True, 2)
    set_aside("--level", "edited", "--yes")
    assert names(photos) == ["a.jpg"]


def test_a_name_that_is_not_utf8_comes_back_as_it_was(cli, library, set_aside, tmp_path):
    before = contents(photos := library({"a.jpg": BEST, os.fsdecode(b"caf\xe9/\xe9\n.jpg"): POOR}))
    assert "Moved 1 spare" in set_aside().out
    cli("restore", tmp_path / "aside")
    assert contents(photos) == before


def test_a_journal_may_be_cut_short_but_names_nothing_outside_its_folder(cli, library, set_aside, tmp_path):
    photos = library({"a.jpg": BEST, "b.jpg": POOR})
    journal = fill(tmp_path / "aside", {JOURNAL: b'{"source": "/x'}) / JOURNAL
    set_aside()
    whole = journal.read_text()
    journal.write_text(whole.replace('"target": "b.jpg"', '"target": "../photos/a.jpg"'))
    assert "line 2: not a move" in cli("restore", journal.parent).err
    journal.write_text(whole)
    assert (cli("restore", journal.parent).status, names(photos)) == (0, ["a.jpg", "b.jpg"])


def test_a_generated_library_loses_no_picture_even_when_killed(tmp_path):
    jpegs = [encoded(photo(name), quality=90) for name in PHOTOS]
    cleaning = Cleaning(jpegs, 28, tmp_path, tmp_path / "aside", seed=0)
    assert cleaning.clean() == (0, 0, cleaning.library.planted, True)
    for seed in range(int(os.environ.get("PALETTEDB_TEST_KILLS", 1))):
        result = cleaning.clean(Random(seed))
        assert (result.lost, result.orphans, result.is_restored) == (0, 0, True)
