"""An entry as a row of `records`, in the store's own encoding and with its checksums."""

import hashlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from palettedb_cluster.shards import key_of
from palettedb_core import limits
from palettedb_core.errors import StorageError
from palettedb_core.validation import brief
from palettedb_storage import Entry, Stored, layout

# A row that names no stored basis is damaged, and so is given without its columns.
ENTRY = """r.key, r.position, r.basis, r.record,
    (select r.columns from palettedb.bases where id = r.basis), r.pictures"""
_NAMELESS = re.compile(r"damaged:([0-9a-f]{64})")


class Written(NamedTuple):
    """The latest write of an id. A delete has no entry, and neither has a row that fails a checksum."""

    id: str
    position: int
    basis: int
    entry: Entry | None
    is_damaged: bool = False


class Summary(NamedTuple):
    """What a writer needs to know of a row. `size` leaves out its columns. A damaged one has no `record`."""

    key: bytes
    record: Stored | None
    extras: list[str]
    size: int


def packed(entry: Entry) -> tuple[bytes, bytes, bytes]:
    """The record, the columns, and the pictures: the extras in order of name, then the thumbnail."""
    key = key_of(entry.record.id)
    pictures = b"".join([*(extra for _, extra in sorted(entry.extras.items())), entry.thumbnail])
    record = layout.pack_record(entry)
    return (
        layout.with_checksum(key, record),
        layout.with_checksum(key, entry.row),
        layout.with_checksum(key, pictures),
    )


def summary(key: bytes, record: bytes, picture_bytes: int | None) -> Summary:
    stored, extras = layout.unpack_record(body) if (body := _verified(key, record)) else (None, {})
    return Summary(key, stored, list(extras), len(record) + (picture_bytes or 0))


def unpacked(
    key: bytes, position: int, basis: int | None, record: bytes, columns: bytes | None, pictures: bytes | None
) -> Written:
    """From the columns `ENTRY`."""
    if basis is None:
        return Written(id_in(key, record, is_tombstone=True), position, 0, None)
    body, row, joined = (_verified(key, each) for each in (record, columns, pictures))
    if body is None or row is None or joined is None:
        return Written(id_in(key, record, is_tombstone=False), position, basis, None, is_damaged=True)
    (stored, stated), extras, start = layout.unpack_record(body), {}, 0
    for name, (length, _) in sorted(stated.items()):
        extras[name] = joined[start : (start := start + length)]
    return Written(stored.id, position, basis, Entry(stored, joined[start:], row, extras))


def id_in(key: bytes, record: bytes, is_tombstone: bool) -> str:
    """The key is the id's hash, so it confirms a guess at a damaged one. Failing that, it is the name."""
    start, length = (0, len(record)) if is_tombstone else layout.id_span(record)
    guesses = _guesses(record[start : start + limits.ID_BYTES], length)
    found = next((each for each in guesses if hashlib.sha256(each).digest() == key), None)
    return f"damaged:{key.hex()}" if found is None else found.decode()


def key_named(id: str) -> bytes | None:
    """The key in a name that `id_in` made up."""
    return bytes.fromhex(parts[1]) if (parts := _NAMELESS.fullmatch(id)) else None


def damaged(id: str) -> StorageError:
    name = repr(id) if key_named(id) else brief(id)
    return StorageError(
        f"the record {name} fails its checksum in PostgreSQL. Delete it, or index its picture again",
        "corrupt",
    )


def _guesses(text: bytes, length: int) -> Iterator[bytes]:
    """As it is stated, then of any other length, then with any one bit flipped."""
    yield (stated := text[:length])
    yield from (text[:end] for end in range(1, len(text) + 1))
    for at, byte in enumerate(stated):
        yield from (stated[:at] + bytes([byte ^ 1 << bit]) + stated[at + 1 :] for bit in range(8))


def _verified(key: bytes, value: bytes | None) -> bytes | None:
    body = None if value is None else layout.checked(key, memoryview(value))
    return None if body is None else bytes(body)
