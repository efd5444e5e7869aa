"""A query picture as the database sees it, at a size to look at and to cut a part from."""

import io
import math

from PIL import Image

from palettedb.pictures.showing import as_jpeg, shown
from palettedb_core.results import Box
from palettedb_server.http.bodies import Upload

_SIDE = 1600


def preview(file: Upload, name: str) -> bytes:
    """A JPEG, which a browser can show whatever the file's format."""
    return as_jpeg(_upright(file, name))


def part(file: Upload, box: Box) -> bytes:
    image = _upright(file, "the picture")
    edges = (
        math.floor(box.left * image.width),
        math.floor(box.top * image.height),
        math.ceil(box.right * image.width),
        math.ceil(box.bottom * image.height),
    )
    image.crop(edges).save(cut := io.BytesIO(), "BMP")
    return cut.getvalue()


def _upright(file: Upload, name: str) -> Image.Image:
    return shown(file, name, _SIDE)
