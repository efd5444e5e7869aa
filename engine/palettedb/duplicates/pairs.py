"""Finding and judging pairs of stored pictures, in a way that does not depend on when each was stored.

A *content* is a number: the place of a distinct digest in their order. One or more records hold it.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from palettedb.collection.snapshot import Snapshot
from palettedb.indexes.view import View
from palettedb.methods.base import Found
from palettedb.methods.copies.pairs import PairSearch
from palettedb.pictures.picture import Pixels
from palettedb_core.cancellation import checkpoint
from palettedb_core.relations import EDITED, IDENTICAL, RELATED, Relation, admits
from palettedb_storage import Stored

_PICTURES, _VERDICTS = 64, 4096  # that are remembered


class Link(NamedTuple):
    """Two contents, of which a search for the first finds the second within the level."""

    content: int
    copy: int
    relation: Relation


class Pairs:
    """Valid only inside its snapshot. `view` has the rows that take part."""

    def __init__(self, snapshot: Snapshot, view: View, level: Relation) -> None:
        self._snapshot, self.level = snapshot, level
        positions = np.flatnonzero(view.allowed)
        digests = view.segments.gather("identity.digest", positions)
        order = np.lexsort(digests.T)
        digests, self._positions = digests[order], positions[order]
        is_first = np.append(True, (digests[1:] != digests[:-1]).any(axis=1))
        self._bounds = np.append(np.flatnonzero(is_first), len(positions))
        self._firsts = self._positions[is_first]
        self.count = len(self._firsts)
        self._content_at = np.zeros(len(view.allowed), np.int32)
        self._content_at[self._firsts] = np.arange(self.count)
        self._search = PairSearch(view, snapshot.weights("copies"), level)
        self._wide_search = PairSearch(view, snapshot.weights("copies"), RELATED)
        self._index = None if level == IDENTICAL else self._search.index(self._firsts)
        self._picture = lru_cache(_PICTURES)(lambda content: snapshot.picture(int(self._firsts[content])))
        self.judged = lru_cache(_VERDICTS)(self._judged)

    def records(self, content: int) -> list[Stored]:
        positions = self._positions[self._bounds[content] : self._bounds[content + 1]]
        return [self._snapshot.record(position) for position in positions.tolist()]

    def pixels(self, content: int) -> Pixels:
        return self._picture(content).pixels

    def repeated(self) -> list[int]:
        """The contents that are stored more than once."""
        return [int(content) for content in np.flatnonzero(np.diff(self._bounds) > 1)]

    def links_from(self, contents: Iterable[int]) -> list[Link]:
        return [link for content in contents for link in self._links(content, self._index)]

    def links_beyond(self, content: int, known: Iterable[int]) -> list[Link]:
        """Those that a search did not reach because the known contents filled its shortlist."""
        return self._links(content, self._index and self._index.without(list(known)))

    def _links(self, content: int, index: View | None) -> list[Link]:
        if index is None or not index.count:
            return []
        if admits(self.level, EDITED):
            near = self._search.near(self._picture(content), index)
        else:  # most pictures have no neighbour, and are never decoded
            near = self._search.near_row(int(self._firsts[content]), index)
        if not len(near := near[near != content]):
            return []
        found = self._search.judge(self._picture(content), self._firsts[np.sort(near)])
        return [Link(content, int(self._content_at[each.position]), each.relation) for each in found]

    def _judged(self, content: int, other: int) -> Found | None:
        """What a query for the one says of the other. From `edited` on, it tells of `related` too."""
        checkpoint()
        search = self._wide_search if admits(self.level, EDITED) else self._search
        return next(iter(search.judge(self._picture(content), self._firsts[other : other + 1])), None)
