"""PDQ hashes against those of Meta's own code, and what the method makes of a distance."""

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw

from palettedb.collection.rows import NO_PICTURE
from palettedb.methods.base import QueryFrame, view_of
from palettedb.methods.copies.features.detail import DETAIL
from palettedb.methods.copies.features.provenance import PROVENANCE
from palettedb.methods.pdq import PDQ, PDQ_FEATURE, given, hex_of
from palettedb.pictures.decoding import decode
from palettedb.pictures.picture import Picture
from pictures import PHOTO_FOLDER, encoded, photo, solid

# By pdqhash 0.2.8, spelled as python-threatexchange does. The quality is 100, but for the moon's 83.
METAS = {
    "astronaut.png": "2d6b1af3a956c529e79ca3d2526fa834d4196c81cedd04de0a26b855fc99b724",
    "chelsea.png": "5feb5321f01da156898e2bf629a5d3438412cdbd23f48942464526315db33ffd",
    "coffee.png": "8c629e779a663698b9a33866c026726c21a679f61eb6e1f8c79ba7e23c8299e0",
    "rocket.jpg": "8792786c87937064bf1bc0e43f1fc0e03f1cc2e33da4c2537cec821b2ce4f376",
    "hubble_deep_field.jpg": "1c6715e46266634f72d42df2324ad397e70e86be9c665c59a42ec19c3369b919",
    "retina.jpg": "83d22b5802d238191b87b1f8bf1ad487fc0f55f8405adc011fafa8f4ebfc2a59",
    "camera.png": "dc9c9d3b746978f888f40ce6e5c3f70f7266623e8d989cb99f21f2010841e1c7",
    "coins.png": "8ee552196df86aa552b514e6e505e0319aeb1aaea4a5d935dd4a675a1a56a555",
    "moon.png": "131645cde366d981e1e371b264d8b25b9e4d13771d8c4f366d946ca57133d0c9",
}
HASH = METAS["coffee.png"]


def row_of(image):
    return PDQ_FEATURE.describe(decode(image), {})


def stored_row_of(image, features=(DETAIL, PROVENANCE)):
    picture = decode(image)
    extras = {feature.name: feature.extra(picture) for feature in features}
    return PDQ_FEATURE.describe(Picture(picture.thumbnail, picture.width, picture.height, b"", extras), {})


def distance(row, hex):
    return (int(hex_of(row), 16) ^ int(hex, 16)).bit_count()


def flipped(count):
    return given(f"{int(HASH, 16) ^ (1 << count) - 1:064x}")


def search(query, rows, k=10):
    frame = QueryFrame(NO_PICTURE, {}, query) if isinstance(query, dict) else QueryFrame(decode(query), {})
    found = PDQ.search(frame, view_of(rows, [PDQ_FEATURE], {}, None), k, {})
    return sorted(found, key=lambda hit: -hit.score)


@pytest.mark.parametrize("name", METAS)
def test_a_photo_has_the_hash_and_quality_that_meta_gives_it(name):
    row = row_of(PHOTO_FOLDER / name)
    assert row["pdq.quality"] == pytest.approx(83 if name == "moon.png" else 100, abs=1)
    assert distance(row, METAS[name]) <= 10
    if name in ("camera.png", "coins.png", "moon.png"):  # grey, and small enough to be decoded whole
        assert hex_of(row) == METAS[name]


@pytest.mark.parametrize("name", METAS)
def test_a_stored_picture_still_matches_metas_hash_of_its_file(name):
    assert distance(stored_row_of(PHOTO_FOLDER / name), METAS[name]) <= 16


def test_a_record_of_a_tiny_picture_has_the_hash_of_its_file():
    tiny = photo("coffee", 40)
    assert hex_of(stored_row_of(tiny)) == hex_of(row_of(tiny)) != hex_of(stored_row_of(tiny, ()))


def test_stored_print_brings_a_page_nearer_than_its_thumbnail():
    page, random = solid("white", (540, 720)), np.random.default_rng(0)
    for top in range(20, 700, 14):
        line = "".join(random.choice(list("etaoin shrdlu "), 100))
        ImageDraw.Draw(page).text((20, top), line, "black")
    hex = hex_of(row_of(page))
    assert distance(stored_row_of(page), hex) < distance(stored_row_of(page, ()), hex)


