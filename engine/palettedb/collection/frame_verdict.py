"""How two records stand to one another, from the pairs of their frames that match."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from palettedb.collection.timeline import Showing, Timeline, is_pdf
from palettedb.methods.base import Found
from palettedb.methods.copies.verification.judgement import EDITED_SCORES, LOOKALIKE_SCALE, RELATED_SCORES
from palettedb_core.relations import EDITED, IDENTICAL, RELATED, SAME, admits
from palettedb_core.results import PagePair, Span
from palettedb_storage import Stored

Pair: TypeAlias = tuple[int, int]  # a frame of the query, and a stored one
Pairs: TypeAlias = Mapping[Pair, Found]

NEARLY_ALL = 0.75  # of the frames of the shorter one; a copy has more
_SURE = 0.82  # the score of the best pair: among many frames of one scene, some pair passes by chance
_SURE_PAGE = 0.84  # a photo of another filling-in of a form may score nearly this
_AS_CLOSE = 0.04  # in score
_TICK, _DRIFT = 10, 0.05  # by which a resave may change a showing: a GIF's milliseconds, or a share
_JITTER = 250  # milliseconds, by which a span may skip in the stored record


@dataclass(frozen=True, slots=True)
class FrameVerdict:
    """`judge` compares a pair of frames that no search has reached. The head is the verdict's position."""

    query: Timeline
    stored: Timeline
    head: int
    judge: Callable[[Pair], Found | None]

    def of(self, pairs: Pairs) -> Found:
        """There must be a pair."""
        pairs = {pair: self._as_read(pair, each) for pair, each in pairs.items()}
        best = max(pairs.values(), key=lambda each: each.score)
        if best.relation == IDENTICAL and self.query.frames != self.stored.frames:
            return replace(best, position=self.head)  # one of them is known by its first frame alone
        if whole := best if best.relation == IDENTICAL else self._same_throughout(pairs):
            return self._placed(whole, list(zip(self.query.showings, self.stored.showings, strict=False)))
        blank, its_blank = set(self.query.blank), set(self.stored.blank)
        if not (
            telling := {(q, s): it for (q, s), it in pairs.items() if q not in blank and s not in its_blank}
        ):
            return Found(self.head, min(best.score, LOOKALIKE_SCALE))
        pair, best = max(telling.items(), key=lambda item: item[1].score)
        if not best.is_copy:
            return self._placed(best, list(self._aligned({pair: best})))
        copies = {pair: each for pair, each in telling.items() if each.is_copy}
        is_footage = pair[0] in self.query.footage or pair[1] in self.stored.footage
        is_sure = best.score >= _SURE or not is_footage or not best.match  # a hash has its stated distance
        if (share := self._share(copies)) > NEARLY_ALL and is_sure and not self._each_says_more():
            best = replace(best, relation=EDITED, score=min(best.score, EDITED_SCORES[1]))
        else:
            low, high = RELATED_SCORES
            best = replace(best, relation=RELATED, score=low + share * (high - low))
        return self._placed(best, list(self._aligned(copies)))

    def _as_read(self, pair: Pair, found: Found) -> Found:
        """Two pages with other text are no copies. With no texts to compare, they must be clearly alike."""
        sides = self.query.texts, self.stored.texts
        if not (found.is_copy and any(sides)) or found.relation == IDENTICAL:
            return found
        ours, its = (texts[frame] if texts else "" for texts, frame in zip(sides, pair, strict=True))
        if ours and its:
            return found if ours == its else replace(found, relation=RELATED, score=RELATED_SCORES[1])
        if found.match and found.score < _SURE_PAGE:
            least = EDITED_SCORES[0]  # just under it, so that it still leads the others on its template
            return replace(found, relation=RELATED, score=least - (_SURE_PAGE - found.score) / 100)
        return found

    def _each_says_more(self) -> bool:
        """Whether each has a page of text that the other lacks, as two contracts on the same terms do."""
        ours, its = (set(each.texts) - {""} for each in (self.query, self.stored))
        return bool(ours - its and its - ours)

    def _same_throughout(self, pairs: Pairs) -> Found | None:
        """The least alike pair, if both show the same frames in one order and for as long."""
        query, stored = self.query, self.stored
        if len(query.showings) != len(stored.showings) or query.is_partial or stored.is_partial:
            return None
        if _texts_in_order(query) != _texts_in_order(stored):
            return None
        showings = list(zip(query.showings, stored.showings, strict=True))
        if not all(map(_keep_pace, showings)) or not any(admits(SAME, it.relation) for it in pairs.values()):
            return None
        found = []
        for pair in dict.fromkeys((ours.frame, its.frame) for ours, its in showings):
            if not (each := pairs.get(pair) or self.judge(pair)) or not admits(SAME, each.relation):
                return None
            found.append(each)
        return min(found, key=lambda each: each.score)

    def _share(self, copies: Pairs) -> float:
        """The share of the shorter one's frames that have a counterpart in the other.

        In a scene that moves little, any two frames pass for copies. So two are counterparts only if neither
        has a clearly closer match.
        """
        ranked = sorted(copies.items(), key=lambda item: item[1].score)
        closest = [{pair[side]: each for pair, each in ranked} for side in (0, 1)]
        counterparts = [
            pair for pair, each in ranked if all(_rivals(each, closest[side][pair[side]]) for side in (0, 1))
        ]
        matched = min(len({pair[side] for pair in counterparts}) for side in (0, 1))
        return matched / min(_telling_frames(self.query), _telling_frames(self.stored))

    def _aligned(self, pairs: Pairs) -> Iterator[tuple[Showing, Showing]]:
        """Each showing of the query that matches, with a showing of its best stored frame."""
        best = {ours: its for (ours, its), _ in sorted(pairs.items(), key=lambda item: item[1].score)}
        showings, last = defaultdict(list), None
        for each in self.stored.showings:
            showings[each.frame].append(each)
        for ours in self.query.showings:
            if ours.frame in best and len(self.query.showings) == 1:
                yield from ((ours, each) for each in showings[best[ours.frame]])
            elif ours.frame in best:
                its = showings[best[ours.frame]]
                yield ours, (last := next((each for each in its if not last or each > last), its[0]))

    def _placed(self, found: Found, aligned: list[tuple[Showing, Showing]]) -> Found:
        sides = self.query, self.stored
        spans = _spans(aligned, self.query.has_times) if any(each.has_times for each in sides) else ()
        pages = dict.fromkeys(PagePair(its.page or 1, ours.page or 1) for ours, its in aligned)
        has_pages = any(each.has_pages for each in sides)
        return replace(found, position=self.head, spans=spans, pages=tuple(pages) if has_pages else ())


