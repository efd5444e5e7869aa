"""Runs the kernels that compare strips."""

import numpy as np

from palettedb.methods.motion.footage import Footage, plane_of
from palettedb.methods.motion.overlay import Overlay
from palettedb.methods.motion.placement import WHOLE
from palettedb.methods.motion.tracker import Tracker
from palettedb.pictures.picture import Picture


def follow_a_pan(picture: Picture) -> None:
    plane, frames = plane_of(picture.pixels), range(8)
    pan = Footage.of_planes(lambda n: np.roll(plane, n, axis=1), [125 * n for n in frames], frames, 1000)
    overlay = Overlay.of(WHOLE, pan.side)
    assert overlay
    Tracker(pan, pan, overlay).follow(0, 0, pan.duration)
