"""Two pictures are `same` only if the making of their files explains how they differ."""

import io
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from imagecodecs import png_encode, tiff_encode
from PIL import ExifTags, Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont

import palettedb
from palettedb import Item
from palettedb.methods.copies.features.provenance import PROVENANCE, provenance_of, unpack
from palettedb.methods.copies.features.sketch import gaps_between, sketch_of
from palettedb.pictures.decoding import decode
from pictures import encoded, items, photo, synthetic

LOSSLESS = ({"format": "PNG"}, {"format": "TIFF"}, {"format": "WEBP", "lossless": True, "method": 0})


@pytest.fixture(scope="module")
def is_same(tmp_path_factory):
    def either_way(first, second):
        (found,) = {db.compare(*pair).relation == "same" for pair in ((first, second), (second, first))}
        return found

    with palettedb.open(tmp_path_factory.mktemp("empty")) as db:
        yield either_way


def opened(file):
    return Image.open(io.BytesIO(file))


def grainy(image, seed, sigma):
    grain = np.random.default_rng(seed).normal(0, sigma, (image.height, image.width, 1))
    return Image.fromarray((np.asarray(image) + grain).clip(0, 255).astype(np.uint8))


def robot(eyes):
    pen = ImageDraw.Draw(image := Image.new("RGB", (20, 20), "#4a7060"))
    pen.rectangle((4, 4, 15, 16), "#b0b0b8", "black")
    pen.line((7, 13, 12, 13), "black")
    pen.point([(7, 8), (8, 8), (11, 8), (12, 8)], eyes)
    return image


@settings(max_examples=25)
@given(
    size=st.sampled_from([(16, 16), (90, 40), (128, 96), (500, 300), (1100, 700)]),
    mode=st.sampled_from(["RGB", "L", "RGBA"]),
    formats=st.permutations(LOSSLESS),
    seed=st.integers(0, 1000),
)
def test_lossless_files_are_the_same_exactly_if_their_pixels_are(is_same, size, mode, formats, seed):
    image, random = synthetic(seed, size).convert(mode), Random(seed)
    pixels = np.atleast_3d(np.array(image))
    pixels[random.randrange(size[1]), random.randrange(size[0]), 0] ^= 1
    first, changed = encoded(image, **formats[0]), Image.fromarray(pixels.squeeze())
    assert is_same(first, encoded(image, **formats[1]))
    assert not is_same(first, encoded(changed, **formats[1]))


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_turn_in_exif_is_no_difference(is_same, orientation):
    image, exif = synthetic(3, (900, 700)), Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    turn = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}[orientation]  # Pillow's that undoes it
    assert is_same(encoded(image, "BMP"), encoded(image.transpose(turn), "PNG", exif=exif, compress_level=1))


def test_colours_that_cannot_be_seen_are_no_difference(is_same):
    first, second = (np.array(synthetic(1).convert("RGBA")) for _ in range(2))
    first[:30], second[:30] = (0, 0, 0, 0), (200, 10, 90, 0)
    assert is_same(*(encoded(Image.fromarray(each), "PNG") for each in (first, second)))


def test_a_flat_picture_is_the_same_as_its_own_pixels_alone(db):
    flats = {str(shade): Image.new("RGB", (200, 120), (shade, 90, 200)) for shade in range(100)}
    db.index([*(Item(id, encoded(each, "PNG")) for id, each in flats.items()), *items(20)])
    for id in ("0", "57", "99"):
        assert [hit.id for hit in db.query(encoded(flats[id], "BMP"), level="same")] == [id]
    assert db.duplicates() == []


@pytest.mark.parametrize(("format", "quality"), [("JPEG", 40), ("JPEG", 75), ("JPEG", 90), ("GIF", None)])
def test_a_lossy_copy_stays_the_same_in_a_lossless_format(is_same, format, quality):
    image = photo("coffee")
    lossy = encoded(image, format, quality=quality)
    again = encoded(opened(lossy), "PNG")
    assert is_same(again, encoded(image, "PNG")) and is_same(again, lossy)


