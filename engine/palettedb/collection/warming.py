"""Runs every kernel once on made-up pictures, which compiles it or loads it from the disk cache."""

import numpy as np

from palettedb.collection.schema import described
from palettedb.indexes.view import Segments, View
from palettedb.methods import colors, registry
from palettedb.methods.base import Palettes, Query, view_of
from palettedb.pictures.decoding import decode
from palettedb.pictures.picture import Picture
from palettedb_core.cancellation import checkpoint

# Enough that a segment is clustered, and that the methods shortlist where they would otherwise scan.
_SEGMENT_ROWS, _SEGMENTS = 2048, 16


def blocks(seed: int) -> Picture:
    shades = np.random.default_rng(seed).integers(0, 256, (12, 16, 3), np.uint8)
    return decode(shades.repeat(10, axis=0).repeat(10, axis=1))


def run_kernels(palettes: Palettes) -> None:
    pictures = [blocks(seed) for seed in range(4)]
    rows = [described(picture, palettes) for picture in pictures]
    thumbnails = [picture.thumbnail for picture in pictures]

    def view(count: int) -> View:
        checkpoint()
        repeated = [rows[at % len(rows)] for at in range(count)]
        return view_of(repeated, registry.FEATURES, palettes, lambda at: thumbnails[at % len(rows)])

    small, part = view(len(rows)), view(_SEGMENT_ROWS)
    segments = Segments([part.segments.arrays[0]] * _SEGMENTS, [_SEGMENT_ROWS] * _SEGMENTS)
    large = View(segments, np.tile(part.allowed, _SEGMENTS), _SEGMENT_ROWS * _SEGMENTS, part.thumbnail)
    # A stranger searches the large view, where a copy would be verified against thousands.
    for searched, picture in ((small, decode(pictures[0].pixels[10:, 15:])), (large, blocks(len(rows)))):
        for method in registry.METHODS.values():
            checkpoint()
            method.search(Query(picture, palettes), searched, 1, method.defaults())
        colors.search(colors.parse(["navy"]), searched, 1, False)
    colors.main_colors(rows[0])
