"""Finds a described set's links: pairs are proposed cheaply, and then judged as one machine judges them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from palettedb.collection.snapshot import EntrySet
from palettedb.duplicates.groups import WITNESSES
from palettedb.duplicates.pairs import Pairs
from palettedb.kernels.compiling import Array
from palettedb.methods.copies import same
from palettedb_core.relations import EDITED, IDENTICAL, RELATIONS, Relation, admits
from palettedb_ray import described, graph, layouts, partitions, routes, stages
from palettedb_ray.census import Census, looked_up
from palettedb_ray.graph import Families
from palettedb_ray.routes import Arrived
from palettedb_ray.stages import Dataset, Table

TASK_PAIRS = 2000
_LINKS = pa.schema({"key": pa.int64(), "copy": pa.int64(), "relation": pa.int64()})


def links(dataset: Dataset, light: Dataset, census: Census, level: Relation, weights: Any) -> Array:
    """(link, 3), in order: a key, that of a copy, and their relation's place in RELATIONS.

    A crowd of copies fills each of their shortlists. So one of each crowd then asks again, without the rest.
    """
    found = np.zeros((0, 3), np.int64)
    crowd = WITNESSES if admits(level, EDITED) else same.CANDIDATES // 2
    built = partitions.built(dataset, census) if admits(level, EDITED) else []
    while level != IDENTICAL and (census.asking is None or len(census.asking)):
        pairs = layouts.proposed(light, census)
        if built:
            pairs = np.concatenate([pairs, partitions.proposed(dataset, census, built)])
        if not len(pairs) or not len(new := _judged(dataset, census, graph.distinct(pairs), level, weights)):
            break
        found = graph.distinct(np.concatenate([found, new]))
        families = Families.of(found[:, :2])
        is_crowded, is_leader = families.sizes() >= crowd, families.places() == 0
        has_grown = np.isin(families.labels, families.labels[families.keys.searchsorted(new[:, 0])])
        asking, hidden = (
            families.keys[is_crowded & is_leader & has_grown],
            families.keys[is_crowded & ~is_leader],
        )
        census = replace(census, asking=asking, hidden=hidden)
    return found


def _judged(dataset: Dataset, census: Census, pairs: Array, level: Relation, weights: Any) -> Array:
    """A key's pairs are in one task, with those of its neighbours, so that few entries are sent twice."""
    families = Families.of(pairs)
    ranks = families.ranks[families.keys.searchsorted(pairs[:, 0])]
    order = np.argsort(ranks, kind="stable")
    pairs, ranks = pairs[order], ranks[order]
    tasks = ranks.searchsorted(ranks) // TASK_PAIRS
    wanted = graph.distinct(np.column_stack([pairs.ravel(), tasks.repeat(2)]))
    judged = routes.delivered(dataset, census, wanted, False, _judge, pairs, tasks, level, weights)
    return np.column_stack([each.to_numpy() for each in stages.collected(judged, _LINKS).columns])


def _judge(arrived: Arrived, pairs: Array, tasks: Array, level: Relation, weights: Any) -> Table:
    entries = EntrySet(arrived.entries, described.generation(weights))
    among = Pairs(entries, entries.view, level)
    contents = among.contents_at(entries.heads)
    keys = arrived.keys[np.argsort(contents)]
    at, is_here = looked_up(arrived.keys, pairs[slice(*tasks.searchsorted([arrived.task, arrived.task + 1]))])
    asked = contents[at[is_here.all(axis=1)]]
    runs: Iterable[Array] = np.split(asked, np.flatnonzero(np.diff(asked[:, 0])) + 1) if len(asked) else ()
    found = [
        (keys[content], keys[copy], RELATIONS.index(relation))
        for run in runs
        for content, copy, relation in among.links_among(int(run[0, 0]), run[:, 1])
    ]
    return pa.table(list(np.array(found, np.int64).reshape(-1, 3).T), schema=_LINKS)
