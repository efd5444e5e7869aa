"""From linked pairs to groups.

The content with the most copies gathers them, and so on among those left. The best of these becomes the
keeper, and only what holds against the keeper itself, asked both ways round, joins it. Ties go by digest,
which makes the order of indexing irrelevant.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from typing import cast

from palettedb.duplicates import keepers
from palettedb.duplicates.keepers import Rival
from palettedb.duplicates.pairs import Link, Pairs
from palettedb.duplicates.rivals import Candidate, Candidates
from palettedb.library import facts
from palettedb_core.relations import IDENTICAL, LOOKALIKE, RELATIONS, SAME, Relation, admits
from palettedb_core.results import DuplicateGroup, Match, Member

WITNESSES = 8  # the edited members that another must line up with


class Grouping:
    def __init__(self, pairs: Pairs, links: Iterable[Link], candidates: Candidates) -> None:
        self._pairs, self._candidates = pairs, candidates
        self._found: dict[tuple[int, int], Relation] = {}
        self._linked: dict[int, set[int]] = defaultdict(set)
        self._grouped: set[int] = set()
        self._paths: set[str] = set()
        for content, copy, relation in links:
            self._found[content, copy] = relation
            self._linked[content].add(copy)
            self._linked[copy].add(content)

    def groups(self, progress: Callable[[int, int], None]) -> Iterator[DuplicateGroup]:
        seeds = sorted({*self._linked, *self._pairs.repeated()}, key=self._popularity)
        for done, seed in enumerate(seeds, 1):
            if seed not in self._grouped:
                yield from self._groups_around(seed)
            progress(done, len(seeds))

    def _popularity(self, content: int) -> tuple[int, int]:
        return -len(self._linked.get(content, ())), content

    def _groups_around(self, seed: int) -> Iterator[DuplicateGroup]:
        if not (own := self._candidates.of(seed)):
            return
        rivals = own + [each for content in self._gathered(seed) for each in self._candidates.of(content)]
        while len(rivals := [each for each in rivals if each.path not in self._paths]) > 1:
            keeper = cast(Candidate, keepers.best(rivals, self._relate))
            spares = self._spares(keeper, rivals)
            used = {each.content for each in (keeper, *spares)}
            if spares:
                self._grouped |= used
                self._paths |= {each.path for each in (keeper, *spares) if each.path}
                yield self._group(keeper, spares)
            if seed in used:
                return
            rivals = [each for each in rivals if each.content not in used]

    def _gathered(self, seed: int) -> list[int]:
        """One search finds a dozen copies at most, so a large group is reached through its members."""
        gathered, seen, waiting = [], {seed}, deque(sorted(self._linked[seed], key=self._popularity))
        while waiting:
            if (content := waiting.popleft()) not in seen and content not in self._grouped:
                seen.add(content)
                if content in self._linked[seed] or admits(self._pairs.level, self._relation(seed, content)):
                    gathered.append(content)
                    waiting += sorted(self._linked[content], key=self._popularity)
            if not waiting and len(gathered) >= WITNESSES:
                waiting += [link.copy for link in self._pairs.links_beyond(seed, seen | self._grouped)]
        return gathered

    def _spares(self, keeper: Candidate, rivals: list[Candidate]) -> dict[Candidate, Relation]:
        spares: dict[Candidate, Relation] = {}
        witnesses: list[int] = []
        paths = {keeper.path}  # an old record of an edited file has the path of the new one
        marked = [keeper]
        for rival in rivals:
            is_apart = any(not rival.marks(other).isdisjoint(other.marks(rival)) for other in marked)
            if rival is keeper or rival.is_protected or is_apart or (rival.path and rival.path in paths):
                continue
            both_ways = ((keeper.content, rival.content), (rival.content, keeper.content))
            relation = max((self._relation(*pair) for pair in both_ways), key=RELATIONS.index)
            if not admits(self._pairs.level, relation):
                continue
            if not admits(SAME, relation):
                if not all(self._line_up(rival.content, other) for other in witnesses[:WITNESSES]):
                    continue
                witnesses.append(rival.content)
            spares[rival] = relation
            paths.add(rival.path)
            marked += [rival] if rival.apart_by_content else []
        return spares

    def _relation(self, content: int, other: int) -> Relation:
        if content == other:
            return IDENTICAL
        if known := self._found.get((content, other)):
            return known
        return found.relation if (found := self._pairs.judged(content, other)) else LOOKALIKE

    def _line_up(self, content: int, other: int) -> bool:
        """Two halves of a picture are each a copy of it, but nothing to one another."""
        is_linked = other in self._linked[content]
        return (
            is_linked
            or self._relation(content, other) != LOOKALIKE
            or bool(self._pairs.judged(other, content))
        )

    def _relate(self, first: Rival, second: Rival) -> tuple[Relation, Match | None]:
        content, other = cast(Candidate, first).content, cast(Candidate, second).content
        if content == other:
            return IDENTICAL, None
        if admits(SAME, self._pairs.level) or self._found.get((content, other)) == SAME:
            return SAME, None
        found = self._pairs.judged(content, other)
        return (found.relation, found.match) if found else (LOOKALIKE, None)

    def _group(self, keeper: Candidate, spares: dict[Candidate, Relation]) -> DuplicateGroup:
        members = [_member(keeper, IDENTICAL, "")]
        for spare in sorted(spares, key=lambda each: each.id):
            members.append(_member(spare, spares[spare], keepers.reason(keeper, spare, self._relate)))
        return DuplicateGroup(tuple(member.id for member in members), tuple(members))


def _member(candidate: Candidate, relation: Relation, reason: str) -> Member:
    return Member(
        candidate.id,
        relation,
        candidate.width,
        candidate.height,
        **facts.shown(candidate.record),
        reason=reason,
        is_protected=candidate.is_protected,
    )
