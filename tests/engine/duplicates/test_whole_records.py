"""Duplicates among records of many frames, and among those that have only hashes."""

import itertools
from functools import cache

import pytest
from PIL import ImageOps

import palettedb
from animations import animation
from losses import loss, loss_beside_pixels
from palettedb import Item
from palettedb.duplicates.pairs import Pairs
from palettedb.pictures.decoding import decode
from palettedb.pictures.frames import Frame
from palettedb.pictures.sources import Source
from pictures import encoded, photo, synthetic


@cache
def frame(number):
    return synthetic(number, (200, 150))


def film(numbers, format="APNG", **options):
    return animation([frame(each) for each in numbers], format, **options)


def groups(db, level, **options):
    """Each keeper, with its spares and the copies that stay."""
    found = db.duplicates(level=level, **options)
    return {each.keeper: (list(each.ids[1:]), [it.id for it in each.staying]) for each in found}


def index(db, **files):
    assert not db.index(Item(id, file) for id, file in files.items()).failed


def test_animations_that_share_only_a_first_frame_are_no_duplicates(db):
    index(db, a=film([1, 2, 3]), b=film([1, 4, 5]), c=film([1, 6], "TIFF"))
    assert groups(db, "same") == groups(db, "edited") == {}
    assert not any(spares for spares, _ in groups(db, "related").values())


def test_animations_are_the_same_only_throughout(db):
    index(db, a=film([1, 2, 3]), b=film([1, 2, 3]), c=film([1, 2, 3], compress_level=9), d=film([1, 3, 2]))
    index(db, still=encoded(frame(1), "PNG"))
    assert groups(db, "identical") == {"a": (["b"], [])}
    assert groups(db, "same") == {"a": (["b", "c"], [])}


@pytest.mark.parametrize("order", list(itertools.permutations(["whole", "excerpt", "still"])))
def test_the_whole_animation_is_kept(db, order):
    files = {"whole": film([1, 2, 3, 4]), "excerpt": film([3, 4]), "still": encoded(frame(3), "PNG")}
    index(db, **{id: files[id] for id in order})
    (group,) = db.duplicates(level="edited")
    assert group.ids == ("whole", "still") and group.reasons == ("frames",)
    assert [(each.id, each.stays_because) for each in group.staying] == [
        ("excerpt", "it may have frames or pages that the keeper lacks")
    ]
    assert groups(db, "edited", only=["whole", "still"]) == {"whole": (["still"], [])}
    assert groups(db, "edited", exclude=["whole"]) == {"excerpt": (["still"], [])}
    assert groups(db, "edited", only=["whole"]) == {}


def test_a_chosen_still_makes_no_spare_of_its_animation(db):
    index(db, film=film([1, 2, 3]), still=encoded(frame(1), "PNG"))
    db.choose(keep="still")
    assert groups(db, "edited") == {"still": ([], ["film"])}


def test_a_photo_is_no_spare_of_a_small_slideshow_and_still_keeps_its_own_copies(db):
    large = photo("astronaut", 384)
    slides = animation([large.resize((200, 200)), frame(1).resize((200, 200))], "APNG")
    index(db, slides=slides, photo=encoded(large, quality=95), resaved=encoded(large, quality=70))
    found = groups(db, "edited")
    assert found["photo"] == (["resaved"], []) and found["slides"][0] == []


def test_a_photo_is_no_spare_of_a_film_that_zooms_in_on_it(db):
    whole = photo("astronaut", 256)
    zoomed = [whole.crop((x, 40, x + 180, 220)).resize((300, 300)) for x in (20, 60)]
    index(db, film=animation(zoomed, "APNG"), photo=encoded(whole, quality=95))
    assert groups(db, "edited") == {"film": ([], ["photo"])}
    (staying,) = db.duplicates(level="edited")[0].staying
    assert staying.stays_because == "the keeper's frames show only a part of it"


def test_a_file_of_several_frames_goes_only_if_the_keeper_has_all_its_bytes(db, tmp_path):
    files = {
        "a": film([1, 2], "GIF"),
        "b": film([1, 2], "GIF"),
        "c": film([1, 2], "GIF", interlace=True, loop=3),
    }
    for name, file in files.items():
        (tmp_path / name).write_bytes(file)
    index(db, **{name: tmp_path / name for name in files})
    db.choose(keep="a")
    assert groups(db, "same") == {"a": (["b"], ["c"])}
    for format in ("GIF", "WebP", "APNG", "AVIF", "TIFF", "JPEG XL", "HEIC", "MPO"):
        keeper, spare = film([1, 2], format), film([1, 3], format)
        assert loss(keeper, spare) and "second picture" in loss_beside_pixels(keeper, spare), format


