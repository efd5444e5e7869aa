"""The list that a person acts on, for the command line and the page alike.

It is what `duplicates` decided, with the files on this machine as evidence.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from palettedb.companions.folders import Companions
from palettedb.duplicates import last_check
from palettedb_core import disk
from palettedb_core.api import OnProgress, PaletteDB, Where
from palettedb_core.batches import batched
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.files import as_text, on_disk
from palettedb_core.relations import Relation
from palettedb_core.results import DuplicateGroup, Member


class Listed(NamedTuple):
    """A spare as someone saw it, in a file that a later command reads."""

    path: str
    digest: str
    keeper: str
    keeper_digest: str
    companions: list[str]


@dataclass(frozen=True, slots=True)
class Review:
    """Groups of duplicates, with what the files on this machine add to them.

    `companions` has, by a spare's id, the paths of the files that would leave with it.
    `left_out` says by path how a file is not as indexed. With `is_elsewhere`, none is on this machine.
    `aliases` has by path the ids of a file that has several.
    """

    groups: list[DuplicateGroup]
    companions: dict[str, list[str]] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    is_elsewhere: bool = False
    aliases: dict[str, list[str]] = field(default_factory=dict)

    def pairs(self) -> Iterator[tuple[Member, Member]]:
        """Each keeper with each of its spares."""
        return ((group.members[0], spare) for group in self.groups for spare in group.members[1:])

    def less(self, objection: Callable[[Member, Member], str]) -> Self:
        """The review, with the spares that are objected to as staying."""
        return replace(self, groups=[last_check.less(group, objection) for group in self.groups])

    def with_companions(self) -> Self:
        beside, gone, leaving = Companions(), set[Path](), dict[str, list[str]]()
        kept, held = {it.members[0].path for it in self.groups if it.members[0].is_protected}, set[str]()
        for spare in (spare for _, spare in self.pairs() if spare.path):
            with suppress(OSError):  # the last check will say so
                paths = beside.leaving_with(picture := Path(on_disk(spare.path)), gone)
                if not kept.isdisjoint(map(as_text, paths)):
                    held.add(spare.id)
                    continue
                gone |= {picture, *paths}
                leaving |= {spare.id: list(map(as_text, paths))} if paths else {}
        films = {path for paths in leaving.values() for path in paths}
        fewer = self.less(lambda _, spare: "its film is chosen or protected" if spare.id in held else "")
        groups = filter(None, (_without_films(group, films) for group in fewer.groups))
        return replace(self, groups=list(groups), companions=leaving)

    def listed(self) -> list[Listed]:
        return [
            Listed(spare.path, spare.digest, keeper.path, keeper.digest, self.companions.get(spare.id, []))
            for keeper, spare in self.pairs()
        ]

    def within(self, listed: Sequence[Listed]) -> Self:
        """The review with only the spares that an earlier list has too, with their keepers and companions."""
        seen = {each[:4] for each in listed}
        seen_beside = {path for each in listed for path in each.companions}

        def unlisted(keeper: Member, spare: Member) -> str:
            is_seen = (spare.path, spare.digest, keeper.path, keeper.digest) in seen
            return "" if is_seen else "the reviewed list does not have it as a spare of this keeper"

        def with_unlisted(keeper: Member, spare: Member) -> str:
            new = set(fewer.companions.get(spare.id, ())) - seen_beside
            return f"the reviewed list does not have its companion {min(new)}" if new else ""

        fewer = self.less(unlisted).with_companions()
        return fewer.less(with_unlisted)


def _without_films(group: DuplicateGroup, films: Collection[str]) -> DuplicateGroup | None:
    """A film that leaves with its still is listed there alone, and is nobody's keeper."""
    if not any(each.path in films for each in (*group.members, *group.staying)):
        return group
    keeper = group.members[0]
    spares, staying = (
        [it for it in each if it.path not in films] for each in (group.members[1:], group.staying)
    )
    if keeper.path in films:
        if not spares:
            return None
        why = "the keeper is a film that leaves with its still"
        spares, staying = [], [*staying, *(replace(each, stays_because=why) for each in spares)]
    members = (keeper, *spares)
    return (
        DuplicateGroup(tuple(it.id for it in members), members, tuple(staying)) if spares or staying else None
    )


def review(
    db: PaletteDB,
    where: Where | None,
    level: Relation,
    *,
    is_remote: bool,
    across: str | None = None,
    prefer: Sequence[str] = (),
    protect: Sequence[str] = (),
    only: Sequence[str] = (),
    overruled: bool = False,
    as_indexed: bool = False,
    progress: OnProgress,
) -> Review:
    ids = () if as_indexed else only or db.ids(where)
    files = [each for some in batched(ids, most=1000) for each in db.files(some)]
    faults, found = disk.unfit(files)
    is_elsewhere = bool(faults and not found and (is_remote or not any(each.origin for each in files)))
    exclude = () if is_elsewhere else faults
    ask = partial(db.duplicates, where, level=level, overruled=overruled, progress=progress)
    ask = partial(ask, across=across, prefer=prefer, protect=protect, exclude=exclude, only=only)
    groups = ask(as_indexed=as_indexed)
    if as_indexed or is_elsewhere:
        return Review(groups, is_elsewhere=is_elsewhere)
    if is_remote:
        groups = last_check.checked(groups, ask, prefer, progress)
    left_out = {disk.path_of(each): faults[each.id] for each in files if each.id in faults}
    by_path = defaultdict(list)
    for each in (each for each in files if each.id not in faults):
        by_path[disk.path_of(each)].append(each.id)
    aliases = {path: ids for path, ids in by_path.items() if path and ids[1:]}
    return Review(groups, left_out=left_out, aliases=aliases).with_companions()


def encoded(listed: Sequence[Listed]) -> bytes:
    return json.dumps([each._asdict() for each in listed], indent=1).encode()


def read_list(file: Path) -> list[Listed]:
    try:
        listed = [Listed(**each) for each in json.loads(file.read_bytes())]
        if all(isinstance(text, str) for each in listed for text in (*each[:4], *each.companions)):
            return listed
    except FileNotFoundError:
        raise InvalidArgumentError(
            f"the reviewed list {file} is gone; copy the page's command again"
        ) from None
    except (ValueError, TypeError, RecursionError):
        pass
    raise InvalidArgumentError(f"{file} is not a list that the page wrote")
