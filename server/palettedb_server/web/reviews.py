"""The page's lists of duplicates. Each is also written to a file, which its command names.

That command moves nothing that the file lacks, whatever has been indexed or chosen since.

A checksum in place of the file would move nothing after any change, and could not resume.
"""

import os
import threading
from collections import OrderedDict
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from palettedb.duplicates.groups import APART
from palettedb.duplicates.review import Review, encoded, review
from palettedb_core.api import OnProgress, Where
from palettedb_core.files import on_disk
from palettedb_core.relations import DEFAULT_LEVEL, Relation
from palettedb_core.results import DuplicateGroup, Member
from palettedb_server.context import RequestContext
from palettedb_server.web.list_files import ListFiles

_KEPT = 32  # lists, of which each choice makes one
_WATCHED_GONE = 100  # enough to notice a restore


@dataclass(frozen=True, slots=True)
class Row:
    """One file of a card. Its `role` is keeper, spare, apart or stays."""

    file: Member
    role: str
    companions: list[str]


@dataclass(frozen=True, slots=True)
class Card:
    """One group of duplicates on the page."""

    keeper: str
    rows: list[Row]


@dataclass(frozen=True, slots=True)
class ShownReview:
    """A list of duplicates as the page shows it. `file` holds it for the command, unless it has no groups."""

    name: str
    groups: list[Card]
    file: str
    left_out: int
    is_elsewhere: bool


class _Kept(NamedTuple):
    review: Review
    shown: ShownReview


class Reviews:
    """Makes the page's lists of duplicates, and keeps the latest by name."""

    def __init__(self, is_remote: bool) -> None:
        self._is_remote, self._lock = is_remote, threading.Lock()
        self._kept: OrderedDict[str, _Kept] = OrderedDict()
        self._files = ListFiles()

    def make(
        self,
        context: RequestContext,
        progress: OnProgress,
        where: Where | None = None,
        level: Relation = DEFAULT_LEVEL,
        previous: str = "",
        around: str = "",
    ) -> ShownReview:
        """Files keep their places from the `previous` list. `around` renews that id's group alone."""
        before = self._kept.get(previous)
        only = _ids_around(around, before.review.groups) if before and around else set()
        found = review(
            context.db,
            where,
            level,
            is_remote=self._is_remote,
            protect=[id for id in _linked_to(before.review) if id in only] if before else (),
            only=sorted(only),
            overruled=True,
            progress=progress,
        )
        if before and only:
            old = before.review
            found = replace(
                old,
                groups=[group for group in old.groups if only.isdisjoint(_ids(group))] + found.groups,
                companions={id: it for id, it in old.companions.items() if id not in only} | found.companions,
                left_out=old.left_out | found.left_out,
            )
        cards = _in_places(
            [_card(group, found) for group in found.groups], before.shown.groups if before else []
        )
        return self._keep(found, cards)

    def is_current(self, name: str) -> bool:
        """Whether its files are still where it found them."""
        if not (kept := self._kept.get(name)) or (kept.shown.file and not os.path.exists(kept.shown.file)):
            return False
        gone = islice(
            (path for path, cause in kept.review.left_out.items() if cause == "gone"), _WATCHED_GONE
        )
        listed = (row.file.path for card in kept.shown.groups for row in card.rows if row.file.path)
        return kept.review.is_elsewhere or (all(map(_exists, listed)) and not any(map(_exists, gone)))

    def _keep(self, found: Review, cards: list[Card]) -> ShownReview:
        with self._lock:
            file = self._files.write(encoded(found.listed())) if cards else ""
            shown = ShownReview(os.urandom(8).hex(), cards, file, len(found.left_out), found.is_elsewhere)
            self._kept[shown.name] = _Kept(found, shown)
            if len(self._kept) > _KEPT:
                oldest = self._kept.popitem(last=False)[1].shown.file
                if oldest and all(each.shown.file != oldest for each in self._kept.values()):
                    Path(oldest).unlink(missing_ok=True)
        return shown


def _exists(path: str) -> bool:
    return os.path.lexists(on_disk(path))


def _ids(group: DuplicateGroup) -> list[str]:
    return [each.id for each in (*group.members, *group.staying)]


def _linked_to(found: Review) -> list[str]:
    """A link is in no group, so a group that is renewed alone would not be told of it."""
    members = (each for group in found.groups for each in (*group.members, *group.staying))
    return [each.id for each in members if each.is_protected and not each.is_chosen]


def _ids_around(id: str, groups: list[DuplicateGroup]) -> set[str]:
    """A copy that stays in one group may be the keeper of another."""
    ids, count = {id}, 0
    while count < (count := len(ids)):
        ids.update(*[_ids(group) for group in groups if not ids.isdisjoint(_ids(group))])
    return ids


def _card(group: DuplicateGroup, found: Review) -> Card:
    keeper, *spares = group.members
    rows = [Row(each, "spare", found.companions.get(each.id, [])) for each in spares]
    rows += [Row(each, "apart" if each.stays_because == APART else "stays", []) for each in group.staying]
    is_parted = all(row.role == "apart" for row in rows)
    return Card(keeper.id, [Row(keeper, "apart" if is_parted else "keeper", []), *rows])


def _in_places(cards: list[Card], before: list[Card]) -> list[Card]:
    """Nothing jumps from under the pointer after a choice. What is new comes last."""
    ids = dict.fromkeys(row.file.id for card in (*before, *cards) for row in card.rows)
    places = {id: place for place, id in enumerate(ids)}
    cards = [replace(card, rows=sorted(card.rows, key=lambda row: places[row.file.id])) for card in cards]
    return sorted(cards, key=lambda card: places[card.rows[0].file.id])
