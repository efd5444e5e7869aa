"""An entry as a row of `records`, in the store's own encoding and with its checksums."""

from typing import NamedTuple

from palettedb_cluster.shards import key_of
from palettedb_core.errors import StorageError
from palettedb_storage import Entry, Stored, layout

ENTRY = "r.key, r.position, r.basis, r.record, r.columns, r.pictures"


class Written(NamedTuple):
    """The latest write of an id. A delete has no entry."""

    id: str
    position: int
    basis: int
    entry: Entry | None


class Summary(NamedTuple):
    """What a writer needs to know of a record. `size` leaves out its columns."""

    record: Stored
    extras: list[str]
    size: int


def packed(entry: Entry) -> tuple[bytes, bytes, bytes]:
    """The record, the columns, and the pictures: the extras in order of name, then the thumbnail."""
    key = key_of(entry.record.id)
    pictures = b"".join([*(extra for _, extra in sorted(entry.extras.items())), entry.thumbnail])
    record = layout.pack_record(entry)
    return layout.sealed(key, record), layout.sealed(key, entry.row), layout.sealed(key, pictures)


def summary(key: bytes, record: bytes, picture_bytes: int) -> Summary:
    stored, extras = layout.unpack_record(_opened(key, record))
    return Summary(stored, list(extras), len(record) + picture_bytes)


def id_in(key: bytes, record: bytes, is_tombstone: bool) -> str:
    return record.decode() if is_tombstone else layout.id_in_record(memoryview(_opened(key, record)))


def unpacked(
    key: bytes, position: int, basis: int | None, record: bytes, columns: bytes, pictures: bytes
) -> Written:
    """From the columns `ENTRY`."""
    if basis is None:
        return Written(record.decode(), position, 0, None)
    stored, stated = layout.unpack_record(_opened(key, record))
    pictures, extras, start = _opened(key, pictures), {}, 0
    for name, (length, _) in sorted(stated.items()):
        extras[name] = pictures[start : (start := start + length)]
    return Written(stored.id, position, basis, Entry(stored, pictures[start:], _opened(key, columns), extras))


def _opened(key: bytes, value: bytes) -> bytes:
    if (body := layout.unsealed(key, memoryview(value))) is None:
        raise StorageError(f"the record with the key {key.hex()} fails its checksum in PostgreSQL")
    return bytes(body)
