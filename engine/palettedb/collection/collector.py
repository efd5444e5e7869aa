"""Turns the records that are found into hits, by a query's level, least score, grouping, offset and k."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import TypeVar

from palettedb.collection.frame_verdict import pages_of
from palettedb.collection.record_search import Search
from palettedb.collection.snapshot import Snapshot
from palettedb.library import facts
from palettedb.methods.base import Found
from palettedb_core.cancellation import checkpoint
from palettedb_core.filters import Not, OneOf
from palettedb_core.options import QueryOptions
from palettedb_core.records import Metadata, Scalar
from palettedb_core.relations import admits
from palettedb_core.results import Hit, Hits
from palettedb_core.times import time_in

T = TypeVar("T")

_ROWS_A_GROUP = 3  # asked for, in the hope that one search is enough


@dataclass(frozen=True, slots=True)
class Collector:
    """`like` is the id of the query's own record, which is always found, and leads the hits that it ties."""

    snapshot: Snapshot
    search: Search
    options: QueryOptions
    like: str | None = None

    def hits(self) -> Hits:
        def ranking(count: int, taken: Sequence[Scalar], kept: Sequence[Found]) -> Iterator[Found]:
            return self._ranking(count, taken, [each.position for each in kept])

        found = page(ranking, lambda each: self.snapshot.record(each.position).metadata, self.options)
        return Hits(_hit(self.snapshot, each) for each in found)

    def leading(self, count: int, taken: Sequence[Scalar], without: Iterable[str]) -> list[Hit]:
        """One shard's share of a ranking for `page`."""
        positions = self.snapshot.positions(without).tolist()
        return [_hit(self.snapshot, each) for each in islice(self._ranking(count, taken, positions), count)]

    def _ranking(self, count: int, taken: Sequence[Scalar], without: list[int]) -> Iterator[Found]:
        checkpoint()
        snapshot, options = self.snapshot, self.options
        view = snapshot.view.without(without)
        if taken and options.group_by is not None:
            view = view.only(snapshot.matching(Not(OneOf(options.group_by, tuple(taken)))))
        found = self.search(view, count) if view.count else []
        own = None if self.like is None else snapshot.position(self.like)
        if own is not None and view.allowed[own] and all(each.position != own for each in found):
            found = found + self.search(view.at([own]), 1)  # a shortlist may be full of its twins
        least = options.min_score or 0
        found = [each for each in found if each.score >= least and admits(options.level, each.relation)]
        for _, run in groupby(sorted(found, key=lambda each: -each.score), key=lambda each: each.score):
            if len(tied := list(run)) > 1:
                tied.sort(key=lambda each: (each.position != own, snapshot.id(each.position)))
            yield from tied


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
    taken: dict[Hashable, Scalar] = {}
    while True:
        asked, seen = _ROWS_A_GROUP * (end - len(best)), 0
        for each in ranking(asked, list(taken.values()), tuple(best)):
            seen += 1
            value = metadata_of(each).get(options.group_by, ())
            values = {_identity(it): it for it in ((value,) if isinstance(value, Scalar) else value)}
            if taken.keys().isdisjoint(values):
                taken |= values
                best.append(each)
                if len(best) == end:
                    break
        if len(best) == end or seen < asked:
            return best[options.offset :]


def _identity(value: Scalar) -> Hashable:
    """What values that are equal in a filter share: 1 is 1.0, and True is neither."""
    return time.identity if (time := time_in(value)) else (isinstance(value, bool), value)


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
        spans=found.spans,
        pages=pages_of(found, record),
    )
