"""The shapes and units of what describes a stored picture, and a query."""

from typing import NamedTuple

from palettedb.kernels.compiling import Array
from palettedb.kernels.planes import Mips

KEYPOINTS = 128
MAP_CELLS = 1024
PLACE_STEPS = 1.5  # a stored keypoint's x and y are bytes, this many to the pixel
SIZE_STEPS = 64  # and so is its size, this many to the doubling
# A posting's tag has 5 bits of direction, 3 of size, and 4 each of x and y, in steps of so many of those.
TAG_TURN, TAG_SIZE, TAG_PLACE = 8, 26, 16
TAG_SMALLEST = 20  # the size at which its steps begin
# The bytes of `copies.outline`, after the content's box in the first four.
WIDTH, HEIGHT, MAP_ROWS, MAP_COLUMNS, KEYPOINT_COUNT, OUTLINE_BYTES = range(4, 10)


class DescribedQuery(NamedTuple):
    """A query, examined more closely than a stored picture since it is examined only once."""

    mips: Mips
    boxes: Array  # the whole plane, then inside each layer of margin, then the box to compare
    crops: Array
    layouts: Array  # the code of each crop
    keypoints: Array
    coefficients: Array
    codes: Array
    sure: Array
    priors: Array  # the log of the odds against each keypoint's having a match
