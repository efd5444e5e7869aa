"""Turns what a method finds into hits, by a query's level, least score, grouping, offset and k."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice
from typing import TypeAlias

from palettedb.collection.snapshot import Snapshot
from palettedb.indexes.view import View
from palettedb.library import facts
from palettedb.methods.base import Found
from palettedb_core.cancellation import checkpoint
from palettedb_core.filters import Not, OneOf
from palettedb_core.options import QueryOptions
from palettedb_core.records import Scalar
from palettedb_core.relations import admits
from palettedb_core.results import Hit, Hits

Search: TypeAlias = Callable[[View, int], list[Found]]
"""Gives so many of a view's best rows, and any that tie with the last."""

_ROWS_A_GROUP = 3  # asked for, in the hope that one search is enough


def collect(snapshot: Snapshot, search: Search, options: QueryOptions) -> Hits:
    def admitted(view: View, k: int) -> list[Found]:
        checkpoint()
        found, least = search(view, k) if view.count else [], options.min_score or 0
        return [each for each in found if each.score >= least and admits(options.level, each.relation)]

    end = options.offset + options.k
    if options.group_by is None:
        found = admitted(snapshot.view, end)
    else:
        found = _best_of_groups(snapshot, admitted, options.group_by, end)
    return Hits(_hit(snapshot, each) for each in islice(_ranked(snapshot, found), options.offset, end))


def _best_of_groups(snapshot: Snapshot, search: Search, field: str, wanted: int) -> list[Found]:
    """The rows that share no value with a better one that was kept. A row without the field shares none.

    Each further search leaves out the groups so far, so that no group is too large to see past.
    """
    view = snapshot.view
    best: list[Found] = []
    taken: set[tuple[bool, Scalar]] = set()  # 1 is 1.0, and True is neither
    while True:
        asked = _ROWS_A_GROUP * (wanted - len(best))
        found = search(view, asked)
        for each in _ranked(snapshot, found):
            value = snapshot.record(each.position).metadata.get(field, ())
            values = {(isinstance(it, bool), it) for it in ((value,) if isinstance(value, Scalar) else value)}
            if taken.isdisjoint(values):
                taken |= values
                best.append(each)
                if len(best) == wanted:
                    return best
        if len(found) < asked:
            return best
        others = snapshot.matching(Not(OneOf(field, tuple(value for _, value in taken))))
        view = view.only(others).without([each.position for each in found])


def _ranked(snapshot: Snapshot, found: Iterable[Found]) -> Iterator[Found]:
    """Best first, with ties in order of id."""
    for _, run in groupby(sorted(found, key=lambda each: -each.score), key=lambda each: each.score):
        if len(tied := list(run)) > 1:
            tied.sort(key=lambda each: snapshot.id(each.position))
        yield from tied


def _hit(snapshot: Snapshot, found: Found) -> Hit:
    record = snapshot.record(found.position)
    return Hit(
        record.id,
        float(found.score),
        found.is_copy,
        record.metadata,
        found.match,
        found.relation,
        **facts.shown(record),
    )
