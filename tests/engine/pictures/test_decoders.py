import io
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image

import profiles
from decoded import GREY, PICTURE, error, refusal
from palettedb.pictures.decoding import decode
from palettedb.pictures.headers import capture_of
from pictures import encoded, synthetic

pillow_heif.register_heif_opener()
RGB = np.asarray(PICTURE)
LINEAR = profiles.in_linear_grey(PICTURE)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_not_its_pixels(options):
    file = encoded(PICTURE, quality=90, **options)
    whole, unended = decode(file).original, decode(file[:-2]).original
    assert (unended.shrunk == whole.shrunk).all() and unended.is_damaged and not whole.is_damaged
    assert not decode(file + b"a phone's video").original.is_damaged
    for length in [*range(3, len(file) - 40, 37), file.rindex(b"\xff\xda")]:
        assert refusal(file[:length]).reason == "damaged"


def test_a_cut_jpeg_that_was_given_an_end_is_read_and_marked():
    file = encoded(PICTURE)
    assert decode(file[: len(file) // 2] + file[-2:]).original.is_damaged
    assert not decode(encoded(Image.new("L", (64, 48), 128))).original.is_damaged


@pytest.mark.parametrize(
    "file",
    [
        imagecodecs.jpeg8_encode(RGB.astype("u2") * 16, bitspersample=12),
        imagecodecs.jpeg8_encode(RGB, lossless=True),
        imagecodecs.jpegls_encode(RGB),
        encoded(PICTURE, "BMP")[:30] + b"\4" + encoded(PICTURE, "BMP")[31:],
        encoded(PICTURE, "HEIF").replace(b"hvc1", b"vvc1").replace(b"hvcC", b"vvcC"),
    ],
    ids=["12-bit JPEG", "lossless JPEG", "JPEG-LS", "JPEG in BMP", "VVC in HEIF"],
)
def test_a_kind_that_is_not_read_is_not_called_damaged(file):
    assert refusal(file).reason == "unsupported_format"


def chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def png(samples, *notes, at=33):
    file = bytes(imagecodecs.png_encode(np.asarray(samples)))
    return file[:at] + b"".join(notes) + file[at:]


@pytest.mark.parametrize("at", [33, -12])
def test_a_long_or_spoilt_note_does_not_spoil_a_png(at):
    packed = zlib.compress(b" " * 2**21)
    for note in (
        chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + packed),
        chunk(b"zTXt", b"Raw profile type exif\0\0" + packed),
        chunk(b"zTXt", b"Comment\0\0" + packed),
        chunk(b"iCCP", b"large\0\0" + packed),
        chunk(b"tEXt", b"Comment\0text")[:-1] + b"?",
    ):
        assert error(png(PICTURE, note, at=at)) == 0


def test_a_pngs_exif_may_follow_its_pixels():
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "Canon"})
    file = png(np.rot90(RGB).copy(), chunk(b"eXIf", exif.tobytes()[6:]), at=-12)
    assert error(file) == 0 and capture_of(file).make == "Canon"


def gamma(value):
    return chunk(b"gAMA", struct.pack(">I", round(value * 100_000)))


def test_a_pngs_stated_colour_space_is_converted():
    assert error(png(LINEAR, gamma(1))) < 1.5 < error(png(LINEAR))
    assert error(png(LINEAR.astype("u2") * 257, gamma(1))) < 1.5
    assert error(png(profiles.in_linear_grey(GREY), gamma(1)), GREY) < 1
    wide = profiles.in_display_p3(PICTURE)
    points = chunk(b"cHRM", struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000))
    assert error(png(wide, gamma(1 / 2.2), points)) < 1 < error(png(wide))
    assert error(png(wide, chunk(b"cICP", bytes([12, 13, 0, 1])))) < 1


def test_an_opened_image_has_the_colours_that_its_file_states():
    linear, plain = (Image.open(io.BytesIO(file)) for file in (png(LINEAR, gamma(1)), png(LINEAR)))
    assert error(linear) < 1.5 < error(plain)
    assert decode(linear).digest != decode(plain).digest
    wide = Image.fromarray(profiles.in_display_p3(PICTURE))
    wide.info["nclx_profile"] = {"color_primaries": 12, "transfer_characteristics": 13}  # as pillow-heif does
    assert error(wide) < 1


def test_a_png_that_means_srgb_keeps_its_pixels():
    for notes in ([gamma(1 / 2.2)], [gamma(0)], [chunk(b"sRGB", b"\0"), gamma(1)]):
        assert error(png(PICTURE, *notes)) == 0


