"""Tells the pictures in a TIFF from their previews, and a TIFF from a camera's RAW file."""

import io
import logging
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


def pages_of(stream: io.BytesIO) -> list[TiffPage]:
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


def pictures_among(pages: list[TiffPage]) -> list[TiffPage]:
    return [page for page in pages if page.imagewidth and not (page.is_reduced or page.is_mask)]


@quietly()
def is_raw(data: bytes) -> bool:
    """Most RAW files are TIFFs whose first page is only a preview. `data` may be just a file's start."""
    stream = io.BytesIO(data)
    try:
        pages = pages_of(stream)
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
