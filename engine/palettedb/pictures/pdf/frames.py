"""A PDF's pages as Pictures."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace

from palettedb import forks
from palettedb.pictures.decoding import decode
from palettedb.pictures.frames import Frame, frame_digest
from palettedb.pictures.isolation import isolated
from palettedb.pictures.picture import Pixels
from palettedb_core.errors import PictureError
from palettedb_core.inputs import LongFile
from palettedb_core.progress import advance
from palettedb_core.signatures import PDF


def frames_of_pdf(file: LongFile, digest: bytes, name: str) -> Generator[Frame, None, None]:
    """Two pages are one frame only if both their pixels and their texts are equal."""
    numbers: dict[tuple[bytes, str], int] = {}
    with closing(_drawn_pages(file, name)) as pages:
        for page, (count, pixels, text) in enumerate(pages, 1):
            advance(name, "reading", page - 1, count)
            picture, new = decode(pixels, name), len(numbers)
            assert picture.original
            if (number := numbers.setdefault((picture.digest, text), new)) == new:
                original = replace(picture.original, format=PDF, file_size=file.size, text_digest=text)
                yield Frame(
                    new, replace(picture, source=original, digest=frame_digest(digest, new)), 0, 0, page
                )
            else:
                yield Frame(number, None, 0, 0, page)
            advance(name, "reading", page, count)


def _drawn_pages(file: LongFile, name: str) -> Generator[tuple[int, Pixels, str], None, None]:
    """What `rendering.pages` gives, from a decoder process."""
    with forks.postponed():
        from palettedb.pictures.pdf.rendering import pages
    try:
        yield from isolated(pages, file)
    except PictureError as error:
        raise PictureError(f"{name} {error}", error.reason) from None
