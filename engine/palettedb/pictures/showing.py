"""One image of any file, for the calls that take a single picture."""

from typing import IO

from PIL import Image

from palettedb import forks
from palettedb.pictures.decoding import decode_to_show
from palettedb.pictures.formats import require_library
from palettedb.pictures.isolation import isolated
from palettedb_core.inputs import LongFile, reading, take_file
from palettedb_core.signatures import PDF


def shown(file: bytes | IO[bytes] | LongFile, name: str, side: int) -> Image.Image:
    """A picture, a PDF's first page or a video's opening, with its longer side at most `side`."""
    if not isinstance(taken := take_file(file, name), LongFile):
        return decode_to_show(taken or b"", name, side)
    taken.title = name
    with taken, reading(name):
        require_library(taken.kind)
        with forks.postponed():
            if taken.kind == PDF:
                from palettedb.pictures.pdf.rendering import first_page as draw
            else:
                from palettedb.pictures.video.poster import poster as draw
        (pixels,) = isolated(draw, taken, side)
    return Image.fromarray(pixels)
