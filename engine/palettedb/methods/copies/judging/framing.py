"""Finds the margins that a query has added."""

from palettedb.kernels.compiling import Array, kernel
from palettedb.kernels.geometry import move

_SAMPLES = 24
_SHADE_TOLERANCE = 30


@kernel
def shown_box(boxes: Array, plane: Array, stored: Array, to_stored: Array, zoom: float) -> Array:
    """The query's box without added margins: those that the stored picture lacks in the same place."""
    whole, inner = boxes[0], boxes[1]
    shown: Array = whole.copy()
    for edge in range(4):
        along, depth, differing = 1 - edge % 2, (whole[edge] + inner[edge]) / 2, 0
        for i in range(_SAMPLES if whole[edge] != inner[edge] else 0):
            place = inner[along] + (i + 0.5) / _SAMPLES * (inner[along + 2] - inner[along])
            x, y = (depth, place) if along else (place, depth)
            stored_x, stored_y = move(to_stored, x, y)
            if 0 <= stored_x * zoom < stored.shape[1] and 0 <= stored_y * zoom < stored.shape[0]:
                pixel = stored[int(stored_y * zoom), int(stored_x * zoom)]
                shade = 0.299 * pixel[0] + 0.587 * pixel[1] + 0.114 * pixel[2]
                differing += abs(shade - plane[int(y), int(x)]) > _SHADE_TOLERANCE
        if differing > _SAMPLES // 2:
            shown[edge] = inner[edge]
    return shown