@pytest.mark.parametrize("describe", [row_of, stored_row_of])
def test_clear_pixels_count_as_black(describe):
    mask, cutout = Image.new("L", (384, 384)), Image.new("RGBA", (384, 384))
    ImageDraw.Draw(mask).ellipse((40, 10, 300, 350), 255)
    cutout.paste(photo("astronaut"), mask=mask)
    assert distance(describe(encoded(cutout, "PNG")), hex_of(row_of(cutout.convert("RGB")))) <= 10


@pytest.mark.parametrize("size", [(150, 100), (900, 600)])
def test_a_black_drawing_on_nothing_is_hashed_as_it_is_shown(size):
    clear, white = Image.new("RGBA", size), solid("white", size)
    for image in (clear, white):
        ImageDraw.Draw(image).text((5, 5), "Palette\nand brush", "black", font_size=size[1] // 4)
    assert distance(row_of(clear), hex_of(row_of(white))) <= 2


def test_pictures_with_nothing_to_hash_have_no_quality():
    tricolour = solid("white", (300, 200))
    tricolour.paste("blue", (0, 0, 100, 200))
    tricolour.paste("red", (200, 0, 300, 200))
    for image in (solid("grey"), tricolour, photo().resize((4, 100))):
        row = row_of(image)
        assert (hex_of(row), row["pdq.quality"]) == ("0" * 64, 0)


def test_a_given_hash_comes_back_in_the_columns_that_are_declared():
    for row in (given(HASH), row_of(PHOTO_FOLDER / "coffee.png")):
        assert {
            name: (array.dtype.str[1:], array.shape) for name, array in row.items()
        } == PDQ_FEATURE.columns
    assert hex_of(given(HASH)) == HASH


def test_hashes_within_31_bits_are_edited_and_the_nearest_scores_most():
    found = search(given(HASH), [flipped(count) for count in (31, 32, 0, 128, 12)])
    assert [(hit.position, hit.relation, hit.match) for hit in found] == [
        (at, "edited", None) for at in (2, 4, 0)
    ]
    assert 0.99 >= found[0].score > found[1].score > found[2].score >= 0.8


def test_the_best_k_come_with_their_ties():
    found = search(given(HASH), [flipped(count) for count in (9, 5, 1, 5, 7)], k=2)
    assert {hit.position for hit in found} == {1, 2, 3}


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_turned_photo_finds_its_hash_both_upright_and_as_the_file_stores_it(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    file = encoded(photo("coffee"), "PNG", exif=exif)
    found = search(file, [row_of(photo("chelsea")), row_of(photo("coffee")), row_of(file)])
    assert {(hit.position, hit.score) for hit in found} == {(1, 0.99), (2, 0.99)}


def test_a_transparent_picture_finds_its_hash_on_either_ground_and_each_row_once():
    cutout = photo("coffee", 150).convert("RGBA")
    cutout.paste((0, 0, 0, 0), (0, 0, 60, 60))
    on_white = Image.alpha_composite(Image.new("RGBA", cutout.size, "white"), cutout)
    assert {hit.position for hit in search(cutout, [row_of(cutout.convert("RGB")), row_of(on_white)])} == {
        0,
        1,
    }
    cutout = photo("coffee", 150).convert("RGBA")
    cutout.putpixel((0, 0), (0, 0, 0, 0))
    assert [hit.score for hit in search(cutout, [row_of(cutout)])] == [0.99]


def test_low_quality_on_either_side_makes_a_lookalike():
    poor, fair = (given(HASH) | {"pdq.quality": np.array(quality, np.uint8)} for quality in (49, 50))
    found = search(fair, [poor, flipped(31)])
    assert [(hit.position, hit.relation) for hit in found] == [(1, "edited"), (0, "lookalike")]
    assert [hit.relation for hit in search(poor, [fair])] == ["lookalike"]


# The last is what rounding errors make of a flat grey picture in Meta's code.
@pytest.mark.parametrize(
    "hex", ["0" * 64, "f" * 64, "000000002c4b11342c4b2c4b0000554b00002c4b113411342c4b585e2c4b017e"]
)
def test_a_degenerate_hash_is_no_copy_even_of_itself(hex):
    assert [hit.relation for hit in search(given(hex), [given(hex)])] == ["lookalike"]
