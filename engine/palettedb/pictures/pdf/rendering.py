"""Draws a PDF's pages, in a decoder process."""

import math
import os
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import BinaryIO

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw
from PIL import Image

from palettedb.pictures.pdf.text import digest_of_text, enclosures
from palettedb.pictures.picture import Pixels
from palettedb_core import limits
from palettedb_core.errors import PictureError

_SCALE = 2  # pixels a point, which is 144 an inch
_LEAST_PIXELS, _MOST_PIXELS, _LONGEST_SIDE = 400_000, 2_400_000, 16_000
_TAIL_BYTES = 2**20  # more than any padding after the end
_END, _OBJECT = re.compile(rb"startxref\s+\d+\s|%%EOF"), re.compile(rb"\d\s+\d+\s+obj\b")


def pages(file: BinaryIO) -> Generator[tuple[int, Pixels, str], None, None]:
    """For each page: how many there are, its upright RGB pixels, and the digest of its text."""
    with _opened(file) as document:
        count = len(document)
        if count > limits.PDF_PAGES:
            raise PictureError(f"has {count:,} pages, past the limit of {limits.PDF_PAGES:,}", "too_large")
        for index in range(count):
            with _page(document, index) as page:
                text = digest_of_text(page, () if index else enclosures(document))
                pixels = _drawn(page)
            yield count, pixels, text


def poster(file: BinaryIO, side: int) -> Iterator[Pixels]:
    """The first page, with its longer side at most `side`."""
    with closing(pages(file)) as drawn:
        yield _within(next(drawn)[1], side)


def moments(file: BinaryIO, side: int, numbers: Sequence[float]) -> Iterator[Pixels | int]:
    """Each of these pages, from 1, and then how many there are."""
    with _opened(file) as document:
        for number in numbers:
            with _page(document, min(max(round(number), 1), len(document)) - 1) as page:
                yield _within(_drawn(page), side)
        yield len(document)


def _within(pixels: Pixels, side: int) -> Pixels:
    (image := Image.fromarray(pixels)).thumbnail((side, side))
    return np.asarray(image)


@contextmanager
def _page(document: pdfium.PdfDocument, index: int) -> Iterator[pdfium.PdfPage]:
    try:
        with closing(document[index]) as page:
            yield page
    except pdfium.PdfiumError:
        raise PictureError(f"is a damaged PDF: page {index + 1} cannot be read", "damaged") from None


def _opened(file: BinaryIO) -> pdfium.PdfDocument:
    _require_end(file)
    raw.FPDF_LoadMemDocument(b"", 0, None)  # or a PDF of no pages would get the last file's error
    try:
        document = pdfium.PdfDocument(file)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            key = "a password" if error.err_code == raw.FPDF_ERR_PASSWORD else "a certificate or a licence"
            raise PictureError(
                f"is a PDF that is locked with {key}; save a copy without it", "unreadable"
            ) from None
        raise PictureError("is a damaged PDF: no page of it can be found", "damaged") from None
    # With no platform for JavaScript, not even a build of pdfium that has an engine runs a script.
    document.init_forms(raw.FPDF_FORMFILLINFO(version=2, xfa_disabled=True))
    return document


def _require_end(file: BinaryIO) -> None:
    """pdfium would mend a cut file, and show what is left of it or an earlier version."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
    *before, after = _END.split(file.read())
    if not before or _OBJECT.search(after):
        raise PictureError("is a damaged PDF: it is cut short", "damaged")


def _drawn(page: pdfium.PdfPage) -> Pixels:
    width, height = (max(side, 0.01) for side in page.get_size())
    area = min(max(width * height * _SCALE**2, _LEAST_PIXELS), _MOST_PIXELS)
    scale = min(math.sqrt(area / (width * height)), _LONGEST_SIDE / max(width, height))
    pixels: Pixels = page.render(round(scale, 9), rev_byteorder=True).to_numpy()
    return pixels
