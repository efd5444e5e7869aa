"""Searches for each frame of a query, and gives one find a record, however many rows either has."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

import numpy as np

from palettedb.collection.frame_verdict import NEARLY_ALL, FrameVerdict, Pair
from palettedb.collection.snapshot import Searchable
from palettedb.collection.timeline import STILL, Timeline, is_pdf
from palettedb.collection.videos.clips import Clip
from palettedb.collection.videos.search import VideoSearch
from palettedb.indexes.view import View
from palettedb.methods.base import Found, leading
from palettedb_core.cancellation import checkpoint
from palettedb_core.options import DEFAULT_K
from palettedb_core.progress import searched
from palettedb_core.relations import IDENTICAL, LOOKALIKE, SAME, Relation, admits

Search: TypeAlias = Callable[[View, int], list[Found]]
"""Gives so many of a view's best rows, and any that tie with the last."""

_COMPLETED = 4  # records past those asked for, whose frames are looked for one record at a time
_CROWD = 5  # related rows, short of which a search has not run out of patience


@dataclass(slots=True)
class RecordSearch:
    """A Search for records, from one for each distinct frame of the `timeline`. None is past `level`.

    Unless it is `exact`, it does not go through all of a crowd of records that share one frame.
    The query is given as a `clip` too where it, or any record, may be a video. The `filler` then finds
    lookalikes of the last frame, for less than its search.
    """

    records: Searchable
    searches: Sequence[Search]
    timeline: Timeline
    level: Relation | None
    exact: bool = False
    clip: Clip | None = None
    filler: Search | None = None

    def __call__(self, view: View, k: int) -> list[Found]:
        if view.blocks is None and self.timeline == STILL:
            found = self.searches[0](view, k)
            if not any(self.is_page(each.position, each) for each in found):
                return found
        if admits(SAME, self.level or LOOKALIKE) and self.timeline == STILL:
            view = view.stills()
        videos = VideoSearch(self.records, self.clip, self.judge) if self.clip else None
        gathering = _Gathering(self, k, videos)
        for frame in range(1 if self.level == IDENTICAL else len(self.searches)):
            searched(frame)
            gathering.search_frame(frame, view.without(videos.settled(frame)) if videos else view)
            view = view.without([head for head in gathering.identical if view.allowed[head]])
        gathering.search_excerpts(view)
        return leading([each for each in gathering.verdicts(view) if admits(self.level, each.relation)], k)

    def is_page(self, head: int, found: Found) -> bool:
        """Whether it is more than a lookalike, and in a PDF. Its rows alone may pass for a still's."""
        return found.relation != LOOKALIKE and is_pdf(self.records.record(head))

    def judge(self, head: int, pair: Pair) -> Found | None:
        """Compares a frame of the query with one of a record."""
        view = self.records.view
        one = np.arange(len(view.allowed)) == view.rows_of([head])[pair[1]]
        return next(iter(self.searches[pair[0]](view.only(one), 1)), None)


