"""Reads a multipart form, as `curl -F` and a browser's FormData send one."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header

from palettedb_core.errors import InvalidArgumentError, LimitError

MEDIA_TYPE = "multipart/form-data"
_MOST_PARTS = 64
_FIELD_BYTES = 512 * 2**10  # as for the address


class Form(NamedTuple):
    """Its files by the name of their parameter, and its other parts as names and texts."""

    uploads: dict[str, list[bytes]]
    fields: list[tuple[str, str]]


class _Part(NamedTuple):
    name: bytes
    content: bytes
    is_file: bool


def is_form(content_type: str, body: bytes) -> bool:
    """Some clients send a bare file under this type. No picture begins as a form does."""
    return content_type.lower().startswith(MEDIA_TYPE) and body.startswith((b"--", b"\r\n--"))


def read(content_type: str, body: bytes, uploads: Sequence[str], parameters: Collection[str]) -> Form:
    """A file under a name that is neither an upload's nor a parameter's counts as the first upload."""
    form = Form({}, [])
    for part in _parts(content_type, body):
        name = part.name.decode(errors="replace")
        if name in uploads and not part.is_file and part.content and part.content.isascii():
            raise InvalidArgumentError(f"the form's {name} is text; with curl, write -F {name}=@FILE")
        if name in uploads or (part.is_file and name not in parameters):
            form.uploads.setdefault(name if name in uploads else uploads[0], []).append(part.content)
        elif len(part.content) > _FIELD_BYTES:
            raise LimitError(f"a form's field is larger than the limit of {_FIELD_BYTES >> 10} KiB")
        else:
            try:
                form.fields.append((name, part.content.decode("utf-8-sig" if part.is_file else "utf-8")))
            except UnicodeDecodeError:
                raise InvalidArgumentError("a form's field is not valid UTF-8") from None
    return form


def _parts(content_type: str, body: bytes) -> list[_Part]:
    parts: list[_Part] = []
    ends: list[None] = []

    def add(name: bytes | None, content: bytes | None, is_file: bool) -> None:
        if len(parts) == _MOST_PARTS:
            raise LimitError(f"the form has more than the limit of {_MOST_PARTS} parts")
        parts.append(_Part(name or b"", content or b"", is_file))

    def on_field(field: Field) -> None:
        add(field.field_name, field.value, False)

    def on_file(file: File) -> None:
        with file.file_object as content:
            content.seek(0)
            add(file.field_name, content.read(), True)

    try:
        boundary = parse_options_header(content_type)[1].get(b"boundary")
        # No picture may reach the disk, where the collection keeps none.
        in_memory = {"MAX_MEMORY_FILE_SIZE": math.inf}
        parser = FormParser(
            MEDIA_TYPE, on_field, on_file, lambda: ends.append(None), boundary, config=in_memory
        )
        parser.write(body)
    except FormParserError as error:
        raise InvalidArgumentError(f"the form cannot be read: {error!s:.200}") from None
    if not ends:  # what is missing may be a filter
        raise InvalidArgumentError("the form cannot be read: it ends before its last boundary")
    return parts
