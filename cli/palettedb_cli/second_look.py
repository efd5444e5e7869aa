"""Ranks large files again at full size. Indexing measures them reduced, which hides an enlargement."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from palettedb.duplicates import keepers
from palettedb.duplicates.keepers import Rival
from palettedb.library.quality import Quality
from palettedb.pictures.decoding import decode, decode_whole
from palettedb.pictures.picture import LARGE_PIXELS
from palettedb.threads import ordered_map
from palettedb_core.api import OnProgress, PaletteDB
from palettedb_core.errors import PictureError
from palettedb_core.files import on_disk
from palettedb_core.inputs import read_file
from palettedb_core.records import Progress
from palettedb_core.relations import EDITED, IDENTICAL, SAME, admits
from palettedb_core.results import DuplicateGroup, Member


def reranked(db: PaletteDB, groups: Sequence[DuplicateGroup], show: OnProgress) -> list[DuplicateGroup]:
    ranked: list[DuplicateGroup] = []
    for group in ordered_map(partial(_reranked, db), groups):
        ranked.append(group)
        show(Progress("ranking", len(ranked), len(groups)))
    return sorted(ranked, key=lambda group: (-len(group.ids), group.keeper))


def _reranked(db: PaletteDB, group: DuplicateGroup) -> DuplicateGroup:
    keeper = group.members[0]
    alike = [each for each in group.members if admits(SAME, each.relation)]
    is_large = any(each.width * each.height > LARGE_PIXELS for each in alike)
    is_in_doubt = is_large and any(each.relation == SAME for each in alike)
    if (
        not is_in_doubt
        or keeper.is_protected
        or "preferred" in group.reasons
        or not all(m.path for m in alike)
    ):
        return group
    try:
        rivals = {each.id: _rival(each) for each in alike if each is keeper or each.relation == SAME}
        best = keepers.best(list(rivals.values()), lambda a, b: (SAME, None))
        (new,) = (each for each in alike if each.id == best.id)
        members = [replace(new, relation=IDENTICAL, reason="")]
        for spare in sorted((each for each in group.members if each is not new), key=lambda each: each.id):
            if new is not keeper:  # each must hold against the new keeper, as it did against the old
                paths = on_disk(spare.path), on_disk(new.path)
                for relation in (db.compare(*paths).relation, db.compare(*paths[::-1]).relation):
                    if not admits(SAME if spare in alike else EDITED, relation):
                        return group
                spare = replace(spare, relation=relation if spare in alike else spare.relation)
            if spare.relation == SAME:
                rival = rivals.get(spare.id, rivals[keeper.id])
                spare = replace(spare, reason=keepers.reason(best, rival, lambda a, b: (SAME, None)))
            members.append(spare)
    except PictureError:
        return group
    return DuplicateGroup(tuple(each.id for each in members), tuple(members))


def _rival(member: Member) -> Rival:
    data = read_file(on_disk(member.path)) or b""
    picture, luminance = decode(data), np.asarray(decode_whole(data, member.path).convert("L"))
    quality, pixels = Quality.of(picture, luminance), picture.pixels
    return Rival(member.id, member.width, member.height, member.file_size, quality, lambda: pixels)
