"""Finding and judging pairs of stored pictures, in a way that does not depend on when each was stored.

A *content* is a number: the place of a distinct digest in their order. One or more records hold it.
Stills that can be verified are paired through indexes of their own. Any other content, which has several
frames or only hashes, is searched for as a query would be.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from palettedb.collection.searcher import search_for
from palettedb.collection.skip_copies import options_at
from palettedb.collection.snapshot import Searchable
from palettedb.collection.timeline import is_pdf
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.base import Found
from palettedb.methods.copies import COPY_FEATURE
from palettedb.methods.copies.pairs import PairSearch
from palettedb.methods.frames import FRAMES
from palettedb.methods.identity import IDENTITY
from palettedb.methods.pdq import PDQ_FEATURE
from palettedb.pictures.formats import VIDEO_FORMATS
from palettedb.pictures.picture import Pixels
from palettedb_core.cancellation import checkpoint
from palettedb_core.relations import EDITED, IDENTICAL, RELATED, Relation, admits
from palettedb_storage import Stored

_PICTURES, _VERDICTS = 64, 4096  # that are remembered
_COPIES = 12  # that one search finds


class Link(NamedTuple):
    """Two contents, of which a search for the first finds the second within the level."""

    content: int
    copy: int
    relation: Relation


class Pairs:
    """The contents of a snapshot, valid only inside it. `view` has the whole records that take part."""

    def __init__(self, snapshot: Searchable, view: View, level: Relation) -> None:
        self._snapshot, self._whole, self.level = snapshot, view, level
        self._positions, is_first = _by_content(view)
        self._bounds = np.append(np.flatnonzero(is_first), len(is_first))
        self._firsts = firsts = self._positions[is_first]
        self.count = len(firsts)
        self._content_at = np.zeros(len(view.allowed), np.int32)
        self._content_at[firsts] = np.arange(self.count)
        self._is_verifiable = ~view.lacks_at(COPY_FEATURE.name, firsts)
        self._is_hashed = ~view.lacks_at(PDQ_FEATURE.name, firsts)
        self._is_still = view.stills().allowed[firsts] & ~view.lacks_at(FRAMES.name, firsts)
        self._is_indexed = self._is_still & self._is_verifiable
        self._indexed = np.flatnonzero(self._is_indexed)
        self._view = view.at(firsts if admits(level, EDITED) else firsts[~self._is_still])
        self._without_repeats = self._view.without(_repeated_hashes(view, firsts))
        self._without_stills = self._without_repeats.without(firsts[self._is_still])
        self._search = PairSearch(view, snapshot.weights("copies"), level)
        self._wide_search = PairSearch(view, snapshot.weights("copies"), RELATED)
        has_index = level != IDENTICAL and len(self._indexed)
        self._index = self._search.index(firsts[self._indexed]) if has_index else None
        self._picture = lru_cache(_PICTURES)(lambda content: snapshot.picture(int(firsts[content])))
        self.judged = lru_cache(_VERDICTS)(self._judged)

    def records(self, content: int) -> list[Stored]:
        positions = self._positions[self._bounds[content] : self._bounds[content + 1]]
        return [self._snapshot.record(position) for position in positions.tolist()]

    def pixels(self, content: int) -> Pixels | None:
        """The thumbnail of its first frame, if it has one."""
        return picture.pixels if (picture := self._picture(content)).source else None

    def frames(self, content: int) -> int:
        """How many distinct frames it has at least. One that is known by its first alone has two."""
        return 1 if self._is_still[content] else max(2, len(self._rows(content)))

    def seconds(self, content: int) -> float:
        """How long a video is. Anything else has 0."""
        if not self._is_video(content):
            return 0.0
        return self._snapshot.timeline(int(self._firsts[content])).showings[-1].end / 1000

    def _is_video(self, content: int) -> bool:
        """Its frames, and the still of its Live Photo, never stand in for one, so it meets no stills."""
        return self._snapshot.record(int(self._firsts[content])).facts.get("format") in VIDEO_FORMATS

    def smallest_frame(self, content: int) -> int:
        """The pixels in its smallest frame."""
        return min(each.width * each.height for each in map(self._snapshot.record, self._rows(content)))

    def _rows(self, content: int) -> list[int]:
        rows: list[int] = self._view.rows_of(self._firsts[content : content + 1]).tolist()
        return rows

    def repeated(self) -> list[int]:
        """The contents that are stored more than once."""
        return [int(content) for content in np.flatnonzero(np.diff(self._bounds) > 1)]

    def links_from(self, contents: Iterable[int]) -> list[Link]:
        return [link for content in contents for link in self.links_beyond(content, ())]

    def links_beyond(self, content: int, known: Iterable[int]) -> list[Link]:
        """A content's links to others than the `known` ones, which may have filled an earlier search."""
        left_out = np.fromiter(known, np.int64)
        if self.level == IDENTICAL:
            return []
        if self._is_indexed[content]:
            return self._links_to_stills(content, self._near_stills(content, left_out))
        return self._links_by_query(content, self._rivals_of(content).without(self._firsts[left_out]))

    def links_among(self, content: int, others: Array) -> list[Link]:
        """A content's links to those that some other search has proposed."""
        if self._is_indexed[content]:
            return self._links_to_stills(content, others[self._is_indexed[others]])
        return self._links_by_query(content, self._rivals_of(content).at(self._firsts[others]))

    def contents_at(self, heads: Array) -> Array:
        """Each head must be the only one of its content."""
        contents: Array = self._content_at[heads]
        return contents

    def _rivals_of(self, content: int) -> View:
        return self._without_stills if self._is_video(content) else self._without_repeats

    def _links_by_query(self, content: int, view: View) -> list[Link]:
        return self._links(content, self._queried(content, view, self.level, _COPIES + 1))

    def _links(self, content: int, found: Iterable[Found]) -> list[Link]:
        links = (Link(content, int(self._content_at[each.position]), each.relation) for each in found)
        return [link for link in links if link.copy != content]

    def _near_stills(self, content: int, left_out: Array) -> Array:
        assert self._index
        index = self._index.without(self._indexed.searchsorted(left_out[self._is_indexed[left_out]]))
        if not index.count:
            return left_out[:0]
        if admits(self.level, EDITED):
            rows = self._search.near(self._picture(content), index)
        else:  # most pictures have no neighbour, and are never decoded
            rows = self._search.near_row(int(self._firsts[content]), index)
        near: Array = self._indexed[rows]
        return near

    def _links_to_stills(self, content: int, near: Array) -> list[Link]:
        if not len(near := near[near != content]):
            return []
        found = self._search.judge(self._picture(content), self._firsts[np.sort(near)])
        others = self._content_at[[each.position for each in found]].tolist()
        read = (
            self.judged(content, other) if self._has_pdf(content, other) else each
            for other, each in zip(others, found, strict=True)
        )
        return self._links(content, (each for each in read if each and admits(self.level, each.relation)))

    def _has_pdf(self, *contents: int) -> bool:
        """One of a single page is indexed among the stills, but its text counts too."""
        return any(is_pdf(self._snapshot.record(int(self._firsts[each]))) for each in contents)

    def _queried(self, content: int, view: View, level: Relation, k: int) -> list[Found]:
        """What a query for a whole record finds within a level. A hash can tell only of `edited`."""
        if not (self._is_verifiable[content] or (self._is_hashed[content] and admits(level, EDITED))):
            return []
        query = self._snapshot.query_like(int(self._firsts[content]))
        found = search_for(self._snapshot, query, options_at(level))(view, k) if view.count else []
        return [each for each in found if admits(level, each.relation)]

    def _judged(self, content: int, other: int) -> Found | None:
        """What a query for the one says of the other. From `edited` on, it tells of `related` too."""
        checkpoint()
        search = self._wide_search if admits(self.level, EDITED) else self._search
        head = self._firsts[other : other + 1]
        if self._is_indexed[content] and self._is_indexed[other] and not self._has_pdf(content, other):
            return next(iter(search.judge(self._picture(content), head)), None)
        return next(iter(self._queried(content, self._whole.at(head), search.level, 1)), None)


