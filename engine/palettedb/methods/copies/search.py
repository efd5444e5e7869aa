"""From a query to aligned candidates: each stage is dearer than the last, and sees fewer rows."""

import io
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

from palettedb.compiled import Array
from palettedb.methods import cells
from palettedb.methods.copies import codes, postings
from palettedb.methods.copies.alignment import align_maps
from palettedb.methods.copies.feature import Sought
from palettedb.methods.copies.proposals import GUESSES, propose
from palettedb.view import View


@dataclass(frozen=True, slots=True)
class Effort:
    """How far each stage goes."""

    layout_rows: int = 40_000  # compared with the query's layout
    by_layout: int = 32
    lookups: int = 16_000  # of keypoint words
    by_keypoints: int = 64
    guesses: int = 24  # aligned against a stored map


@dataclass(frozen=True, slots=True)
class Aligned:
    """A candidate whose stored map lines up with the query."""

    position: int
    transform: Array
    outline: Array
    fit: float


def shortlist(sought: Sought, view: View, effort: Effort) -> Array:
    """Positions that share the query's layout or its keypoints."""
    layouts = sought.layouts[: cells.MAX_QUERIES]
    alike = cells.nearest(view, "copies.layout_cells", layouts, effort.by_layout, effort.layout_rows)[0]
    mirror_bits = codes.basis().mirror_bits
    sharing = postings.search(
        view, sought.coefficients, sought.codes, sought.sure, mirror_bits, effort.by_keypoints, effort.lookups
    )
    return np.concatenate([alike, sharing])


def align(sought: Sought, view: View, positions: Array, effort: Effort) -> list[Aligned]:
    """The candidates worth a close look, likeliest first."""
    gather = view.segments.gather
    outlines = gather("copies.outline", positions)
    stored = (gather(f"copies.{name}", positions) for name in ("layout", "codes", "spots"))
    transforms, promise = propose(sought, codes.basis().mirror_bits, outlines, *stored)
    promise = promise.ravel()
    chosen = np.argsort(-promise, kind="stable")[: effort.guesses]
    chosen = chosen[promise[chosen] > 0.2]
    owners, transforms = chosen // GUESSES, transforms.reshape(-1, 3, 3)[chosen]
    fits = align_maps(sought, outlines[owners], gather("copies.map", positions[owners]), transforms)
    fit = 0.3 * fits[:, 0] + 0.7 * fits[:, 1] - 3 / np.sqrt(fits[:, 2] + 1) + 0.02 * np.minimum(promise[chosen], 10)
    aligned: dict[int, Aligned] = {}
    for i in np.argsort(-fit, kind="stable").tolist():
        position = int(positions[owners[i]])
        if fit[i] > 0.3 and position not in aligned:
            aligned[position] = Aligned(position, transforms[i], outlines[owners[i]], float(fit[i]))
    return list(aligned.values())


def stored_pixels(view: View, position: int) -> Array:
    return np.array(Image.open(io.BytesIO(view.thumbnail(position)), formats=["JPEG"]))
