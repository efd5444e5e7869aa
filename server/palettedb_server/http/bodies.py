"""A request's body as it arrives: in memory, but for its videos and PDFs."""

import hashlib
import io
from collections.abc import Collection, Sequence
from typing import IO, NamedTuple, TypeAlias

from palettedb_core import limits
from palettedb_core.errors import InvalidArgumentError, LimitError, PaletteDBError, PictureError
from palettedb_core.inputs import check_long_size, long_kind, reading
from palettedb_core.signatures import HEAD_BYTES
from palettedb_server.context import RequestContext
from palettedb_server.http import forms
from palettedb_server.spool import SpooledFile, check_stated_size

Upload: TypeAlias = bytes | IO[bytes]
"""A file that a client sent. It is never a string, which a database would take for a path."""

JSON_BYTES = 8 * limits.METADATA_BYTES  # room for spaces and escapes
_SMALL_BYTES = 2**16  # of a long file, which is not worth the disk
_FIELD_BYTES = 512 * 2**10  # as for the address


class Content(NamedTuple):
    """A body's files by the name of their parameter, and a form's other parts as names and texts."""

    uploads: dict[str, list[Upload]]
    fields: list[tuple[str, str]]


class _Part:
    """The whole body, or one part of a form."""

    def __init__(self, name: bytes = b"", is_file: bool = True) -> None:
        self.name, self.is_file = name, is_file
        self.held = io.BytesIO()
        self.spooled: SpooledFile | None = None

    @property
    def head(self) -> bytes:
        with self.held.getbuffer() as view:
            return bytes(view[:HEAD_BYTES])

    @property
    def content(self) -> Upload:
        return self.spooled.file if self.spooled else self.held.getvalue()


class Body:
    """It takes the pieces of a body of `length` bytes, or of 0 if that is not stated."""

    def __init__(self, content_type: str, length: int, has_uploads: bool) -> None:
        self._content_type, self._length, self._has_uploads = content_type, length, has_uploads
        self._whole = _Part()
        self._form: forms.Reader | None = None
        self._parts = [self._whole]
        self._received = 0
        self.is_complete = False

    @property
    def has_begun(self) -> bool:
        return self._received > 0

    @property
    def data(self) -> bytes:
        """Of a body without uploads."""
        return self._whole.held.getvalue()

    def content(self, uploads: Sequence[str], parameters: Collection[str]) -> Content:
        """A file under a name that is neither an upload's nor a parameter's counts as the first upload."""
        if not self._form:
            return Content({name: [self._whole.content] for name in uploads[:1] if self._received}, [])
        found = Content({}, [])
        for part in self._parts:
            name, content = part.name.decode(errors="replace"), part.content
            is_text = not part.is_file and isinstance(content, bytes) and content and content.isascii()
            if name in uploads and is_text and not long_kind(part.head):
                raise InvalidArgumentError(f"the form's {name} is text; with curl, write -F {name}=@FILE")
            if name in uploads or (part.is_file and name not in parameters):
                found.uploads.setdefault(name if name in uploads else uploads[0], []).append(content)
            elif not isinstance(content, bytes) or len(content) > _FIELD_BYTES:
                raise LimitError(f"a form's field is larger than the limit of {_FIELD_BYTES >> 10} KiB")
            else:
                try:
                    found.fields.append((name, content.decode("utf-8-sig" if part.is_file else "utf-8")))
                except UnicodeDecodeError:
                    raise InvalidArgumentError("a form's field is not valid UTF-8") from None
        return found

    def identity(self, upload: Upload) -> bytes:
        """What tells an upload from any other, however it is held."""
        if isinstance(upload, bytes):
            return hashlib.sha256(upload).digest()
        return next(
            it.spooled.sha256.digest() for it in self._parts if it.spooled and it.spooled.file is upload
        )

    def check_length(self) -> None:
        """Before a byte is asked for."""
        if not self._has_uploads and self._length > JSON_BYTES:
            raise self._too_large()
        check_stated_size(self._length // 2 if self._may_be_form else self._length)  # a form may hold two

    def take(self, piece: bytes, is_last: bool) -> None:
        """The first piece has HEAD_BYTES, unless it is the last."""
        if not self._received and self._may_be_form and forms.begins(piece):
            self._parts = []
            self._form = forms.Reader(self._content_type, self._begin_part)
        self._received += len(piece)
        self.is_complete = is_last
        if self._form:
            self._form.take(piece, is_last)
        else:
            self._whole.held.write(piece)

    def settle(self, context: RequestContext) -> None:
        """Moves what has come of long files to the spool, and holds the rest to the limit."""
        for part in self._parts if self._has_uploads else ():
            if not part.spooled and (kind := long_kind(part.head)):
                if not self._form:
                    with reading("the file"):
                        check_long_size(self._length, kind)
                context.require_long_lane()
                if part.held.tell() > _SMALL_BYTES:
                    context.uploads.expect(self._length)
                    part.spooled = context.uploads.new_file()
            if part.spooled and part.held.tell():
                context.uploads.append(part.spooled, part.held.getvalue())
                part.held.seek(0)
                part.held.truncate()
        held = sum(part.held.tell() for part in self._parts)
        if self._form:
            spooled = sum(part.spooled.size for part in self._parts if part.spooled)
            is_too_large = self._received - spooled > limits.FILE_BYTES + JSON_BYTES
        elif self._has_uploads:
            is_too_large = max(held, 0 if context.is_long else self._length) > limits.FILE_BYTES
        else:
            is_too_large = held > JSON_BYTES
        if is_too_large:
            raise self._too_large()

    @property
    def _may_be_form(self) -> bool:
        return self._has_uploads and self._content_type.lower().startswith(forms.MEDIA_TYPE)

    def _begin_part(self, name: bytes, is_file: bool) -> io.BytesIO:
        self._parts.append(_Part(name, is_file))
        return self._parts[-1].held

    def _too_large(self) -> PaletteDBError:
        if self._has_uploads:
            return PictureError(
                f"the picture is larger than the limit of {limits.FILE_BYTES >> 20} MiB", "too_large"
            )
        return LimitError(f"the body is larger than the limit of {JSON_BYTES >> 10} KiB")
