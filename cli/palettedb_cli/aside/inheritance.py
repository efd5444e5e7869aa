"""Gives a keeper's record the metadata that only its spare's has, before the spare moves.

Only then is the keeper known for sure. By the time of a prune, the journal may have been deleted.
"""

from collections.abc import Callable

from palettedb.duplicates.review import Review
from palettedb_core.api import PaletteDB
from palettedb_core.errors import CancelledError, NotFoundError, PaletteDBError
from palettedb_core.records import Metadata, Scalar, Value, same_metadata
from palettedb_core.results import Member


def lacking(keeper: Metadata, spare: Metadata) -> dict[str, Value]:
    """The fields that the keeper has not, and its lists with the items that they have not."""
    changes = {name: value for name, value in spare.items() if name not in keeper}
    for name in spare.keys() & keeper.keys():
        if isinstance(keeper[name], list) or isinstance(spare[name], list):
            kept, given = _as_list(keeper[name]), _as_list(spare[name])
            new = [item for item in given if not any(same_metadata({name: item}, {name: it}) for it in kept)]
            changes |= {name: kept + new} if new else {}
    return changes


def _as_list(value: Value) -> list[Scalar]:
    return [value] if isinstance(value, str | int | float) else list(value)


class Inheritance:
    """`writable` opens the database for writing, which is asked only if there is something to pass on."""

    def __init__(self, db: PaletteDB, review: Review, writable: Callable[[], PaletteDB]) -> None:
        self._metadata: dict[str, dict[str, Value]] = {}
        for member in {each for pair in review.pairs() for each in pair}:
            fields = self._metadata[member.id] = {}
            for record in filter(None, map(db.get, [member.id, *review.aliases.get(member.path, ())])):
                fields |= lacking(fields, record.metadata)
        self._writable = writable

    def metadata_of(self, member: Member) -> Metadata:
        return self._metadata[member.id]

    def pass_on(self, keeper: Member, spare: Member) -> str:
        """Why it could not be done, or nothing. To repeat it changes nothing."""
        if not lacking(self.metadata_of(keeper), self.metadata_of(spare)):
            return ""
        try:
            record = (db := self._writable()).get(keeper.id)
            if not record or record.digest != keeper.digest:
                raise NotFoundError("that record has changed")
            db.update_metadata(keeper.id, lacking(record.metadata, self.metadata_of(spare)))
        except CancelledError:
            raise
        except PaletteDBError as error:
            return f"its metadata cannot be merged into the keeper's: {error}"
        return ""
