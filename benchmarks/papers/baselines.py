"""The systems that the papers compare against, written from their descriptions there.

Each is a pair: `describe(image)` gives an array, and `distances(query, stored)` compares one such array
with a stack of them. The docstrings list what the papers leave open, and what was chosen here.
"""

from collections.abc import Callable
from itertools import combinations, pairwise, permutations
from typing import NamedTuple

import numpy as np
import pywt
from PIL import Image


class Baseline(NamedTuple):
    describe: Callable[[Image.Image], np.ndarray]
    distances: Callable[[np.ndarray, np.ndarray], np.ndarray]


def city_block(query: np.ndarray, stored: np.ndarray) -> np.ndarray:
    return np.abs(stored - query).sum(axis=1)


def histogram(image: Image.Image) -> np.ndarray:
    """Chosen: 4 x 4 x 4 equal RGB bins over every pixel, compared by city-block distance."""
    bins = (np.asarray(image).reshape(-1, 3) // 64) @ np.array([16, 4, 1])
    return np.bincount(bins, minlength=64) / len(bins)


def sampled_blocks(image: Image.Image) -> np.ndarray:
    """SamMatch: the mean colours of 113 blocks of 16 x 16, from 256 x 256 pixels in 256 colours.

    Chosen: each picture is quantised on its own, by octree. The blocks are the 8 x 8 + 7 x 7 squares of
    one colour on a centred 15 x 15 chessboard. The whole picture is the region of interest.
    """
    reduced = image.resize((256, 256)).quantize(256, Image.Quantize.FASTOCTREE).convert("RGB")
    blocks = np.asarray(reduced.crop((8, 8, 248, 248)).reduce(16), np.float32)
    return blocks.reshape(-1, 3)[::2]


def sample_mismatch(query: np.ndarray, stored: np.ndarray) -> np.ndarray:
    """Minus the sum of w / (1 + D). Chosen: w is 1, and D is the Euclidean distance in RGB."""
    return -(1 / (1 + np.linalg.norm(stored - query, axis=2))).sum(axis=1)


_DIRECTIONS = 36
_GRADIENTS = 4 * _DIRECTIONS
_MOST_SWAPS = 3


def wavelet_texture(image: Image.Image) -> np.ndarray:
    """Huang and Dai: gradient vectors of the four bands of one wavelet level, then the energy pattern.

    Chosen: grey at 128 x 128 and the Haar wavelet. A band's vector sums gradient magnitudes in 36
    directions, which makes about the 571 bytes a picture that Tsai et al. report, and the four are scaled
    together to sum to 1. The pattern orders the three detail bands by energy at each of three levels.
    """
    grey = np.asarray(image.convert("L").resize((128, 128)), np.float64)
    smooth, details = pywt.dwt2(grey, "haar")
    vectors = []
    for band in (smooth, *details):
        down, across = np.gradient(band)
        directions = np.rint(np.arctan2(down, across) / (2 * np.pi) * _DIRECTIONS).astype(int) % _DIRECTIONS
        vectors.append(np.bincount(directions.ravel(), np.hypot(down, across).ravel(), _DIRECTIONS))
    gradients = np.concatenate(vectors)
    energies = [
        [np.square(band).sum() for band in level] for level in pywt.wavedec2(grey, "haar", level=3)[1:]
    ]
    pattern = [a > b for level in energies for a, b in combinations(level, 2)]
    return np.concatenate([gradients / max(gradients.sum(), 1e-9), pattern])


def two_stage(query: np.ndarray, stored: np.ndarray) -> np.ndarray:
    """Chosen: a picture is screened out if more than 3 of the 9 energy comparisons differ. Those screened
    out rank after the others, and each part is in order of city-block distance between the gradients."""
    swaps = city_block(query[_GRADIENTS:], stored[:, _GRADIENTS:])
    return city_block(query[:_GRADIENTS], stored[:, :_GRADIENTS]) + 3 * (swaps > _MOST_SWAPS)


_SCANS = [(0, *rest) for rest in permutations((1, 2, 3))]


def motif_matrix(image: Image.Image) -> np.ndarray:
    """Jhanwar et al.: how often two scan motifs of 2 x 2 pixels occur side by side.

    Chosen: 128 x 128, a matrix for each of R, G and B, and the six scans that start at the top left; the
    first wins a tie. Neighbours are one grid to the right or below. Compared by city-block distance.
    """
    pixels = np.asarray(image.resize((128, 128)), np.int16)
    corners = [pixels[y::2, x::2] for y in (0, 1) for x in (0, 1)]
    costs = [sum(np.abs(corners[a] - corners[b]) for a, b in pairwise(scan)) for scan in _SCANS]
    motifs = np.argmin(costs, axis=0)
    cells = motifs * 6 + np.arange(3) * 36
    pairs = np.concatenate([(cells[:, :-1] + motifs[:, 1:]).ravel(), (cells[:-1] + motifs[1:]).ravel()])
    return np.bincount(pairs, minlength=108) / len(pairs)


BASELINES = {
    "colour histogram": Baseline(histogram, city_block),
    "SamMatch": Baseline(sampled_blocks, sample_mismatch),
    "Huang and Dai": Baseline(wavelet_texture, two_stage),
    "motif matrix": Baseline(motif_matrix, city_block),
}