def pages_of(found: Found, record: Stored) -> tuple[PagePair, ...]:
    """A still's lookalike gets no verdict of frames if it has one row, though that may be a PDF's page."""
    return found.pages or ((PagePair(1, 1),) if record.frames == 1 and is_pdf(record) else ())


def _rivals(found: Found, closest: Found) -> bool:
    return found.relation == closest.relation and found.score >= closest.score - _AS_CLOSE


def _telling_frames(timeline: Timeline) -> float:
    return math.inf if timeline.is_partial else timeline.frames - len(timeline.blank)


def _texts_in_order(timeline: Timeline) -> list[str]:
    return [timeline.texts[each.frame] for each in timeline.showings] if timeline.texts else []


def _keep_pace(showings: tuple[Showing, Showing]) -> bool:
    ours, its = (each.end - each.start for each in showings)
    return showings[0].page == showings[1].page and abs(ours - its) <= max(_TICK, _DRIFT * its)


def _spans(aligned: list[tuple[Showing, Showing]], may_join: bool) -> tuple[Span, ...]:
    """Showings that follow one another in the query, and nearly so in the stored record, are one span."""
    spans: list[tuple[int, int, int, int]] = []
    for ours, its in aligned:
        start, end, query_start, query_end = spans[-1] if spans else (0, 0, 0, -1)
        if (
            may_join
            and ours.start == query_end
            and max(start, end - 2 * _JITTER) <= its.end <= (end + _JITTER + its.end - its.start)
        ):
            spans[-1] = min(start, its.start), max(end, its.end), query_start, ours.end
        else:
            spans.append((its.start, its.end, ours.start, ours.end))
    return tuple(Span(*(time / 1000 for time in span)) for span in dict.fromkeys(spans))
