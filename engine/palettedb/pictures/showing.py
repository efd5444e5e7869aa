"""Any file as images to look at, and for the calls that take a single picture."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import IO

from PIL import Image

from palettedb import forks
from palettedb.pictures.decoding import decode_to_show
from palettedb.pictures.formats import require_library
from palettedb.pictures.isolation import isolated
from palettedb_core.inputs import LongFile, reading, take_file
from palettedb_core.records import Extent
from palettedb_core.signatures import PDF


def shown(file: bytes | IO[bytes] | LongFile, name: str, side: int) -> Image.Image:
    """A picture, a PDF's first page or a video's opening, with its longer side at most `side`."""
    if not isinstance(taken := take_file(file, name), LongFile):
        return decode_to_show(taken or b"", name, side)
    with _renderer(taken, name) as renderer:
        (pixels,) = isolated(renderer.poster, taken, side)
    return Image.fromarray(pixels)


def moments_of(file: LongFile, name: str, side: int, at: Sequence[float]) -> tuple[Extent, list[Image.Image]]:
    """Its length, and what it shows at each of some times or pages. The last stands for any past its end."""
    wanted = sorted(set(at))
    with _renderer(file, name) as renderer:
        *drawn, length = isolated(renderer.moments, file, side, wanted)
    images = dict(zip(wanted, map(Image.fromarray, drawn), strict=True))
    return Extent(pages=length) if file.kind == PDF else Extent(length), [images[each] for each in at]


def as_jpeg(image: Image.Image) -> bytes:
    """One in which print stays sharp."""
    image.save(file := io.BytesIO(), "JPEG", quality=92, subsampling=0)
    return file.getvalue()


@contextmanager
def _renderer(file: LongFile, name: str) -> Iterator[ModuleType]:
    file.title = name
    with file, reading(name):
        require_library(file.kind)
        with forks.postponed():
            if file.kind == PDF:
                from palettedb.pictures.pdf import rendering
            else:
                from palettedb.pictures.video import rendering  # type: ignore[no-redef]
        yield rendering
