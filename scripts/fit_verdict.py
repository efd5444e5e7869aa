"""Fit the table by which `copies` tells an edited copy from a near miss.

    python scripts/fit_verdict.py --photos FOLDER --distinct FOLDER... --shots FOLDER --photographed FOLDER

No picture in the first two is a copy of another; kinds that come in families teach the most. `--shots` holds
different shots of the same things. Only the first half of each folder is used. The script adds drawn near
misses, edits them all, searches as a query does, and fits on every pair that gets an inspection.
docs/fitting.md has the command behind the present table.
"""

import argparse
import pickle
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from verdict_examples import Example, examples
from verdict_queries import (
    DRAWN,
    EDITS_OF_EACH,
    drawn,
    edits_of,
    first_half,
    opened,
    photos_of,
    reversed_edits,
)

from palettedb.methods.copies.judging.terms import FAVOURABLE
from palettedb.methods.copies.judging.verdict import TABLE_FILE, rectified

NETWORKS, UNITS, STEPS = 3, 20, 400  # the margin is the mean of so many networks
SHRINKAGE = 2e-5
CAUTION = 0.4  # taken from the margin, since a false copy costs more than a missed one
# Added to it for each unit of a term. The examples show a photo of a sibling far more often than users will.
# And their collections are small: in a large one, some picture holds any simple shape.
PRIORS = {"photographed": 0.6, "drawn_cropped": -0.7, "simple_squash": -1.0, "simple_color_change": -0.15}
USUAL_COPIES = 0.995  # no term speaks for a copy more than it does for this share of them
BARE_STRIPES, FEW_INKS = 1.5, 2.3  # past both, an edit is no more like its original than another flag is
USUAL_QUERIES = 500  # a collection with more weighs less for each, and one with fewer weighs more
# Against an edit and its original. Two unedited pictures are what a real collection holds.
NEAR_MISS_WEIGHTS = {"itself": 3.0, "edit": 0.9, "inset": 0.6}
# Siblings among drawings are few and very close. Those of the last five may well count as edits.
COLLECTION_NEAR_MISSES = {
    "clipart": 2.5,
    "receipts": 3,
    "flags": 2,
    "products": 1.4,
    "barcodes": 1.5,
    "invoice": 1.5,
    "receipt": 1.5,
}
COLLECTION_NEAR_MISSES |= {"shots": 0.4, "charts": 0.3, "avatars": 0.3, "sprites": 0.3, "burst": 0.2}
# An edit hides what tells two of these apart.
EDITED_NEAR_MISSES = {"camera": 0.02, "webcam": 0.02, "burst": 0.0, "avatars": 0.1}
COLLECTION_COPIES = {"photos": 3.0, "clipart": 1.5, "photographed": 3.0}
WITHOUT_PRINT = 0.1  # the weight of a pair seen again as if one record lacked its detail


def gathered(given: argparse.Namespace, name: str) -> list[Example]:
    def read(folder: Path) -> list[bytes]:
        return [path.read_bytes() for path in first_half(folder)]

    scenes = list(map(opened, read(given.shots)[::3]))
    if name == "shots":
        return examples(name, read(given.shots), ())
    if name == "photographed":
        return examples(name, *photos_of(given.photographed))
    if name in DRAWN:
        files = drawn(name, list(map(opened, read(given.photos)[::3])))
        return examples(name, files, edits_of(files, scenes, 1 + (name == "webcam")))
    files = read({"photos": given.photos, **{each.name: each for each in given.distinct}}[name])
    is_varied = len(files) < 250 or name in ("photos", "clipart")
    found = examples(name, files, edits_of(files, scenes, EDITS_OF_EACH if is_varied else 1))
    if len(files) > 100 and name != "avatars":
        found += examples(f"{name} reversed", *reversed_edits(files[::4][:120], scenes), is_distinct=False)
    return found


def kept(given: argparse.Namespace, name: str) -> list[Example]:
    if not (file := given.examples / f"{name}.pkl").exists():
        file.write_bytes(pickle.dumps(gathered(given, name)))
    return pickle.loads(file.read_bytes())


