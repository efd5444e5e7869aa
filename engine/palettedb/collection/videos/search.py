"""The verdicts of one search on the pairs in which either side is a video."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from palettedb.collection.frame_verdict import Pair
from palettedb.collection.snapshot import Searchable
from palettedb.collection.videos.clips import Clip
from palettedb.collection.videos.footage_verdict import FootageVerdict
from palettedb.collection.videos.still_verdict import StillVerdict
from palettedb.collection.videos.verdict import VideoVerdict
from palettedb.methods.base import Found
from palettedb.methods.copies.verification.judgement import LOOKALIKE_SCALE
from palettedb_core.relations import IDENTICAL, LOOKALIKE

_LOOKALIKES = 2  # records whose strips are looked at, for each of a query's many frames
_ALIKE = 0.65 * LOOKALIKE_SCALE  # a score, under which a lookalike's strip is not looked at


@dataclass
class VideoSearch:
    """`judge` compares a pair of frames for the record at a head."""

    records: Searchable
    query: Clip
    judge: Callable[[int, Pair], Found | None]
    _verdicts: dict[int, VideoVerdict | None] = field(default_factory=dict)

    def verdict(self, head: int) -> VideoVerdict | None:
        """None for a record that is judged by its frames alone."""
        if head not in self._verdicts:
            stored = Clip.at(self.records, head)
            is_ours = (self.query.is_video or stored.is_video) and self._has_planes(stored, head)
            kind = FootageVerdict if is_ours and self.query.moves and stored.moves else StillVerdict
            self._verdicts[head] = (
                kind(self.query, stored, head, partial(self.judge, head)) if is_ours else None
            )
        return self._verdicts[head]

    def _has_planes(self, stored: Clip, head: int) -> bool:
        return stored.is_video or (bool(self.records.view.thumbnail(head)) and stored.is_timed_or_still)

    def follow(self, found: Sequence[tuple[int, Pair, Found]]) -> None:
        """Takes what one search for one frame found, with each row's head."""
        by_head: dict[int, list[tuple[Pair, Found]]] = defaultdict(list)
        for head, pair, each in sorted(found, key=lambda each: -each[2].score):
            by_head[head].append((pair, each))
        lookalikes = 0
        for head, pairs in by_head.items():
            lookalikes += pairs[0][1].relation == LOOKALIKE
            if pairs[0][1].score < _ALIKE or (lookalikes > _LOOKALIKES and self.query.frames > 1):
                return
            if pairs[0][1].relation != IDENTICAL and (verdict := self.verdict(head)):
                verdict.follow(pairs)

    def settled(self, frame: int) -> list[int]:
        """The heads of the records for which a frame of the query need not be searched."""
        return [head for head, each in self._verdicts.items() if each and each.covers(frame)]

    def followed(self) -> set[int]:
        """The heads of the records whose strips matched somewhere."""
        return {head for head, each in self._verdicts.items() if each and each.has_matches}
