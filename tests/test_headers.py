import pytest
from PIL import ExifTags, Image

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
