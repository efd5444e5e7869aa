from random import Random

import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

import palettedb
from palettedb import Item
from palettedb.evaluation.edits import EDITS
from pictures import encoded, items, jpeg, photo, solid, synthetic


def groups_of(db, level="edited", **options):
    return [group.ids for group in db.duplicates(level=level, **options)]


def captioned(image):
    taller = ImageOps.expand(image, (0, 0, 0, 50), "white")
    ImageDraw.Draw(taller).text((20, image.height + 8), "a fine cup of coffee", "black", font_size=32)
    return taller


def test_nothing_and_unrelated_pictures_have_no_groups(db):
    assert db.duplicates() == []
    db.index([*items(60), Item("white", solid("white")), Item("black", solid("black"))])
    assert db.duplicates() == []


def test_copies_are_grouped_and_nothing_is_deleted(db):
    random, kinds = Random(0), ("crop", "mirror", "caption", "jpeg", "rotation")
    for name in ("coffee", "astronaut"):
        db.index(
            [
                Item(name, photo(name)),
                *(Item(f"{name} {kind}", EDITS[kind](photo(name), random)) for kind in kinds),
            ]
        )
    db.index([*items(50), Item("again", jpeg(3))])
    groups = [set(ids) for ids in groups_of(db)]
    expected = [{name, *(f"{name} {kind}" for kind in kinds)} for name in ("astronaut", "coffee")]
    assert groups == [*expected, {"again", "p00003"}]
    assert db.count() == 63


@pytest.mark.parametrize(
    "rival",
    [
        lambda image: ImageOps.scale(image, 0.9),
        lambda image: ImageOps.scale(image.crop((30, 20, 350, 230)), 2),
        lambda image: ImageOps.expand(image, 40, "black"),
        lambda image: image.rotate(25, Image.Resampling.BICUBIC, expand=True),
        captioned,
        lambda image: image.convert("L"),
        lambda image: image.filter(ImageFilter.GaussianBlur(3)),
    ],
    ids=["smaller", "enlarged crop", "border", "turned", "caption strip", "grey", "blurred"],
)
def test_the_keeper_is_the_largest_and_least_cropped(db, rival):
    db.index([Item("a rival", rival(photo("coffee"))), Item("original", photo("coffee"))])
    (group,) = db.duplicates(level="edited")
    assert (group.keeper, group.ids) == ("original", ("original", "a rival"))


def test_a_chain_does_not_join_its_ends_in_any_order(tmp_path):
    strip = Image.new("RGB", (1024, 256))
    for place, name in enumerate(("astronaut", "chelsea", "coffee", "motorcycle_left")):
        strip.paste(photo(name).resize((256, 256)), (256 * place, 0))
    windows = [Item(str(left), strip.crop((left, 0, left + 320, 256))) for left in range(0, 704, 64)]
    pictures, results = [*windows, *items(80)], []
    for seed in range(3):
        Random(seed).shuffle(pictures)
        with palettedb.open(tmp_path / str(seed)) as db:
            for start in range(0, len(pictures), 20 * (seed + 1)):
                db.index(pictures[start : start + 20 * (seed + 1)])
            results.append(groups_of(db))
    assert results[0] == results[1] == results[2] != []
    assert all(max(map(int, ids)) - min(map(int, ids)) < 320 for ids in results[0])


def test_a_picture_of_two_others_does_not_join_them(db):
    left, right = (photo(name).resize((256, 256)) for name in ("astronaut", "coffee"))
    both = Image.new("RGB", (512, 256))
    both.paste(left)
    both.paste(right, (256, 0))
    db.index([Item("left", left), Item("both", both), Item("right", right)])
    assert {hit.id for hit in db.query(like="both", method="copies")} == {"left", "both", "right"}
    assert [len(ids) for ids in groups_of(db)] == [2]


def test_a_group_may_be_larger_than_one_search_finds(db):
    db.index(Item(str(side), encoded(photo("chelsea", side))) for side in range(200, 380, 4))
    (group,) = db.duplicates(level="edited")
    assert (len(group.ids), group.keeper) == (45, "376")


def test_two_large_clusters_of_one_picture_are_one_group(db):
    versions = {"whole": photo("chelsea"), "crop": photo("chelsea").crop((40, 20, 350, 230))}
    db.index(
        Item(f"{name} {quality}", encoded(image, quality=quality))
        for name, image in versions.items()
        for quality in range(70, 90)
    )
    (group,) = db.duplicates(level="edited")
    assert (len(group.ids), group.keeper.split()[0]) == (40, "whole")


def test_filters_and_deletes_apply(db):
    db.index(Item(str(side), synthetic(1).resize((side, side)), {"side": side}) for side in (100, 120, 140))
    assert groups_of(db, where={"side": {"lt": 130}}) == [("120", "100")]
    db.delete("120")
    assert groups_of(db) == [("140", "100")]


def test_progress_is_reported_and_can_stop_the_work(db):
    db.index(items(70))
    seen = []
    db.duplicates(progress=seen.append)
    assert [(step.done, step.total) for step in seen] == [(0, 70), (32, 70), (64, 70), (70, 70)]

    def stop(step):
        if step.done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        db.duplicates(progress=stop)
    assert db.count() == 70


def test_the_last_file_of_a_picture_is_no_spare(db, tmp_path):
    for name in ("a.jpg", "b.jpg"):
        (tmp_path / name).write_bytes(jpeg(0))
        db.index([Item(name, tmp_path / name)])
    (tmp_path / "a.jpg").unlink()
    assert (groups_of(db), groups_of(db, as_indexed=True)) == ([("a.jpg",)], [("a.jpg", "b.jpg")])
