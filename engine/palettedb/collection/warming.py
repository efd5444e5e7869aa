"""Runs every kernel once on made-up pictures, which compiles it or loads it from the disk cache."""

from dataclasses import replace

import numpy as np
from PIL import Image

from palettedb.collection.schema import described, extras_of
from palettedb.indexes.view import Segments, View
from palettedb.methods import colors, registry
from palettedb.methods.base import Palettes, Query, view_of
from palettedb.pictures.decoding import decode
from palettedb_core.cancellation import checkpoint

# Enough that a segment is clustered, and that the methods shortlist where they would otherwise scan.
_SEGMENT_ROWS, _SEGMENTS = 2048, 16


def blocks(seed: int) -> Image.Image:
    """Large enough to have fine print, and partly transparent."""
    shades = np.random.default_rng(seed).integers(0, 256, (16, 20, 4), np.uint8)
    shades[2:, :, 3] = 255
    return Image.fromarray(shades.repeat(20, axis=0).repeat(20, axis=1))


def run_kernels(palettes: Palettes) -> None:
    pictures = [decode(blocks(seed)) for seed in range(4)]
    rows, extras = [described(picture, palettes) for picture in pictures], list(map(extras_of, pictures))

    def view(count: int) -> View:
        checkpoint()
        repeated = [rows[at % len(rows)] for at in range(count)]
        return view_of(
            repeated,
            registry.FEATURES,
            palettes,
            lambda at: pictures[at % len(rows)].thumbnail,
            lambda at: extras[at % len(rows)],
        )

    small, part = view(len(rows)), view(_SEGMENT_ROWS)
    segments = Segments([part.segments.arrays[0]] * _SEGMENTS, [_SEGMENT_ROWS] * _SEGMENTS)
    large = replace(
        part, segments=segments, allowed=np.tile(part.allowed, _SEGMENTS), count=part.count * _SEGMENTS
    )
    resized, cropped = blocks(0).resize((300, 240)), blocks(0).crop((30, 20, 400, 320))
    # A stranger searches the large view, where a copy would be verified against thousands.
    for searched, image in ((small, resized), (small, cropped), (large, blocks(len(rows)))):
        for method in registry.METHODS.values():
            checkpoint()
            method.search(Query(decode(image), palettes), searched, 1, method.defaults())
        colors.search(colors.parse(["navy"]), searched, 1, False)
    colors.main_colors(rows[0])
