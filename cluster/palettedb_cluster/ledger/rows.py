"""The rows of `records` and `frames`: entries as storage packs them, with checksums."""

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from palettedb.collection.rows import NO_DIGEST
from palettedb_cluster.shards import key_of
from palettedb_core import limits
from palettedb_core.errors import StorageError
from palettedb_core.validation import brief
from palettedb_storage import Entry, Stored, layout, packing

# A row that names no stored basis is damaged, and so is given without its columns.
HEAD_COLUMNS = """r.key, r.position, r.basis, r.record,
    (select r.columns from palettedb.bases where id = r.basis), r.pictures"""
PART_COLUMNS = "f.basis, (select f.columns from palettedb.bases where id = f.basis), f.pictures"
# Its width, which follows its digest, is 0. A record of vectors alone has zeros for that too.
IS_ONLY_A_HASH = rf"""basis is not null and substring(record from 33 for 4) = '\x00000000'
    and substring(record for 32) <> '\x{NO_DIGEST.hex()}'"""
PART_FRAMES = 256  # in a row of `frames`
_NAMELESS = re.compile(r"damaged:([0-9a-f]{64})")


class Write(NamedTuple):
    """The latest write of an id. A delete has no entry, and neither has a row that fails a checksum.

    Until `with_block` adds the later frames, the entry's `later_of` names the record that has them.
    """

    id: str
    position: int
    basis: int
    entry: Entry | None
    is_damaged: bool = False
    block_basis: int = 0


class Part(NamedTuple):
    """Some of a record's later frames."""

    head: Stored
    number: int
    frames: Sequence[Entry]

    def size(self) -> int:
        return sum(map(size_of, self.frames))


class Summary(NamedTuple):
    """What a writer needs to know of a row. `size` leaves out its columns. A damaged one has no `record`."""

    key: bytes
    record: Stored | None
    size: int


def pack_head(entry: Entry) -> list[bytes]:
    """The `record`, `columns` and `pictures` of its row of `records`."""
    key = key_of(entry.record.id)
    return [layout.with_checksum(key, part) for part in packing.pack_head(entry)]


def parts_of(entry: Entry) -> list[Part]:
    starts = range(0, len(entry.later), PART_FRAMES)
    return [Part(entry.record, n, entry.later[at : at + PART_FRAMES]) for n, at in enumerate(starts)]


def pack_part_columns(part: Part) -> bytes:
    return layout.with_checksum(_salt(part.head, part.number), b"".join(frame.row for frame in part.frames))


def pack_part_pictures(part: Part) -> bytes:
    without_columns = (frame._replace(row=b"") for frame in part.frames)
    return layout.with_checksum(_salt(part.head, part.number), packing.pack_frames(without_columns))


def unpack_part(head: Stored, number: int, columns: bytes | None, pictures: bytes | None) -> list[Entry]:
    """Its frames, or none if it is damaged."""
    rows, packed = (_verified(_salt(head, number), each) for each in (columns, pictures))
    if not (rows and packed):
        return []
    size = len(rows) // len(frames := packing.unpack_frames(packed))
    return [each._replace(row=rows[n * size : (n + 1) * size]) for n, each in enumerate(frames)]


def _salt(head: Stored, number: int) -> bytes:
    """A part's checksums are keyed by the file's digest, which a new id leaves as it is."""
    return head.digest + number.to_bytes(4)


def size_of(entry: Entry) -> int:
    """About how many bytes all its frames take."""
    frames = (entry, *entry.later)
    return sum(len(each.row) + len(each.thumbnail) + sum(map(len, each.extras.values())) for each in frames)


def summary(key: bytes, record: bytes, picture_bytes: int | None) -> Summary:
    stored = layout.unpack_record(body).record if (body := _verified(key, record)) else None
    return Summary(key, stored, len(record) + (picture_bytes or 0))


def unpack_head(
    key: bytes, position: int, basis: int | None, record: bytes, columns: bytes | None, pictures: bytes | None
) -> Write:
    """From `HEAD_COLUMNS`."""
    if basis is None:
        return Write(id_in(key, record, is_tombstone=True), position, 0, None)
    body, row, joined = (_verified(key, each) for each in (record, columns, pictures))
    if body is None or row is None or joined is None:
        return Write(id_in(key, record, is_tombstone=False), position, basis, None, is_damaged=True)
    entry = packing.unpack_head(body, row, joined)
    if entry.record.frames > 1:
        entry = entry._replace(later_of=entry.record.id)
    return Write(entry.record.id, position, basis, entry)


def with_block(write: Write, later: Sequence[Entry], bases: Collection[int]) -> Write:
    """A head with its later frames, and the bases of their parts. Without all of them, it is damaged."""
    if (head := write.entry) and len(later) == head.record.frames - 1 and len(bases) == 1:
        return write._replace(entry=head._replace(later=tuple(later), later_of=""), block_basis=min(bases))
    return write._replace(entry=None, is_damaged=True)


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
