"""Fit the table by which `copies` tells a copy from a near miss.

    python scripts/fit_verdict.py PICTURES [--scenes FOLDER]

PICTURES holds a thousand or more photos and drawings, none a copy of another; drawings that come in
families teach the most. FOLDER holds different shots of the same things. The script adds drawn near
misses, edits them all, searches as a query does, and fits on every pair that gets a close look.
"""

import argparse
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from random import Random
from typing import NamedTuple

import near_misses
import numpy as np
from harsh_edits import edited
from PIL import Image
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

from palettedb.methods.base import view_of
from palettedb.methods.copies import COPY_FEATURE
from palettedb.methods.copies.aligning.candidates import align, candidates
from palettedb.methods.copies.describing.feature import describe_query
from palettedb.methods.copies.judging import verdict
from palettedb.methods.copies.judging.inspection import inspect_candidate
from palettedb.methods.copies.judging.verifying import LAYOUT_WEIGHT, worth_inspecting
from palettedb.methods.copies.shortlisting.shortlist import by_keypoints, by_layout
from palettedb.pictures.decoding import decode
from palettedb.pictures.picture import Picture

SUMS = 5
FAMILIES = {"page": (30, 4), "sign": (48, 5), "chart": (16, 4), "halves": (16, 4), "product": (8, 20)}
EDITS_A_PICTURE = 5
SHRINKAGE = 1e-4
CAUTION = 1.35  # taken from every sum, since a false copy costs more than a missed one


class Sample(NamedTuple):
    source: int
    picture: Picture
    is_edited: bool
    family: tuple[str, int] = ("", 0)


class Pair(NamedTuple):
    terms: dict[str, float]
    is_copy: bool
    weight: float


def pictures_in(folder: Path | None) -> Iterator[Image.Image]:
    for path in sorted(folder.rglob("*")) if folder else ():
        if path.suffix.lower() in (".jpg", ".jpeg", ".png"):
            yield Image.open(path).convert("RGB")


def samples(folder: Path) -> Iterator[Sample]:
    random = Random(0)
    drawn = [
        ((name, style), image)
        for name, (styles, size) in FAMILIES.items()
        for style in range(styles)
        for image in near_misses.family(getattr(near_misses, name), style, size)
    ]
    for source, (family, image) in enumerate([*drawn, *((("", 0), image) for image in pictures_in(folder))]):
        yield Sample(source, decode(image), False, family)
        for _ in range(1 if source < len(drawn) else EDITS_A_PICTURE):
            yield Sample(source, decode(edited(image, random)), True, family)


def weight_of(first: Sample, second: Sample) -> float:
    edits = first.is_edited + second.is_edited
    if first.source == second.source:
        return 1 if edits == 1 else 0.05  # two edits of one picture may have little in common
    if first.family[0] == second.family[0] == "sign" and first.family != second.family:
        return 0.05  # the same symbol in other colours could be a copy under a filter
    return (0.45 if edits else 3) * (3 if first.family[0] == "page" else 1)


def pairs(stored: Sequence[Sample], queries: Sequence[Sample]) -> Iterator[Pair]:
    rows = [COPY_FEATURE.describe(sample.picture, {}) for sample in stored]
    thumbnails = [sample.picture.thumbnail for sample in stored]
    view = view_of(rows, [COPY_FEATURE], {}, thumbnails.__getitem__)
    for query in queries:
        described = describe_query(query.picture)
        positions = np.union1d(
            by_layout(described, view, 16, 10**6), by_keypoints(described, view, 32, 10**6)
        )
        for candidate in islice(candidates(described, view, positions, LAYOUT_WEIGHT), 6):
            other = stored[candidate.position]
            aligned = other is not query and align(described, view, candidate)
            if aligned and worth_inspecting(aligned):
                look = inspect_candidate(described, query.picture.pixels, view, aligned)
                if look and (terms := verdict.terms(look)):
                    yield Pair(terms, other.source == query.source, weight_of(query, other))


def fit(examples: Sequence[Pair]) -> dict[str, np.ndarray]:
    """Logistic regression on a soft maximum of sums, in which each term may count one way only."""
    names = list(examples[0].terms)
    values = np.array([list(example.terms.values()) for example in examples])
    signs = np.array([2.0 * example.is_copy - 1 for example in examples])
    weights = np.array([example.weight for example in examples]) / sum(example.weight for example in examples)
    mean, scale = values.mean(axis=0), values.std(axis=0)
    mean[0], scale[0] = 0, 1
    values = (values - mean) / scale
    bounds = [(None, None), *((0, None) if name in verdict.FAVOURABLE else (None, 0) for name in names[1:])]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        table = flat.reshape(-1, SUMS)
        sums = 3 * values @ table
        top = logsumexp(sums, axis=1)
        pull = -signs * expit(-signs * top / 3) * weights
        gradient = values.T @ (np.exp(sums - top[:, None]) * pull[:, None]) + SHRINKAGE * table
        return weights @ np.logaddexp(0, -signs * top / 3) + SHRINKAGE / 2 * flat @ flat, gradient.ravel()

    starts = np.random.default_rng(0).normal(0, 0.5, (6, len(names) * SUMS))
    limits = [bound for bound in bounds for _ in range(SUMS)]
    best = min((minimize(loss, start, jac=True, bounds=limits) for start in starts), key=lambda run: run.fun)
    table = best.x.reshape(-1, SUMS) / scale[:, None]
    table[0] -= mean @ table + CAUTION
    return dict(zip(names, table, strict=True))


def examples_from(pictures: Path, scenes: Path | None) -> list[Pair]:
    made = list(samples(pictures))
    originals, edits = ([sample for sample in made if sample.is_edited == kind] for kind in (False, True))
    shots = [Sample(source, decode(image), False) for source, image in enumerate(pictures_in(scenes))]
    some_edits = Random(0).sample(edits, len(edits) // 3)
    examples = [*pairs(originals, made), *pairs(some_edits, some_edits + originals)]
    return examples + [pair._replace(weight=0.05) for pair in pairs(shots, shots)]


def write(table: dict[str, np.ndarray]) -> None:
    lines = (",".join([name, *(f"{weight + 0:.3f}" for weight in row)]) for name, row in table.items())
    verdict.TABLE_FILE.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pictures", type=Path)
    parser.add_argument("--scenes", type=Path)
    given = parser.parse_args()
    write(fit(examples_from(given.pictures, given.scenes)))
