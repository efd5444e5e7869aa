"""The comparison of two originals that comes before a move."""

from random import Random

import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from benchmarks.library.clutter import invoice, resaved
from benchmarks.pictures import opened
from losses import loss
from pictures import COLOR_PHOTOS, encoded, photo, solid


def png(image):
    return encoded(image, "PNG", compress_level=1)


@pytest.mark.parametrize("name", [*COLOR_PHOTOS, "page"])
def test_a_resave_loses_nothing(name):
    original = encoded(photo(name), quality=90)
    for spare in (resaved(original, Random(name)), encoded(photo(name), quality=25)):
        assert loss(original, spare) is None


@pytest.mark.parametrize("save", [png, lambda page: encoded(page, quality=60)], ids=["PNG", "JPEG"])
@pytest.mark.parametrize(("size", "type_size", "scale"), [((2480, 1754), 12, 1), ((1240, 1754), 22, 0.5)])
def test_one_changed_digit_in_small_print_stops_it(save, size, type_size, scale):
    eight, six = (invoice(0, digit, size, type_size) for digit in (8, 6))
    assert loss(png(eight), save(ImageOps.scale(eight, scale))) is None
    assert "differ near" in loss(png(eight), save(ImageOps.scale(six, scale)))


def test_so_does_a_page_on_which_most_digits_changed_or_the_only_one():
    assert "differ near" in loss(png(invoice(0, 8)), png(invoice(1, 8)))
    pages = [solid("white", (900, 900)) for _ in range(2)]
    for page, digit in zip(pages, "86", strict=True):
        ImageDraw.Draw(page).text((890, 887), digit, "black", font_size=12)
    assert "differ near" in loss(*map(png, pages))


def test_a_change_of_colour_alone_stops_it():
    pages = [solid("white", (300, 300)) for _ in range(2)]
    for page, color in zip(pages, ((200, 60, 60), (60, 131, 60)), strict=True):
        ImageDraw.Draw(page).ellipse((100, 100, 112, 112), color)
    assert "differ near" in loss(*map(png, pages))


def test_so_does_a_thin_line_in_another_colour():
    charts = [solid("white", (800, 500)) for _ in range(2)]
    for chart, color in zip(charts, ((230, 60, 60), (40, 160, 60)), strict=True):
        ImageDraw.Draw(chart).line([(50 + 70 * i, 200 + 90 * (i % 2)) for i in range(11)], color, 2)
    assert "differ near" in loss(*map(png, charts))


def test_so_does_another_note_in_faint_pencil():
    pages = [solid("white", (600, 400)) for _ in range(2)]
    for page, note in zip(pages, ("call Ann at five", "pay Bob 900 now"), strict=True):
        ImageDraw.Draw(page).rectangle((50, 40, 550, 100), "black")
        ImageDraw.Draw(page).text((100, 200), note, (235, 235, 235), font_size=30)
    assert "differ near" in loss(*map(png, pages))


def test_white_print_on_transparency_is_read_too():
    logos = [Image.new("RGBA", (200, 100)) for _ in range(2)]
    for logo, text in zip(logos, ("18", "16"), strict=True):
        ImageDraw.Draw(logo).text((20, 20), text, "white", font_size=20)
    assert "differ near" in loss(*map(png, logos))
    assert "transparency" in loss(png(solid("white", (200, 100))), png(logos[0]))


def test_pages_after_the_first_count():
    first, second = (
        encoded(photo(), "TIFF", save_all=True, append_images=[photo(name)]) for name in ("coins", "moon")
    )
    assert "several frames or pages" in loss(first, second)
    assert "several frames or pages" in loss(png(photo()), second)


@pytest.mark.parametrize(
    "worsen", [lambda image: ImageOps.scale(image, 0.7), lambda image: image.filter(ImageFilter.BoxBlur(1))]
)
def test_a_spare_with_more_detail_than_its_keeper_stays(worsen):
    assert loss(png(worsen(photo())), png(photo())) is not None


def test_unless_the_user_prefers_the_smaller():
    small, large = (encoded(photo("coffee", side), quality=75) for side in (300, 600))
    assert loss(small, large) is not None and loss(small, large, of_quality=False) is None


def test_a_png_of_a_jpeg_goes_only_if_it_is_untouched():
    jpeg = encoded(photo(), quality=60)
    touched = opened(jpeg)
    assert loss(jpeg, png(touched)) is None
    touched.putpixel((90, 80), tuple(shade ^ 8 for shade in touched.getpixel((90, 80))))
    assert loss(jpeg, png(touched)) == "the two differ near pixel 90, 80"


def test_an_original_does_not_go_for_a_png_of_its_poor_copy():
    original = encoded(photo(), quality=95)
    assert "finer detail" in loss(png(opened(encoded(opened(original), quality=70))), original)


def test_a_mere_enlargement_may_go():
    assert loss(png(photo()), encoded(ImageOps.scale(photo(), 2), quality=90)) is None


@pytest.mark.parametrize("size", [(1, 1), (1, 300), (7, 5)])
def test_tiny_pictures_are_compared_too(size):
    assert loss(png(solid("red", size)), encoded(solid("red", size), "BMP")) is None
    assert loss(png(solid("red", size)), png(solid("blue", size))) is not None


def test_a_motion_photo_goes_only_if_the_keeper_has_its_video():
    still = encoded(photo("coffee"))
    first, second = (still + b"\0\0\0\x18ftypmp42" + bytes([n]) * 999 for n in (1, 2))
    assert loss(still, first) == loss(second, first) == "the keeper lacks its film"
    assert loss(first, still) is None and loss(first, first) is None
