"""Groups of copies among the stored pictures. `grouping` states the rule."""

from contextlib import closing

from palettedb.collection.collection import Collection
from palettedb.duplicates.grouping import groups
from palettedb.duplicates.keepers import best_first
from palettedb.duplicates.pairs import Pairs
from palettedb.progress import reporter
from palettedb_core.api import OnProgress, Where
from palettedb_core.results import DuplicateGroup

_STRIDE = 32  # files in one task


def find(collection: Collection, where: Where | None, progress: OnProgress | None) -> list[DuplicateGroup]:
    """The largest groups first, then by their keepers' ids."""

    compared = reporter("comparing", progress)
    with collection.snapshot(where) as snapshot:
        if snapshot.view.count < 2:
            return []
        pairs = Pairs(snapshot)
        files, links = range(pairs.count), []
        tasks = (files[start : start + _STRIDE] for start in files[::_STRIDE])
        compared(0, pairs.count)
        with closing(collection.map(pairs.links_from, tasks)) as results:
            for done, found in enumerate(results, 1):
                links += found
                compared(min(done * _STRIDE, pairs.count), pairs.count)
        members = list(groups(pairs, links, reporter("grouping", progress)))
        with closing(collection.map(lambda group: best_first(snapshot, pairs, group), members)) as ordered:
            listed = [DuplicateGroup(ids) for ids in ordered]
    return sorted(listed, key=lambda group: (-len(group.ids), group.keeper))
