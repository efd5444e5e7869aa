"""How much each of a plane's cells may be expected to differ in a copy."""

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.pictures.video.strip import SIDE

_BEFORE, _AFTER = (np.clip(np.arange(SIDE) + step, 0, SIDE - 1) for step in (-1, 1))


def slopes(shades: Array, within: Array | None = None) -> tuple[Array, Array]:
    """Down and across each of (plane, cell), in shades a cell. They are 0 on the rim of what is `within`."""
    planes = shades.reshape(-1, SIDE, SIDE)
    shown = np.ones((SIDE, SIDE), np.float32) if within is None else within.reshape(SIDE, SIDE)
    down, across = np.zeros_like(planes), np.zeros_like(planes)
    down[:, 1:-1] = (planes[:, 2:] - planes[:, :-2]) * (shown[2:] * shown[:-2] / 2)
    across[:, :, 1:-1] = (planes[:, :, 2:] - planes[:, :, :-2]) * (shown[:, 2:] * shown[:, :-2] / 2)
    return down.reshape(shades.shape), across.reshape(shades.shape)


def swept(changes: Array) -> Array:
    """The most change in or beside each of (plane, cell). Between two ticks a thing crosses those too."""
    planes = changes.reshape(-1, SIDE, SIDE)
    for _ in range(2):
        planes = np.maximum(planes, np.maximum(planes[:, _BEFORE], planes[:, _AFTER])).swapaxes(1, 2)
    return planes.reshape(changes.shape)
