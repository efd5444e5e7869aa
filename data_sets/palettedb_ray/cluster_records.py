"""A cluster's records as a described set. Each task reads a stretch of the log from PostgreSQL."""

import math
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from palettedb.collection.collection import filter_of
from palettedb.collection.rows import moved
from palettedb.collection.schema import require_any
from palettedb_cluster import gather
from palettedb_cluster.ledger.catalog import Head
from palettedb_cluster.ledger.ledger import PAGE_ROWS, Ledger
from palettedb_cluster.ledger.rows import damaged
from palettedb_cluster.shards import WHOLE
from palettedb_core.api import Where
from palettedb_core.records import Failure
from palettedb_core.validation import check_collection
from palettedb_ray import described, stages
from palettedb_ray.stages import Dataset, Table
from palettedb_storage import Entry

_TASK_RECORDS = 4 * PAGE_ROWS


def read(url: str, collection: str | None, where: Where | None, across: str | None) -> tuple[Dataset, Any]:
    """The records that match, and the collection's weights. One that is written meanwhile may be left out."""
    filter_of(where)
    with closing(Ledger(url, may_change=False)) as ledger:
        head = ledger.head("" if collection is None else check_collection(collection))
        require_any(ledger.generation(head).schema, ["copies"], "a search on Ray")
    tasks = max(1, math.ceil(head.count / _TASK_RECORDS))
    return stages.mapped(stages.of_tasks(tasks), _read, url, head, tasks, where, across), head.weights


def _read(
    table: Table, url: str, head: Head, tasks: int, where: Where | None, across: str | None
) -> Iterator[Table]:
    with closing(Ledger(url, may_change=False)) as ledger:
        for task in table["id"].to_pylist():
            after, last = (head.position * each // tasks for each in (task, task + 1))
            yield from described.of_entries(_entries(ledger, head, after, last, where), across)


def _entries(
    ledger: Ledger, head: Head, after: int, last: int, where: Where | None
) -> Iterator[Entry | Failure]:
    tree, generation = filter_of(where), ledger.generation(head)
    while after < last:
        page = ledger.page(head.key, WHOLE, after)
        writes, after = [each for each in page.writes if each.position <= last], page.end
        yield from (Failure(it.id, "corrupt", damaged(it.id).message) for it in writes if it.is_damaged)
        for entry in ledger.bases.entries(
            gather.matching(tree)(writes) if tree else writes, generation
        ).values():
            if entry.record.width:  # a bare hash, or vectors alone, cannot be verified
                yield moved(entry, generation, described.generation())
