"""Notes in each record what lies beside its file, so that a server can weigh that without looking."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from palettedb_core import limits
from palettedb_core.api import PaletteDB
from palettedb_core.batches import batched
from palettedb_core.cancellation import checkpoint
from palettedb_core.files import Move, on_disk


def note_companions(db: PaletteDB, ids: Iterable[str]) -> None:
    valid = sorted({id for id in ids if len(id.encode()) <= limits.ID_BYTES})
    for moves in batched(_changes(db, valid)) if valid else ():
        db.move(moves)


def _changes(db: PaletteDB, ids: list[str]) -> Iterator[Move]:
    from palettedb.companions.companion import marks
    from palettedb.companions.folders import Companions

    beside = Companions()
    for stored in (each for some in batched(ids) for each in db.files(some)):
        checkpoint()
        with suppress(OSError):  # a mover that cannot read them leaves the picture alone
            if file := stored.file:
                seen = marks(beside.of(Path(on_disk(file.path))))[: limits.COMPANIONS]
                if seen != file.companions:
                    yield Move(
                        stored.id, stored.digest, stored.id, stored.origin, replace(file, companions=seen)
                    )
