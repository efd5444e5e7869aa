"""Reads a multipart form as it arrives, as `curl -F` and a browser's FormData send one."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from python_multipart.decoders import Base64Decoder, QuotedPrintableDecoder
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from palettedb_core.errors import InvalidArgumentError, LimitError

MEDIA_TYPE = "multipart/form-data"
_MOST_PARTS = 64
_DECODERS = {b"base64": Base64Decoder, b"quoted-printable": QuotedPrintableDecoder}


def begins(body: bytes) -> bool:
    """Some clients send a bare file under a form's type. No picture begins as a form does."""
    return body.startswith((b"--", b"\r\n--"))


class Reader:
    """`begin` gives where a part's content goes, from its name and whether it is a file.

    The library's own FormParser shows a file only when it is whole, too late to tell a video from a picture.
    """

    def __init__(self, content_type: str, begin: Callable[[bytes, bool], io.BytesIO]) -> None:
        self._begin, self._count, self._has_ended = begin, 0, False
        self._name, self._value = bytearray(), bytearray()
        self._headers: dict[bytes, bytes] = {}
        self._sink: Any = None
        callbacks: Any = {
            "on_header_field": lambda data, start, end: self._name.extend(data[start:end]),
            "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
            "on_header_end": self._end_header,
            "on_headers_finished": self._begin_part,
            "on_part_data": self._write,
            "on_part_end": self._end_part,
            "on_end": self._end,
        }
        with _explained():
            if not (boundary := parse_options_header(content_type)[1].get(b"boundary")):
                raise FormParserError("its type names no boundary")
            self._parser = MultipartParser(boundary, callbacks)

    def take(self, piece: bytes, is_last: bool) -> None:
        with _explained():
            self._parser.write(piece)
            if is_last and not self._has_ended:  # what is missing may be a filter
                raise FormParserError("it ends before its last boundary")

    def _end_header(self) -> None:
        self._headers[bytes(self._name).lower()] = bytes(self._value).strip(b" \t")
        del self._name[:], self._value[:]

    def _begin_part(self) -> None:
        headers, self._headers = self._headers, {}
        options = parse_options_header(headers.get(b"content-disposition"))[1]
        if b"name" not in options:
            raise FormParserError("a part has no name")
        self._count += 1
        if self._count > _MOST_PARTS:
            raise LimitError(f"the form has more than the limit of {_MOST_PARTS} parts")
        self._sink = self._begin(options[b"name"], b"filename" in options)
        if decoder := _DECODERS.get(headers.get(b"content-transfer-encoding", b"").lower()):
            self._sink = decoder(self._sink)

    def _write(self, data: bytes, start: int, end: int) -> None:
        self._sink.write(data[start:end])

    def _end_part(self) -> None:
        if not isinstance(self._sink, io.BytesIO):
            self._sink.finalize()

    def _end(self) -> None:
        self._has_ended = True


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except FormParserError as error:
        raise InvalidArgumentError(f"the form cannot be read: {error!s:.200}") from None
