"""Holds a server's groups, which rest on its records alone, against the files on this machine.

The files take spares off its list, and it is asked again where they would have led to another keeper.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import TypeAlias, TypeVar

from palettedb.companions.folders import Companions
from palettedb.duplicates.objections import is_enlarged, objection_of_files, one_keeper
from palettedb.threads import ordered_map
from palettedb_core.api import OnProgress
from palettedb_core.batches import batched
from palettedb_core.errors import PictureError
from palettedb_core.records import Progress
from palettedb_core.relations import IDENTICAL
from palettedb_core.results import DuplicateGroup, Member

_SPARES_A_TASK = 8  # of one keeper, so that a large group still has every core

T = TypeVar("T")
Ask: TypeAlias = Callable[..., list[DuplicateGroup]]
"""`duplicates`, with the options of the first call."""


def _less_objections(groups: list[DuplicateGroup], progress: OnProgress) -> list[DuplicateGroup]:
    objections = _of_each_spare(partial(objection_of_files, beside=Companions()), groups, progress)
    return [less(group, lambda keeper, spare: objections.get(spare.id, "")) for group in groups]


def less(group: DuplicateGroup, objection: Callable[[Member, Member], str]) -> DuplicateGroup:
    """The group, with the spares that are objected to as staying."""
    keeper, *spares = group.members
    judged = [replace(each, stays_because=objection(keeper, each)) for each in spares]
    members = (keeper, *(each for each in judged if not each.stays_because))
    staying = (*group.staying, *(each for each in judged if each.stays_because))
    return DuplicateGroup(tuple(each.id for each in members), members, staying)


def checked(
    groups: list[DuplicateGroup], ask: Ask, prefer: Sequence[str], progress: OnProgress
) -> list[DuplicateGroup]:
    """The groups as files tell: originals go before enlargements, and a copy that stays keeps twins."""
    members = {each.id: each for group in groups for each in (*group.members, *group.staying)}
    if originals := [id for id, is_so in _of_each_spare(_is_original, groups, progress).items() if is_so]:
        originals.sort(key=lambda id: -members[id].width * members[id].height)
        reasons = {id: each.reason for id, each in members.items()}
        groups = [_unpreferred(group, reasons) for group in ask(prefer=[*prefer, *originals])]
    spares = {id for group in groups for id in group.ids[1:]}
    groups = _less_objections(groups, progress)
    held = {each.id: each.digest for group in groups for each in group.staying if each.id in spares}
    if len(set(held.values())) == len(held):
        return groups
    twins = _less_objections(ask(level=IDENTICAL, only=list(held)), progress)
    twins = [group for group in twins if group.ids[1:]]
    told = {each.id for group in twins for each in (*group.members[1:], *group.staying)}
    groups = [replace(it, staying=tuple(each for each in it.staying if each.id not in told)) for it in groups]
    return sorted(groups + twins, key=lambda group: (-len(group.ids), group.keeper))


def _of_each_spare(
    check: Callable[[Member, Member], T], groups: list[DuplicateGroup], progress: OnProgress
) -> dict[str, T]:
    """What `check` says, on every core, of each spare that has a file as its keeper does. By id."""
    tasks = [
        (keeper, some)
        for keeper, *spares in (group.members for group in groups)
        for some in batched([each for each in spares if keeper.path and each.path], most=_SPARES_A_TASK)
    ]

    @one_keeper()
    def run(task: tuple[Member, Sequence[Member]]) -> dict[str, T]:
        return {spare.id: check(task[0], spare) for spare in task[1]}

    found, count = dict[str, T](), sum(len(some) for _, some in tasks)
    with closing(ordered_map(run, tasks)) as results:
        for result in results:
            found |= result
            progress(Progress("checking", len(found), count))
    return found


def _is_original(keeper: Member, spare: Member) -> bool:
    with suppress(PictureError):  # the last check will say so
        return is_enlarged(keeper, spare)
    return False


def _unpreferred(group: DuplicateGroup, earlier: Mapping[str, str]) -> DuplicateGroup:
    """The group without the reason "preferred" where no user gave it. `earlier` has the first ones."""

    def restated(member: Member) -> Member:
        if member.reason != "preferred" or (reason := earlier.get(member.id)) == "preferred":
            return member
        return replace(member, reason="overall" if reason else "detail")

    members, staying = (tuple(map(restated, each)) for each in (group.members, group.staying))
    return replace(group, members=members, staying=staying)
