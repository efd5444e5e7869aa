"""Small transforms and linear systems, written out because numba's linear algebra needs SciPy."""

import math

import numpy as np

from palettedb.kernels.compiling import Array, borrowing_kernel, kernel


@kernel
def compose(outer: Array, inner: Array) -> Array:
    """The 3 x 3 transform that applies `inner` and then `outer`."""
    out = np.zeros((3, 3))
    for i in range(3):
        for j in range(3):
            for k in range(3):
                out[i, j] += outer[i, k] * inner[k, j]
    return out


@kernel
def invert(transform: Array) -> Array:
    """The inverse of a 3 x 3 transform."""
    out, determinant = np.empty((3, 3)), 0.0
    for i in range(3):
        for j in range(3):
            a, b, c, d = (i + 1) % 3, (i + 2) % 3, (j + 1) % 3, (j + 2) % 3
            out[j, i] = transform[a, c] * transform[b, d] - transform[a, d] * transform[b, c]
        determinant += transform[i, 0] * out[0, i]
    for i in range(3):
        for j in range(3):
            out[i, j] /= determinant
    return out


@borrowing_kernel
def overwrite(target: Array, transform: Array) -> None:
    """Copy one 3 x 3 transform into another. `target[:] = transform` takes numba seconds to compile."""
    for i in range(3):
        for j in range(3):
            target[i, j] = transform[i, j]


@borrowing_kernel
def move(transform: Array, x: float, y: float) -> tuple[float, float]:
    """Where a 3 x 3 transform takes the point (x, y)."""
    scale = 1 / (transform[2, 0] * x + transform[2, 1] * y + transform[2, 2])
    return (
        (transform[0, 0] * x + transform[0, 1] * y + transform[0, 2]) * scale,
        (transform[1, 0] * x + transform[1, 1] * y + transform[1, 2]) * scale,
    )


@borrowing_kernel
def local_shape(transform: Array, x: float, y: float) -> tuple[float, float, float, bool]:
    """Near a point: the zoom, the squash (1 or more), the turn in radians from x to y, and whether mirrored.

    A mirror comes first, and negates x.
    """
    (x0, y0), (x1, y1), (x2, y2) = move(transform, x, y), move(transform, x + 1, y), move(transform, x, y + 1)
    a, b, c, d = x1 - x0, x2 - x0, y1 - y0, y2 - y0
    mirrored = a * d < b * c
    if mirrored:
        a, c = -a, -c
    turning, stretching = math.hypot(a + d, c - b), math.hypot(a - d, c + b)
    squash = (turning + stretching) / (turning - stretching)
    return math.sqrt(abs(a * d - b * c)), squash, math.atan2(c - b, a + d), mirrored


@borrowing_kernel
def shared_box(transform: Array, source: Array, target: Array) -> tuple[float, float, float, float]:
    """The part of the box `target` within the bounds of the transformed box `source`. It may be empty."""
    left, top, right, bottom = math.inf, math.inf, -math.inf, -math.inf
    for i in range(4):
        x, y = move(transform, source[i % 2 * 2], source[i // 2 * 2 + 1])
        left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    return max(left, target[0]), max(top, target[1]), min(right, target[2]), min(bottom, target[3])


@borrowing_kernel
def solve(system: Array) -> None:
    """Reduce [A | B] in place to [I | X], for a positive definite A."""
    for i in range(len(system)):
        pivot = 1 / system[i, i]
        for j in range(system.shape[1]):
            system[i, j] *= pivot
        for k in range(len(system)):
            factor = system[k, i]
            if k != i:
                for j in range(system.shape[1]):
                    system[k, j] -= factor * system[i, j]


@kernel
def box_transform(left: float, top: float, right: float, bottom: float) -> Array:
    """The 3 x 3 transform from the unit square to a box."""
    out = np.zeros((3, 3))
    out[0, 0], out[0, 2], out[1, 1], out[1, 2], out[2, 2] = right - left, left, bottom - top, top, 1
    return out
