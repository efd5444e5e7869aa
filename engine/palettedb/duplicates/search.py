"""Searches a collection for each of its pictures, and has the links that it finds grouped."""

from collections.abc import Sequence
from contextlib import closing

from palettedb.collection.collection import Collection
from palettedb.collection.schema import require_any
from palettedb.duplicates.evidence import FileEvidence
from palettedb.duplicates.groups import Grouping
from palettedb.duplicates.leaks import leaks, no_such_field
from palettedb.duplicates.pairs import Pairs
from palettedb.duplicates.rivals import StoredRivals
from palettedb.methods.copies import COPIES
from palettedb.methods.identity import IDENTITY
from palettedb.methods.pdq import PDQ_FEATURE
from palettedb.progress import reporter
from palettedb.threads import ordered_map
from palettedb_core import filters
from palettedb_core.api import OnProgress, Where
from palettedb_core.relations import IDENTICAL, Relation
from palettedb_core.results import DuplicateGroup

_STRIDE = 32  # contents in one task


def find(
    collection: Collection,
    where: Where | None,
    level: Relation,
    *,
    across: str | None,
    prefer: Sequence[str],
    protect: Sequence[str],
    exclude: Sequence[str],
    only: Sequence[str],
    overruled: bool,
    as_indexed: bool,
    progress: OnProgress | None,
) -> list[DuplicateGroup]:
    """The largest groups first, then by their keepers' ids."""
    compared = reporter("comparing", progress)
    with collection.snapshot(where) as snapshot:
        if level != IDENTICAL:
            require_any(snapshot.generation.schema, COPIES.needs, f"the level {level}")
        view = snapshot.view.without(snapshot.positions(exclude))
        view = view.at(snapshot.positions(only)) if only else view
        if pictureless := view.heads().lacking(IDENTITY.name):  # vectors alone are copies of nothing
            empty = pictureless.lacking(PDQ_FEATURE.name)
            view = view.only(~empty.allowed) if empty else view
        if view.heads().count < 2:
            return []
        if across is not None and not snapshot.matching(filters.parse({across: {"exists": True}})).any():
            raise no_such_field(across)
        pairs = Pairs(snapshot, view, level)
        contents, links = range(pairs.count), []
        tasks = (contents[start : start + _STRIDE] for start in contents[::_STRIDE])
        compared(0, pairs.count)
        with closing(ordered_map(pairs.links_from, tasks)) as results:
            for done, found in enumerate(results, 1):
                links += found
                compared(min(done * _STRIDE, pairs.count), pairs.count)
        grouping = Grouping(pairs, links, StoredRivals(pairs, prefer, protect), FileEvidence(as_indexed))
        groups = grouping.groups(overruled, reporter("grouping", progress))
        if across is not None:
            groups = list(leaks(groups, across, snapshot.metadata))
    return sorted(groups, key=lambda group: (-len(group.ids), group.keeper))
