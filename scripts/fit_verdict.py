"""Fit the table by which `copies` tells an edited copy from a near miss.

    python scripts/fit_verdict.py --photos FOLDER --distinct FOLDER... --shots FOLDER --photographed FOLDER

No picture in the first two is a copy of another; catalogues, receipts and drawings that come in families
teach the most. `--shots` holds different shots of the same things. Only the first half of each folder is
used. The script adds drawn near misses, edits them all, searches as a query does, and fits on every pair
that gets an inspection. docs/fitting.md has the command behind the present table.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from verdict_examples import (
    DRAWN,
    MOST_EDITS,
    Example,
    drawn,
    edits_of,
    examples,
    first_half,
    opened,
    photos_of,
    reversed_edits,
)

from palettedb.methods.copies.judging.terms import FAVOURABLE
from palettedb.methods.copies.judging.verdict import TABLE_FILE
from palettedb.pictures.decoding import decode

SUMS = 9
STARTS = 3
SHARPNESS = 3  # of the soft maximum over the sums
SHRINKAGE = 5e-5
CAUTION = 0.2  # taken from every sum, since a false copy costs more than a missed one
# Against an edit and its original. Two unedited pictures are what a real collection holds.
NEAR_MISS_WEIGHTS = {"itself": 3.0, "edit": 0.5, "inset": 0.5}
# Siblings among drawings are few and very close. Some second shots cannot be told from an edit.
COLLECTION_NEAR_MISSES = {"shots": 0.4, "clipart": 2.5, "invoice": 2.0, "receipts": 4.0, "receipt": 2.0}
COLLECTION_COPIES = {"photos": 3.0, "clipart": 1.5, "photographed": 3.0}
# Added to every sum: the examples show a photo of a sibling far more often than users will.
PHOTOGRAPHED_PRIOR = 0.6
WITHOUT_PRINT = 0.1  # the weight of a pair seen again as if one record lacked its detail


def gathered(given: argparse.Namespace) -> Iterator[Example]:
    photos, shots = opened(first_half(given.photos)), opened(first_half(given.shots))
    collections = {"photos": photos} | {folder.name: opened(first_half(folder)) for folder in given.distinct}
    for name, images in collections.items():
        yield from examples(name, list(map(decode, images)), edits_of(images, shots, MOST_EDITS))
        yield from (
            each
            for each in examples("reversed", *reversed_edits(images[::4], shots))
            if each.kind != "itself"
        )
    for name in DRAWN:
        images = drawn(name, photos)
        yield from examples(name, list(map(decode, images)), edits_of(images, shots, 1))
    yield from examples("shots", list(map(decode, shots)), None)
    yield from examples("photographed", *photos_of(given.photographed))


def weighted(found: Sequence[Example]) -> Iterator[tuple[dict[str, float], bool, float]]:
    for each in found:
        if each.terms:
            weight = COLLECTION_COPIES.get(each.collection, 1.0)
            if not each.is_copy:
                weight = NEAR_MISS_WEIGHTS[each.kind] * COLLECTION_NEAR_MISSES.get(each.collection, 1.0)
            yield each.terms | each.print_terms, each.is_copy, weight
            if each.print_terms:
                yield each.terms, each.is_copy, weight * WITHOUT_PRINT


def fit(found: Sequence[Example]) -> dict[str, np.ndarray]:
    """Logistic regression on a soft maximum of sums, in which each term may count one way only."""
    rows, labels, weights = zip(*weighted(found), strict=True)
    names = list(max(rows, key=len))
    values = np.array([[row.get(name, 0.0) for name in names] for row in rows])
    signs, weights = 2.0 * np.array(labels) - 1, np.array(weights) / sum(weights)
    mean, scale = values.mean(axis=0), values.std(axis=0)
    mean[0], scale[0] = 0, 1
    values = (values - mean) / scale
    bounds = [(None, None), *((0, None) if name in FAVOURABLE else (None, 0) for name in names[1:])]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        table = flat.reshape(-1, SUMS)
        sums = SHARPNESS * (values @ table)
        top = logsumexp(sums, axis=1)
        margins = signs * top / SHARPNESS
        pull = -signs * expit(-margins) * weights
        gradient = values.T @ (np.exp(sums - top[:, None]) * pull[:, None]) + SHRINKAGE * table
        return weights @ np.logaddexp(0, -margins) + SHRINKAGE / 2 * flat @ flat, gradient.ravel()

    starts = np.random.default_rng(0).normal(0, 0.3, (STARTS, len(names) * SUMS))
    limits = [bound for bound in bounds for _ in range(SUMS)]
    runs = (minimize(loss, start, jac=True, bounds=limits, options={"maxiter": 400}) for start in starts)
    table = min(runs, key=lambda run: run.fun).x.reshape(-1, SUMS) / scale[:, None]
    table[0] -= mean @ table + CAUTION
    table[names.index("photographed")] += PHOTOGRAPHED_PRIOR
    return dict(zip(names, table, strict=True))


def write(table: dict[str, np.ndarray]) -> None:
    lines = (",".join([name, *(f"{weight + 0:.3f}" for weight in row)]) for name, row in table.items())
    TABLE_FILE.write_text("\n".join(lines) + "\n")


def arguments() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("photos", "shots", "photographed"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--distinct", type=Path, nargs="+", required=True)
    return parser


if __name__ == "__main__":
    write(fit(list(gathered(arguments().parse_args()))))
