"""The blocks of a GIF."""

import io

from palettedb.library.holdings import fields
from palettedb.library.holdings.kinds import Holdings, Kind, unknown
from palettedb.library.holdings.trailers import trailer

_IMAGE, _EXTENSION, _END = b",", b"!", b";"
_CONTROL, _COMMENT, _LOOPING = b"\xf9", b"\xfe", b"NETSCAPE2.0"


def of_gif(data: bytes) -> Holdings:
    """The holdings of a GIF. Pillow skips the extensions that it does not know, so it cannot list them."""
    file, has_image = io.BytesIO(data), False
    _skip_palette(file, file.read(13)[10])
    while (block := file.read(1)) != _END:
        if block == _IMAGE and has_image:
            yield unknown("frames", file.read(), Kind.PICTURE)
            return
        if block == _IMAGE:
            _skip_palette(file, file.read(9)[8])
            file.read(1)
            has_image = bool(_content(file))
        elif block != _EXTENSION:
            raise ValueError("it has a block of no known kind")
        else:
            label, content = file.read(1), _content(file)
            if label == _COMMENT:
                yield from fields.field("Comment", content)
            elif label != _CONTROL and content[:-3] != _LOOPING:
                yield unknown("extension", label + content)
    yield from trailer(file.read())


def _skip_palette(file: io.BytesIO, flags: int) -> None:
    file.read(6 << (flags & 7) if flags & 128 else 0)


def _content(file: io.BytesIO) -> bytes:
    return b"".join(iter(lambda: file.read(file.read(1)[0]), b""))
