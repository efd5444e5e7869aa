"""Forms each family's groups by the rule of one machine, and numbers them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import ray.data

from palettedb import arrow_tables
from palettedb.collection.snapshot import EntrySet
from palettedb.duplicates.evidence import FileEvidence
from palettedb.duplicates.groups import Grouping
from palettedb.duplicates.leaks import leaks
from palettedb.duplicates.pairs import Link, Pairs
from palettedb.duplicates.rivals import StoredRivals
from palettedb.kernels.compiling import Array
from palettedb_core.relations import RELATIONS, Relation
from palettedb_core.results import DuplicateGroup, Member
from palettedb_ray import census, described, routes, stages
from palettedb_ray.graph import Families
from palettedb_ray.routes import Arrived, own_id
from palettedb_ray.stages import Dataset, Table
from palettedb_storage import Stored

TASK_FILES = 1000
FAMILY_FILES = 12_000  # a larger family is grouped in parts
_TASK, _PLACE = "palettedb task", "palettedb place"


@dataclass(frozen=True)
class Options:
    level: Relation
    across: str | None
    prefer: Sequence[str]
    protect: Sequence[str]
    weights: Any = None


def groups(whole: Dataset, counted: census.Census, links: Array, options: Options) -> Dataset:
    """Materialized, and in order of group."""
    if not (len(links) or len(counted.repeated)):
        return _without_groups(options.across)
    return _numbered(stages.materialized(_grouped(whole, counted, links, options)), options.across)


def _without_groups(across: str | None) -> Dataset:
    return ray.data.from_arrow(arrow_tables.table([], across))


def _grouped(whole: Dataset, counted: census.Census, links: Array, options: Options) -> Dataset:
    families = Families.of(links[:, :2], counted.repeated)
    tasks = (families.ranks - families.places() % FAMILY_FILES) // TASK_FILES
    of_links = tasks[families.keys.searchsorted(links[:, 0])]
    order = np.argsort(of_links, kind="stable")
    wanted = np.column_stack([families.keys, tasks])
    return routes.delivered(whole, counted, wanted, True, _group, links[order], of_links[order], options)


class _PairsWithRepeats(Pairs):
    """The further records of a file come without its pictures."""

    def __init__(self, entries: EntrySet, repeats: Sequence[Stored], level: Relation) -> None:
        super().__init__(entries, entries.view, level)
        self._repeats = defaultdict[bytes, list[Stored]](list)
        for each in repeats:
            self._repeats[each.digest].append(each)

    def records(self, content: int) -> list[Stored]:
        (first,) = super().records(content)
        return [first, *self._repeats[first.digest]]

    def repeated(self) -> list[int]:
        return [content for content in range(self.count) if self.records(content)[1:]]


def _group(arrived: Arrived, links: Array, tasks: Array, options: Options) -> Table:
    entries = EntrySet(arrived.entries, described.generation(options.weights))
    pairs = _PairsWithRepeats(entries, arrived.repeats, options.level)
    contents, own = pairs.contents_at(entries.heads).tolist(), arrived.share_of(links, tasks).tolist()
    linked = (Link(contents[a], contents[b], RELATIONS[relation]) for a, b, relation in own)
    rivals = StoredRivals(pairs, options.prefer, options.protect)
    found = Grouping(pairs, linked, rivals, FileEvidence(as_indexed=True)).groups(False, lambda *_: None)
    if options.across is not None:
        metadata = {
            it.id: it.metadata for it in (*(each.record for each in arrived.entries), *arrived.repeats)
        }
        found = list(leaks(found, options.across, metadata.__getitem__))
    table = arrow_tables.table(list(map(_with_own_ids, found)), options.across)
    table = table.append_column(_TASK, pa.array(np.full(table.num_rows, arrived.task, np.int64)))
    return table.append_column(_PLACE, pa.array(np.arange(table.num_rows)))


def _with_own_ids(group: DuplicateGroup) -> DuplicateGroup:
    def named(members: Sequence[Member]) -> tuple[Member, ...]:
        return tuple(replace(each, id=own_id(each.id)) for each in members)

    return DuplicateGroup(tuple(map(own_id, group.ids)), named(group.members), named(group.staying))


def _numbered(rows: Dataset, across: str | None) -> Dataset:
    """Each task has numbered its own groups from 1."""
    if not rows.count():
        return _without_groups(across)
    found = _counts(pa.concat_tables(stages.tables_of(stages.mapped(rows, _counts)))).sort_by(_TASK)
    tasks, counts = found[_TASK].to_numpy(), found["group"].to_numpy()
    numbered = stages.mapped(rows, _number, tasks, np.cumsum(counts) - counts).sort([_TASK, _PLACE])
    numbered.context.execution_options.preserve_order = True
    return numbered.drop_columns([_TASK, _PLACE]).materialize()


def _counts(table: Table) -> Table:
    counts = table.group_by(_TASK, use_threads=False).aggregate([("group", "max")])
    return counts.rename_columns({"group_max": "group"})


def _number(table: Table, tasks: Array, before: Array) -> Table:
    numbers = pc.add(table["group"], before[tasks.searchsorted(table[_TASK].to_numpy())])
    return table.set_column(0, "group", numbers)