@dataclass(slots=True)
class _Gathering:
    """The pairs of frames that one search has found, by the head of their record."""

    search: RecordSearch
    k: int
    videos: VideoSearch | None
    pairs: dict[int, dict[Pair, Found]] = field(default_factory=lambda: defaultdict(dict))
    identical: set[int] = field(default_factory=set)
    crowded: dict[int, list[int]] = field(default_factory=dict)  # the heads found, by frames that match more

    def search_frame(self, frame: int, view: View) -> None:
        """One record's rows can fill an answer, so it asks again without those that it has found."""
        seen: set[int] = set()
        is_video = bool(self.search.clip and self.search.clip.is_video)  # whose next frame will ask again
        least, has_more_frames = _CROWD if is_video else 1, is_video and frame + 1 < len(self.search.searches)
        filler = None
        while view.count:
            found = self._found(frame, view, len(seen), filler)
            seen |= {head for head, _ in found}
            of_many = [each for head, each in found if self._has_many(head)]
            is_crowded = sum(each.relation != LOOKALIKE for each in of_many) >= least
            if not of_many or (not is_crowded and (len(self.pairs) >= self.k or has_more_frames)):
                return
            view = view.without(list(seen))
            filler = self.search.filler if is_video and not is_crowded else None
            if is_crowded and len(seen) >= self._rows and not self.search.exact:
                self.crowded[frame] = list(seen)
                self._found(frame, view.stills())  # the crowd may all turn out further than a still is
                return

    def search_excerpts(self, view: View) -> None:
        """Looks behind the crowds, among the records so short that the crowded frames could be all of one."""
        if len(self.crowded) < 2 or not (blocks := view.blocks):
            return
        heads, later = np.unique(blocks.owners(blocks.later(blocks.heads)), return_counts=True)
        short = view.at(heads[NEARLY_ALL * (1 + later) < len(self.crowded)])
        for frame, seen in self.crowded.items():
            self._found(frame, short.without(seen))

    @property
    def _rows(self) -> int:
        """Never few for many frames, or a verdict would depend on k."""
        return self.k if len(self.search.searches) == 1 and not self.videos else max(self.k, DEFAULT_K)

    def _has_many(self, head: int) -> bool:
        records = self.search.records
        if len(records.view.rows_of([head])) > 1 or records.is_partial(head):
            return True
        return self.search.is_page(head, next(iter(self.pairs[head].values())))

    def _found(
        self, frame: int, view: View, least_rows: int = 0, filler: Search | None = None
    ) -> list[tuple[int, Found]]:
        """Searches once, and notes the pairs. It gives each row's head too."""
        checkpoint()
        search = filler or self.search.searches[frame]
        found = search(view, max(self._rows, least_rows)) if view.count else []
        heads = view.heads_of([each.position for each in found]).tolist()
        paired = []
        for head, each in zip(heads, found, strict=True):
            number = 0 if head == each.position else each.position - int(view.rows_of([head])[1]) + 1
            self.pairs[head][frame, number] = each
            self.identical.update([head] if each.relation == IDENTICAL else ())
            paired.append((head, (frame, number), each))
        if self.videos:
            self.videos.follow(paired)
        return list(zip(heads, found, strict=True))

    def verdicts(self, view: View) -> list[Found]:
        best = {head: max(pairs.values(), key=lambda it: it.score) for head, pairs in self.pairs.items()}
        least = sorted(each.score for each in best.values())[-self.k :][:1]
        heads = [head for head, each in best.items() if each.relation != LOOKALIKE or [each.score] >= least]
        followed = self.videos.followed() if self.videos else set()
        heads += sorted(followed - set(heads))
        is_video = bool(self.videos and self.videos.query.is_video)
        plain = {head for head in heads if is_video and best[head].relation == LOOKALIKE} - followed
        verdicts = {
            head: Found(head, best[head].score) if head in plain else self._verdict(head) for head in heads
        }
        doubtful = [head for head in heads if best[head].is_copy and not verdicts[head].is_copy]
        doubtful.sort(key=lambda head: (-verdicts[head].score, self.search.records.id(head)))
        for head in doubtful[: self.k + _COMPLETED] if self.crowded else ():
            own, matched = view.at([head]), {frame for frame, _ in self.pairs[head]}
            for frame in set(self.crowded) - matched:
                self._found(frame, own)
            verdicts[head] = self._verdict(head)
        return list(verdicts.values())

    def _verdict(self, head: int) -> Found:
        search, judge = self.search, partial(self.search.judge, head)
        if self.videos and (verdict := self.videos.verdict(head)):
            return verdict.of(self.pairs[head])
        if search.timeline == STILL and not self._has_many(head):
            return self.pairs[head][0, 0]
        return FrameVerdict(search.timeline, search.records.timeline(head), head, judge).of(self.pairs[head])
