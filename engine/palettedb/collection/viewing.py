"""What a person is shown of a record or a query: its fine print, its length, and some of its frames."""

from collections.abc import Mapping, Sequence
from typing import IO

import numpy as np
from PIL import Image

from palettedb.collection.timeline import Showing, Timeline
from palettedb.methods.copies.features.detail import DETAIL, unpack
from palettedb.methods.copies.features.tiles import paint_tiles
from palettedb.pictures import showing
from palettedb.pictures.frames import Surveyed
from palettedb.pictures.thumbnails import decode_thumbnail
from palettedb.pictures.video.strip import EXTRA as STRIP
from palettedb.pictures.video.strip import Part
from palettedb_core.inputs import LongFile, take_file
from palettedb_core.records import Extent
from palettedb_storage import Entry


def with_print(thumbnail: bytes, extras: Mapping[str, bytes]) -> bytes:
    """A stored frame's thumbnail, which is given back as it is if the frame has no fine print."""
    if DETAIL.name not in extras or not len((detail := unpack(extras[DETAIL.name])).ends):
        return thumbnail
    shape, *tiles = detail.tiles
    enlarged = Image.fromarray(decode_thumbnail(thumbnail)).resize(shape[::-1], Image.Resampling.BICUBIC)
    luma, *chroma = enlarged.convert("YCbCr").split()
    paint_tiles(plane := np.array(luma, np.float32), *tiles)
    return showing.as_jpeg(Image.merge("YCbCr", [Image.fromarray(plane.round().astype(np.uint8)), *chroma]))


def extent_of(head: Entry) -> Extent:
    frames = head, *head.later
    timeline = Timeline.of_rows([each.record for each in frames])
    keys = [Part.unpack(each.extras[STRIP]).key for each in frames if STRIP in each.extras]
    return _extent(timeline, keys)


def _extent(timeline: Timeline, keys: Sequence[int] = ()) -> Extent:
    """A video's key frame is from some time within the stretch that it stands for."""
    last, starts = timeline.showings[-1], (each.start for each in timeline.showings if timeline.has_times)
    return Extent(last.end / 1000, last.page, tuple(time / 1000 for time in keys or starts))


def moments_of(
    file: bytes | IO[bytes], name: str, side: int, at: Sequence[float]
) -> tuple[Extent, list[Image.Image]]:
    """A file's length, and what it shows at each of some times in seconds, or on each of some pages."""
    if isinstance(taken := take_file(file, name), LongFile):
        return showing.moments_of(taken, name, side, at)
    surveyed = Surveyed(taken or b"", name)
    showings = sorted(Showing(it.page, it.start, it.end, it.number) for it in surveyed.showings)
    timeline = Timeline(tuple(showings), 1 + max(each.frame for each in showings))
    return _extent(timeline), surveyed.images(list(map(timeline.frame_at, at)), side)
