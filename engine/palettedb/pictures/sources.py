"""An image argument, taken from its caller at once and decoded later on any thread."""

import hashlib
from collections.abc import Generator
from dataclasses import dataclass

from palettedb.pictures.decoding import decode, decode_file
from palettedb.pictures.formats import require_library
from palettedb.pictures.frames import Frame, frames_of
from palettedb.pictures.pdf.frames import frames_of_pdf
from palettedb.pictures.picture import Picture
from palettedb.pictures.showing import shown
from palettedb.pictures.video.frames import frames_of_video
from palettedb_core.errors import PictureError
from palettedb_core.inputs import LongFile, name_of, reading, take_file
from palettedb_core.records import ImageInput
from palettedb_core.signatures import PDF

_AHEAD_PICTURES = 512
_AHEAD_LONG_FILES = 32  # each holds a descriptor
_AHEAD_BYTES = 128 * 2**20
_SHOWN_SIDE = 640


@dataclass(slots=True)
class Source:
    """An image's bytes, LongFile, Picture or error. Its file or array may be reused, so neither is kept."""

    name: str
    content: bytes | LongFile | Picture | PictureError
    _digest: bytes = b""

    @classmethod
    def of(cls, image: ImageInput, fallback_name: str = "the picture") -> "Source":
        name = name_of(image, fallback_name)
        try:
            data = take_file(image, name)
            if isinstance(data, LongFile):
                data.title = name
                with reading(name):
                    require_library(data.kind)
            return cls(name, decode(image, name) if data is None else data)
        except PictureError as error:
            return cls(name, PictureError(error.message, error.reason))  # without the frames that it holds

    def share(self) -> float:
        """The part that this takes of what may wait in memory for a thread, from 0 to 1."""
        if isinstance(self.content, LongFile):
            return 1 / _AHEAD_LONG_FILES + self.content.size / _AHEAD_BYTES
        size = len(self.content) if isinstance(self.content, bytes) else 0
        return 1 / _AHEAD_PICTURES + size / _AHEAD_BYTES

    def digest(self) -> bytes:
        if isinstance(self.content, LongFile):
            with reading(self.name):
                self._digest = self._digest or self.content.digest()
            return self._digest
        if not isinstance(self.content, bytes):
            return self.picture().digest
        self._digest = self._digest or hashlib.sha256(self.content).digest()
        return self._digest

    def frames(self, is_query: bool = False) -> Generator[Frame, None, None]:
        """Each showing of each frame or page, in order. A still has one. A LongFile is then closed.

        Of a video these are its key frames, and a query has more of them than a record.
        """
        if isinstance(self.content, bytes):
            yield from frames_of(self.content, self.digest(), self.name)
        elif isinstance(self.content, LongFile):
            with self.content as file:
                if file.kind == PDF:
                    yield from frames_of_pdf(file, self.digest(), self.name)
                else:
                    yield from frames_of_video(file, self.digest(), self.name, is_query)
        else:
            yield Frame(0, self.picture(), 0, 0, 0)

    def picture(self) -> Picture:
        """The first picture alone, or the one that stands for a LongFile."""
        if isinstance(self.content, PictureError):
            raise PictureError(self.content.message, self.content.reason)  # a new one makes no cycle
        if isinstance(self.content, Picture):
            return self.content
        if isinstance(self.content, LongFile):
            return decode(shown(self.content, self.name, _SHOWN_SIDE), self.name)
        return decode_file(self.content, self.digest(), self.name)