def weighted(found: Sequence[Example]) -> Iterator[tuple[dict[str, float], bool, float]]:
    queries = Counter(collection for collection, _ in {(each.collection, each.query) for each in found})
    for each in found:
        if not each.terms:
            continue
        name = each.collection.split()[0]
        if each.terms["striped"] > BARE_STRIPES and each.terms["richness"] < FEW_INKS:
            each = each._replace(is_copy=False)
        weight = COLLECTION_COPIES.get(name, 1.0)
        if not each.is_copy:
            weight = NEAR_MISS_WEIGHTS[each.kind] * COLLECTION_NEAR_MISSES.get(name, 1.0)
            weight *= 1.0 if each.kind == "itself" else EDITED_NEAR_MISSES.get(name, 1.0)
        weight *= min(max((USUAL_QUERIES / queries[name]) ** 0.5, 0.5), 2)
        yield each.terms | each.print_terms, each.is_copy, weight
        if each.print_terms:
            yield each.terms, each.is_copy, weight * WITHOUT_PRINT


def network(values: np.ndarray, signs: np.ndarray, weights: np.ndarray, offsets: np.ndarray, seed: int):
    """Logistic regression on a sum of rising convex and concave units. The last value is the constant.

    Gives the table of (value, unit), each unit's sign, and the bias.
    """
    count, bends = values.shape[1], np.repeat(np.float32([1, -1]), UNITS // 2)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        table = flat[:-1].reshape(count, UNITS).astype(np.float32)
        sums = bends * (values @ table)
        levels = rectified(sums)
        margins = signs * (levels @ bends + np.float32(flat[-1]) + offsets)
        pull, table[-1] = -signs * expit(-margins) * weights, 0
        gradient = values.T @ (levels / (2 * levels - sums) * pull[:, None]) + SHRINKAGE * table
        cost = weights @ np.logaddexp(0, -margins) + SHRINKAGE / 2 * np.square(table).sum()
        return float(cost), np.append(gradient.ravel(), pull.sum()).astype(float)

    random, bounded = np.random.default_rng(seed), (count - 1) * UNITS
    start = np.abs(random.normal(0, 0.1, bounded)) * (random.random(bounded) < 0.3)
    start = np.concatenate([start, random.normal(0, 1, UNITS), [0]])
    bounds = [(0, None)] * bounded + [(None, None)] * (UNITS + 1)
    flat = minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": STEPS}).x
    return flat[:-1].reshape(count, UNITS), bends, flat[-1]


def fit(found: Sequence[Example]) -> dict[str, np.ndarray]:
    rows, labels, weights = zip(*weighted(found), strict=True)
    names = list(max(rows, key=len))
    values = np.array([[row.get(name, 0.0) for name in names] for row in rows])
    usual = np.quantile(values[np.array(labels)], USUAL_COPIES, axis=0)
    caps = np.where([name in FAVOURABLE for name in names], usual, np.inf)
    values = np.minimum(values, caps)
    offsets = CAUTION - values @ [PRIORS.get(name, 0.0) for name in names]
    mean = values.mean(axis=0)
    scale = (values.std(axis=0) + 1e-6) * [1 if name in FAVOURABLE else -1 for name in names]
    values = np.column_stack([(values - mean) / scale, np.ones(len(values))])
    given = values, 2.0 * np.array(labels) - 1, np.array(weights) / sum(weights), offsets
    given = [each.astype(np.float32) for each in given]
    tables, bends, biases = zip(*(network(*given, seed) for seed in range(NETWORKS)), strict=True)
    # The bias is a unit with no weights, whose level is a half.
    table = np.pad(np.hstack(tables) * np.hstack(bends), ((0, 0), (0, 1)))
    slopes = table[:-1] / scale[:, None]
    output = np.append(np.hstack(bends), 2 * sum(biases)) / NETWORKS
    rows = np.column_stack([[1, *caps, np.inf], [table[-1] - mean @ slopes, *slopes, output]])
    return dict(zip(["constant", *names, "output"], rows, strict=True))


def write(table: dict[str, np.ndarray], file: Path) -> None:
    lines = (
        ",".join([name, *(f"{round(weight, 4) + 0:g}" for weight in row)]) for name, row in table.items()
    )
    file.write_text("\n".join(lines) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("photos", "shots", "photographed"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--distinct", type=Path, nargs="+", required=True)
    parser.add_argument(
        "--examples", type=Path, required=True, help="keeps them; empty it when the terms change"
    )
    parser.add_argument("--without", nargs="+", default=[], help="collections to leave out")
    parser.add_argument("--table", type=Path, default=TABLE_FILE, help="where to write it")
    given = parser.parse_args()
    given.examples.mkdir(parents=True, exist_ok=True)
    names = ["photos", *(each.name for each in given.distinct), "shots", "photographed", *DRAWN]
    with get_context("spawn").Pool() as pool:
        parts = pool.map(partial(kept, given), [name for name in names if name not in given.without], 1)
    write(fit([each for part in parts for each in part]), given.table)


if __name__ == "__main__":
    main()
