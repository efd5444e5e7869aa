"""The bytes of every key and value, as docs/contributing/format.md states them."""

import hashlib
import json
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from palettedb_core.records import Metadata, Value
from palettedb_core.validation import brief

Array: TypeAlias = NDArray[Any]
Progress: TypeAlias = Callable[[int, int], None]
Stages: TypeAlias = Callable[[str], Progress]
"""Gives whom to tell how much of a named stage is done, and its total."""

FORMAT_VERSION = 3
PREFIX = "palettedb."

# Keys of the `state` table.
FORMAT, MANIFEST, GENERATION, ANCHOR = b"format", b"manifest", b"generation", b"anchor"
MIGRATION, LEASE = b"migration", b"lease"
# The arrays that a segment has besides those of the features.
SERIALS, DEAD, BLOCKS = "_serials", "_dead", "_blocks"

ID_KEY_BYTES = 448
# With its key and LMDB's own 10 bytes, a chunk is an eighth of a page. Whole values would waste a third.
_KEY_AND_CHUNK_BYTES = 500
CHUNK_BYTES = _KEY_AND_CHUNK_BYTES - 8
MOST_CHUNKS = 256
PAGE_CHUNK_BYTES = 4080  # exactly a page of its own
_LONGEST_EXTRA_NAME = 64

_NUMBER, _CHUNK_NUMBER = struct.Struct(">Q"), struct.Struct(">H")
_RECORD = struct.Struct("<32sIIIHH")
# With LMDB's page header of 16 bytes, this starts a large array on a cache line.
_ARRAY = struct.Struct("<4x7sB9I")
ARRAY_HEADER_BYTES, CHECKSUM_BYTES = _ARRAY.size, 4
CRC_RESIDUE = 0x2144DF1C  # the CRC-32 of any bytes followed by their own
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_from_json = json.JSONDecoder().raw_decode


class Tables(NamedTuple):
    """The sub-databases, each named PREFIX + its field."""

    state: Any
    ids: Any
    records: Any
    thumbnails: Any
    tail: Any
    arrays: Any


class Stored(NamedTuple):
    """What is kept of a picture besides its thumbnail and its row. No filter sees `facts`.

    `frames` counts the rows that it owns. Each row after the first has one of these too, with no id.
    """

    id: str
    metadata: Metadata
    origin: str
    digest: bytes
    width: int
    height: int
    facts: Mapping[str, Value] = {}
    frames: int = 1


class Entry(NamedTuple):
    """All of one record. `row` is the columns of its first frame, its *head*, packed by `Schema.pack`.

    `extras` are made from the original, so nothing can make them again. A picture may lack any.
    `later` has its other frames. In their place, `later_of` may name a record that gives its own up to this
    one, by being replaced or deleted in the same commit.
    """

    record: Stored
    thumbnail: bytes
    row: bytes
    extras: Mapping[str, bytes] = {}
    later: tuple["Entry", ...] = ()
    later_of: str = ""


def with_checksum(key: bytes, value: bytes | memoryview) -> bytes:
    """With a checksum that covers the key too, so that no value passes for another's."""
    return b"".join([value, zlib.crc32(value, zlib.crc32(key)).to_bytes(CHECKSUM_BYTES, "little")])


def checked(key: bytes | memoryview, value: memoryview) -> memoryview | None:
    """None if it is damaged."""
    return value[:-CHECKSUM_BYTES] if zlib.crc32(value, zlib.crc32(key)) == CRC_RESIDUE else None


def describe(table: str, key: bytes) -> str:
    """What a key stands for, in a message."""
    if table == "arrays":
        return f"the array {key[8:].decode(errors='replace')!r} of group {number_of(key)}"
    if table in ("records", "tail"):
        return f"the {'record' if table == 'records' else 'row'} of serial {number_of(key)}"
    return f"the {'id' if table == 'ids' else 'value'} {brief(key.decode(errors='replace'))}"


def id_key(id: str) -> bytes:
    key = id.encode()
    return key if len(key) <= ID_KEY_BYTES else key[:ID_KEY_BYTES] + hashlib.sha256(key).digest()


def number_key(number: int) -> bytes:
    return number.to_bytes(8, "big")


def number_of(key: bytes | memoryview) -> int:
    return int.from_bytes(key[:8], "big")


def chunk_key(serial: int, chunk: int) -> bytes:
    return number_key(serial * MOST_CHUNKS + chunk)


def chunk_keys(serial: int) -> Iterator[bytes]:
    """All that a thumbnail may have."""
    return map(_NUMBER.pack, range(serial * MOST_CHUNKS, (serial + 1) * MOST_CHUNKS))


def chunks_of(serial: int, thumbnail: bytes) -> list[tuple[bytes, bytes]]:
    starts = range(0, len(thumbnail), CHUNK_BYTES)
    if len(starts) > MOST_CHUNKS:
        raise ValueError(f"a thumbnail of {len(thumbnail)} bytes is too long to store")
    return [(chunk_key(serial, n), thumbnail[at : at + CHUNK_BYTES]) for n, at in enumerate(starts)]


def extra_prefix(serial: int, name: str) -> bytes:
    """Sorts after the chunks of the serial's thumbnail, and before those of the next."""
    return chunk_key(serial, MOST_CHUNKS - 1) + name.encode() + b"\0"


def extra_key(serial: int, name: str, chunk: int) -> bytes:
    return extra_prefix(serial, name) + chunk.to_bytes(2, "big")


