import gc
import io
import os
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageDraw

import profiles
from decoded import GREY, PICTURE, error, refusal
from palettedb import Item, PictureError
from palettedb.pictures.decoding import decode
from palettedb_core import limits
from pictures import encoded, solid, synthetic

pillow_heif.register_heif_opener()
FILES = {format: encoded(PICTURE, format) for format in ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "TIFF", "BMP")}
FILES["HEIC"] = encoded(PICTURE, "HEIF", quality=60)
FILES["JPEG XL"] = imagecodecs.jpegxl_encode(np.asarray(PICTURE), distance=1)
STORED_AS = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"}
STORED_AS |= {6: "ROTATE_90", 7: "TRANSVERSE", 8: "ROTATE_270"}


@pytest.mark.parametrize("format", FILES)
def test_each_format_is_known_by_its_content(tmp_path, format):
    (tmp_path / "picture.txt").write_bytes(FILES[format])
    assert error(tmp_path / "picture.txt") < 2.5


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
def test_each_orientation_is_made_upright(format):
    for orientation, stored_as in STORED_AS.items():
        exif = Image.Exif()
        exif[0x0112] = orientation
        file = encoded(PICTURE.transpose(Image.Transpose[stored_as]), format, exif=exif)
        assert error(file) < 2.5 and error(Image.open(io.BytesIO(file))) < 2.5
        assert (decode(file).width, decode(file).height) == PICTURE.size


def test_a_heic_that_states_its_turn_twice_is_turned_once():
    exif = Image.Exif()
    exif[0x0112] = 6
    file = encoded(PICTURE.transpose(Image.Transpose.ROTATE_90), "HEIF", quality=60, exif=exif.tobytes())
    exif.load(pillow_heif.open_heif(file).info["exif"])
    assert b"irot" in file and exif[0x0112] == 6
    assert error(file) < 2.5


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "HEIF"])
def test_a_wide_gamut_picture_has_the_colours_of_its_srgb_conversion(format):
    wide = Image.fromarray(profiles.in_wide_gamut(PICTURE))
    file = encoded(wide, format, icc_profile=profiles.WIDE_GAMUT, quality=95 if format != "TIFF" else None)
    assert error(file) < 2.5 < error(wide) / 2


def test_a_gamut_stated_only_by_nclx_is_converted():
    wide = encoded(Image.fromarray(profiles.in_display_p3(PICTURE)), "AVIF", quality=95)
    assert error(profiles.with_nclx(wide, 12, 13)) < 2.5 < error(wide) / 2
    heic, avif = (profiles.with_nclx(FILES[format], 9, 13) for format in ("HEIC", "AVIF"))
    assert error(heic, Image.fromarray(decode(avif).pixels)) < 4 < error(heic) / 2


@pytest.mark.parametrize(
    ("primaries", "transfer", "signal", "level"),
    [
        (9, 16, 0.58, 255),  # BT.2408 gives the signals of white and of 18% grey for PQ
        (9, 16, 0.38, 101),  # (26 of 203 nits)
        (9, 18, 0.75, 255),  # and for HLG
        (9, 18, 0.38, 101),
        (1, 8, 0.2, 124),
        (2, 2, 0.4, 102),
        (200, 200, 0.4, 102),
    ],
)
def test_the_curve_that_nclx_states_is_undone(primaries, transfer, signal, level):
    file = encoded(solid((round(255 * signal),) * 3), "AVIF", quality=100)
    assert error(profiles.with_nclx(file, primaries, transfer), solid((level,) * 3)) <= 2


def test_grey_and_cmyk_profiles_are_applied():
    linear = Image.fromarray(profiles.in_linear_grey(GREY))
    assert error(encoded(linear, "PNG", icc_profile=profiles.LINEAR_GREY), GREY) < 1 < error(linear, GREY)
    cyan = Image.new("CMYK", (64, 48), (255, 0, 0, 0))
    assert error(encoded(cyan, icc_profile=profiles.GREY_INKS), solid((119, 119, 119))) < 3
    assert error(encoded(cyan), solid("cyan")) < 1


@pytest.mark.parametrize(
    "options",
    [
        {"icc_profile": b"nonsense"},
        {"icc_profile": profiles.GREY_INKS},
        {"exif": b"Exif\0\0II*\0\xff\xff\xff\x7f"},
    ],
)
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_a_bad_tag_does_not_spoil_good_pixels(options):
    assert error(encoded(PICTURE, **options)) < 2.5


