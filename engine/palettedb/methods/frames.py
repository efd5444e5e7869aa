"""`frames`: a mark that all of a file's frames were read, which a record of an earlier format may lack.

A video's key frames have the others as an extra: its strip.
"""

from collections.abc import Mapping
from typing import ClassVar

from palettedb.kernels.compiling import Array
from palettedb.methods.base import EVERY_COLLECTION, Feature, Palettes
from palettedb.methods.copies import DETAIL
from palettedb.methods.copies.features.detail import has_more_frames
from palettedb.pictures.picture import Picture
from palettedb.pictures.video import strip


class FramesFeature(Feature):
    name = strip.EXTRA
    part_of = EVERY_COLLECTION
    made_from = "original"
    is_viewable = False
    columns: ClassVar = {}

    def can_describe(self, picture: Picture) -> bool:
        if picture.original:
            return not picture.original.has_more_frames
        return not ((extra := picture.extras.get(DETAIL.name)) and has_more_frames(extra))

    def describe(self, picture: Picture, palettes: Palettes) -> dict[str, Array]:
        return {}

    def extra(self, picture: Picture) -> bytes | None:
        return picture.extras.get(strip.EXTRA)

    def vet(self, row: Mapping[str, Array], picture: Picture) -> dict[str, Array]:
        if (extra := self.extra(picture)) is not None:
            strip.Part.unpack(extra).planes()
        return {}


FRAMES = FramesFeature()
FEATURES = (FRAMES,)
