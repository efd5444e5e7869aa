"""Whether a new file under a known id is an edit of the stored picture, or another picture."""

from palettedb.collection.pending import Pending
from palettedb.collection.record_store import RecordStore
from palettedb.collection.schema import stored_picture
from palettedb.collection.weights import weights_of
from palettedb.methods import registry
from palettedb.methods.base import QueryFrame, view_of
from palettedb_core.errors import unless_damaged
from palettedb_storage import Entry, Generation, Stored


def is_judged(pending: Pending, old: Stored) -> bool:
    return old.digest == pending.entry.record.digest or old.digest in pending.is_edit_of


def is_same_picture(records: RecordStore, pending: Pending, old: Stored) -> bool:
    """Whether it is the record's file, or a copy of it at any level. A pair is judged once."""
    if not is_judged(pending, old):
        found = None
        with unless_damaged():
            found = records.entry(old.id)  # outside the write lock, it may be a later one than `old`
        if found:
            entry, generation = found
            pending.move_to(generation)
            pairs = (pending.entry, entry), (entry, pending.entry)
            pending.is_edit_of[entry.record.digest] = any(_finds(*pair, generation) for pair in pairs)
        else:
            pending.is_edit_of[old.digest] = False
    return old.digest == pending.entry.record.digest or pending.is_edit_of.get(old.digest, False)


def _finds(query: Entry, other: Entry, generation: Generation) -> bool:
    """Whether `like=` the one would find the other as a copy."""
    palettes, unpack = generation.palettes, generation.schema.unpack
    picture = stored_picture(query.record, query.thumbnail, query.extras)
    view = view_of(
        [unpack(other.row)], registry.FEATURES, palettes, lambda _: other.thumbnail, lambda _: other.extras
    )
    subject = QueryFrame(picture, palettes, dict(unpack(query.row)))
    return bool(registry.METHODS["copies"].search(subject, view, 1, weights_of(generation, "copies")))
