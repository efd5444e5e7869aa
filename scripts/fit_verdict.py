"""Fit the table by which `copies` tells an edited copy from a near miss.

    python scripts/fit_verdict.py --photos FOLDER --distinct FOLDER... --shots FOLDER --photographed FOLDER

No picture in the first two is a copy of another; kinds that come in families teach the most. `--shots` holds
different shots of the same things. Only the first half of each folder is used. The script adds drawn near
misses, edits them all, searches as a query does, and fits on every pair that gets an inspection.
docs/contributing/fitting.md has the command behind the present table.
"""

import argparse
import pickle
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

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
    retouched,
    reversed_edits,
)

from palettedb.methods.copies.verification.terms import FAVOURABLE
from palettedb.methods.copies.verification.verdict import TABLE_FILE

NETWORKS, UNITS, STEPS = 10, 20, 800  # the margin is the mean of so many networks
SHRINKAGE = 1e-5
CAUTION = 0.1  # taken from the margin, since a false copy costs more than a missed one
# Added to it for each unit of a term. The examples show a photo of a sibling far more often than users will.
# And their collections are small: in a large one, some picture holds any simple shape.
PRIORS = {"photographed": 0.6, "drawn_cropped": -1.15, "simple_squash": -1.0, "simple_color_change": -0.3}
PRIORS |= {"hue_change": -0.5, "retyped": -2.5}  # other colourways, and the next filling of a form
USUAL_COPIES = 0.995  # no term speaks for a copy more than it does for this share of them
BARE_STRIPES, FEW_INKS = 1.5, 2.3  # past both, an edit is no more like its original than another flag is
USUAL_QUERIES = 500  # a collection with more weighs less for each, and one with fewer weighs more
# Against an edit and its original. Two unedited pictures are what a real collection holds.
NEAR_MISS_WEIGHTS = {"itself": 3.0, "resave": 2.0, "edit": 0.4, "inset": 0.6, "detail": 0.9}
WITHOUT_PRINT = 0.1  # the weight of a pair seen again as if one record lacked its detail


class Weighting(NamedTuple):
    """Of one collection's examples."""

    copies: float = 1.0
    near_misses: float = 1.0
    edited_near_misses: float = 1.0  # times the last, where the query was changed in any way


WEIGHTINGS = {
    "photos": Weighting(copies=3),
    "photographed": Weighting(copies=3),
    **dict.fromkeys(("barcodes", "maptiles"), Weighting(copies=2)),
    # Their siblings are few and very close.
    "clipart": Weighting(3, 2.5, 0.6),
    "flags": Weighting(1.2, 4, 1.5),
    "emblem": Weighting(0.45, 2),
    "products": Weighting(near_misses=1.4),
    "receipts": Weighting(near_misses=3),
    **dict.fromkeys(("invoice", "receipt"), Weighting(near_misses=1.5)),
    # Their siblings may well count as edits.
    "shots": Weighting(near_misses=0.4),
    **dict.fromkeys(("charts", "sprites"), Weighting(near_misses=0.3)),
    # An edit hides what tells two of these apart.
    "meme": Weighting(edited_near_misses=0.5),
    "code": Weighting(3, 0.4, 0.25),
    "avatars": Weighting(1, 0.3, 0.1),
    "burst": Weighting(1, 0.2, 0),
    **dict.fromkeys(("camera", "webcam"), Weighting(edited_near_misses=0.02)),
}


def gathered(given: argparse.Namespace, name: str) -> list[Example]:
    def read(folder: Path) -> list[bytes]:
        return [path.read_bytes() for path in first_half(folder)]

    scenes = list(map(opened, read(given.shots)[::3]))
    if name == "shots":
        return examples(name, read(given.shots), ())
    if name == "photographed":
        return examples(name, *photos_of(given.photographed))
    if name == "retouched":
        return examples(name, *retouched(list(map(opened, read(given.photos)[1::3]))), is_distinct=False)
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
        if not each.terms or (each.kind == "resave" and each.is_copy and each.terms["one_coding"]):
            continue  # such a resave is `same`, and would teach that a form's next filling is a copy
        name = each.collection.split()[0]
        if each.terms["striped"] > BARE_STRIPES and each.terms["richness"] < FEW_INKS:
            each = each._replace(is_copy=False)
        weight, near_misses, edited_near_misses = WEIGHTINGS.get(name, Weighting())
        if not each.is_copy:
            weight = NEAR_MISS_WEIGHTS[each.kind] * near_misses
            weight *= 1.0 if each.kind == "itself" else edited_near_misses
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
        levels = (sums + np.sqrt(sums * sums + 1)) / 2  # as in `network_output`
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
    names = ["photos", *(each.name for each in given.distinct), "shots", "photographed", "retouched", *DRAWN]
    if unknown := set(given.without) - set(names):
        parser.error(f"--without names no collection: {', '.join(sorted(unknown))}")
    with get_context("spawn").Pool() as pool:
        parts = pool.map(partial(kept, given), [name for name in names if name not in given.without], 1)
    write(fit([each for part in parts for each in part]), given.table)


if __name__ == "__main__":
    main()
