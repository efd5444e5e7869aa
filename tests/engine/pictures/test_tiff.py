import io
import logging

import numpy as np
import pytest
import tifffile
from PIL import Image

from decoded import GREY, PICTURE, error, refusal
from palettedb.pictures.decoding import decode
from palettedb.pictures.formats import format_of
from palettedb.pictures.samples import image_of_bytes
from pictures import encoded, synthetic

RGB, LEVELS = np.asarray(PICTURE), np.asarray(GREY)
PREVIEW = np.asarray(synthetic(2).resize((32, 24)))
SENSOR = LEVELS.astype("u2") * 16
MAKE = (271, "s", 0, "NIKON", True)


def tiff(*pages, **options):
    """Each page is its samples and its options."""
    with tifffile.TiffWriter(file := io.BytesIO(), **options) as writer:
        for samples, settings in pages:
            writer.write(samples, metadata=None, **settings)
    return file.getvalue()


def deep(samples, dtype, white):
    return (samples / 255 * white).astype(dtype)


@pytest.mark.parametrize("layout", ["grey", "white is zero", "contig", "separate"])
@pytest.mark.parametrize(
    ("dtype", "bits", "white"),
    [
        ("u1", 8, 255),
        ("u2", 16, 65535),
        ("u4", 32, 2**32 - 1),
        ("u4", 32, 255),
        ("u8", 64, 2**63 * 1.999),
        ("i2", 16, 32767),
        ("f2", 16, 1),
        ("f4", 32, 1),
        ("f4", 32, 255),
        ("f8", 64, 1),
        *(("u2", bits, 2**bits - 1) for bits in (10, 12, 14)),
    ],
)
def test_each_depth_and_layout_is_read(layout, dtype, bits, white):
    samples, options, expected = {
        "grey": (LEVELS, {}, GREY),
        "white is zero": (255 - LEVELS, {"photometric": "miniswhite"}, GREY),
        "contig": (RGB, {"photometric": "rgb"}, PICTURE),
        "separate": (np.moveaxis(RGB, 2, 0), {"photometric": "rgb", "planarconfig": "separate"}, PICTURE),
    }[layout]
    page = deep(samples, dtype, white), options | ({"bitspersample": bits} if bits % 8 else {})
    assert error(tiff(page), expected) < 1.5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("compression", [None, "lzw", "zstd", "jpeg", "webp", "jpegxl", "jpeg2000"])
def test_bigtiff_is_read_in_each_order_and_compression(byteorder, compression):
    file = tiff((RGB, {"compression": compression, "tile": (64, 64)}), bigtiff=True, byteorder=byteorder)
    assert error(file) < 2.5


@pytest.mark.parametrize(
    ("orientation", "stored"), [(2, RGB[:, ::-1]), (3, RGB[::-1, ::-1]), (6, np.rot90(RGB))], ids="236"
)
def test_a_big_endian_bigtiff_with_jpeg_is_turned_upright(orientation, stored):
    page = stored, {"compression": "jpeg", "extratags": [(274, "H", 1, orientation, True)]}
    assert error(tiff(page, bigtiff=True, byteorder=">")) < 2.5


def test_a_big_endian_bigtiff_with_a_jpeg_for_each_plane_is_read():
    planes = np.moveaxis(np.asarray(PICTURE.convert("YCbCr")), 2, 0)
    page = planes, {"compression": "jpeg", "photometric": "ycbcr", "planarconfig": "separate"}
    assert error(tiff(page, bigtiff=True, byteorder=">")) < 2.5


@pytest.mark.parametrize(
    ("shape", "mode"), [((), "L"), ((1,), "L"), ((2,), "LA"), ((3,), "RGB"), ((4,), "RGBA"), ((5,), "RGBA")]
)
def test_an_image_has_the_channels_that_its_decoder_gave(shape, mode):
    samples = np.random.default_rng(0).integers(0, 256, (5, 7, *shape), np.uint8)
    image = image_of_bytes(samples, "RGB", "A")
    assert image.mode == mode
    assert np.array_equal(np.atleast_3d(np.asarray(image)), np.atleast_3d(samples)[..., :4])


def test_what_tifffile_logs_is_dropped_for_our_files_alone(caplog):
    spoilt = b"II*\0" + (10**6).to_bytes(4, "little") + bytes(100)
    assert refusal(spoilt).reason == "damaged" and not caplog.records
    tifffile.TiffFile(io.BytesIO(spoilt)).close()
    assert {record.name for record in caplog.records} == {"tifffile"}
    assert not logging.getLogger("tifffile").handlers


