"""A digest of all that a page says, whether or not it shows. Records hold it, so it must never change."""

import ctypes
import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import chain

import pypdfium2 as pdfium
import pypdfium2.raw as raw

DIGEST_BYTES = 16
# Those whose appearance may have words that none of their entries has.
_WRITTEN = (raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_WIDGET)


def digest_of_text(page: pdfium.PdfPage, enclosed: Iterable[bytes]) -> str:
    """In hex. It is empty for a page that says nothing, as a scan's may."""
    said = [min(_texts_at_each_turn(page)), *_annotations(page)]
    words = (" ".join(each.split()).encode(errors="surrogatepass") for each in said)
    digests = [hashlib.sha256(part).digest() for part in chain(words, enclosed) if part]
    return hashlib.sha256(b"".join(digests)).digest()[:DIGEST_BYTES].hex() if digests else ""


def _texts_at_each_turn(page: pdfium.PdfPage) -> Iterator[str]:
    """pdfium orders the text by how the page is turned. The page ends up as it was."""
    for _ in range(4):
        page.set_rotation((page.get_rotation() + 90) % 360)
        with closing(page.get_textpage()) as text:
            yield " ".join(text.get_text_range(errors="surrogatepass").split())


def enclosures(document: pdfium.PdfDocument) -> Iterator[bytes]:
    """Attached files and XFA forms. Behind one stock page, they may be all that a document has."""
    for index in range(document.count_attachments()):
        with suppress(pdfium.PdfiumError):  # it is only a name
            yield bytes(document.get_attachment(index).get_data())
    for index in range(raw.FPDF_GetXFAPacketCount(document)):
        content, size = partial(raw.FPDF_GetXFAPacketContent, document, index), ctypes.c_ulong()
        if content(None, 0, size) and content(packet := ctypes.create_string_buffer(size.value), size, size):
            yield packet.raw


def _annotations(page: pdfium.PdfPage) -> Iterator[str]:
    """Notes, the values of a form's fields, and attached files."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        if not (annotation := raw.FPDFPage_GetAnnot(page, index)):
            continue
        try:
            kind = raw.FPDFAnnot_GetSubtype(annotation)
            for key in (b"Contents", b"RC", b"V", b"AS"):
                yield _string(partial(raw.FPDFAnnot_GetStringValue, annotation, key))
            if kind == raw.FPDF_ANNOT_WIDGET and page.formenv:  # a field may inherit its value
                yield _string(partial(raw.FPDFAnnot_GetFormFieldValue, page.formenv, annotation))
            if kind in _WRITTEN:
                yield _string(partial(raw.FPDFAnnot_GetAP, annotation, raw.FPDF_ANNOT_APPEARANCEMODE_NORMAL))
            if attachment := raw.FPDFAnnot_GetFileAttachment(annotation):
                with suppress(pdfium.PdfiumError):
                    yield hashlib.sha256(pdfium.PdfAttachment(attachment, page.pdf).get_data()).hexdigest()
        finally:
            raw.FPDFPage_CloseAnnot(annotation)


def _string(get: Callable[..., int]) -> str:
    """pdfium says how many bytes it needs, and then fills them with UTF-16 and a terminator."""
    buffer = (ctypes.c_ushort * (get(None, 0) // 2))()
    get(buffer, ctypes.sizeof(buffer))
    return bytes(buffer)[:-2].decode("utf-16-le", "surrogatepass")
