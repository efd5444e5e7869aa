"""How each format wraps its values, so that an earlier release's file is checked and copied as it is."""

import json
import struct
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from palettedb_core.errors import PaletteDBError, StorageError
from palettedb_storage import files, layout
from palettedb_storage.layout import FORMAT, FORMAT_VERSION, GENERATION, MANIFEST, MIGRATION
from palettedb_storage.mapping import Map, Transaction

MIGRATED_TABLES = ("ids", "records", "tail", "arrays")  # a thumbnail's checksum was in its record already


@dataclass(frozen=True)
class Format:
    """Every value ends in a checksum. A format that wraps them otherwise is a subclass."""

    number: int

    def of_copy(self) -> "Format":
        """The format in which such a file is copied."""
        return self

    def parsing(self, path: Path) -> AbstractContextManager[None]:
        """Around reads, to report as damage what no checksum has caught."""
        return nullcontext()

    def with_checksum(self, table: str, key: bytes, value: bytes | memoryview) -> bytes:
        return layout.with_checksum(key, value)

    def checked(self, table: str, key: bytes | memoryview, value: memoryview) -> memoryview | None:
        """None if it is damaged."""
        return layout.checked(key, value)


@dataclass(frozen=True)
class FormatOne(Format):
    """Only an array has a checksum, which is in its header."""

    number: int = 1

    @contextmanager
    def parsing(self, path: Path) -> Iterator[None]:
        try:
            yield
        except PaletteDBError:
            raise
        except (ValueError, TypeError, LookupError, SyntaxError, struct.error) as error:
            raise files.damaged(path, f"a value cannot be read ({error})") from None

    def with_checksum(self, table: str, key: bytes, value: bytes | memoryview) -> bytes:
        if table == "arrays":
            return _array_checksum(value) + value[layout.CHECKSUM_BYTES :]
        if table == "state" and key in (MANIFEST, GENERATION):
            stated, later = json.loads(bytes(value)), ("extras", "resumable", "palettes")
            return layout.pack_json({name: each for name, each in stated.items() if name not in later})
        return bytes(value)

    def checked(self, table: str, key: bytes | memoryview, value: memoryview) -> memoryview | None:
        is_intact = table != "arrays" or value[: layout.CHECKSUM_BYTES] == _array_checksum(value)
        return value if is_intact else None


@dataclass(frozen=True, kw_only=True)
class HalfMigrated(FormatOne):
    """Format 1, whose values up to a table and a key have the checksums of format 2."""

    reached: tuple[int, bytes]

    def of_copy(self) -> Format:
        return FormatOne()

    def checked(self, table: str, key: bytes | memoryview, value: memoryview) -> memoryview | None:
        if table == "state" or (MIGRATED_TABLES.index(table), bytes(key)) <= self.reached:
            return layout.checked(key, value)
        return super().checked(table, key, value)


CURRENT = Format(FORMAT_VERSION)


def format_of(txn: Transaction, map: Map) -> Format:
    """The file's, as of a transaction."""
    stated = bytes(txn.get(FORMAT, None, map.tables.state) or b"")
    if not stated.isdigit() or not (number := int(stated)):
        raise files.damaged(map.path, "it does not state its format")
    if number > CURRENT.number:
        raise StorageError(
            f"{str(map.path)!r} has format {number}, and this release of palettedb reads "
            f"format {CURRENT.number}; upgrade palettedb",
            "newer_format",
        )
    if number == 2 and (progress := txn.get(MIGRATION, None, map.tables.state)) is not None:
        if (progress := layout.checked(MIGRATION, progress)) is None:
            raise files.damaged(map.path, "the value 'migration' fails its checksum")
        table, last, _ = json.loads(bytes(progress))
        return HalfMigrated(reached=(table, bytes.fromhex(last)))
    return FormatOne() if number == 1 else Format(number)


def _array_checksum(array: bytes | memoryview) -> bytes:
    return zlib.crc32(array[layout.ARRAY_HEADER_BYTES :]).to_bytes(layout.CHECKSUM_BYTES, "little")
