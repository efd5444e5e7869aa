"""Turns what a method finds into hits, by a query's level, least score, grouping, offset and k."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice

from palettedb.collection.snapshot import Snapshot
from palettedb.methods.base import Found
from palettedb_core.options import QueryOptions
from palettedb_core.relations import admits
from palettedb_core.results import Hit, Hits


def collect(snapshot: Snapshot, search: Callable[[int], list[Found]], options: QueryOptions) -> Hits:
    """`search` gives so many of the best rows, and any that tie with the last."""
    end = options.offset + options.k
    found = search(end) if snapshot.view.count else []
    least = options.min_score or 0
    kept = (each for each in found if each.score >= least and admits(options.level, each.relation))
    return Hits(islice(_ranked(snapshot, kept), options.offset, end))


def _ranked(snapshot: Snapshot, found: Iterable[Found]) -> Iterator[Hit]:
    """Best first, with ties in order of id. A record is read only when its hit is wanted."""
    for _, run in groupby(sorted(found, key=lambda each: -each.score), key=lambda each: each.score):
        if len(tied := list(run)) > 1:
            tied.sort(key=lambda each: snapshot.id(each.position))
        for each in tied:
            record = snapshot.record(each.position)
            yield Hit(record.id, float(each.score), each.is_copy, record.metadata, each.match, each.relation)
