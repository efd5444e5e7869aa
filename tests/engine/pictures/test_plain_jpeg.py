"""The short way through a plain JPEG gives what the long one does, or nothing."""

from dataclasses import asdict
from random import Random

import numpy as np
import pytest
from PIL import ExifTags, Image

from palettedb.pictures.decoding import OpenFile
from palettedb.pictures.plain_jpeg import plain_picture
from pictures import encoded, photo

PHOTO = photo("coffee")
PLAIN = {
    "usual": encoded(PHOTO),
    "grey": encoded(PHOTO.convert("L"), quality=40),
    "full chroma": encoded(PHOTO, subsampling=0, quality=98, optimize=True),
    "commented": encoded(PHOTO, comment=b"\xff\xd9"),
    "own steps": encoded(PHOTO, qtables=[list(range(1, 65))]),
    "tiny": encoded(PHOTO.resize((3, 1))),
    "thin": encoded(PHOTO.resize((9000, 7))),
    "at the limit": encoded(PHOTO.resize((800, 500))),
}
TURNED = Image.Exif()
TURNED[ExifTags.Base.Orientation] = 6
OTHERS = {
    "past the limit": encoded(PHOTO.resize((801, 500))),
    "turned": encoded(PHOTO, exif=TURNED),
    "with a profile": encoded(PHOTO, icc_profile=b"profile"),
    "progressive": encoded(PHOTO, progressive=True),
    "inks": encoded(PHOTO.convert("CMYK")),
    "two views": encoded(PHOTO, "MPO", save_all=True, append_images=[PHOTO]),
    "without its end": PLAIN["usual"][:-2],
    "cut and mended": PLAIN["usual"][:4000] + b"\xff\xd9",
    "cut before its pixels": PLAIN["tiny"][: PLAIN["tiny"].index(b"\xff\xda") + 12] + b"\xff\xd9",
    "only a header": PLAIN["usual"][:200] + b"\xff\xd9",
}


def assert_as_the_long_way(picture, data):
    file = OpenFile(data, "it")
    np.testing.assert_equal(asdict(picture), asdict(file.picture(file.decoder, b"digest")))


@pytest.mark.parametrize("name", PLAIN)
def test_a_plain_file_gives_the_same_picture_either_way(name):
    assert_as_the_long_way(plain_picture(PLAIN[name], b"digest"), PLAIN[name])


@pytest.mark.parametrize("name", OTHERS)
def test_any_other_file_takes_the_long_way(name):
    assert plain_picture(OTHERS[name], b"digest") is None


def test_a_spoilt_file_gives_the_same_picture_or_takes_the_long_way():
    random, taken = Random(0), 0
    whole = encoded(PHOTO.resize((48, 40)))
    for at in list(range(len(whole))) * 2:
        data = whole[:at] + random.randbytes(1) + whole[at + 1 :]
        if picture := plain_picture(data, b"digest"):
            assert_as_the_long_way(picture, data)
            taken += 1
    assert 0 < taken < 2 * len(whole)
