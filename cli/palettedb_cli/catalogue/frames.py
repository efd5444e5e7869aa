"""The rows that a list of hashes has for the later frames of a record."""

from contextlib import suppress

from palettedb_core import limits
from palettedb_core.api import PaletteDB
from palettedb_core.errors import NotFoundError
from palettedb_core.records import Record


def frame_rows(db: PaletteDB, record: Record) -> dict[str, str]:
    """The hashes by id: the record's own, a # and the hash, so that it names no other record."""
    if record.frames > 1 and record.pdq:
        start = record.id.encode()[: limits.ID_BYTES - len(record.pdq) - 1].decode(errors="ignore")
        with suppress(NotFoundError):  # it was deleted meanwhile
            return {f"{start}#{it}": it for it in db.hashes(record.id) if it != record.pdq}
    return {}
