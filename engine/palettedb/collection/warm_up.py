"""Runs every kernel once on made-up pictures, which compiles it or loads it from the disk cache."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
from PIL import Image

from palettedb.collection.palettes import built_in
from palettedb.collection.rows import described, extras_of
from palettedb.collection.schema import build_blank
from palettedb.indexes import adaptive_ivf
from palettedb.indexes.joined import JoinedSegments
from palettedb.indexes.view import Segments, View
from palettedb.kernels.compiling import Array
from palettedb.library import facts
from palettedb.methods import colors, registry, vectors
from palettedb.methods.base import Method, QueryFrame, view_of
from palettedb.methods.copies.features.feature import COPY_FEATURE, describe_query
from palettedb.methods.copies.retrieval.shortlist import by_keypoints, by_layout, close_limits
from palettedb.methods.copies.warm_up import STEPS
from palettedb.methods.motion.warm_up import follow_a_pan
from palettedb.methods.vectors.feature import MODEL, VectorFeature, cells_of
from palettedb.methods.vectors.kernels import codes_of
from palettedb.pictures.decoding import decode
from palettedb.pictures.picture import Picture
from palettedb_core.cancellation import checkpoint
from palettedb_core.lazy import lazy

# Enough that a segment is clustered, and that the methods shortlist where they would otherwise scan.
_SEGMENT_ROWS, _SEGMENTS = 2048, 16
_PICTURES = 4


def blocks(seed: int) -> Image.Image:
    """Partly transparent, partly black, and with lines of fine print."""
    shades = np.random.default_rng(seed).integers(0, 256, (16, 20, 4), np.uint8)
    shades[2:, :, 3], shades[-2:, :, :3] = 255, 0
    pixels = shades.repeat(20, axis=0).repeat(20, axis=1)
    pixels[120:240, :, :3] = 255 * (np.random.default_rng(seed).random((60, 200, 1)) < 0.7).repeat(
        2, 0
    ).repeat(2, 1)
    return Image.fromarray(pixels)


class WarmUp:
    def __init__(self) -> None:
        self._palettes = built_in()

    def stages(self) -> list[list[Callable[[], object]]]:
        """For indexing, for a usual query, and for the rest. A stage's steps may run in any order."""
        features, auto = registry.FEATURES, registry.METHODS["auto"]
        return [
            [
                lambda: facts.of_picture(self._pictures[0]),
                *(partial(self._describe, number) for number in range(len(features))),
                lambda: extras_of(self._pictures[0], features),
                *(partial(build_blank, feature) for feature in features),
            ],
            [partial(self._search, auto), *(partial(self._verify, step) for step in STEPS)],
            [
                *(partial(self._search, method) for method in registry.METHODS.values() if method != auto),
                self._search_colors,
                _search_vectors,
                partial(self._verify, follow_a_pan),
                run_joint_kernels,
            ],
        ]

    @lazy
    def _pictures(self) -> list[Picture]:
        return [decode(blocks(seed)) for seed in range(_PICTURES)]

    @lazy
    def _rows(self) -> list[dict[str, Array]]:
        return [described(picture, self._palettes, registry.FEATURES) for picture in self._pictures]

    def _view(self, count: int) -> View:
        pictures, extras = self._pictures, [extras_of(each, registry.FEATURES) for each in self._pictures]
        return view_of(
            [self._rows[at % _PICTURES] for at in range(count)],
            registry.FEATURES,
            self._palettes,
            lambda at: pictures[at % _PICTURES].thumbnail,
            lambda at: extras[at % _PICTURES],
        )

    @lazy
    def _small(self) -> View:
        return self._view(_PICTURES)

    @lazy
    def _large(self) -> View:
        part = self._view(_SEGMENT_ROWS)
        segments = Segments([part.segments.arrays[0]] * _SEGMENTS, [_SEGMENT_ROWS] * _SEGMENTS)
        allowed = np.tile(part.allowed, _SEGMENTS)
        return replace(part, segments=segments, allowed=allowed, count=len(allowed))

    def _describe(self, number: int) -> None:
        feature, first = registry.FEATURES[number], self._pictures[0]
        for picture in (first, decode(blocks(0).resize((60, 40)))):
            feature.describe(picture, self._palettes)
        if feature.thumbnail_will_do:
            stored = replace(first, source=first.thumbnail, extras=extras_of(first, registry.FEATURES))
            feature.describe(stored, self._palettes)

    def _verify(self, step: Callable[[Picture], None]) -> None:
        step(self._pictures[0])

    def _search(self, method: Method) -> None:
        resized, cropped = blocks(0).resize((300, 240)), blocks(0).crop((30, 20, 400, 320))
        # A stranger searches the large view, where a copy would be verified against thousands.
        for view, image in ((self._large, blocks(_PICTURES)), (self._small, resized), (self._small, cropped)):
            method.search(QueryFrame(decode(image), self._palettes), view, 1, method.defaults())

    def _search_colors(self) -> None:
        for view in (self._small, self._large):
            colors.search(colors.parse(["navy"]), view, 1, False)
        colors.main_colors(self._rows[0])


def _search_vectors() -> None:
    feature, unit = VectorFeature(MODEL, 2), vectors.unit_of([1, 2])
    view = view_of([{feature.column: unit}] * _SEGMENT_ROWS, [feature], {}, bytes)
    adaptive_ivf.nearest(view, cells_of(MODEL), codes_of(unit[None])[0], 1)
    vectors.search(MODEL, unit, True, view, 1)


@cache
def run_joint_kernels() -> None:
    """Those that build and read a joint index. `similar` has the same as the layouts."""
    picture = decode(blocks(0))
    view = view_of([COPY_FEATURE.describe(picture, {})] * _PICTURES, [COPY_FEATURE], {}, bytes)
    view.segments, query = JoinedSegments(view.segments, 1, COPY_FEATURE.join), describe_query(picture)
    by_layout(query, view, 1, 1)
    by_keypoints(query, view, 1, close_limits(view))


def run_kernels() -> None:
    for steps in WarmUp().stages():
        for step in steps:
            checkpoint()
            step()