def test_a_record_known_by_its_first_frame_alone_is_only_ever_an_identical_spare(db, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(Source, "frames", lambda source: [Frame(0, decode(source.content), 0, 0, 0)])
        index(db, old=film([1, 2]), other=film([1, 3]))
    assert db.info().lacking_frames == 2
    index(db, new=film([1, 2]), still=encoded(frame(1), "PNG"))
    assert groups(db, "same") == {"new": (["old"], [])}
    assert {spare for spares, _ in groups(db, "edited").values() for spare in spares} == {"old", "still"}


@pytest.mark.parametrize("schema", [{"thumbnails": False}, {"features": ["pdq"]}])
def test_without_copies_digests_and_hashes_decide(tmp_path, schema):
    large = photo("coffee")
    with palettedb.open(tmp_path / "db", **schema) as db:
        index(db, a=encoded(large), b=encoded(large), small=encoded(ImageOps.scale(large, 0.7)))
        index(db, other=encoded(photo("rocket")), film=film([1, 2]), another=film([1, 3]))
        assert groups(db, "identical") == groups(db, "same") == {"a": (["b"], [])}
        assert groups(db, "edited") == {"a": (["b", "small"], [])}
        assert groups(db, "related")["a"] == (["b", "small"], [])


def test_with_neither_copies_nor_hashes_only_identical_files_can_be_asked_for(tmp_path):
    with palettedb.open(tmp_path / "db", features=["colors"]) as db:
        index(db, a=film([1, 2]), b=film([1, 2]), other=film([1, 3]))
        assert groups(db, "identical") == {"a": (["b"], [])}
        for level in ("same", "edited", "related"):
            with pytest.raises(palettedb.InvalidArgumentError, match="add_feature") as raised:
                db.duplicates(level=level)
            assert raised.value.reason == "missing_feature"


@pytest.mark.parametrize("schema", [{"thumbnails": False}, {"features": ["copies", "pdq"]}])
def test_bare_hashes_are_at_best_edited_copies_and_keep_no_picture(tmp_path, schema):
    with palettedb.open(tmp_path / "db", **schema) as db:
        index(db, photo=encoded(photo("coffee")), rocket=encoded(photo("rocket")))
        coffee, rocket = (db.get(id).pdq for id in ("photo", "rocket"))
        db.delete("rocket")
        hashes = {"listed": coffee, "x": rocket, "y": rocket, "flat": "0" * 64, "flat too": "0" * 64}
        assert not db.index(Item(id, pdq=hex) for id, hex in hashes.items()).failed
        assert groups(db, "identical") == groups(db, "same") == {}
        assert groups(db, "edited") == {"photo": (["listed"], []), "x": (["y"], [])}
        assert [each.digest for each in db.duplicates(level="edited")[1].members] == ["", ""]
        db.choose(keep="listed")
        assert groups(db, "edited")["listed"] == ([], ["photo"])


def test_many_equal_hashes_are_one_group(tmp_path):
    with palettedb.open(tmp_path / "db", thumbnails=False) as db:
        index(db, photo=encoded(photo("coffee")))
        near = (int(db.get("photo").pdq, 16) ^ 1 << bit for bit in range(40))
        db.index(Item(f"hash {n}", pdq=f"{each:064x}") for n, each in enumerate(near))
        assert [len(each.ids) for each in db.duplicates(level="edited")] == [41]


def test_a_hash_that_a_list_repeats_is_linked_once_for_each_repeat(tmp_path):
    with palettedb.open(tmp_path / "db", thumbnails=False) as db:
        db.index(Item(f"{hex} {n}", pdq=hex * 32) for n in range(50) for hex in ("0f", "3c"))
        with db.collection.snapshot() as snapshot:
            assert len(Pairs(snapshot, snapshot.view, "edited").links_from(range(100))) == 98
        found = [[id[:2] for id in each.ids] for each in db.duplicates(level="edited")]
        assert found == [["0f"] * 50, ["3c"] * 50]
