"""Gives a keeper's record the metadata that only its spare's has.

That is done before the spare moves, when its keeper is known at any level. It is done again before a record
is pruned, for files that went in another way and for fields that were set since.

No record names another, and the journal may be gone. So a prune has to find the keeper anew, which is safe
only at `same`.
"""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from palettedb_core import disk
from palettedb_core.api import PaletteDB
from palettedb_core.batches import batched
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import CancelledError, NotFoundError, PaletteDBError, unless_damaged
from palettedb_core.files import Move, StoredFile
from palettedb_core.records import Metadata, Scalar, Value, same_metadata
from palettedb_core.relations import IDENTICAL, SAME, Relation
from palettedb_core.results import DuplicateGroup, Member

if TYPE_CHECKING:
    from palettedb.duplicates.review import Review

_COPIES = 100  # of a missing file, among which its keeper is looked for


class Merge(NamedTuple):
    """A merge of a missing file's metadata into its keeper's. `problem` says why it failed."""

    id: str
    into: str
    problem: str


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


class MetadataMerger:
    """Merges spares' metadata into their keepers'. `writable` opens the database once that is needed."""

    def __init__(self, db: PaletteDB, review: "Review", writable: Callable[[], PaletteDB]) -> None:
        self._metadata: dict[str, dict[str, Value]] = {}
        for member in {each for pair in review.pairs() for each in pair}:
            fields = self._metadata[member.id] = {}
            for record in filter(None, map(db.get, [member.id, *review.aliases.get(member.path, ())])):
                fields |= lacking(fields, record.metadata)
        self._writable = writable

    def metadata_of(self, member: Member) -> Metadata:
        return self._metadata[member.id]

    def merge(self, keeper: Member, spare: Member) -> str:
        """Merge one spare's metadata, and give the problem or "". To repeat it changes nothing."""
        if not lacking(self.metadata_of(keeper), self.metadata_of(spare)):
            return ""
        return _merge(self._writable, keeper, self.metadata_of(spare))


def _merge(writable: Callable[[], PaletteDB], keeper: Member, metadata: Metadata) -> str:
    try:
        record = (db := writable()).get(keeper.id)
        if not record or record.digest != keeper.digest:
            raise NotFoundError("that record has changed")
        db.update_metadata(keeper.id, lacking(record.metadata, metadata))
    except CancelledError:
        raise
    except PaletteDBError as error:
        return f"its metadata cannot be merged into the keeper's: {error}"
    return ""


def merge_missing(db: PaletteDB, missing: Sequence[StoredFile]) -> Iterator[Merge]:
    """Merge each missing file's metadata into that of the best file left in its group at `same`."""
    gone, metadata, successors = {each.id for each in missing}, {}, dict[str, Metadata]()
    features = db.info().features  # a server of 0.2.0 lists none, and has copies
    level: Relation = IDENTICAL if features and "copies" not in features else SAME
    for stored in missing:
        checkpoint()
        with unless_damaged():
            if (record := db.get(stored.id)) and record.metadata:
                hits = db.query(like=stored.id, k=_COPIES, level=level)
                copies = {hit.id: hit.metadata for hit in hits if hit.path and hit.id not in gone}
                if any(lacking(fields, record.metadata) for fields in copies.values()):
                    metadata[stored.id] = record.metadata
                    successors |= copies
    unfit, _ = disk.unfit(each for some in batched(successors) for each in db.files(some))
    if not (successors := {id: fields for id, fields in successors.items() if id not in unfit}):
        return
    due = [each for each in missing if each.id in metadata]
    for moves in batched(_unmarked(due)):
        db.move(moves)
    groups = db.duplicates(level=level, only=[*metadata, *successors], as_indexed=True)
    for id, successor in _successor_of_each(groups, successors).items():
        if id in metadata and lacking(successors[successor.id], metadata[id]):
            yield Merge(id, successor.id, _merge(lambda: db, successor, metadata[id]))


def _successor_of_each(groups: Sequence[DuplicateGroup], successors: Container[str]) -> dict[str, Member]:
    """By id, the member that takes its metadata. A group with none may have its keeper in another."""
    found: dict[str, Member] = {}
    for group in (*groups, *groups):
        members = (*group.members, *group.staying)
        if successor := next((each for each in members if each.id in successors), found.get(group.keeper)):
            found |= {each.id: successor for each in members if each.id not in found}
    return found


def _unmarked(missing: Sequence[StoredFile]) -> Iterator[Move]:
    """Moves that clear the mark of missing files, with which a record would join no group."""
    for each in missing:
        if each.file and each.file.is_missing:
            yield Move(each.id, each.digest, each.id, each.origin, replace(each.file, is_missing=False))