@pytest.mark.parametrize("mode", ["1", "P", "CMYK", "YCbCr", "LAB"])
def test_each_kind_of_colour_is_read(mode):
    image = PICTURE.convert(mode)
    assert error(encoded(image, "TIFF"), image.convert("RGB")) < 2.5


def test_a_deep_palette_is_read():
    colormap = np.tile(np.arange(65536, dtype="u2")[::-1], (3, 1))
    assert error(tiff((deep(255 - LEVELS, "u2", 65535), {"colormap": colormap})), GREY) < 1


@pytest.mark.parametrize(("alpha", "level"), [("unassalpha", 178), ("assocalpha", 227), ("unspecified", 100)])
def test_a_deep_extra_channel_means_what_it_says(alpha, level):
    samples = deep(np.full((12, 16, 4), (100, 100, 100, 128)), "u2", 65535)
    file = tiff((samples, {"photometric": "rgb", "extrasamples": [alpha]}))
    assert error(file, Image.new("L", (16, 12), level)) <= 1


def test_a_deep_page_is_turned_upright():
    stored = deep(np.rot90(RGB), "u2", 65535)
    assert error(tiff((stored, {"extratags": [(274, "H", 1, 6, True)]}))) < 1


def test_measurements_span_black_to_white_without_their_gaps():
    heights = LEVELS.astype("f4") * 3 - 400
    heights[0, :3] = -400, 365, -9999
    assert error(tiff((heights, {"extratags": [(42113, "s", 0, "-9999", True)]})), GREY) < 1


def test_highlights_beyond_white_do_not_darken_the_rest():
    light = deep(RGB, "f4", 1)
    light[0, 0] = 9
    assert error(tiff((light, {"photometric": "rgb"}))) < 1


@pytest.mark.parametrize(
    ("pages", "has_more_frames"),
    [
        ([(RGB, {})], False),
        ([(RGB, {}), (PREVIEW, {})], True),
        ([(RGB, {}), (PREVIEW, {"subfiletype": 1})], False),
        ([(PREVIEW, {"subfiletype": 1, "extratags": [MAKE]}), (RGB, {})], False),
        ([(RGB, {"subifds": 1, "extratags": [MAKE]}), (PREVIEW, {"subfiletype": 1})], False),
        ([(PREVIEW, {"subfiletype": 1, "subifds": 1}), (RGB, {})], False),
        ([(RGB, {}), (PREVIEW, {"subfiletype": 1}), (RGB[::-1], {})], True),
    ],
)
def test_a_preview_is_neither_the_picture_nor_another_page(pages, has_more_frames):
    file = tiff(*pages)
    assert error(file) == 0 and decode(file).original.has_more_frames == has_more_frames
    assert {format_of(file[:length]) for length in range(8, len(file), 499)} == {"TIFF"}


def with_compression(file, code):
    with tifffile.TiffFile(file := io.BytesIO(file)) as opened:
        opened.pages[0].tags["Compression"].overwrite(code)
    return file.getvalue()


RAW_FILES = {
    "sensor under a marked preview": tiff(
        (PREVIEW, {"subfiletype": 1, "subifds": 1, "extratags": [MAKE]}), (SENSOR, {})
    ),
    "sensor under an unmarked preview": tiff((PREVIEW, {"subifds": 1}), (SENSOR, {"photometric": "cfa"})),
    "sensor after a preview": tiff((PREVIEW, {}), (SENSOR, {"photometric": "cfa"})),
    "sensor first": tiff((SENSOR, {"photometric": "cfa"}), (PREVIEW, {})),
    "a maker's compression": with_compression(tiff((SENSOR, {})), 65535),
    "sensor where no page points": tiff((PREVIEW, {"extratags": [MAKE]})) + bytes(2**21),
}


@pytest.mark.parametrize("kind", RAW_FILES)
def test_a_raw_files_preview_is_never_the_picture(kind):
    refused = refusal(RAW_FILES[kind])
    assert refused.reason == "unsupported_format" and "camera RAW" in refused.message


def test_a_kind_that_is_not_read_is_unsupported_and_a_cut_file_is_damaged():
    for code in (9, 34661, 40000):
        assert refusal(with_compression(tiff((LEVELS, {})), code)).reason == "unsupported_format"
    assert refusal(tiff((LEVELS.astype("c8"), {}))).reason == "unsupported_format"
    for samples in (RGB, SENSOR):
        for compression in (None, "zlib", "lzw"):
            file = tiff((samples, {"compression": compression}))
            assert refusal(file[: len(file) // 2]).reason == "damaged"
