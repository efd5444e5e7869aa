"""Changes to stored records. Each reads and writes under one hold of the write lock."""

from collections.abc import Callable
from functools import partial

from palettedb.collection.collection import Collection
from palettedb.collection.record_store import RecordStore
from palettedb.collection.searcher import unknown_id
from palettedb_core.api import Where
from palettedb_core.cancellation import checkpoint
from palettedb_core.filters import Filter, parse, require_known_zones
from palettedb_core.records import Metadata, same_metadata


def change_metadata(records: RecordStore, id: str, change: Callable[[Metadata], Metadata]) -> None:
    with records.edit([id]) as edit:
        if (entry := edit.entry(id)) is None:
            raise unknown_id(id)
        if not same_metadata(changed := change(entry.record.metadata), entry.record.metadata):
            edit.put(entry._replace(record=entry.record._replace(metadata=changed)))


def delete(collection: Collection, doomed: list[str] | Filter, where: Where | None) -> int:
    """By id, or by the tree of the filter `where`, in one commit."""
    with collection.write() as writer:
        if not isinstance(doomed, list):
            with collection.store.read() as reader:
                allowed = partial(collection.store.selector.allowed, reader)
                require_known_zones(where, lambda each: allowed(parse(each))[1])
                matching, _ = allowed(doomed)
                doomed = list(map(reader.id, reader.serials(matching).tolist()))
            checkpoint()
        return sum(map(writer.delete, doomed))
