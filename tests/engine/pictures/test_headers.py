import struct

import imagecodecs
import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin

from palettedb.pictures.decoding import decode, decode_whole
from palettedb.pictures.headers import Capture, capture_of
from pictures import encoded, synthetic

PICTURE = synthetic(1)


def camera_exif(taken="2024:05:17 14:03:59"):
    exif = Image.Exif()
    exif[ExifTags.Base.Make], exif[ExifTags.Base.Model] = "Canon ", "EOS R6\0\0"
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: taken}
    return exif.tobytes()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
def test_a_file_tells_its_date_and_camera(format):
    file, stripped = encoded(PICTURE, format, exif=camera_exif()), encoded(PICTURE, format)
    assert capture_of(file) == Capture("2024-05-17T14:03:59", "Canon", "EOS R6")
    assert capture_of(stripped) == capture_of(b"text") == Capture()
    original = decode(file).original
    assert (original.format.upper(), original.file_size) == (format, len(file))
    assert original.has_camera_exif and not decode(stripped).original.has_camera_exif


def test_a_clock_that_was_never_set_gives_no_date():
    assert capture_of(encoded(PICTURE, exif=camera_exif("0000:00:00 00:00:00"))) == Capture(
        "", "Canon", "EOS R6"
    )


ORIGINAL, DIGITIZED, CHANGED = 36867, 36868, 306
MAY, JUNE = "2024:05:17 14:03:59", "2024:06:01 08:00:00"


def exif_of(first_page, details=None):
    exif = Image.Exif()
    exif.update(first_page | ({ExifTags.IFD.Exif: details} if details else {}))
    return exif.tobytes()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
@pytest.mark.parametrize(
    ("first_page", "details"),
    [
        ({CHANGED: MAY}, {}),
        ({CHANGED: MAY}, {ORIGINAL: "0000:00:00 00:00:00", DIGITIZED: "    :  :     :  :  "}),
        ({CHANGED: MAY}, {ORIGINAL: "1970:01:01 00:00:00"}),
        ({CHANGED: JUNE}, {ORIGINAL: MAY, DIGITIZED: JUNE}),
        ({CHANGED: JUNE}, {ORIGINAL: "", DIGITIZED: MAY}),
        ({CHANGED: JUNE, ORIGINAL: MAY}, {}),
    ],
)
def test_the_date_is_from_the_surest_tag_that_has_one(format, first_page, details):
    file = encoded(PICTURE.resize((32, 24)), format, exif=exif_of(first_page, details))
    assert capture_of(file).taken == "2024-05-17T14:03:59"


def test_a_date_alone_is_not_the_cameras_exif():
    assert not decode(encoded(PICTURE, exif=exif_of({CHANGED: MAY}))).original.has_camera_exif


def with_xmp(format, packet):
    """With the date of a later edit in its EXIF, where the format's writer takes that."""
    if format == "JPEG XL":
        boxed = imagecodecs.jpegxl_encode(np.asarray(PICTURE), usecontainer=True, effort=1)
        return bytes(boxed) + struct.pack(">I4s", 8 + len(packet), b"xml ") + packet
    if format == "TIFF":
        return encoded(PICTURE, format, tiffinfo={700: packet, CHANGED: JUNE})
    (notes := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", packet.decode())
    return encoded(PICTURE, format, xmp=packet, pnginfo=notes, exif=exif_of({CHANGED: JUNE}))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "JPEG XL"])
def test_a_date_in_xmp_comes_before_that_of_an_edit(format):
    packet = b'<a xmp:CreateDate="2024-06-02T10:00:00" photoshop:DateCreated="2024-05-17T14:03:59.20+02:00"/>'
    assert capture_of(with_xmp(format, packet)).taken == "2024-05-17T14:03:59"


@pytest.mark.parametrize(
    ("packet", "taken"),
    [
        (b"<exif:DateTimeOriginal>2024-05-17T14:03Z</exif:DateTimeOriginal>", "2024-05-17T14:03:00"),
        (b"<a xmp:CreateDate='1956-05-17'/>", "1956-05-17"),
        (b'<a xmp:CreateDate="2024-13-01" xmp:ModifyDate="2024-07-01"/>', "2024-06-01T08:00:00"),
    ],
)
def test_each_form_of_an_xmp_date_is_read(packet, taken):
    assert capture_of(with_xmp("JPEG", packet)).taken == taken


def test_a_date_in_iptc_is_read():
    notes = b"\x1c\2\x37\0\x0820240517\x1c\2\x3c\0\x0b140359+0200"
    segment = b"Photoshop 3.0\x008BIM\4\4\0\0" + len(notes).to_bytes(4) + notes + b"\0"
    file = encoded(PICTURE, extra=b"\xff\xed" + (len(segment) + 2).to_bytes(2) + segment)
    assert capture_of(file).taken == "2024-05-17T14:03:59"


@pytest.mark.parametrize("quality", [10, 25, 75, 92, 100])
def test_a_jpegs_quality_is_estimated(quality):
    assert decode(encoded(PICTURE, quality=quality)).original.jpeg_quality == quality


@pytest.mark.parametrize(
    ("format", "options", "is_lossless"),
    [
        ("JPEG", {}, False),
        ("PNG", {}, True),
        ("GIF", {}, False),
        ("WEBP", {"exif": camera_exif()}, False),
        ("WEBP", {"exif": camera_exif(), "lossless": True}, True),
        ("TIFF", {"compression": "tiff_lzw"}, True),
        ("TIFF", {"compression": "jpeg"}, False),
    ],
)
def test_a_file_tells_whether_it_is_lossless(format, options, is_lossless):
    assert decode(encoded(PICTURE, format, **options)).original.is_lossless == is_lossless


def test_a_file_is_decoded_whole_and_upright():
    large, exif = PICTURE.resize((1200, 900)), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    file = encoded(large.transpose(Image.Transpose.ROTATE_90), "PNG", exif=exif, compress_level=1)
    assert decode_whole(file, "it").tobytes() == large.tobytes()
