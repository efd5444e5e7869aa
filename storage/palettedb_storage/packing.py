"""An entry as bytes that stand alone, to be kept outside a store or sent to another process."""

import struct
import zlib
from collections.abc import Iterable

from palettedb_core import limits
from palettedb_storage import layout
from palettedb_storage.layout import Entry

_LENGTHS = struct.Struct("<III")
_MOST_RECORD_BYTES = 2**22  # of all frames; JSON takes many times its length to parse


def pack_head(entry: Entry) -> tuple[bytes, bytes, bytes]:
    """Its first frame: the record, the columns, and the extras in order of name followed by the thumbnail."""
    pictures = b"".join([*(extra for _, extra in sorted(entry.extras.items())), entry.thumbnail])
    return layout.pack_record(entry), entry.row, pictures


def unpack_head(record: bytes, row: bytes, pictures: bytes) -> Entry:
    """Raises ValueError if the pictures are not those that the record states."""
    (stored, stated, _), extras, start = layout.unpack_record(record), {}, 0
    for name, (length, _) in sorted(stated.items()):
        if length < 0:
            raise ValueError("an extra has no length")
        extras[name] = pictures[start : (start := start + length)]
    if zlib.crc32(thumbnail := pictures[start:]) != layout.thumbnail_checksum(memoryview(record)):
        raise ValueError("a thumbnail is not its record's")
    return Entry(stored, thumbnail, row, extras)


def pack_frames(frames: Iterable[Entry]) -> bytes:
    """The three parts of each, after their lengths."""
    return b"".join(
        part for parts in map(pack_head, frames) for part in (_LENGTHS.pack(*map(len, parts)), *parts)
    )


def unpack_frames(packed: bytes) -> tuple[Entry, ...]:
    """Raises ValueError, before it has parsed much, if they are more than any file gives."""
    frames: list[Entry] = []
    start = record_bytes = 0
    while start < len(packed):
        lengths, start = _LENGTHS.unpack_from(packed, start), start + _LENGTHS.size
        if (record_bytes := record_bytes + lengths[0]) > _MOST_RECORD_BYTES or len(frames) == limits.FRAMES:
            raise ValueError("the frames are too many, or their records too long")
        frames.append(unpack_head(*[packed[start : (start := start + length)] for length in lengths]))
    return tuple(frames)
