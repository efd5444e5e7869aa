"""Whether a new file under a known id is an edit of the stored picture, or another picture.

It is judged between two holds of the write lock. The commit's own lookup shows which ids are known, so a new
id costs nothing more.
"""

from palettedb.collection.pending import Pending
from palettedb.collection.query import Query
from palettedb.collection.record_store import RecordStore
from palettedb.collection.rows import NO_DIGEST
from palettedb.collection.searcher import compare
from palettedb.methods.copies import COPIES
from palettedb.methods.pdq import PDQ_FEATURE
from palettedb_core.errors import unless_damaged
from palettedb_core.options import QueryOptions
from palettedb_storage import Entry, Generation, Stored

_COPIES = QueryOptions(method=COPIES.name)


def is_judged(pending: Pending, old: Stored) -> bool:
    return _is_plainly_so(pending, old) or old.digest in pending.is_edit_of


def _is_plainly_so(pending: Pending, old: Stored) -> bool:
    """Vectors alone are taken to be of whatever picture has their id."""
    return pending.is_only_vectors or old.digest in (pending.entry.record.digest, NO_DIGEST)


def is_same_picture(records: RecordStore, pending: Pending, old: Stored) -> bool:
    """Whether it is the record's file, or a copy of it at any level. A pair is judged once."""
    if not is_judged(pending, old):
        found = None
        with unless_damaged():
            found = records.entry(old.id)  # outside the write lock, it may be a later one than `old`
        if found:
            entry, generation = found
            new = pending.entry_under(generation)
            is_edit = _finds(new, entry, generation) or _finds(entry, new, generation)
            pending.is_edit_of[entry.record.digest] = is_edit
        else:
            pending.is_edit_of[old.digest] = False
    return _is_plainly_so(pending, old) or pending.is_edit_of.get(old.digest, False)


def _finds(query: Entry, other: Entry, generation: Generation) -> bool:
    """Whether `like=` the one would find the other as a copy."""
    needed = COPIES.needs if query.record.width else [PDQ_FEATURE.name]
    can_tell = any(name in generation.schema.features for name in needed)
    return can_tell and compare(Query.of_entry(query, generation), other, generation, _COPIES).is_copy
