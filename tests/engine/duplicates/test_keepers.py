"""Which file of a group is kept, and what the user can say about that."""

import os
from random import Random

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from benchmarks.library import versions
from benchmarks.library.clutter import burst
from benchmarks.pictures import opened
from extras import Tag, exif
from palettedb import Item
from palettedb.duplicates.looks import soundness
from pictures import PHOTOS, encoded, photo

NAMES = ("astronaut", "chelsea", "coffee")
CAMERA = exif({Tag.Make: "Acme"})


def original(name="coffee"):
    return encoded(photo(name), quality=88)


def verdict(db, level="same", **files):
    db.index(Item(id, file) for id, file in files.items())
    (group,) = db.duplicates(level=level)
    return group.keeper, *(each.reason for each in (*group.members[1:], *group.staying))


@pytest.mark.parametrize("has_exif", [True, False])
def test_the_original_is_kept_among_its_worse_versions_whatever_their_names(db, has_exif):
    random, kinds = Random(1), {}
    for name in NAMES:
        for kind, file in versions.family(original(name), random, has_exif).items():
            kinds[id := random.randbytes(4).hex()] = kind
            db.index([Item(id, file)])
    for level in ("same", "edited"):
        assert [kinds[group.keeper] for group in db.duplicates(level=level)] == ["original"] * len(NAMES)


@pytest.mark.parametrize(
    ("worse", "reason"),
    [
        (lambda file: encoded(ImageOps.scale(opened(file), 0.6), quality=95), "detail"),
        (lambda file: encoded(ImageOps.scale(opened(file), 2), "PNG"), "detail"),
        (lambda file: encoded(opened(file), quality=60), "compression"),
        (lambda file: encoded(opened(file), quality=99), "first_save"),
        (lambda file: encoded(opened(file), "PNG"), "first_save"),
        (lambda file: encoded(opened(encoded(opened(file), quality=50)), "PNG"), "compression"),
        (lambda file: file[:-2], "undamaged"),
    ],
    ids=["smaller", "enlarged", "coarser", "finer", "as a PNG", "coarser, then a PNG", "without its end"],
)
def test_the_reason_is_given(db, worse, reason):
    assert verdict(db, a=worse(original()), original=original()) == ("original", reason)


def test_a_png_is_kept_before_a_poor_jpeg_of_it_even_with_exif(db):
    poor = encoded(photo(), quality=25, exif=CAMERA)
    assert verdict(db, a=poor, png=encoded(photo(), "PNG")) == ("png", "compression")


def test_the_camera_s_file_is_kept_before_a_stripped_one(db):
    assert verdict(db, a=original(), camera=encoded(photo("coffee"), quality=88, exif=CAMERA)) == (
        "camera",
        "exif",
    )


def test_a_screenshot_does_not_count_as_showing_more(db):
    screen = Image.new("RGB", (520, 400), "#eee")
    ImageDraw.Draw(screen).text((10, 8), "File   Edit   View   Share", "black", font_size=20)
    screen.paste(opened(original()), (68, 80))
    assert verdict(db, "edited", a=encoded(screen, "PNG"), photo=original()) == ("photo", "unframed")


@pytest.mark.parametrize("name", PHOTOS)
def test_a_change_all_over_is_not_taken_for_damage(name):
    image = photo(name, 160)
    changed = (image.filter(ImageFilter.GaussianBlur(1.5)), ImageEnhance.Contrast(image).enhance(0.6))
    assert [soundness(np.asarray(image), np.asarray(each)) for each in changed] == [0, 0]


def test_a_drawing_on_transparency_is_kept_before_its_jpeg_on_black(db):
    drawing = photo("astronaut").convert("RGBA")
    mask = Image.new("L", drawing.size)
    ImageDraw.Draw(mask).ellipse((40, 40, 340, 340), 255)
    drawing.putalpha(mask)
    flat = Image.alpha_composite(Image.new("RGBA", drawing.size, "black"), drawing).convert("RGB")
    files = {"a.jpg": encoded(flat, quality=90), "drawing.png": encoded(drawing, "PNG")}
    assert verdict(db, "edited", **files)[0] == "drawing.png"


def test_a_burst_has_no_spares(db):
    for seed, name in enumerate(NAMES):
        db.index(Item(f"{name} {n}", shot) for n, shot in enumerate(burst(photo(name), Random(seed))))
    assert db.duplicates() == []


def test_every_member_holds_against_the_keeper_itself(db):
    """Each step is too slight to be more than a resave, but they add up."""
    pixels = np.asarray(photo("chelsea"), float)
    files = {
        str(step): encoded(
            Image.fromarray(np.add(pixels, (step, 0, 0)).clip(0, 255).astype(np.uint8)), quality=85 - step
        )
        for step in range(12)
    }
    db.index(Item(id, file) for id, file in files.items())
    groups = db.duplicates()
    assert len(groups) > 1
    for group in groups:
        for member in group.members[1:]:
            pair = files[member.id], files[group.keeper]
            assert member.relation == db.compare(*pair).relation == db.compare(*pair[::-1]).relation == "same"


def test_a_record_whose_file_was_edited_since_is_no_spare_of_it(db, tmp_path):
    for id, quality in (("old", 90), ("new", 80)):
        (tmp_path / "a.jpg").write_bytes(encoded(photo(), quality=quality))
        db.index([Item(id, tmp_path / "a.jpg")])
    assert db.duplicates() == []


def test_a_file_with_a_link_to_it_is_no_spare(db, tmp_path):
    (tmp_path / "best.jpg").write_bytes(original())
    for name in ("linked.jpg", "plain.jpg"):
        (tmp_path / name).write_bytes(encoded(opened(original()), quality=60))
    os.symlink("linked.jpg", tmp_path / "a link.jpg")
    db.index(Item(path.name, path) for path in tmp_path.glob("*.jpg"))
    assert [group.ids for group in db.duplicates()] == [("best.jpg", "plain.jpg")]
