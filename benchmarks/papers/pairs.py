"""The pictures of the experiments, as files in memory."""

from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.folders import paths_in
from benchmarks.pictures import as_jpeg, opened
from palettedb.evaluation.edits import EDITS

_QUALITY = 92
VARIATIONS = ("rotation", "distortion", "noise", "scale", "hue", "light", "contrast")


class Pair(NamedTuple):
    stored: bytes
    query: bytes


def edited(file: bytes, random: Random, *kinds: str) -> bytes:
    image = opened(file)
    for kind in kinds:
        image = EDITS[kind](image, random)
    return as_jpeg(image, _QUALITY)


def natural_pairs(objects: Path, count: int, random: Random) -> list[Pair]:
    """The first two photos in each sub-folder."""
    shots = [paths_in(folder) for folder in sorted(objects.iterdir())]
    shots = [paths for paths in shots if len(paths) >= 2]
    return [Pair(a.read_bytes(), b.read_bytes()) for a, b, *_ in random.sample(shots, min(count, len(shots)))]


def cartoon_pairs(drawings: Path, count: int, random: Random) -> list[Pair]:
    """A drawing, and a copy that is cropped and then shifted over its own background, like a later frame."""
    paths, pairs = paths_in(drawings), []
    for path in random.sample(paths, min(count, len(paths))):
        image = opened(path.read_bytes())
        shift = [round(random.uniform(-0.08, 0.08) * side) for side in image.size]
        moved = EDITS["crop"](image, random).rotate(0, translate=shift, fillcolor=image.getpixel((0, 0)))
        pairs.append(Pair(path.read_bytes(), as_jpeg(moved, _QUALITY)))
    return pairs
