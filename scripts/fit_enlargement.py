"""Fits the weights by which `library/quality.py` tells an enlargement from the source of a reduction.

python scripts/fit_enlargement.py FOLDER...

It reads the first half of each folder, in order of name, and prints the weights.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageFilter, ImageOps
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax

sys.path.append(str(Path(__file__).parents[1]))

from benchmarks.folders import paths_in
from benchmarks.library import versions
from palettedb.library.quality import Quality, enlargement_terms
from palettedb.pictures.decoding import decode, decode_whole
from palettedb.pictures.picture import LARGE_PIXELS
from palettedb_core.errors import PictureError

_TESTS, _STARTS, _RIDGE = 2, 4, 0.03
_SHARPENED_WEIGHT = 0.3  # such reductions are rarer
_PART = 640, 480


def originals(path: Path, random: Random) -> Iterator[bytes]:
    """A large photo gives parts, which are as soft as a camera's pixels are, and a reduction of the whole."""
    image = decode_whole(data := path.read_bytes(), path.name)
    if image.width * image.height <= LARGE_PIXELS or min(image.size) <= max(_PART):
        yield data if path.suffix == ".jpg" else versions.saved(image, "PNG")
        return
    for _ in range(3):
        left, top = (
            random.randrange(side - part) // 16 * 16 for side, part in zip(image.size, _PART, strict=True)
        )
        yield versions.saved(image.crop((left, top, left + _PART[0], top + _PART[1])), quality=95)
    yield versions.saved(ImageOps.contain(image, (random.randint(800, 1400),) * 2, Image.Resampling.LANCZOS))


def sharpened(file: bytes, random: Random) -> bytes:
    image = ImageOps.scale(decode_whole(file, "it"), random.uniform(0.3, 0.9), random.choice((0, 1, 3)))
    sharpening = ImageFilter.UnsharpMask(random.uniform(0.5, 1), random.choice((30, 60, 100)), 0)
    return versions.saved(image.filter(sharpening), quality=random.choice((75, 90)))


def examples(file: bytes, random: Random) -> Iterator[tuple[list[float], float]]:
    """Terms, and a weight that is positive for an enlargement."""
    original = Quality.of(decode(file))
    for copy, weight in (
        (versions.enlarged(file, random), 1),
        (versions.enlarged(file, random), 1),
        (versions.smaller(file, random), -1),
        (versions.scaled(file, random, random.uniform(0.25, 0.97)), -1),
        (sharpened(file, random), -_SHARPENED_WEIGHT),
    ):
        larger, smaller = (Quality.of(decode(copy)), original)[:: 1 if weight > 0 else -1]
        if larger.shows_beyond(smaller) and (terms := enlargement_terms(larger.spectrum, smaller.spectrum)):
            yield terms, weight


def fitted(terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Logistic regression on the soft minimum of the tests."""
    signs, ridge = np.sign(weights), _RIDGE * terms.var(axis=0)

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        scores = terms @ (tests := flat.reshape(_TESTS, -1)).T
        margins = -logsumexp(-scores, axis=1) * signs
        slopes = -(weights * expit(-margins))[:, None] * softmax(-scores, axis=1)
        total = np.abs(weights) @ np.logaddexp(0, -margins) + (ridge * tests**2).sum()
        return total, (slopes.T @ terms + 2 * ridge * tests).ravel()

    starts = np.random.default_rng(0).normal(0, 0.3, (_STARTS, _TESTS * terms.shape[1]))
    best = min((minimize(cost, start, jac=True) for start in starts), key=lambda found: found.fun)
    return best.x.reshape(_TESTS, -1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    random, found = Random(0), []
    for folder in parser.parse_args().folders:
        paths = sorted(paths_in(folder))
        for path in paths[: len(paths) // 2]:
            try:
                found += [each for file in originals(path, random) for each in examples(file, random)]
            except PictureError as error:
                print(error, file=sys.stderr)
    terms, weights = map(np.array, zip(*found, strict=True))
    tests = fitted(terms, weights).round(2)
    is_wrong = ((terms @ tests.T).min(axis=1) > 0) != (weights > 0)
    print(
        tests.tolist(),
        {float(each): f"{is_wrong[weights == each].mean():.1%} wrong" for each in set(weights)},
    )


if __name__ == "__main__":
    main()
