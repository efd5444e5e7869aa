"""Tells the pictures in a TIFF from their previews, and a TIFF from a camera's RAW file."""

import io
import logging
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice

from tifffile import PHOTOMETRIC, TiffFile, TiffPage

_PAGES_SEEN = 32  # more than any file has previews
_PREVIEW_SIDE, _SENSOR_BYTES = 640, 2**20
_MAKE = 271
_RAW_TAGS = (33421, 33422, 34310, 50706)  # the two of a sensor's colour pattern, Leaf's data, DNG's version
_RAW_COMPRESSIONS = (262, 32767, 32769, 32770, 32772, 32867, 34713, 65000, 65535)  # each is one maker's

_is_quiet = ContextVar("is_quiet", default=False)
logging.getLogger("tifffile").addFilter(lambda record: not _is_quiet.get())


@contextmanager
def quietly() -> Iterator[None]:
    """Drops what tifffile logs of a spoilt file, since our error says it, and nothing of other files."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


def first_pages(stream: io.BytesIO) -> list[TiffPage]:
    """The first pages, each followed by those that hang from it.

    They refer to one another, so the file's bytes outlive them unless `stream` is closed.
    """
    file = TiffFile(stream, is_lsm=False, is_ndpi=False, is_scanimage=False)
    pages = []
    try:
        for page in islice(file.pages, _PAGES_SEEN):
            pages.append(page.aspage())
            pages.extend(child.aspage() for child in islice(pages[-1].pages or (), _PAGES_SEEN))
    except Exception:  # a spoilt preview or later page is no reason to refuse the first
        if not pages:
            raise
    return pages


def has_unseen_pages(pages: list[TiffPage]) -> bool:
    """Whether the file goes on after its `first_pages`, or would but for a cut or a spoilt page."""
    chain = [page for page in pages if not page.is_subifd]
    return bool(_offset_after(chain[-1].parent, chain[-1].offset)) or any(
        len(page.subifds or ()) > _PAGES_SEEN for page in chain
    )


def all_pages(file: TiffFile) -> Iterator[TiffPage | None]:
    """Every page, each followed by those that hang from it, with None for one that is cut or spoilt."""
    offset, seen = file.pages.first.offset, set[int]()
    while offset and offset not in seen:
        seen.add(offset)
        yield (page := _page_at(file, offset, (len(seen) - 1,)))
        if page:
            for number, child in enumerate(page.subifds or ()):
                yield _page_at(file, child, (len(seen) - 1, number))
        offset = _offset_after(file, offset)


@quietly()
def _page_at(file: TiffFile, offset: int, index: tuple[int, ...]) -> TiffPage | None:
    try:
        file.filehandle.seek(offset)
        return TiffPage(file, index)
    except Exception:
        return None


def _offset_after(file: TiffFile, offset: int) -> int:
    """Where the page after the one at `offset` starts. 0 if there is none, or the file is cut."""
    layout, stream = file.tiff, file.filehandle
    try:
        stream.seek(offset)
        (tags,) = struct.unpack(layout.tagnoformat, stream.read(layout.tagnosize))
        stream.seek(offset + layout.tagnosize + tags * layout.tagsize)
        return int(struct.unpack(layout.offsetformat, stream.read(layout.offsetsize))[0])
    except (struct.error, OverflowError):
        return 0


def pictures_among(pages: list[TiffPage]) -> list[TiffPage]:
    return [page for page in pages if page.imagewidth and not (page.is_reduced or page.is_mask)]


@quietly()
def is_raw(data: bytes) -> bool:
    """Whether a TIFF, or its start, is a camera's RAW file, whose first page is only a preview."""
    stream = io.BytesIO(data)
    try:
        pages = first_pages(stream)
        return any(map(_is_of_sensor, pages)) or (
            _MAKE in pages[0].tags and _has_only_previews(pages, len(data))
        )
    except Exception:  # decoding it will say what is wrong
        return False
    finally:
        stream.close()


def _is_of_sensor(page: TiffPage) -> bool:
    return (
        page.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
        or page.compression in _RAW_COMPRESSIONS
        or any(tag in page.tags for tag in _RAW_TAGS)
    )


def _has_only_previews(pages: list[TiffPage], file_size: int) -> bool:
    pictures = pictures_among(pages)
    if pages[0].subifds and not pictures_among(pages[:1]):
        return True
    # Some makers do not mark the preview, and hide the sensor's data where no page points.
    is_tiny = all(max(page.imagewidth, page.imagelength) <= _PREVIEW_SIDE for page in pictures)
    known = sum(sum(page.databytecounts) + sum(tag.valuebytecount for tag in page.tags) for page in pages)
    return is_tiny and len(pages) < _PAGES_SEEN and file_size > 2 * known + _SENSOR_BYTES