@pytest.mark.parametrize(
    ("bits", "widths", "shifts"),
    [
        (32, (8, 8, 8), (24, 4, 16)),
        (32, (10, 10, 10), (20, 10, 0)),
        (32, (11, 11, 10), (21, 10, 0)),
        (16, (6, 5, 5), (10, 5, 0)),
    ],
)
def test_a_bmp_may_keep_its_channels_in_any_bits(bits, widths, shifts):
    tops = 2 ** np.array(widths) - 1
    pixels = (np.rint(RGB[::-1] / 255 * tops).astype(int) << shifts).sum(axis=2).astype(f"<u{bits // 8}")
    header = struct.pack("<IiiHHI20x3I", 40, *PICTURE.size, 1, bits, 3, *(tops << shifts))
    assert error(b"BM" + struct.pack("<I4xI", 66 + pixels.nbytes, 66) + header + pixels.tobytes()) < 2


def box(kind, content):
    return struct.pack(">I", 8 + len(content)) + kind + content


def with_aperture(file, *fractions):
    """An AVIF of one item with one more property, which comes before its turn."""
    aperture = box(b"clap", struct.pack(">8i", *fractions))
    grown, links = bytearray(file), file.index(b"ipma") - 4
    count = file[links + 18]
    grown[links + 18] += 1
    grown.insert(links + 19 + count - (b"irot" in file), 0x80 | count + 1)
    grown[links:links] = aperture
    more = len(aperture) + 1
    sizes = [
        (grown.index(kind) - 4, by)
        for kind, by in ((b"meta", more), (b"iprp", more), (b"ipco", more - 1), (b"ipma", 1))
    ]
    for at, by in [*sizes, (grown.index(b"iloc") + 18, more)]:
        struct.pack_into(">I", grown, at, int.from_bytes(grown[at : at + 4]) + by)
    return bytes(grown)


def test_an_avif_is_cropped_and_then_turned():
    exif, part = Image.Exif(), PICTURE.crop((10, 20, 90, 80))
    centre = (100 - PICTURE.width, 2, 100 - PICTURE.height, 2)
    assert error(with_aperture(encoded(PICTURE, "AVIF", quality=90), 80, 1, 60, 1, *centre), part) < 2.5
    exif[0x0112] = 6
    turned = with_aperture(encoded(PICTURE, "AVIF", quality=90, exif=exif), 80, 1, 60, 1, *centre)
    assert error(turned, part.transpose(Image.Transpose.ROTATE_270)) < 2.5


def test_jpeg_xl_is_read_at_each_depth_in_its_stated_colours():
    for options in ({"lossless": True}, {"distance": 1}):
        assert error(imagecodecs.jpegxl_encode(np.asarray(GREY), **options), GREY) < 1.5
        # The encoder states that deep samples are linear.
        assert error(imagecodecs.jpegxl_encode(LINEAR.astype("u2") * 257, **options)) < 2.5
        assert error(imagecodecs.jpegxl_encode(LINEAR.astype("u2") * 16, bitspersample=12, **options)) < 2.5
        assert error(imagecodecs.jpegxl_encode(LINEAR.astype("f4") / 255, **options)) < 2.5
        original = decode(imagecodecs.jpegxl_encode(np.dstack([RGB, 0 * RGB[..., 0]]), **options)).original
        assert original.shrunk.min() == 255 and original.is_lossless == ("lossless" in options)


def test_a_jpeg_packed_as_jpeg_xl_keeps_its_turn_profile_and_camera():
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "Canon"})
    stored = Image.fromarray(np.rot90(profiles.in_wide_gamut(PICTURE)))
    file = imagecodecs.jpegxl_encode_jpeg(
        encoded(stored, quality=95, exif=exif, icc_profile=profiles.WIDE_GAMUT)
    )
    assert error(file) < 2.5 and capture_of(bytes(file)).make == "Canon"
    assert not decode(file).original.is_lossless


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "AVIF", "TIFF", "HEIF", "JPEG XL"])
def test_more_frames_are_noticed_and_the_first_is_read(format):
    if format == "JPEG XL":
        one, two = (imagecodecs.jpegxl_encode(each) for each in (RGB, np.stack([RGB, synthetic(2)])))
    else:
        one, two = (
            encoded(PICTURE, format, save_all=True, append_images=more) for more in ([], [synthetic(2)])
        )
    assert decode(two).original.has_more_frames and not decode(one).original.has_more_frames
    assert error(two) < 2.5


def test_a_phones_extra_pictures_are_not_frames_but_a_stereo_pair_is():
    file = encoded(PICTURE, "MPO", save_all=True, append_images=[GREY])
    assert error(file) < 2.5 and not decode(file).original.has_more_frames
    assert not decode(encoded(PICTURE, "HEIF", thumbnails=[64])).original.has_more_frames
    stereo, entries = bytearray(file), file.index(struct.pack("<I", 0x030000), file.index(b"MPF\0") + 50)
    for at in (entries, entries + 16):
        struct.pack_into("<I", stereo, at, 0x020002)
    assert decode(stereo).original.has_more_frames