@pytest.mark.parametrize(
    ("mode", "format"), [("RGBA", "PNG"), ("LA", "PNG"), ("RGBA", "GIF"), ("RGBA", "WEBP"), ("RGBA", "TIFF")]
)
def test_transparency_is_laid_on_white(mode, format):
    mask = Image.new("L", PICTURE.size)
    ImageDraw.Draw(mask).ellipse((10, 10, 110, 80), 255)
    cut_out = PICTURE.convert(mode[:-1])
    on_white = Image.composite(cut_out, Image.new(cut_out.mode, mask.size, "white"), mask)
    cut_out.putalpha(mask)
    assert error(encoded(cut_out, format), on_white) < 3


def test_deep_samples_are_scaled():
    samples = np.asarray(GREY)
    assert error(encoded(Image.fromarray(samples.astype("u2") * 257), "PNG"), GREY) < 1
    assert error(encoded(Image.fromarray(samples.astype("f4") / 255), "TIFF"), GREY) < 1
    for array in (samples, samples / 255, samples.astype(float), samples.astype(int), samples[..., None]):
        assert error(array, GREY) < 1
    assert error(np.asarray(PICTURE)[:, ::-1], PICTURE.transpose(Image.Transpose.FLIP_LEFT_RIGHT)) == 0


def test_an_animation_gives_its_first_frame():
    for format in ("GIF", "WEBP", "PNG"):
        assert error(encoded(PICTURE, format, save_all=True, append_images=[synthetic(2)])) < 2.5


def test_every_kind_of_argument_gives_the_same_pixels(tmp_path):
    path, read_before = tmp_path / "a.png", io.BytesIO(FILES["PNG"])
    path.write_bytes(read_before.read())
    for image in (path, str(path), read_before, memoryview(FILES["PNG"]), PICTURE, np.asarray(PICTURE)):
        assert (decode(image).original.shrunk == np.asarray(PICTURE)).all()


@pytest.mark.parametrize(
    ("size", "shrunk"),
    [((1, 1), (1, 1)), ((1, 5000), (1, 160)), ((2001, 1503), (160, 120)), ((161, 80), (160, 80))],
)
def test_a_picture_is_shrunk_and_never_enlarged(size, shrunk):
    for format in ("JPEG", "BMP"):
        picture = decode(encoded(solid((0, 0, 254), size), format))
        assert (picture.pixels.shape[1::-1], (picture.width, picture.height)) == (shrunk, size)
        assert np.abs(picture.pixels - np.array([0, 0, 254])).max() <= 1


def test_a_picture_shrunk_in_bands_looks_the_same():
    assert error(PICTURE.resize((2403, 1801))) < 1


