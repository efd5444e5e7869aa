"""Pictures that would be blank: deep ones that use little of their range, and white on transparency."""

import io
from random import Random

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from decoded import GREY, PICTURE, error
from losses import loss
from palettedb import Item
from palettedb.pictures.decoding import decode, decode_to_show
from pictures import encoded, solid

TOPS = (250, 1000, 3800)


def cells(seed, top, hot=0):
    """A microscope's field: soft blobs on a noisy pedestal."""
    random, (rows, columns) = np.random.default_rng(seed), np.ogrid[:384, :512]
    light = np.zeros((384, 512))
    for row, column, radius, gain in random.uniform((0, 0, 5, 0.3), (384, 512, 22, 1), (40, 4)):
        light += gain * np.exp(-((((rows - row) ** 2 + (columns - column) ** 2) / radius**2) ** 2))
    light += random.normal(0.1, 0.015, light.shape).clip(0)
    samples = np.rint(light * top / light.max()).astype("u2")
    samples.flat[random.integers(0, samples.size, hot)] = 65535
    return samples


def halved(samples, resampling=Image.Resampling.LANCZOS):
    image = Image.fromarray(samples.astype("f4"))
    half = image.resize((image.width // 2, image.height // 2), resampling)
    return np.rint(np.asarray(half).clip(0, 65535)).astype("u2")


def tiff(samples):
    tifffile.imwrite(file := io.BytesIO(), samples, photometric="rgb" if samples.ndim == 3 else "minisblack")
    return file.getvalue()


def opaque(samples):
    return np.dstack([samples, np.full(samples.shape[:2], 65535, "u2")])


def heic(samples):
    mode = "RGB;16" if samples.ndim == 3 else "I;16"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pillow_heif.options, "SAVE_HDR_TO_12_BIT", True)
        pillow_heif.encode(
            mode, samples.shape[1::-1], (samples << 4).tobytes(), file := io.BytesIO(), quality=-1
        )
    return file.getvalue()


def png(image):
    return encoded(image, "PNG")


def copies(db, query):
    return {hit.id: hit.relation for hit in db.query(query, method="copies") if hit.is_copy}


CARRIERS = {
    "TIFF": tiff,
    "signed TIFF": lambda samples: tiff(samples.astype("i2")),
    "32-bit TIFF": lambda samples: tiff(samples.astype("u4")),
    "TIFF of counts as floats": lambda samples: tiff(samples.astype("f4")),
    "TIFF of fractions": lambda samples: tiff(samples.astype("f4") / 65535),
    "PNG": imagecodecs.png_encode,
    "PNG with alpha": lambda samples: imagecodecs.png_encode(opaque(samples)),
    "array": lambda samples: samples,
    "array with alpha": opaque,
    "array of integers": lambda samples: samples.astype(int),
    "array of fractions": lambda samples: samples / 65535,
}
TWELVE_BITS = {"HEIC": heic, "AVIF": lambda samples: imagecodecs.avif_encode(samples, 100, bitspersample=12)}


def scaled(image, white):
    return np.rint(np.asarray(image) / 255 * white).astype("u2")


@pytest.mark.parametrize("picture", [GREY, PICTURE], ids=["grey", "colour"])
@pytest.mark.parametrize("carrier", CARRIERS)
def test_the_bits_in_use_span_black_to_white(carrier, picture):
    picture = ImageOps.autocontrast(picture)
    for white in (255, 1023, 4095):
        assert error(CARRIERS[carrier](scaled(picture, white)), picture) < 1.5


@pytest.mark.parametrize("picture", [GREY, PICTURE], ids=["grey", "colour"])
@pytest.mark.parametrize("carrier", TWELVE_BITS)
def test_twelve_bits_are_stretched_too(carrier, picture):
    picture = ImageOps.autocontrast(picture)
    for white in (255, 4095):
        assert error(TWELVE_BITS[carrier](scaled(picture, white)), picture) < 2.5


@pytest.mark.parametrize("picture", [GREY, PICTURE], ids=["grey", "colour"])
def test_linear_jpeg_xl_is_stretched_before_its_colours_are_converted(picture):
    picture = ImageOps.autocontrast(picture)
    dim, full = (imagecodecs.jpegxl_encode(scaled(picture, white), lossless=True) for white in (1023, 65535))
    assert error(dim, decode_to_show(full, "it", 160)) < 1


@pytest.mark.parametrize("dtype", ["u2", "i4", "f4"])
def test_a_deep_image_of_pillows_is_stretched(dtype):
    picture = ImageOps.autocontrast(GREY)
    assert error(Image.fromarray(scaled(picture, 1023).astype(dtype)), picture) < 1.5


@pytest.mark.parametrize("save", [tiff, imagecodecs.png_encode, np.asarray])
def test_hot_pixels_do_not_set_the_white(save):
    clean, hot = (np.dstack([cells(0, 250, count)] * 3) for count in (0, 20))
    assert error(save(hot), Image.fromarray(clean.astype("u1"))) < 1
    rung = np.dstack([halved(hot[..., 0])] * 3)
    assert error(save(rung), Image.fromarray(rung.clip(0, 255).astype("u1"))) < 1


@pytest.mark.parametrize(("hot", "resampling"), [(0, Image.Resampling.LANCZOS), (8, Image.Resampling.BOX)])
@pytest.mark.parametrize("top", TOPS)
def test_a_dim_field_finds_its_own_copies_and_no_other(db, top, hot, resampling):
    db.index([Item(str(seed), tiff(cells(seed, top, hot))) for seed in range(6)])
    for seed in range(6):
        field = cells(seed, top, hot)
        found = copies(db, tiff(halved(field, resampling)))
        assert list(found) == [str(seed)] and (hot or found[str(seed)] == "same")
        export = Image.fromarray((field.clip(0, top) >> top.bit_length() - 8).astype("u1"))
        assert list(copies(db, png(export))) == [str(seed)]
        assert np.asarray(Image.open(io.BytesIO(db.thumbnail(str(seed))))).max() > 150


@pytest.mark.parametrize("save", [tiff, imagecodecs.png_encode, np.asarray])
@pytest.mark.parametrize("white", [65535, 16000, 7000])
def test_a_photo_that_shows_looks_like_its_high_bytes(save, white):
    samples = scaled(ImageOps.autocontrast(PICTURE), white)
    assert error(save(samples), Image.fromarray((samples >> 8).astype("u1"))) < 1


def test_a_small_moon_keeps_the_night_dark():
    night = cells(0, 1000)
    night[100:105, 200:205] = 60000
    assert error(tiff(night), Image.fromarray((night >> 8).astype("u1"))) < 1


def test_a_flat_colour_and_a_dark_drawing_on_transparency_stay_dark():
    assert error(np.full((48, 64, 3), 17 * 257, "u2"), solid((17, 17, 17))) < 1
    drawing = glyph("A", (17, 17, 17))
    assert error(imagecodecs.png_encode(scaled(drawing, 65535)), flattened(drawing, "white")) < 1


def test_copies_are_found_across_every_step_of_the_stretch(db):
    for top in range(4000, 7000, 250):
        assert db.compare(tiff(cells(1, top)), tiff(halved(cells(1, top * 0.96)))).is_copy, top


@pytest.mark.parametrize("gain", [2, 4])
def test_a_longer_exposure_is_not_the_same_at_another_size_either(db, gain):
    field = cells(0, 1000)
    assert db.compare(tiff(halved(field)), tiff(field)).relation == "same"
    assert db.compare(tiff(halved(field) * gain), tiff(field)).relation != "same"


def test_two_exposures_that_look_alike_are_neither_identical_nor_moved():
    field = cells(0, 250)
    longer = np.rint(field * (1023 / 255)).astype("u2")
    assert decode(field).digest != decode(longer).digest
    assert "bits of depth" in loss(tiff(field), tiff(longer))
    export = png(Image.fromarray(field.astype("u1")))
    assert "bits of depth" in loss(export, tiff(field))
    assert loss(tiff(field), export) is None and loss(tiff(field), tiff(field)) is None


BANDS = [(29000, 1500), (31768, 2000), (1000, 200), (65000, 300)]


def banded(seed, bottom, width):
    return cells(seed, width) + np.uint16(bottom)


def levels(image):
    return decode(image).original.coding.stretched_to


def shown(samples, black=0, white=65535):
    return Image.fromarray(np.rint((samples.clip(black, white) - black) / (white - black) * 255).astype("u1"))


NARROW_CARRIERS = CARRIERS | {
    "RGB PNG": lambda samples: imagecodecs.png_encode(np.dstack([samples] * 3)),
    "Pillow": Image.fromarray,
    "HEIC": lambda samples: heic(samples >> 4),
    "AVIF": lambda samples: TWELVE_BITS["AVIF"](samples >> 4),
}


@pytest.mark.parametrize("carrier", NARROW_CARRIERS)
def test_a_narrow_band_is_widened(carrier):
    samples = scaled(ImageOps.autocontrast(GREY), 1400) + 29000
    assert error(NARROW_CARRIERS[carrier](samples), shown(samples, 28672, 30719)) < 2


def test_a_pale_band_is_widened_in_jpeg_xl_and_keeps_its_alpha():
    samples = scaled(ImageOps.autocontrast(GREY), 1400) + 61768
    assert levels(imagecodecs.jpegxl_encode(samples, lossless=True)) == (61440, 63487)
    assert decode(np.dstack([samples, np.full_like(samples, 60000)])).original.opacity is None


@pytest.mark.parametrize(("bottom", "width"), BANDS)
def test_a_narrow_band_finds_its_own_copies_and_no_other(db, bottom, width):
    fields = [banded(seed, bottom, width) for seed in range(6)]
    db.index([Item(str(seed), tiff(field)) for seed, field in enumerate(fields)])
    found = [copies(db, tiff(halved(field))) for field in fields]
    assert [list(each) for each in found] == [[str(seed)] for seed in range(6)]
    assert sum("same" in each.values() for each in found) >= 5
    assert np.ptp(np.asarray(Image.open(io.BytesIO(db.thumbnail("0"))))) > 80


def test_copies_are_found_across_every_step_of_a_band(db):
    widths = [(bottom, width) for bottom in (1500, 12000, 58000) for width in range(2800, 6400, 400)]
    places = [(bottom, 700) for bottom in (*range(100, 900, 100), *range(30000, 30300, 100))]
    steps = 0
    for bottom, width in widths + places:
        pair = tiff(banded(1, bottom, width)), tiff(halved(banded(1, bottom + 100, width * 0.9)))
        steps += levels(pair[0]) != levels(pair[1])
        assert db.compare(*pair).is_copy, (bottom, width)
    assert steps > 10


def test_hot_and_dead_pixels_do_not_set_the_levels():
    clean, random = banded(0, 29000, 1200), np.random.default_rng(0)
    specked = clean.copy()
    specked.flat[random.integers(0, clean.size, 20)] = [0, 65535] * 10
    assert levels(specked) == levels(halved(specked)) == levels(clean) != (0, 0)


def test_only_a_faint_band_of_deep_greys_is_widened():
    picture, random = ImageOps.autocontrast(GREY), np.random.default_rng(0)
    page = random.integers(60000, 60200, (384, 512), "u2")
    star = page - 50000
    page[100, 200:230], star[100:103, 200:203] = 20000, 60000
    few_shades = scaled(picture, 12) + 120
    for name, samples in {
        "flat": np.full((48, 64), 30001, "u2"),
        "dithered": random.integers(30000, 30003, (48, 64), "u2"),
        "foggy": scaled(picture, 24 * 257) + 40000,
        "a thin line on paper": page,
        "a star": star,
        "bytes": few_shades * 257,
        "high bytes": few_shades << 8,
        "texture on a colour": scaled(picture, 900)[..., None] + np.array([50000, 9000, 3000], "u2"),
        "texture on a tint": scaled(picture, 900)[..., None] + np.array([30900, 30000, 30000], "u2"),
    }.items():
        for save in (tiff, imagecodecs.png_encode, np.asarray):
            assert error(save(samples), shown(samples)) < 1, name
    signed = scaled(picture, 3500) + 20000
    assert error(tiff(signed.astype("i2")), shown(signed, 0, 32767)) < 1


@pytest.mark.parametrize("save", [tiff, NARROW_CARRIERS["AVIF"]], ids=["exact", "lossy"])
def test_a_warmer_scene_looks_alike_and_is_neither_the_same_nor_moved(db, save):
    field = banded(0, 29000, 1200)
    db.index([Item("field", save(field))])
    assert copies(db, save(halved(field))) == {"field": "same"}
    assert copies(db, save(halved(field) + 4096)) == {"field": "edited"}
    for warmer in (field + 4096, field + 16):
        assert loss(save(field), save(warmer))


def glyph(letter, color="white", side=256):
    mask = Image.new("L", (side, side))
    ImageDraw.Draw(mask).text((side / 2, side / 2), letter, 255, anchor="mm", font_size=0.8 * side)
    image = Image.new("RGB", mask.size, color)
    image.putalpha(mask)
    return image


def icon(seed, color):
    """Shapes, some of them cut out of the others."""
    mask, random = Image.new("L", (768, 768)), Random(seed)
    for number in range(9):
        place = (
            random.uniform(200, 570),
            random.uniform(200, 570),
            random.uniform(60, 190 if number < 6 else 90),
        )
        ImageDraw.Draw(mask).regular_polygon(
            place, random.randint(3, 7), random.uniform(0, 90), 255 * (number < 6)
        )
    image = Image.new("RGB", (256, 256), color)
    image.putalpha(mask.reduce(3))
    return image


def flattened(image, ground):
    return Image.alpha_composite(Image.new("RGBA", image.size, ground), image).convert("RGB")


def test_a_letter_is_no_copy_of_another_with_some_of_its_curves(db):
    letters = "BCDGOPRSZ23578"
    db.index([Item(letter, png(glyph(letter))) for letter in letters])
    for letter in letters:
        assert list(copies(db, png(ImageOps.scale(glyph(letter), 0.5)))) == [letter]


@pytest.mark.parametrize("color", ["white", "#f0f0f0", "#fff8e8"])
def test_a_pale_glyph_finds_its_own_copies_and_no_other(db, color):
    db.index([Item(str(seed), png(icon(seed, color))) for seed in range(8)])
    for seed in range(8):
        image = icon(seed, color)
        assert error(db.thumbnail(str(seed)), flattened(image, "black")) < 2
        assert copies(db, encoded(image, "WEBP", lossless=True)) == {str(seed): "same"}
        for copy in (ImageOps.scale(image, 0.5), flattened(image, "black"), flattened(image, "#202838")):
            assert list(copies(db, png(copy))) == [str(seed)]
        assert "same" not in copies(db, png(icon(seed, "black"))).values()
    assert copies(db, png(solid("white", (256, 256)))) == {}


@pytest.mark.parametrize(
    ("mode", "format"), [("LA", "PNG"), ("RGBA", "TIFF"), ("RGBA", "GIF"), ("RGBA", "AVIF")]
)
def test_a_white_glyph_shows_in_each_format(mode, format):
    file, expected = encoded(glyph("R").convert(mode), format), flattened(glyph("R"), "black")
    assert error(file, expected) < 4 and error(decode_to_show(file, "it", 100), expected) < 4


def test_what_shows_on_white_stays_on_white():
    dotted, shadow = glyph("R"), glyph("R", "black")
    ImageDraw.Draw(dotted).ellipse((10, 10, 18, 18), "red")
    shadow.putalpha(shadow.getchannel("A").point(lambda level: level // 12))
    for image in (dotted, shadow, glyph("R", "yellow"), glyph("R", "#d0d0d0"), Image.new("RGBA", (64, 48))):
        assert error(png(image), flattened(image, "white")) < 1


@pytest.mark.parametrize("stored_is_transparent", [True, False])
def test_a_pale_glyph_and_its_jpeg_on_white_are_copies(db, stored_is_transparent):
    icons = [icon(seed, "#eeeeee") for seed in range(4)]
    pairs = [(png(each), encoded(flattened(each, "white"), quality=90)) for each in icons]
    pairs = pairs if stored_is_transparent else [pair[::-1] for pair in pairs]
    db.index([Item(str(n), stored) for n, (stored, _) in enumerate(pairs)])
    for n, (_, query) in enumerate(pairs):
        assert next(iter(copies(db, query).items())) == (str(n), "edited")


def test_glyphs_on_either_side_of_pale_are_copies(db):
    files = [png(glyph("R", (shade,) * 3)) for shade in (226, 230)]
    assert [decode(file).pixels[0, 0, 0] for file in files] == [255, 0]
    assert db.compare(*files).is_copy and db.compare(*files[::-1]).is_copy


def test_a_sharp_white_glyph_does_not_go_for_a_soft_one():
    sharp, soft = glyph("R"), glyph("R")
    soft.putalpha(soft.getchannel("A").filter(ImageFilter.GaussianBlur(0.8)))
    soft = png(ImageOps.scale(soft, 0.9))
    assert loss(png(sharp), soft) is None
    assert "finer detail" in loss(soft, png(sharp))
    assert "transparency" in loss(png(flattened(sharp, "black")), png(sharp))