def test_flattening_and_a_lower_depth_explain_their_rounding(is_same):
    shades = np.asarray(photo("camera").convert("L"))
    deep = shades.astype(np.uint16) * 256 + np.random.default_rng(0).integers(0, 256, shades.shape, np.uint16)
    assert is_same(encoded(Image.fromarray(deep), "PNG"), encoded(Image.fromarray(shades), "PNG"))
    assert is_same(encoded(Image.fromarray(deep), "PNG"), encoded(Image.fromarray(deep), "TIFF"))
    assert is_same(np.dstack([deep] * 3), np.dstack([shades] * 3))
    layer = photo("coffee").convert("RGBA")
    layer.putalpha(Image.linear_gradient("L").resize(layer.size))
    flat = Image.alpha_composite(Image.new("RGBA", layer.size, "white"), layer).convert("RGB")
    assert is_same(encoded(layer, "PNG"), encoded(flat, "PNG"))


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("saved", [np.array, lambda it: it.astype(np.float32), png_encode, tiff_encode])
def test_deep_pictures_differ_by_bits_that_do_not_show(db, channels, saved):
    fields = [np.asarray(synthetic(seed).convert("L"), np.uint16) // 3 + 8000 for seed in range(3)]
    fields = [saved(np.dstack([each] * channels).squeeze()) for each in fields]
    report = db.index((Item(str(number), each) for number, each in enumerate(fields)), skip_copies=True)
    assert (report.indexed, db.duplicates()) == (3, [])


def test_eight_bits_in_a_wider_type_are_not_deep(db):
    dark = np.asarray(photo("camera").convert("L")) // 16
    for wide in (dark / 255, dark.astype(int), png_encode(dark.astype(np.uint16) * 257)):
        assert db.compare(wide, dark).relation in ("identical", "same")
    (changed := dark.astype(int))[50, 50] += 1
    assert db.compare(changed, dark).relation == "edited"


def test_white_on_transparency_is_not_the_same_as_white_on_black(is_same):
    mask = synthetic(2).convert("L").point(lambda shade: 255 * (shade > 110))
    (glyph := Image.new("RGB", mask.size, "white")).putalpha(mask)
    assert not is_same(encoded(glyph, "PNG"), encoded(mask.convert("RGB"), "PNG"))


@pytest.mark.parametrize(
    "saved",
    [
        lambda image: encoded(image, quality=85),
        lambda image: encoded(image, "WEBP"),
        lambda image: encoded(image.resize((200, 200), Image.Resampling.NEAREST), "PNG"),
    ],
)
def test_a_few_pixels_of_colour_part_two_tiny_pictures(is_same, saved):
    assert not is_same(saved(robot("#c02020")), encoded(robot("#2070c0"), "PNG"))


@pytest.mark.parametrize(("size", "sigma", "quality"), [((384, 256), 4, 75), ((2400, 1600), 5, 92)])
def test_two_exposures_differ_and_a_second_saving_does_not(is_same, size, sigma, quality):
    scene = photo("chelsea").resize(size)
    first, second = (encoded(grainy(scene, seed, sigma), quality=quality) for seed in (1, 2))
    assert not is_same(first, second)
    assert is_same(first, encoded(opened(first), quality=quality))
    assert is_same(first, encoded(opened(first), quality=quality - 15))


def test_two_times_of_capture_mean_two_pictures(is_same):
    def shot(quality, taken=None, fraction=None):
        exif, tags = Image.Exif(), {0x9003: taken, 0x9291: fraction}
        exif[ExifTags.IFD.Exif] = {tag: value for tag, value in tags.items() if value}
        return encoded(photo("rocket"), quality=quality, exif=exif)

    first = shot(95, noon := "2024:05:17 12:00:00", "25")
    assert not is_same(first, shot(80, "2024:05:17 12:00:01", "25"))
    assert not is_same(first, shot(80, noon, "75"))
    assert all(is_same(first, each) for each in (shot(80, noon, "250"), shot(80, noon), shot(80)))
    assert is_same(first, shot(95, "2024:05:17 14:00:00"))  # its clock was corrected, and no pixel


@pytest.mark.parametrize("enhancer", [ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color])
@pytest.mark.parametrize("factor", [1.05, 1.25])
@pytest.mark.parametrize("name", ["chelsea", "coffee", "rocket"])
def test_an_export_in_another_tone_is_edited_and_is_no_spare(db, enhancer, factor, name):
    original = encoded(photo(name), quality=95)
    export = encoded(enhancer(opened(original)).enhance(factor), quality=90)
    assert db.compare(export, original).relation == "edited"
    assert db.index([Item("original", original), Item("export", export)], skip_copies=True).indexed == 2


def night(has_meteor):
    random, pen = Random(0), ImageDraw.Draw(sky := Image.new("RGB", (1800, 1200), (12, 14, 20)))
    for _ in range(300):
        pen.circle((random.random() * 1800, random.random() * 1200), random.uniform(0.5, 2), "#d0d0e0")
    if has_meteor:
        pen.line((500, 200, 700, 330), (40, 42, 48), 2)
    return grainy(sky.filter(ImageFilter.GaussianBlur(0.7)), 0, 3)


def street(is_blurred):
    image, plate = grainy(photo("coffee").resize((2400, 1600)), 0, 2), (1200, 1100, 1296, 1124)
    ImageDraw.Draw(image).rectangle(plate, "#dddddd")
    ImageDraw.Draw(image).text(plate[:2], "KT61 XBN", "black", ImageFont.load_default(20))
    if is_blurred:
        image.paste(image.crop(plate).filter(ImageFilter.GaussianBlur(5)), plate)
    return image


@pytest.mark.parametrize("draw", [night, street])
def test_a_faint_or_small_change_to_a_photo_is_not_skipped(db, draw):
    files = {"without": encoded(draw(False), quality=90), "with": encoded(draw(True), quality=90)}
    files["resaved"] = encoded(opened(files["with"]), quality=90)
    (skipped,) = db.index(map(Item, files, files.values()), skip_copies=True).skipped
    assert (skipped.id, skipped.copy_of) == ("resaved", "with")


def test_a_faint_texture_is_the_same_as_its_resave_and_not_as_another(is_same):
    def water(seed):
        relief = Image.fromarray(np.random.default_rng(seed).integers(0, 10, (40, 40), np.uint8))
        shades = np.asarray(relief.resize((240, 240), Image.Resampling.BICUBIC))[..., None]
        return Image.fromarray(shades + np.array([90, 150, 190], np.uint8))

    assert is_same(encoded(water(0), "PNG"), encoded(water(0), quality=90))
    assert not is_same(encoded(water(0), "PNG"), encoded(water(1), quality=90))


def test_halving_by_picking_pixels_is_a_resave(is_same):
    image = photo("chelsea").filter(ImageFilter.GaussianBlur(1)).resize((320, 212))
    assert is_same(encoded(image, "PNG"), encoded(image.resize((160, 106), Image.Resampling.NEAREST), "PNG"))


def test_a_record_that_lacks_its_provenance_is_still_the_same_unless_it_is_tiny(db):
    stored = {"cat": photo("chelsea"), "robot": robot("red")}
    again = [Item(id, encoded(image, "PNG")) for id, image in stored.items()]
    db.index(again)
    with db.collection.store.read() as reader:
        entries = [reader.entry(reader.serial(id)) for id in stored]
    with db.collection.write() as writer:
        for entry in entries:
            row = (schema := writer.generation.schema).unpack(entry.row) | {"provenance.absent": True}
            writer.put(entry._replace(row=schema.pack(row), extras={"detail": entry.extras["detail"]}))

    def found():
        return [hit.id for image in stored.values() for hit in db.query(encoded(image, "BMP"), level="same")]

    assert (db.info().lacking_detail, found()) == (2, ["cat"])
    db.index(again)
    assert (db.info().lacking_detail, found()) == (0, ["cat", "robot"])


@pytest.mark.parametrize("size", [(1, 1), (96, 5), (97, 1), (3, 5000), (700, 700)])
@pytest.mark.parametrize("format", ["PNG", "JPEG"])
def test_a_record_keeps_all_of_a_file_s_provenance(size, format):
    picture = decode(encoded(photo("coffee").resize(size), format))
    made, stored = provenance_of(picture), unpack(PROVENANCE.extra(picture))
    assert (made.coding, made.size) == (stored.coding, stored.size)
    assert np.array_equal(made.samples, stored.samples)


@given(shape=st.tuples(st.integers(150, 600), st.integers(150, 1500)), sigma=st.integers(2, 12))
@settings(max_examples=15)
def test_sketches_estimate_the_gap_between_planes(shape, sigma):
    random = np.random.default_rng(0)
    plane = random.integers(70, 180, shape, np.uint8)
    other = np.rint(plane + random.normal(0, sigma, shape)).astype(np.uint8)
    gaps = gaps_between(sketch_of(plane), sketch_of(other))
    assert np.sqrt(np.mean(gaps**2)) == pytest.approx(sigma, rel=0.15)
