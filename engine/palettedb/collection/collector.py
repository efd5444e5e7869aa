"""Turns what a method finds into hits, by a query's level, least score, grouping, offset and k."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby, islice
from typing import TypeAlias, TypeVar

from palettedb.collection.snapshot import Snapshot
from palettedb.indexes.view import View
from palettedb.library import facts
from palettedb.methods.base import Found
from palettedb_core.cancellation import checkpoint
from palettedb_core.filters import Not, OneOf
from palettedb_core.options import QueryOptions
from palettedb_core.records import Metadata, Scalar
from palettedb_core.relations import admits
from palettedb_core.results import Hit, Hits

Search: TypeAlias = Callable[[View, int], list[Found]]
"""Gives so many of a view's best rows, and any that tie with the last."""

T = TypeVar("T")

_ROWS_A_GROUP = 3  # asked for, in the hope that one search is enough


def collect(snapshot: Snapshot, search: Search, options: QueryOptions) -> Hits:
    def ranking(count: int, taken: Sequence[Scalar], kept: Sequence[Found]) -> Iterator[Found]:
        view = snapshot.view.without([each.position for each in kept])
        return _ranking(snapshot, view, search, options, count, taken)

    found = page(ranking, lambda each: snapshot.record(each.position).metadata, options)
    return Hits(map(partial(_hit, snapshot), found))


def leading_hits(
    snapshot: Snapshot, view: View, search: Search, options: QueryOptions, count: int, taken: Sequence[Scalar]
) -> list[Hit]:
    """One part's share of a ranking for `page`."""
    return [
        _hit(snapshot, each)
        for each in islice(_ranking(snapshot, view, search, options, count, taken), count)
    ]


def page(
    ranking: Callable[[int, Sequence[Scalar], Sequence[T]], Iterable[T]],
    metadata_of: Callable[[T], Metadata],
    options: QueryOptions,
) -> list[T]:
    """`ranking` gives so many of the best in order, without these values of `group_by` and these rows.

    With `group_by`, a row is kept if it shares no value with a better one that was kept. A row without the
    field shares none. Each further search leaves out the groups so far, so that no group is too large to
    see past.
    """
    end = options.offset + options.k
    if options.group_by is None:
        return list(islice(ranking(end, (), ()), options.offset, end))
    best: list[T] = []
    taken: set[tuple[bool, Scalar]] = set()  # 1 is 1.0, and True is neither
    while True:
        asked, seen = _ROWS_A_GROUP * (end - len(best)), 0
        for each in ranking(asked, [value for _, value in taken], tuple(best)):
            seen += 1
            value = metadata_of(each).get(options.group_by, ())
            values = {(isinstance(it, bool), it) for it in ((value,) if isinstance(value, Scalar) else value)}
            if taken.isdisjoint(values):
                taken |= values
                best.append(each)
                if len(best) == end:
                    break
        if len(best) == end or seen < asked:
            return best[options.offset :]


def _ranking(
    snapshot: Snapshot, view: View, search: Search, options: QueryOptions, count: int, taken: Sequence[Scalar]
) -> Iterator[Found]:
    checkpoint()
    if taken and options.group_by is not None:
        view = view.only(snapshot.matching(Not(OneOf(options.group_by, tuple(taken)))))
    found, least = search(view, count) if view.count else [], options.min_score or 0
    return _ranked(
        snapshot, (each for each in found if each.score >= least and admits(options.level, each.relation))
    )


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
