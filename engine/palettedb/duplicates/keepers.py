"""Which of a group to keep: of those that show the most, the one that shows it in the most pixels."""

import math
from typing import NamedTuple

import numpy as np

from palettedb.collection.snapshot import Snapshot
from palettedb.duplicates.pairs import Pairs, Relation
from palettedb.methods.copies.describing.columns import DescribedQuery

_PEERS = 4  # that each member is compared with


class _Standing(NamedTuple):
    """More is better, in this order."""

    extent: float  # how much of the scene is shown, in the centre's units of area
    detail: float  # pixels of the original to such a unit
    tightness: float  # falls with borders and canvas
    color: float
    sharpness: float
    pixels: int
    closeness: float  # to the others


# A member stays in the running while it is within this share of the best, since each measure is rough.
_NEAR_ENOUGH = _Standing(
    extent=0.93, detail=0.96, tightness=0.95, color=0.3, sharpness=0.7, pixels=1, closeness=1
)


def _zoom(pairs: Pairs, file: int, centre: int, to_centre: Relation | None) -> float:
    if to_centre:
        return to_centre.zoom
    return 1 / relation.zoom if (relation := pairs.relation(centre, file)) else math.inf


def _share_without_strips(described: DescribedQuery) -> float:
    """Of the content, without a caption's strip: mostly bare rows beside a flat top or bottom."""
    plane, (left, top, right, bottom) = described.mips[0], described.boxes[-1].astype(int)
    kept = np.ones(bottom - top, bool)
    for edge, inward in ((plane[0], 1), (plane[-1], -1)):
        if np.ptp(edge) < 16:
            bare = (abs(plane[top:bottom, left:right][::inward] - np.median(edge)) < 12).mean(axis=1) > 0.3
            kept[::inward] &= ~np.logical_and.accumulate(bare)
    return float(kept.mean()) if kept.mean() > 0.6 else 1.0  # more than that is a drawing's own ground


def _standing(snapshot: Snapshot, pairs: Pairs, file: int, group: list[int]) -> _Standing:
    record, (described, pixels) = snapshot.record(pairs.positions(file)[0]), pairs.examined(file)
    relations = [pairs.relation(file, other) for other in group[:_PEERS] if other != file]
    plane, zoom = described.mips[0], 1.0 if file == group[0] else _zoom(pairs, file, group[0], relations[0])
    content = float(np.abs(np.linalg.det(described.frames)).min())  # inside any border or turned canvas
    return _Standing(
        extent=content * _share_without_strips(described) / zoom**2,
        detail=record.width * record.height / plane.size * zoom**2,
        tightness=zoom**2 / plane.size,
        color=float(np.ptp(pixels[::4, ::4], axis=2).mean()) + 1,
        sharpness=sum(float(np.abs(np.diff(plane, 2, axis)).sum()) for axis in (0, 1))
        / (float(plane.std()) + 1),
        pixels=record.width * record.height,
        closeness=sum(math.exp(each.margin / 10) for each in relations if each) / max(len(relations), 1),
    )


def best_first(snapshot: Snapshot, pairs: Pairs, group: list[int]) -> tuple[str, ...]:
    """The keeper's id, then the others in order."""
    rivals = {file: _standing(snapshot, pairs, file, group) for file in group}
    for measure, share in enumerate(_NEAR_ENOUGH):
        least = share * max(standing[measure] for standing in rivals.values())
        rivals = {file: standing for file, standing in rivals.items() if standing[measure] >= least}
    ids = {snapshot.id(position): file for file in group for position in pairs.positions(file)}
    keeper = min(id for id, file in ids.items() if file in rivals)
    return keeper, *sorted(ids.keys() - {keeper})
