"""Fit the projection behind the keypoint codes to any varied folder of pictures.

    python scripts/fit_patch_basis.py FOLDER

Each picture is zoomed, turned, toned and compressed, and the keypoints that survive give pairs of
patches. The projection keeps the directions in which patches differ most between keypoints and least
within a pair (linear discriminant analysis). Stored codes depend on it: raise `CopyFeature.version`
with any new one. docs/contributing/fitting.md has the inputs of the committed file.
"""

import argparse
import io
import random
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance

from palettedb.kernels.compiling import Array
from palettedb.methods.copies.features import hamming
from palettedb.methods.copies.features.descriptors import BITS, gradient_histograms
from palettedb.methods.copies.features.keypoints import PATCH, find_keypoints
from palettedb.methods.copies.features.working_plane import working_plane
from palettedb.pictures.decoding import decode

ROUNDS = 3
NOISE_FLOOR = 0.1  # of the mean noise, so that no direction looks steady by accident


def patch_pairs(original: Image.Image, rng: random.Random) -> tuple[Array, Array]:
    zoom, angle = rng.uniform(0.4, 1.1), rng.choice((0, rng.uniform(-np.pi, np.pi)))
    squash = np.exp(rng.gauss(0, 0.08))
    size = np.maximum(8, np.array(original.size) * zoom).astype(int)
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * [
        squash,
        1 / squash,
    ]
    centre = [side * (0.5 + rng.uniform(-0.5, 0.5) * (1 - zoom)) for side in original.size]
    shift = centre - linear @ size / 2
    affine = np.column_stack([linear, shift]).ravel().tolist()
    copy = original.transform(
        tuple(size), Image.Transform.AFFINE, affine, Image.Resampling.BICUBIC, 1, "white"
    )
    copy = ImageEnhance.Brightness(copy).enhance(rng.uniform(0.7, 1.3)).reduce(rng.choice((1, 1, 2)))
    saved = io.BytesIO()
    copy.save(saved, "JPEG", quality=rng.choice((15, 30, 60, 90)))

    before, after = (working_plane(decode(image).pixels) for image in (original, saved.getvalue()))
    keypoints, patches = find_keypoints(before, 80, 0.5, False)
    moved, moved_patches = find_keypoints(after, 160, 1.0, True)
    shrink, grow = before.shape[1] / original.width, size[0] / after.shape[1]
    places = (moved[:, :2] * grow @ linear.T + shift) * shrink
    near = np.linalg.norm(keypoints[:, None, :2] - places, axis=2) < 0.8 * keypoints[:, 2:3]
    same_size = np.abs(np.log(keypoints[:, 2:3] / (moved[:, 2] * grow * shrink))) < 0.25
    same_direction = np.cos(keypoints[:, 3:] - moved[:, 3] - angle) > 0.93
    first, second = np.nonzero(near & same_size & same_direction)
    return patches[first], moved_patches[second]


def discriminants(parts: Array, noise: Array, floor: float) -> tuple[Array, Array]:
    """Signal-to-noise ratios and their directions, scaled to unit noise."""
    variances, axes = np.linalg.eigh(np.cov(noise.T))
    whiten = axes / np.sqrt(variances + floor)
    ratios, directions = np.linalg.eigh(np.cov((parts @ whiten).T))
    return ratios, whiten @ directions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    rng = random.Random(0)
    paths = sorted(parser.parse_args().folder.rglob("*.jpg")) * ROUNDS
    pairs = [patch_pairs(Image.open(path).convert("RGB"), rng) for path in paths]

    def histograms(side: int, flip: int) -> Array:
        upright = (pair[side].reshape(-1, PATCH, PATCH)[:, ::flip] for pair in pairs)
        return np.hstack([gradient_histograms(p.reshape(-1, PATCH**2).copy()) for p in upright]).T

    plain, mirrored = histograms(0, 1), histograms(0, -1)
    noise, mirrored_noise = plain - histograms(1, 1), mirrored - histograms(1, -1)
    floor = NOISE_FLOOR * float(noise.var(axis=0).mean())
    odd, even = (
        discriminants((plain + sign * mirrored) / 2, (noise + sign * mirrored_noise) / 2, floor)
        for sign in (-1, 1)
    )
    ratios, is_odd = np.concatenate([odd[0], even[0]]), np.repeat([True, False], len(odd[0]))
    ratios[np.argmax(odd[0])] = np.inf
    kept = np.argsort(-ratios)[:BITS]
    np.savez(
        hamming.BASIS_FILE,
        mean=(plain + mirrored).mean(axis=0, dtype=np.float64).astype(np.float32) / 2,
        projection=np.ascontiguousarray(np.hstack([odd[1], even[1]])[:, kept], np.float32),
        mirror_bits=np.packbits(is_odd[kept]).view(">u8").astype(np.uint64)[0],
    )
    best, worst = ratios[kept[[1, -1]]] ** 0.5
    print(f"{len(plain)} pairs; signal to noise from {best:.1f} to {worst:.1f}")


if __name__ == "__main__":
    main()
