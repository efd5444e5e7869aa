"""What is stored to find and verify copies, and its counterpart for a query."""

import math
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from palettedb.compiled import Array
from palettedb.methods import cells
from palettedb.methods.base import Feature, Palettes
from palettedb.methods.copies import codes, layout, postings
from palettedb.methods.copies.frames import frame_of, likely_frames, trimmed_boxes
from palettedb.methods.copies.keypoints import find_keypoints
from palettedb.methods.copies.planes import Mips, mips_of, working_plane
from palettedb.picture import Picture

KEYPOINTS = 80
MAP_CELLS = 1024
PLACE_STEPS = 1.5  # a stored keypoint's x and y are bytes, this many to the pixel
SIZE_STEPS = 64  # and so is its size, this many to the doubling
# The bytes of `copies.outline`, after the content's box in the first four.
WIDTH, HEIGHT, MAP_ROWS, MAP_COLUMNS, KEYPOINT_COUNT = range(4, 9)


class CopyFeature(Feature):
    name = "copies"
    columns: ClassVar = {
        "copies.outline": ("u1", (9,)),
        "copies.map": ("u1", (MAP_CELLS,)),
        "copies.layout": ("i1", (layout.FREQUENCIES**2,)),
        "copies.codes": ("<u8", (KEYPOINTS,)),
        "copies.spots": ("u1", (KEYPOINTS, 4)),
    }

    def describe(self, picture: Picture, palettes: Palettes) -> dict[str, Array]:
        plane = working_plane(picture.pixels)
        mips = mips_of(plane)
        left, top, right, bottom = content = trimmed_boxes(plane)[-1].tolist()
        frame = frame_of(*content)
        rows = min(128, max(8, round(math.sqrt(MAP_CELLS * (bottom - top) / (right - left)))))
        shades = layout.shrunk(mips, frame, rows, MAP_CELLS // rows).ravel()
        shades -= shades.min()
        spots, patches = find_keypoints(plane, KEYPOINTS, 0.5, False)
        spots[:, 2] = np.log2(spots[:, 2])
        steps = np.rint(spots * (PLACE_STEPS, PLACE_STEPS, SIZE_STEPS, 128 / np.pi))

        row = {name: np.zeros(shape, dtype) for name, (dtype, shape) in self.columns.items()}
        row["copies.outline"][:] = *content, *plane.shape[::-1], rows, MAP_CELLS // rows, len(spots)
        row["copies.map"][: len(shades)] = shades * (255 / max(shades.max(), 16)) + 0.5
        row["copies.layout"] = layout.layout_code(mips, frame)
        row["copies.codes"][: len(spots)] = codes.encode(patches)[1]
        row["copies.spots"][: len(spots)] = steps.astype(np.int32)  # angles wrap round
        return row

    def build(self, columns: Mapping[str, Array], palettes: Palettes) -> dict[str, Array]:
        counts = columns["copies.outline"][:, KEYPOINT_COUNT]
        words = postings.build(columns["copies.codes"], counts, codes.basis().mirror_bits)
        return words | cells.build("copies.layout_cells", columns["copies.layout"])


COPY_FEATURE = CopyFeature()


class Sought(NamedTuple):
    """A query, examined more closely than a stored picture since it is examined only once."""

    mips: Mips
    boxes: Array  # the whole plane, then inside each layer of margin
    frames: Array
    layouts: Array  # the code of each frame
    spots: Array
    coefficients: Array
    codes: Array
    sure: Array


def examine(picture: Picture, keypoints: int = 144, size_bias: float = 1.0) -> Sought:
    plane = working_plane(picture.pixels)
    mips, boxes = mips_of(plane), trimmed_boxes(plane)
    spots, patches = find_keypoints(plane, keypoints, size_bias, True)
    return Sought(
        mips, boxes, *layout.oriented(mips, likely_frames(plane, boxes)), spots, *codes.encode(patches)
    )