def extra_keys(serial: int, name: str, length: int) -> Iterator[bytes]:
    """One for each of `extra_spans`."""
    prefix, (pages, rest) = extra_prefix(serial, name), divmod(length, PAGE_CHUNK_BYTES)
    count = pages - rest // -(_KEY_AND_CHUNK_BYTES - len(prefix) - _CHUNK_NUMBER.size)
    return map(prefix.__add__, map(_CHUNK_NUMBER.pack, range(max(count, 1))))


def extra_name(key: bytes) -> str:
    return key[8:-3].decode(errors="replace")


def extra_spans(name: str, length: int) -> list[tuple[int, int]]:
    """Where each chunk starts and stops: whole pages first, and the rest in small ones."""
    if "\0" in name or not 0 < len(name.encode()) <= _LONGEST_EXTRA_NAME:
        raise ValueError(f"{name!r} cannot name an extra")
    paged, small = length - length % PAGE_CHUNK_BYTES, _KEY_AND_CHUNK_BYTES - len(extra_key(0, name, 0))
    starts = [*range(0, paged, PAGE_CHUNK_BYTES), *range(paged, length, small)] or [0]
    return list(pairwise([*starts, length]))


def chunks_of_extra(serial: int, name: str, extra: bytes) -> list[tuple[bytes, bytes]]:
    spans = enumerate(extra_spans(name, len(extra)))
    return [(extra_key(serial, name, chunk), extra[start:stop]) for chunk, (start, stop) in spans]


def array_key(group: int, name: str) -> bytes:
    return number_key(group) + name.encode()


def chunk_name(name: str, number: int) -> str:
    """A joint index's arrays come in chunks, so that no commit is large."""
    return f"{name}#{number}"


def pack_json(value: object) -> bytes:
    return _to_json(value).encode()


def pack_record(entry: Entry, first_later: int = 0) -> bytes:
    """`first_later` is the serial of its second frame, where it has one in a store."""
    record, thumbnail = entry.record, entry.thumbnail
    extras = {name: [len(extra), zlib.crc32(extra)] for name, extra in entry.extras.items()}
    block = [record.frames, first_later] if record.frames > 1 else []
    more = pack_json([dict(record.facts), extras, *block]) if record.facts or extras or block else b""
    id, origin = record.id.encode(), record.origin.encode()
    sizes = record.width, record.height, zlib.crc32(thumbnail), len(id), len(origin)
    return _RECORD.pack(record.digest, *sizes) + id + origin + pack_json(record.metadata) + more


class RecordValue(NamedTuple):
    """A record, the length and checksum of each of its extras, and the serials of its later frames."""

    record: Stored
    extras: dict[str, list[int]]
    later: range


def unpack_record(value: bytes) -> RecordValue:
    digest, width, height, _, id_bytes, origin_bytes = _RECORD.unpack_from(value)
    id_end = _RECORD.size + id_bytes
    origin_end = id_end + origin_bytes
    id, origin = value[_RECORD.size : id_end].decode(), value[id_end:origin_end].decode()
    metadata, end = _from_json(text := value[origin_end:].decode())
    facts, extras, *block = _from_json(text, end)[0] if end < len(text) else ({}, {})
    frames, first = block or (1, 0)
    record = Stored(id, metadata, origin, digest, width, height, facts, frames)
    return RecordValue(record, extras, range(first, first + frames - 1))


def id_in_record(value: memoryview) -> str:
    return str(value[_RECORD.size : _RECORD.size + _RECORD.unpack_from(value)[4]], "utf-8")


def id_span(value: bytes) -> tuple[int, int]:
    """Where a record's id starts, and the length that it states. The record may be damaged, or cut."""
    return _RECORD.size, _RECORD.unpack_from(value.ljust(_RECORD.size))[4]


def first_fact_in_record(value: bytes, opening: bytes) -> tuple[str, str, str]:
    """The id, the origin, and the text after `opening`, the start of the facts, without parsing.

    No metadata can hold `opening`, since JSON escapes a quote within a string.
    """
    id_bytes, origin_bytes = _RECORD.unpack_from(value)[4:]
    origin_end = (id_end := _RECORD.size + id_bytes) + origin_bytes
    start = value.find(opening, origin_end)
    fact = "" if start < 0 else value[(start := start + len(opening)) : value.index(b'"', start)].decode()
    return value[_RECORD.size : id_end].decode(), value[id_end:origin_end].decode(), fact


def thumbnail_checksum(record: memoryview) -> int:
    return int(_RECORD.unpack_from(record)[3])


def pack_array(array: Array) -> bytes:
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    shape = (*array.shape, *[0] * 9)[:9]
    return _ARRAY.pack(array.dtype.str.encode(), array.ndim, *shape) + data


def array_type(header: bytes | memoryview) -> tuple[np.dtype, tuple[int, ...]]:
    dtype, dimensions, *shape = _ARRAY.unpack_from(header)
    return np.dtype(dtype.rstrip(b"\0").decode()), tuple(shape[:dimensions])


def unpack_array(value: bytes | memoryview) -> Array:
    """A read-only view of the value's bytes."""
    dtype, shape = array_type(value)
    return np.frombuffer(value, dtype, offset=_ARRAY.size).reshape(shape)


def full_column(column: Array, rows: int) -> Array:
    """One that is stored with no rows stands for zeros."""
    return column if len(column) else np.broadcast_to(np.zeros((), column.dtype), (rows, *column.shape[1:]))


def address_of(array: Array) -> int:
    return int(array.__array_interface__["data"][0])
