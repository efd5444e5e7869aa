"""Samples a picture, finds its plain background, and clusters the rest by k-means."""

import numpy as np

from palettedb.kernels.compiling import Array, kernel

ENTRIES = 24  # entry 0 is the plain background, with no share if there is none
WHOLE = 255  # the shares of a picture add up to this

_F = np.float32
_GRID = 48
_ROUNDS = 2
_BACKGROUND_GAP = 6.0  # CIELAB distance within which a background counts as plain
_BACKGROUND_EDGE = 0.6  # the least part of the picture's edge that it covers
_BACKGROUND_MOST = 0.99  # past this it is the picture, and not a background


def _sample_places() -> Array:
    """(row or column, sample) in 1/65536: one to a grid square, scattered so that stripes do not alias."""
    steps = np.arange(_GRID * _GRID)
    scatter = (0.5 + np.outer([0.7548776662, 0.5698402910], steps)) % 1
    places: Array = (np.stack(np.divmod(steps, _GRID)) + scatter) * (65536 / _GRID)
    return places.astype(np.uint32)


_PLACES = _sample_places()
_SQUARES = np.arange(_GRID * _GRID).reshape(_GRID, _GRID)
_EDGE = np.setdiff1d(_SQUARES, _SQUARES[1:-1, 1:-1])


@kernel
def sample_pixels(pixels: Array) -> Array:
    """uint8 (RGB, sample): one pixel from each square of a grid over uint8 (row, column, RGB)."""
    height, width, levels = pixels.shape[0], pixels.shape[1], pixels.reshape(pixels.size)
    rgb = np.empty((3, _GRID * _GRID), np.uint8)
    for i in range(_GRID * _GRID):
        at = ((_PLACES[0, i] * height >> 16) * width + (_PLACES[1, i] * width >> 16)) * 3
        for channel in range(3):
            rgb[channel, i] = levels[np.uint64(at + channel)]
    return rgb


@kernel
def find_background(lab: Array) -> Array:
    """Which samples have the colour of most of the edge, and can be reached from it in a straight line."""
    edge = np.empty((3, len(_EDGE)), np.float32)
    for i in range(len(_EDGE)):
        for channel in range(3):
            edge[channel, i] = lab[channel, _EDGE[i]]
    most, commonest = 0, 0
    for i in range(0, len(_EDGE), 7):
        alike = 0
        for j in range(len(_EDGE)):
            alike += int(_gap(edge, j, edge[0, i], edge[1, i], edge[2, i]) < _BACKGROUND_GAP**2)
        if alike > most:
            most, commonest = alike, i
    reached = np.zeros(_GRID * _GRID, np.bool_)
    if most < _BACKGROUND_EDGE * len(_EDGE):
        return reached
    x, y, z = edge[0, commonest], edge[1, commonest], edge[2, commonest]
    last, count = _GRID - 1, 0
    for line in range(_GRID):
        for i, step in (
            (line * _GRID, 1),
            (line * _GRID + last, -1),
            (line, _GRID),
            (last * _GRID + line, -_GRID),
        ):
            for _ in range(_GRID):
                if _gap(lab, i, x, y, z) >= _BACKGROUND_GAP**2:
                    break
                count += not reached[i]
                reached[i] = True
                i += step
    return reached if count <= _BACKGROUND_MOST * len(reached) else np.zeros(_GRID * _GRID, np.bool_)


@kernel
def _gap(lab: Array, i: int, x: np.float32, y: np.float32, z: np.float32) -> np.float32:
    dx, dy, dz = lab[0, i] - x, lab[1, i] - y, lab[2, i] - z
    gap: np.float32 = dx * dx + dy * dy + dz * dz
    return gap


@kernel
def _claim(lab: Array, keys: Array, label: int, x: np.float32, y: np.float32, z: np.float32) -> int:
    """Keys are `squared distance << 5 | label`. Lower them where this centre is nearer; give the largest."""
    largest = np.int32(0)
    for i in range(len(keys)):
        key = min(keys[i], np.int32(np.int32(_gap(lab, i, x, y, z) * _F(16)) << 5 | label))
        keys[i], largest = key, max(largest, key)
    return int(largest)


@kernel
def cluster(lab: Array, background: Array) -> Array:
    """k-means labels, started from the samples farthest apart so that a small vivid patch keeps its own."""
    keys = np.empty(len(background), np.int32)
    farthest = _unclaimed(keys, background)
    for label in range(1, ENTRIES):
        i = 0
        while keys[i] != farthest:
            i += 1
        farthest = _claim(lab, keys, label, lab[0, i], lab[1, i], lab[2, i])
    for _ in range(_ROUNDS):
        sums = _sums(lab, keys)
        _unclaimed(keys, background)
        for label in range(1, ENTRIES):
            x, y, z, size = sums[label, 0], sums[label, 1], sums[label, 2], sums[label, 3]
            if size:
                _claim(lab, keys, label, x / size, y / size, z / size)
    return keys


@kernel
def _unclaimed(keys: Array, background: Array) -> int:
    for i in range(len(keys)):
        keys[i] = 0 if background[i] else 1 << 30
    return 1 << 30


@kernel
def _sums(colors: Array, keys: Array) -> Array:
    """(label, 4): the sums of three channels, and the count."""
    # Neighbouring samples add to different tables, so that no addition waits for the last.
    tables = np.zeros((4, 32, 4), np.float32)
    for i in range(len(keys)):
        table, label = i & 3, keys[i] & 31
        for channel in range(3):
            tables[table, label, channel] += _F(colors[channel, i])
        tables[table, label, 3] += _F(1)
    for table in range(1, 4):
        for label in range(ENTRIES):
            for channel in range(4):
                tables[0, label, channel] += tables[table, label, channel]
    sums: Array = tables[0]
    return sums


@kernel
def summary_entries(rgb: Array, keys: Array) -> Array:
    """uint8 (RGB and share, ENTRIES): the mean colour and the size of each cluster of (RGB, sample)."""
    sums, summary = _sums(rgb, keys), np.zeros((4, ENTRIES), np.uint8)
    counted, given = 0.0, 0
    for label in range(ENTRIES):
        size = sums[label, 3]
        counted += size
        share = round(counted * WHOLE / len(keys)) - given  # rounding the running total keeps the sum whole
        if share:
            given += share
            summary[3, label] = share
            for channel in range(3):
                summary[channel, label] = round(sums[label, channel] / size)
    return summary
