"""The bytes of every key and value, as docs/format.md states them."""

import hashlib
import json
import struct
import zlib
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from palettedb_core.records import Metadata

Array: TypeAlias = NDArray[Any]

FORMAT_VERSION = 1
PREFIX = "palettedb."

# Keys of the `state` table.
FORMAT, MANIFEST, GENERATION, ANCHOR = b"format", b"manifest", b"generation", b"anchor"
# The arrays that a segment has besides those of the features.
SERIALS, DEAD = "_serials", "_dead"

ID_KEY_BYTES = 448
# With LMDB's own 18 bytes each, eight chunks fill a 4 KiB page. Whole thumbnails would waste a third.
CHUNK_BYTES = 492
MOST_CHUNKS = 256

_RECORD = struct.Struct("<32sIIIHH")
# With LMDB's page header of 16 bytes, this starts a large array on a cache line.
_ARRAY = struct.Struct("<I7sB9I")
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
    """What is kept of a picture besides its thumbnail and its row."""

    id: str
    metadata: Metadata
    origin: str
    digest: bytes
    width: int
    height: int


class Entry(NamedTuple):
    """All of one picture. `row` is its columns, packed by `Schema.pack`."""

    record: Stored
    thumbnail: bytes
    row: bytes


def id_key(id: str) -> bytes:
    key = id.encode()
    return key if len(key) <= ID_KEY_BYTES else key[:ID_KEY_BYTES] + hashlib.sha256(key).digest()


def number_key(number: int) -> bytes:
    return number.to_bytes(8, "big")


def number_of(key: bytes | memoryview) -> int:
    return int.from_bytes(key[:8], "big")


def chunk_key(serial: int, chunk: int) -> bytes:
    return number_key(serial * MOST_CHUNKS + chunk)


def chunks_of(serial: int, thumbnail: bytes) -> list[tuple[bytes, bytes]]:
    starts = range(0, len(thumbnail), CHUNK_BYTES)
    if len(starts) > MOST_CHUNKS:
        raise ValueError(f"a thumbnail of {len(thumbnail)} bytes is too long to store")
    return [(chunk_key(serial, n), thumbnail[at : at + CHUNK_BYTES]) for n, at in enumerate(starts)]


def array_key(group: int, name: str) -> bytes:
    return number_key(group) + name.encode()


def pack_json(value: object) -> bytes:
    return _to_json(value).encode()


def pack_record(record: Stored, thumbnail: bytes) -> bytes:
    id, origin = record.id.encode(), record.origin.encode()
    sizes = record.width, record.height, zlib.crc32(thumbnail), len(id), len(origin)
    return _RECORD.pack(record.digest, *sizes) + id + origin + pack_json(record.metadata)


def unpack_record(value: bytes) -> Stored:
    digest, width, height, _, id_bytes, origin_bytes = _RECORD.unpack_from(value)
    id_end = _RECORD.size + id_bytes
    origin_end = id_end + origin_bytes
    id, origin = value[_RECORD.size : id_end].decode(), value[id_end:origin_end].decode()
    return Stored(id, _from_json(value[origin_end:].decode())[0], origin, digest, width, height)


def id_in_record(value: memoryview) -> str:
    return str(value[_RECORD.size : _RECORD.size + _RECORD.unpack_from(value)[4]], "utf-8")


def thumbnail_is_intact(record: memoryview, thumbnail: bytes) -> bool:
    return bool(_RECORD.unpack_from(record)[3] == zlib.crc32(thumbnail))


def pack_array(array: Array) -> bytes:
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    shape = (*array.shape, *[0] * 9)[:9]
    return _ARRAY.pack(zlib.crc32(data), array.dtype.str.encode(), array.ndim, *shape) + data


def unpack_array(value: bytes | memoryview) -> Array:
    """A read-only view of the value's bytes."""
    _, dtype, dimensions, *shape = _ARRAY.unpack_from(value)
    return np.frombuffer(value, dtype.rstrip(b"\0").decode(), offset=_ARRAY.size).reshape(shape[:dimensions])


def array_is_intact(value: memoryview) -> bool:
    return len(value) >= _ARRAY.size and _ARRAY.unpack_from(value)[0] == zlib.crc32(value[_ARRAY.size :])


def address_of(array: Array) -> int:
    return int(array.__array_interface__["data"][0])
