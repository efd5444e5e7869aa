"""`frames`: a mark that all of a file's frames were read. A record of an earlier format may lack it."""

from typing import ClassVar

from palettedb.kernels.compiling import Array
from palettedb.methods.base import EVERY_COLLECTION, Feature, Palettes
from palettedb.methods.copies import DETAIL
from palettedb.methods.copies.features.detail import has_more_frames
from palettedb.pictures.picture import Picture


class FramesFeature(Feature):
    name = "frames"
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


FRAMES = FramesFeature()
FEATURES = (FRAMES,)