@pytest.mark.parametrize(
    ("image", "reason", "cause"),
    [
        (b"", "empty", "empty file"),
        (b"<html>404</html>", "not_a_picture", "supported formats"),
        (b"%PDF-1.7", "unsupported_format", "PDF"),
        *((encoded(PICTURE, each), "unsupported_format", each) for each in ("TGA", "PCX", "SGI")),
        (b'<?xml version="1.0"?><svg/>', "unsupported_format", "SVG"),
        (encoded(PICTURE, "EPS"), "unsupported_format", "PostScript"),
        (encoded(PICTURE, "TIFF", tiffinfo={50706: b"\1\4\0\0"}), "unsupported_format", "camera RAW"),
        ("no/such.jpg", "unreadable", "'no/such.jpg' cannot be read"),
        (Path(__file__).parent, "unreadable", "a folder"),
        (io.StringIO("text"), "unreadable", "'rb'"),
        (None, "not_a_picture", "NoneType"),
        (np.zeros((3, 50, 50)), "not_a_picture", "shape (3, 50, 50)"),
        (np.linspace(0, 1, 512)[None], "not_a_picture", "embedding"),
        (np.ones((512, 1), "u1"), "not_a_picture", "embedding"),
        (np.random.default_rng(0).normal(0, 0.04, (8, 512)), "not_a_picture", "embeddings"),
        (np.zeros((0, 5)), "empty", "no pixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(image, reason, cause):
    refused = refusal(image)
    assert refused.reason == reason and cause in refused.message


def test_a_damaged_member_of_an_archive_fails_alone(db):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for format in ("PNG", "JPEG"):
            archive.writestr(format, FILES[format])
    with zipfile.ZipFile(io.BytesIO(file.getvalue().replace(b"IDAT", b"TADI"))) as archive:
        report = db.index(Item(name, archive.open(name)) for name in archive.namelist())
    assert (report.indexed, [failure.reason for failure in report.failed]) == (1, ["unreadable"])
    assert "'PNG'" in report.failed[0].message and "CRC" in report.failed[0].message


def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    assert "pipe" in refusal(tmp_path / "pipe.jpg").message


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_half_a_file_fails_alone(db):
    halves = [Item(format, file[: len(file) // 2]) for format, file in FILES.items()]
    report = db.index([*halves, Item("whole", FILES["JPEG"])])
    assert [(failure.id, failure.reason) for failure in report.failed] == [
        (each, "damaged") for each in FILES
    ]
    assert all(repr(failure.id) in failure.message for failure in report.failed)
    assert list(db.ids()) == ["whole"]


@settings(max_examples=150)
@given(st.sampled_from(sorted(FILES)), st.dictionaries(st.integers(4, 400), st.integers(0, 255), min_size=1))
@pytest.mark.filterwarnings("ignore")
def test_a_spoilt_file_gives_a_picture_or_a_picture_error(format, changes):
    file = bytearray(FILES[format])
    for at, value in changes.items():
        file[at % len(file)] = value
    try:
        pixels = decode(file).pixels
    except PictureError as refused:
        assert refused.message.startswith("the picture ") and refused.message.isprintable()
    else:
        assert pixels.dtype == np.uint8 and pixels.shape[2] == 3 and 1 <= max(pixels.shape[:2]) <= 160


def _png_stating(width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + FILES["PNG"][24:29]
    return FILES["PNG"][:12] + header + struct.pack(">I", zlib.crc32(header)) + FILES["PNG"][33:]


def _grey_jpeg(width, height):
    """A whole colour JPEG of any size, made without holding its pixels: each 16 x 16 has the same code."""
    tile = encoded(solid((128, 128, 128), (16, 16)))
    size, scan = tile.index(b"\xff\xc0") + 5, tile.index(b"\xff\xda") + 14
    head = tile[:size] + struct.pack(">HH", height, width) + tile[size + 4 : scan]
    return head + tile[scan:-2] * min(width * height // 256, 10**6) + tile[-2:]


CAPPED = """
import resource, sys
from palettedb import PictureError
from palettedb.pictures.decoding import decode
resource.setrlimit(resource.RLIMIT_DATA, (300 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for path in sys.argv[1:]:
    try:
        picture = decode(path)
        print(picture.width, picture.height, picture.pixels.mean())
    except PictureError as error:
        print(error.reason, "limit" in error.message)
"""


def test_limits_hold_under_a_cap_on_memory_and_time(tmp_path):
    files = {
        "phone.jpg": _grey_jpeg(16320, 12240),  # 200 megapixels
        "huge.jpg": _grey_jpeg(64000, 64000),
        "huge.png": _png_stating(17000, 17000),
        "thin.png": _png_stating(1, 200_000_000),
        "huge.gif": FILES["GIF"][:6] + struct.pack("<HH", 60000, 60000) + FILES["GIF"][10:],
        "huge.bmp": FILES["BMP"][:18] + struct.pack("<ii", 60000, 60000) + FILES["BMP"][26:],
        "long.jpg": FILES["JPEG"],
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    os.truncate(tmp_path / "long.jpg", limits.FILE_BYTES + 1)
    command = [sys.executable, "-c", CAPPED, *files, "/dev/zero"]
    output = subprocess.check_output(
        command, cwd=tmp_path, text=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    )
    assert output.splitlines() == ["16320 12240 128.0", *["too_large True"] * 6, "unreadable False"]


def test_a_profile_that_is_ignored_is_logged(caplog):
    decode(encoded(PICTURE, icc_profile=b"no profile at all"))
    assert "Ignoring a colour profile" in caplog.text


def test_a_profile_that_is_srgb_changes_no_pixel():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert (decode(encoded(PICTURE, "PNG", icc_profile=srgb)).original.shrunk == np.asarray(PICTURE)).all()


def test_the_opacity_of_a_picture_shrunk_in_bands_is_that_of_the_whole():
    image = PICTURE.resize((2000, 1500))
    image.putalpha(alpha := image.getchannel("G"))
    assert (decode(image).original.opacity == alpha.resize((160, 120), Image.Resampling.BILINEAR)).all()


@pytest.mark.parametrize("format", FILES)
def test_a_files_bytes_are_let_go_without_the_garbage_collector(format):
    file = bytes(FILES[format])
    gc.collect()
    gc.disable()
    try:
        before = sys.getrefcount(file)
        decode(file)
        assert sys.getrefcount(file) == before
    finally:
        gc.enable()


def test_a_query_sees_the_pixels_of_the_stored_thumbnail_which_holds_no_comment():
    file = encoded(PICTURE, "JPEG", comment=b"private words")
    asked, stored = decode(file), decode(file)
    assert b"private words" in file and b"private words" not in stored.thumbnail
    assert np.array_equal(asked.pixels, stored.pixels)
    assert np.array_equal(asked.pixels, Image.open(io.BytesIO(stored.thumbnail)))
