"""From linked pairs to groups.

The content with the most copies gathers them, and so on among those left. The best of these becomes the
keeper, and only what holds against the keeper itself, asked both ways round, joins it. Ties go by digest,
which makes the order of indexing irrelevant. A copy that has something of its own stays, and may be the
keeper of others that do.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import cast

from palettedb.duplicates import keepers
from palettedb.duplicates.evidence import FileEvidence
from palettedb.duplicates.keepers import Rival
from palettedb.duplicates.objections import one_keeper
from palettedb.duplicates.pairs import Link, Pairs
from palettedb.duplicates.rivals import StoredRival, StoredRivals
from palettedb.library import facts
from palettedb.threads import ordered_map
from palettedb_core.relations import IDENTICAL, LOOKALIKE, RELATIONS, SAME, Relation, admits
from palettedb_core.results import DuplicateGroup, Match, Member

WITNESSES = 8  # the edited members that another must line up with
APART, _CHOSEN = "you set it apart", "you chose to keep it"
_PROTECTED = "it is protected, or a link points to it"
_OVERRULED = (APART, _CHOSEN, _PROTECTED)


class Grouping:
    def __init__(
        self, pairs: Pairs, links: Iterable[Link], candidates: StoredRivals, evidence: FileEvidence
    ) -> None:
        self._pairs, self._candidates, self._evidence = pairs, candidates, evidence
        self._found: dict[tuple[int, int], Relation] = {}
        self._linked: dict[int, set[int]] = defaultdict(set)
        self._grouped: set[int] = set()
        self._paths: set[str] = set()
        for content, copy, relation in links:
            self._found[content, copy] = relation
            self._linked[content].add(copy)
            self._linked[copy].add(content)

    def groups(self, overruled: bool, progress: Callable[[int, int], None]) -> list[DuplicateGroup]:
        """Every group. With `overruled`, copies that are protected or set apart are listed as staying too."""
        groups: list[DuplicateGroup] = []
        seeds = sorted({*self._linked, *self._pairs.repeated()}, key=self._popularity)
        foreseen = [] if self._evidence.as_indexed else list(filter(self._leads, seeds))
        waiting = set(foreseen)
        with closing(ordered_map(self._check_ahead, foreseen)) as checked:
            for done, seed in enumerate(seeds, 1):
                if seed in waiting:
                    next(checked)
                if seed not in self._grouped:
                    groups += self._groups_around(seed)
                progress(done, len(seeds))
        return list(_told_once(groups, overruled))

    def _leads(self, seed: int) -> bool:
        linked = self._linked.get(seed, set())
        return bool(linked) and min((seed, *linked), key=self._popularity) == seed

    def _check_ahead(self, seed: int) -> None:
        """Check the files of a likely group. These checks run ahead of the groups, and are remembered."""
        rivals = [
            each for content in (seed, *sorted(self._linked[seed])) for each in self._candidates.of(content)
        ]
        if sum(bool(each.path) for each in rivals) > 1:
            rivals = self._evidence.informed(rivals)
            self._copies(cast(StoredRival, keepers.best(rivals, self._relate)), rivals)

    def _popularity(self, content: int) -> tuple[int, int]:
        return -len(self._linked.get(content, ())), content

    def _groups_around(self, seed: int) -> Iterator[DuplicateGroup]:
        if not (own := self._candidates.of(seed)):
            return
        rivals = own + [each for content in self._gathered(seed) for each in self._candidates.of(content)]
        rivals = self._evidence.informed(rivals) if rivals[1:] else rivals
        while len(rivals := [each for each in rivals if each.path not in self._paths]) > 1:
            keeper = cast(StoredRival, keepers.best(rivals, self._relate))
            copies = self._copies(keeper, rivals)
            spares = [each for each, member in copies.items() if not member.stays_because]
            held = [each for each, member in copies.items() if member.stays_because not in ("", *_OVERRULED)]
            used = {each.content for each in (keeper, *spares)}
            if spares or held:
                self._grouped |= used | {each.content for each in held}
                self._paths |= {each.path for each in (keeper, *spares) if each.path}
            by_id = sorted(copies.values(), key=lambda member: member.id)
            members = (_member(keeper, IDENTICAL, ""), *(each for each in by_id if not each.stays_because))
            staying = tuple(each for each in by_id if each.stays_because)
            yield DuplicateGroup(tuple(each.id for each in members), members, staying)
            rivals = (
                held
                if seed in used
                else [each for each in rivals if each.content not in used or each in held]
            )

    def _gathered(self, seed: int) -> list[int]:
        """The seed's copies. One search finds a dozen at most, so the rest are reached through them."""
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

    @one_keeper()
    def _copies(self, keeper: StoredRival, rivals: list[StoredRival]) -> dict[StoredRival, Member]:
        """The keeper's spares, and its copies that stay."""
        copies: dict[StoredRival, Member] = {}
        witnesses: list[int] = []
        paths = {keeper.path}  # an old record of an edited file has the path of the new one
        marked, first = [keeper], _member(keeper, IDENTICAL, "")
        for rival in rivals:
            if rival is keeper or (rival.path and rival.path in paths):
                continue
            both_ways = ((keeper.content, rival.content), (rival.content, keeper.content))
            relation = max((self._relation(*pair) for pair in both_ways), key=RELATIONS.index)
            if not admits(self._pairs.level, relation):
                continue
            member = _member(rival, relation, keepers.reason(keeper, rival, self._relate))
            if any(not rival.marks(other).isdisjoint(other.marks(rival)) for other in marked):
                stays = APART
            elif rival.is_protected:
                stays = _CHOSEN if rival.chosen else _PROTECTED
            elif admits(SAME, relation) or all(
                self._line_up(rival.content, it) for it in witnesses[:WITNESSES]
            ):
                stays = self._evidence.objection(keeper, rival, (first, member), self._relate)
            else:
                continue
            copies[rival] = replace(member, stays_because=stays)
            if not stays:
                witnesses += [] if admits(SAME, relation) else [rival.content]
                paths.add(rival.path)
                marked += [rival] if rival.apart_by_content else []
        return copies

    def _relation(self, content: int, other: int) -> Relation:
        if content == other:
            return IDENTICAL
        if known := self._found.get((content, other)):
            return known
        return found.relation if (found := self._pairs.judged(content, other)) else LOOKALIKE

    def _line_up(self, content: int, other: int) -> bool:
        """Whether two contents overlap. Two halves of a picture are copies of it, but not of each other."""
        is_linked = other in self._linked[content]
        return (
            is_linked
            or self._relation(content, other) != LOOKALIKE
            or bool(self._pairs.judged(other, content))
        )

    def _relate(self, first: Rival, second: Rival) -> tuple[Relation, Match | None]:
        content, other = cast(StoredRival, first).content, cast(StoredRival, second).content
        if content == other:
            return IDENTICAL, None
        if admits(SAME, self._pairs.level) or self._found.get((content, other)) == SAME:
            return SAME, None
        found = self._pairs.judged(content, other)
        return (found.relation, found.match) if found else (LOOKALIKE, None)


