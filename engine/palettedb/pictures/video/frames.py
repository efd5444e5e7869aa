"""A video's key frames as Pictures."""

from collections.abc import Generator
from contextlib import closing

import numpy as np

from palettedb import forks
from palettedb.pictures.frames import Frame, frame_digest
from palettedb.pictures.isolation import isolated
from palettedb.pictures.picture import Original, Picture
from palettedb.pictures.planes import planes_of
from palettedb.pictures.video.strip import EXTRA, Part
from palettedb_core.errors import PictureError
from palettedb_core.inputs import LongFile


def frames_of_video(file: LongFile, digest: bytes, name: str, is_query: bool) -> Generator[Frame, None, None]:
    """Each is shown for the stretch that it stands for, and has that part of the strip among its extras."""
    with forks.postponed():
        from palettedb.pictures.video.sampling import samples
    try:
        with closing(isolated(samples, file, is_query)) as sampled:
            for number, (format, (width, height), pixels, extra) in enumerate(sampled):
                # Read-only, as `packed` gives them, so that the kernels are compiled once.
                packed = np.frombuffer(pixels.data.toreadonly(), np.uint32).reshape(pixels.shape[:2])
                planes, part = planes_of(packed, (width, height)), Part.unpack(extra)
                has_print = is_query or part.is_held
                original = Original(*planes, format=format, file_size=file.size, has_print=has_print)
                picture = Picture(original, width, height, frame_digest(digest, number), {EXTRA: extra})
                yield Frame(number, picture, part.start, part.end, 0)
    except PictureError as error:
        raise PictureError(f"{name} {error}", error.reason) from None
