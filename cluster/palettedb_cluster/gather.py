"""A collection in one temporary database, for work that must see all the shards at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from palettedb.progress import reporter
from palettedb_cluster.ledger.catalog import Head
from palettedb_cluster.ledger.ledger import Ledger
from palettedb_cluster.ledger.rows import Write, damaged
from palettedb_cluster.replica import PageFilter, Replica
from palettedb_cluster.shards import WHOLE, Shard
from palettedb_core.api import OnProgress
from palettedb_core.filters import Filter
from palettedb_storage import files, staging_folder, terms

_DISK_FACTOR = 1.5  # for the indexes, and for the space that merges leave free


def stored_bytes(ledger: Ledger, head: Head) -> int:
    return head.bytes + head.count * ledger.generation(head).schema.dtype.itemsize


@contextmanager
def gathered(
    ledger: Ledger,
    head: Head,
    scratch: Path,
    progress: OnProgress | None,
    page_filter: PageFilter = list,
    *,
    shard: Shard = WHOLE,
    count: int | None = None,
) -> Iterator[Replica]:
    """As of one commit, at the head or later. `count` is how many records to expect, if not all."""
    share = 1 if count is None else count / max(head.count, 1)
    needed = round(_DISK_FACTOR * share * stored_bytes(ledger, head))
    files.require_room(scratch, needed, "gathering the shards in one place")
    report = reporter("gathering", progress)
    with staging_folder(scratch) as folder:
        replica = Replica(folder, ledger, head.key, shard, page_filter)
        with replica.db:
            while not replica.pull():
                report(min(replica.position, head.position), head.position)
            replica.take_basis()
            yield replica


def undamaged(writes: list[Write]) -> list[Write]:
    """For a backup, which must not lack a record in silence."""
    for each in writes:
        if each.is_damaged:
            raise damaged(each.id)
    return writes


def matching(tree: Filter) -> PageFilter:
    def keep(writes: list[Write]) -> list[Write]:
        if not writes:
            return writes
        arrays = terms.build(each.entry.record.metadata if each.entry else {} for each in writes)
        matches = terms.matcher(tree)(arrays.__getitem__, len(writes))
        return [
            each if kept else each._replace(entry=None) for each, kept in zip(writes, matches, strict=True)
        ]

    return keep