def _told_once(groups: list[DuplicateGroup], overruled: bool) -> Iterator[DuplicateGroup]:
    """The groups with each copy listed once, since one that stays may meet several keepers, or be a spare."""
    spares = {id for group in groups for id in group.ids[1:]}
    told, leading = set(spares), {group.keeper for group in groups if group.ids[1:]}

    def is_news(member: Member) -> bool:
        is_wanted = member.stays_because not in _OVERRULED or (overruled and member.id not in leading)
        return is_wanted and member.id not in told

    for group in sorted(groups, key=lambda group: not group.ids[1:]):
        keeper, staying = group.members[0], tuple(filter(is_news, group.staying))
        is_parted = overruled and keeper.is_apart and keeper.id not in told and keeper.id not in leading
        if keeper.id not in spares and (group.ids[1:] or staying or is_parted):
            told.update(each.id for each in staying)
            leading.add(keeper.id)
            yield replace(group, staying=staying)


def _member(candidate: StoredRival, relation: Relation, reason: str) -> Member:
    return Member(
        candidate.id,
        relation,
        candidate.width,
        candidate.height,
        **facts.shown(candidate.record),
        reason=reason,
        is_protected=candidate.is_protected,
        digest=candidate.record.digest.hex() if candidate.width else "",
        is_chosen=bool(candidate.chosen),
        is_apart=bool(candidate.apart),
    )
