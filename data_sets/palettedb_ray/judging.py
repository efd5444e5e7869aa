"""Finds a described set's links: pairs are proposed cheaply, and then judged as one machine judges them.

Only the thumbnails of proposed pairs travel. A description is a hundred times its layout, and most pictures
are in no pair.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from palettedb.collection.snapshot import EntrySet
from palettedb.duplicates.groups import WITNESSES
from palettedb.duplicates.pairs import Pairs
from palettedb.kernels.compiling import Array
from palettedb.methods.copies import same
from palettedb_core.relations import EDITED, IDENTICAL, RELATIONS, SAME, Relation, admits
from palettedb_ray import described, graph, layouts, partitions, routes
from palettedb_ray.census import Census
from palettedb_ray.graph import Families
from palettedb_ray.routes import Arrived
from palettedb_ray.stages import Dataset, Table

TASK_PAIRS = 2000
_CROWD_OF_RESAVES = same.CANDIDATES // 2
_LINKS = pa.schema({"key": pa.int64(), "copy": pa.int64(), "relation": pa.int64()})


def links(dataset: Dataset, light: Dataset, census: Census, level: Relation, weights: Any) -> Array:
    """(link, 3), in order: a key, that of a copy, and their relation's place in RELATIONS."""
    found = np.zeros((0, 3), np.int64)
    if level == IDENTICAL or not census.rows:
        return found
    judged = partial(_judged, dataset, census, level, weights)
    found = _in_rounds(partial(layouts.proposed, light), judged, census, found, _CROWD_OF_RESAVES)
    if not admits(level, EDITED):
        return found
    # A crowd of resaves is one picture, so one of them will do to find its edits.
    resaves = Families.of(found[found[:, 2] == RELATIONS.index(SAME), :2])
    census = replace(census, hidden=resaves.followers(_CROWD_OF_RESAVES))
    proposed = partial(partitions.proposed, dataset, partitions.built(dataset, census))
    return _in_rounds(proposed, judged, census, found, WITNESSES)


def _in_rounds(
    proposed: Callable[[Census], Array],
    judged: Callable[[Array], Array],
    census: Census,
    found: Array,
    crowd: int,
) -> Array:
    """With more links. A crowd fills its own shortlists, so its leader asks again, without the rest."""
    while census.asking is None or len(census.asking):
        pairs = graph.distinct(proposed(census), but=found[:, :2])
        new = judged(pairs) if len(pairs) else found[:0]
        families = Families.of((found := graph.distinct(np.concatenate([found, new])))[:, :2])
        changed = families.labels[families.keys.searchsorted(new[:, 0])]
        is_due = census.asking is None or np.isin(families.labels, changed)
        is_leader = (families.sizes() >= crowd) & (families.places() == 0)
        census = replace(census, asking=families.keys[is_leader & is_due], hidden=families.followers(crowd))
    return found


def _judged(dataset: Dataset, census: Census, level: Relation, weights: Any, pairs: Array) -> Array:
    """A key's pairs are in one task, with those of its neighbours, so that few entries are sent twice."""
    families = Families.of(pairs)
    ranks = families.ranks[families.keys.searchsorted(pairs[:, 0])]
    order = np.argsort(ranks, kind="stable")
    pairs, ranks = pairs[order], ranks[order]
    tasks = ranks.searchsorted(ranks) // TASK_PAIRS
    wanted = graph.distinct(np.column_stack([pairs.ravel(), tasks.repeat(2)]))
    judged = routes.delivered(dataset, census, wanted, False, _judge, pairs, tasks, level, weights)
    return graph.rows_in(judged, _LINKS)


def _judge(arrived: Arrived, pairs: Array, tasks: Array, level: Relation, weights: Any) -> Table:
    entries = EntrySet(arrived.entries, described.generation(weights))
    among = Pairs(entries, entries.view, level)
    contents = among.contents_at(entries.heads)
    keys = arrived.keys[np.argsort(contents)]
    asked = contents[arrived.share_of(pairs, tasks)]
    runs: Iterable[Array] = np.split(asked, np.flatnonzero(np.diff(asked[:, 0])) + 1) if len(asked) else ()
    found = [
        (keys[content], keys[copy], RELATIONS.index(relation))
        for run in runs
        for content, copy, relation in among.links_among(int(run[0, 0]), run[:, 1])
    ]
    return graph.table_of(found, _LINKS)