def _repeated_hashes(view: View, heads: Array) -> Array:
    """The bare hashes that equal the one before. Each finds the first, and need not find all the others."""
    if not len(bare := heads[view.lacks_at(IDENTITY.name, heads)]):
        return bare
    hashes = view.segments.gather("pdq.hash", bare)
    repeats: Array = bare[1:][(hashes[1:] == hashes[:-1]).all(axis=1)]
    return repeats


def _by_content(view: View) -> tuple[Array, Array]:
    """The heads in the order of their contents, and whether each is the first, and fullest, of its own.

    Equal hashes need not be of one picture, so a record that has only a hash is a content to itself.
    """
    heads = np.flatnonzero(view.heads().allowed)
    digests, is_bare = view.segments.gather("identity.digest", heads), view.lacks_at(IDENTITY.name, heads)
    if is_bare.any():
        digests[is_bare] = view.segments.gather("pdq.hash", heads[is_bare]).view("<u8")[:, :2]
    shortfalls = [view.lacks_at(each.name, heads) for each in (PDQ_FEATURE, COPY_FEATURE, FRAMES)]
    order = np.lexsort((*shortfalls, *digests.T, is_bare))
    digests = digests[order]
    return heads[order], np.append(True, (digests[1:] != digests[:-1]).any(axis=1)) | is_bare[order]
