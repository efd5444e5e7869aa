"""Fitting `similar`'s palette and projections to a sample of pictures, without labels."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from palettedb.kernels.compiling import Array
from palettedb.kmeans import cluster_centres
from palettedb.methods.similar import vector
from palettedb.methods.similar.histograms import colors_of, histograms
from palettedb.methods.similar.kernels.histograms import SIDE
from palettedb.methods.similar.kernels.projection import PART_DIMS
from palettedb_core.cancellation import checkpoint

COLORS = 64
_SAMPLED_PIXELS = 40_000
_ENOUGH_PICTURES = 200
_FEWEST_INVENTED = 24


def fitted_arrays(sample: Sequence[Array], seed: int) -> dict[str, Array]:
    rng = np.random.default_rng(seed)
    # Invented pictures keep room for colours and textures that the sample lacks and later pictures have.
    invented = max(_ENOUGH_PICTURES - len(sample), _FEWEST_INVENTED)
    pictures = [*sample, *(_invented(rng) for _ in range(invented))]
    palette = _palette(pictures, rng)
    plain, varied = [], []
    for pixels in pictures:
        checkpoint()
        plain.append(histograms(pixels, palette))
        varied.append(histograms(_varied(pixels, rng), palette))

    fitted = {vector.PALETTE: palette}
    for index, (part, dims) in enumerate(zip(vector.PARTS, PART_DIMS, strict=True)):
        first, second = (np.array([row[index] for row in rows], float) for rows in (plain, varied))
        # Colour discounts what another framing or light would change. The other parts discount their
        # own strongest directions, such as overall busyness, which would drown the rest.
        if part == "color":
            whitening = _whitening(first - second, 2.0)
        else:
            whitening = _whitening(first - first.mean(axis=0), 1.5)
        both = np.vstack([first, second])
        axes = whitening @ _main_axes((both - both.mean(axis=0)) @ whitening, dims)
        fitted[vector.axes_name(part)] = np.vstack([axes, -first.mean(axis=0) @ axes])
    fitted = {name: np.ascontiguousarray(array, np.float32) for name, array in fitted.items()}

    vectors = np.array([vector.vector_of(row, fitted) for row in plain + varied]) * vector.STORED_STRETCH
    code_axes = _main_axes(vectors.astype(float), vector.CODE_DIMS).T
    return fitted | {vector.CODE_AXES: np.ascontiguousarray(code_axes, np.float32)}


def _palette(pictures: Sequence[Array], rng: np.random.Generator) -> Array:
    each = -(-_SAMPLED_PIXELS // len(pictures))
    colors = np.concatenate([rng.choice(colors_of(pixels), each) for pixels in pictures])
    centres = cluster_centres(colors, COLORS, n_init=1, max_iter=50, random_state=int(rng.integers(2**31)))
    # k-means sums in the order that its threads finish; rounding makes the result repeatable.
    return np.ascontiguousarray(centres.round(1), np.float32)


def _whitening(deviations: Array, damping: float) -> Array:
    """Shrinks the directions in which the deviations are large against `damping` times their mean."""
    variances, directions = np.linalg.eigh(deviations.T @ deviations / len(deviations))
    whitening: Array = directions / np.sqrt(variances + damping * variances.mean())
    return whitening


def _main_axes(rows: Array, count: int) -> Array:
    return np.linalg.eigh(rows.T @ rows)[1][:, ::-1][:, :count]


def _varied(pixels: Array, rng: np.random.Generator) -> Array:
    """The same scene, framed more tightly and lit a little differently."""
    size = np.array(pixels.shape[:2])
    height, width = kept = np.ceil(size * rng.uniform(0.7, 0.95)).astype(int)
    top, left = rng.integers(size - kept + 1)
    gains = rng.uniform(0.8, 1.2) * rng.uniform(0.97, 1.03, 3)
    varied: Array = (pixels[top : top + height, left : left + width] * gains).clip(0, 255).astype(np.uint8)
    return varied


def _invented(rng: np.random.Generator) -> Array:
    """Patches of related colours under some grain, both at a random scale."""

    def noise(finest: int, channels: int) -> Array:
        levels = rng.integers(256, size=(*rng.integers(2, finest, 2), channels), dtype=np.uint8)
        filter = rng.choice([Image.Resampling.NEAREST, Image.Resampling.BICUBIC])
        enlarged = Image.fromarray(levels.squeeze()).resize((SIDE, SIDE), filter)
        centred: Array = np.asarray(enlarged, float).reshape(SIDE, SIDE, channels) - 127.5
        return centred

    base = rng.uniform(40, 215) + rng.normal(0, 30, 3)
    pixels = base + rng.uniform(0, 0.7) * noise(6, 3) + rng.uniform(0, 0.7) * noise(12, 1)
    invented: Array = (pixels + rng.uniform(0, 0.7) ** 2 * noise(SIDE, 1)).clip(0, 255).astype(np.uint8)
    return invented
