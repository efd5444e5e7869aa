from random import Random

import near_misses
import pytest
from PIL import ImageOps

import palettedb
from benchmarks.regions import detail, intersection_over_union
from palettedb import Item
from palettedb.methods.copies.retrieval import shortlist
from pictures import encoded, items, photo, photos, synthetic

SUBJECTS = ("astronaut", "chelsea", "coffee", "motorcycle_left", "coins", "ihc")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    with palettedb.open(tmp_path_factory.mktemp("library")) as db:
        db.index([*(Item(name, image, {"real": True}) for name, image in photos().items()), *items(200)])
        yield db


@pytest.mark.parametrize("rows", [20, 2000])
def test_a_detail_finds_its_photo_and_its_box(library, monkeypatch, rows):
    monkeypatch.setattr(shortlist, "REGION_ROWS", rows)
    random, right = Random(0), 0
    for name in SUBJECTS * 4:
        file, box = detail(photo(name), random)
        hits = library.query(file, method="region")
        assert [hit.id for hit in hits] in ([name], [])
        right += bool(hits) and intersection_over_union(hits[0].box, box) > 0.9
    assert right >= 22


def test_a_detail_may_be_mirrored_and_grey(library):
    part = ImageOps.mirror(photo("astronaut", 400).crop((100, 20, 300, 200))).convert("L")
    (hit,) = library.query(part, method="region")
    assert (hit.id, hit.match.mirrored) == ("astronaut", True)
    assert hit.box == pytest.approx((0.25, 0.05, 0.75, 0.5), abs=0.02)


def test_a_part_of_no_picture_or_of_a_filtered_one_has_no_hits(library):
    assert library.query(synthetic(5000), method="region") == []
    part = photo("coffee").crop((100, 20, 300, 200))
    assert [hit.id for hit in library.query(part, method="region", exact=True)] == ["coffee"]
    assert library.query(part, method="region", where={"even": True}) == []


def test_a_picture_comes_before_its_own_detail(db):
    db.index([Item("detail", photo("coffee").crop((100, 20, 300, 200))), Item("whole", photo("coffee", 300))])
    hits = db.query(photo("coffee"), method="region")
    assert [(hit.id, hit.relation) for hit in hits] == [("whole", "same"), ("detail", "edited")]


@pytest.mark.parametrize("name", SUBJECTS)
def test_a_loose_box_finds_the_photo_in_it(library, name):
    image = photo(name)
    box = synthetic(7000, (image.width * 3 // 2, image.height * 3 // 2))
    box.paste(image, (image.width // 4, image.height // 4))
    assert [(hit.id, hit.is_copy) for hit in library.query(box, method="region")] == [(name, True)]


def test_the_amounts_on_a_receipt_are_a_part_of_it_alone(db):
    receipts = near_misses.family(near_misses.receipt, 102, 6)
    db.index(Item(str(number), encoded(image)) for number, image in enumerate(receipts))
    for number, image in enumerate(receipts):
        amounts = image.crop((image.width // 3, 180, image.width, 480))
        first, *others = db.query(encoded(amounts), method="region")
        assert first.id == str(number)
        assert {hit.relation for hit in others} <= {"related"}
