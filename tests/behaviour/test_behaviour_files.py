"""Records' files and a user's choices among duplicates, embedded and over gRPC."""

import os
from dataclasses import replace

import pytest

from palettedb_core import File, InvalidArgumentError, Item, Move, NotFoundError
from pictures import encoded, jpeg, photo


@pytest.fixture
def folder(api, tmp_path):
    """Three qualities of one photo, indexed by their paths."""
    for name, quality in (("best", 95), ("good", 80), ("poor", 60)):
        (tmp_path / name).mkdir()
        (path := tmp_path / name / "a.jpg").write_bytes(encoded(photo(side=200), quality=quality))
        api.index([Item(name, path)])
    return tmp_path


def groups(api, **options):
    return [group.ids for group in api.duplicates(**options)]


def test_a_hit_a_record_and_a_member_tell_of_their_file(api, folder):
    path = folder / "best" / "a.jpg"
    (group,) = api.duplicates()
    for each in (api.query(path, 1)[0], api.get("best"), group.members[0]):
        assert (each.path, each.file_size, each.format) == (str(path), path.stat().st_size, "JPEG")
    told = [(each.relation, each.width, each.reason) for each in group.members]
    assert told == [("identical", 200, ""), ("same", 200, "compression"), ("same", 200, "compression")]
    assert groups(api, level="identical") == []


def test_the_same_bytes_keep_the_path_and_another_place_updates_it(api, folder):
    path = folder / "best" / "a.jpg"
    assert api.index([Item("best", path.read_bytes())]).unchanged == 1
    assert api.get("best").path == str(path)
    assert api.index([Item("best", moved := path.rename(folder / "b.jpg"))]).unchanged == 1
    assert api.get("best").path == str(moved)
    api.index([Item("best", jpeg(0))])
    assert api.get("best").path == ""


def test_folders_are_preferred_in_order_and_protected(api, folder):
    assert groups(api, prefer=[folder / "poor", folder / "good"]) == [("poor", "best", "good")]
    assert groups(api, prefer=str(folder / "po")) == [("best", "good", "poor")]
    assert groups(api, protect=folder / "poor") == groups(api, exclude="poor") == [("best", "good")]
    assert groups(api, protect=folder) == []


def test_a_chosen_keeper_outlasts_a_rerun_and_a_move_but_not_an_edit(api, folder):
    path = folder / "poor" / "a.jpg"
    api.choose(keep="poor")
    os.utime(path)
    api.index([Item("poor", path, {"stars": 2})])
    (stored,) = api.files(["poor", "unknown"])
    assert api.move([Move("poor", stored.digest, "moved", "", stored.file)]) == 1
    (group,) = api.duplicates()
    assert (group.keeper, group.reasons, api.get("moved").metadata) == ("moved", ("chosen",), {"stars": 2})
    api.index([Item("moved", encoded(photo(side=200), quality=70))])
    assert groups(api) == [("best", "good", "moved")]


def test_a_later_choice_wins_and_the_earlier_is_no_spare_until_forgotten(api, folder):
    api.choose(keep="poor")
    api.choose(keep="good")
    assert groups(api) == [("good", "best")]
    api.choose(keep="good", forget=["best", "good", "poor"])
    assert groups(api) == [("good", "best", "poor")]


def test_pictures_that_are_not_duplicates_stay_apart_with_their_identical_copies(api, folder):
    api.choose(apart=["best", "good"])
    api.index([Item("good again", (folder / "good" / "a.jpg").read_bytes())])
    assert groups(api) == [("best", "poor"), ("good", "good again")]
    api.choose(apart=["good", "good again"])
    assert groups(api) == [("best", "poor")]
    api.choose(forget=["good", "good again"])
    assert len(groups(api)[0]) == 4


def test_a_copy_with_a_companion_of_its_own_stays_by_the_records_alone(api):
    beside = {"a": ("film:1",), "b": ("RAW file:2",), "c": ("RAW file:2",), "d": ()}
    api.index(Item(id, jpeg(0), file=File(f"/far/{id}", companions=marks)) for id, marks in beside.items())
    first, second = api.duplicates()
    assert (first.ids, second.ids) == (("a", "d"), ("b", "c"))
    assert [(each.id, each.stays_because) for each in first.staying] == [
        ("b", "the keeper lacks its RAW file; it lacks the keeper's film")
    ]
    assert groups(api, only=["c", "d"]) == [("c", "d")]


def test_what_the_user_overruled_can_be_listed_and_a_keeper_unchosen_alone(api, folder):
    api.choose(keep="good", apart=["good", "poor"])
    assert api.duplicates()[0].staying == ()
    api.choose(keep="best", unkeep="good")
    (group,) = api.duplicates(overruled=True)
    told = [(each.id, each.is_chosen, each.is_apart) for each in (*group.members, *group.staying)]
    assert told[0] == ("best", True, False) and sorted(told[1:]) == [
        ("good", False, True),
        ("poor", False, True),
    ]
    assert (len(group.ids), group.staying[0].stays_because) == (2, "you set it apart")


def test_a_backup_holds_nothing_of_a_deleted_record_s_file_or_id(api, folder):
    api.index([Item("secret-id", folder / "poor" / "a.jpg")])
    api.choose(apart=["secret-id", "best"])
    api.delete(["secret-id", "poor"])
    api.backup(folder / "backup")
    data = (folder / "backup" / "data.mdb").read_bytes()
    assert (b"secret-id" in data, b"/poor/" in data, b"/best/" in data) == (False, False, True)


def test_records_swap_ids_in_one_move_and_never_replace_another_picture(api, folder):
    best, good = api.files(["best", "good"])
    there = Move("best", best.digest, "good", "", good.file)
    with pytest.raises(InvalidArgumentError, match="belongs to a different picture"):
        api.move([there])
    assert api.files(["best", "good"]) == [best, good]
    swap = [there, Move("good", good.digest, "best", "", best.file)]
    assert (api.move(swap), api.move(swap), api.get("good").digest) == (2, 0, best.digest)
    assert api.check().problems == ()


def test_stamps_are_listed_by_origin_and_no_metadata_passes_for_one(api):
    forged = {'}[{"stamp":"1': '}[{"stamp":"2'}
    api.index([Item("a", jpeg(0), forged, "/photos/trip", File("/photos/trip/a", "5:6"))])
    api.index([Item("b", jpeg(1), forged, "/photos"), Item("c", jpeg(2), None, "/photos 2")])
    assert api.stamps("/photos") == {"a": "5:6", "b": ""}


def test_mistakes_are_refused_and_change_nothing(api, folder):
    with pytest.raises(NotFoundError, match="typo"):
        api.choose(keep=["poor", "typo"])
    with pytest.raises(InvalidArgumentError, match="two or more"):
        api.choose(apart="poor")
    with pytest.raises(InvalidArgumentError, match="must not be empty"):
        api.duplicates(protect="")
    bad = [replace(File("/a"), **field) for field in ({"stamp": '"'}, {"inode": -1}, {"path": ""})]
    assert len(api.index(Item(str(n), jpeg(0), file=file) for n, file in enumerate(bad)).failed) == 3
    assert groups(api) == [("best", "good", "poor")]
