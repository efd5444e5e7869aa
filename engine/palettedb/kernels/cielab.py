"""sRGB to CIELAB (D65), in which distance roughly follows how different two colours look."""

import numpy as np

from palettedb.kernels.compiling import Array, kernel

_LEVELS = np.arange(256) / 255
LINEAR = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4).astype(np.float32)
_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_TO_XYZ = (_XYZ / _XYZ.sum(axis=1, keepdims=True)).astype(np.float32)  # relative to white
_F = np.float32


@kernel
def to_lab(rgb: Array) -> Array:
    """uint8 (RGB, n) to float32 (Lab, n)."""
    count = rgb.shape[1]
    lab = np.empty((3, count), np.float32)
    for channel in range(3):
        levels, linear = rgb[channel], lab[channel]
        for i in range(count):
            linear[i] = LINEAR[levels[i]]
    linear_to_lab(lab)
    return lab


@kernel
def linear_to_lab(planes: Array) -> None:
    """float32 (linear RGB, n) to (Lab, n), in place."""
    first, second, third = planes[0], planes[1], planes[2]
    for i in range(len(first)):
        red, green, blue = first[i], second[i], third[i]
        x = _response(_TO_XYZ[0, 0] * red + _TO_XYZ[0, 1] * green + _TO_XYZ[0, 2] * blue)
        y = _response(_TO_XYZ[1, 0] * red + _TO_XYZ[1, 1] * green + _TO_XYZ[1, 2] * blue)
        z = _response(_TO_XYZ[2, 0] * red + _TO_XYZ[2, 1] * green + _TO_XYZ[2, 2] * blue)
        first[i], second[i], third[i] = _F(116) * y - _F(16), _F(500) * (x - y), _F(200) * (y - z)


@kernel
def _response(t: np.float32) -> np.float32:
    """CIELAB's cube root, by one step of Halley's method from a fit, since a call would not vectorise."""
    half = np.sqrt(t)
    root = _F(0.3008) * half + _F(0.7563) * np.sqrt(half) - _F(0.0557)
    cube = root * root * root
    root *= (cube + t + t) / (cube + cube + t)
    return root if t > _F(0.008856) else _F(7.787) * t + _F(16 / 116)
