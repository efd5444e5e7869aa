"""What would go with a video that has a copy. No frame is compared: its streams must be there bit for bit."""

import numpy as np

from palettedb import forks
from palettedb.library.holdings.kinds import Holding, Kind, lacking, listed
from palettedb.library.videos.contents import PICTURE, Contents, Stream
from palettedb.pictures.formats import require_library
from palettedb.pictures.isolation import isolated
from palettedb_core.inputs import LongFile

_ROUNDING = 0.0025  # seconds. Matroska keeps milliseconds, and MOV often 600ths
_DELAY = 0.06  # seconds, by which containers differ in where they start a track of sound


def contents_of(file: LongFile) -> Contents:
    """Raises a PictureError that lacks its subject."""
    require_library(file.kind)
    with forks.postponed():
        from palettedb.library.videos.demuxing import contents

    ((streams, holdings),) = isolated(contents, file)
    held = [Holding(Kind(kind), name, value) for kind, name, value in holdings]
    return Contents([Stream(*each) for each in streams], held)


def kinds_in(contents: Contents) -> frozenset[str]:
    """What it has besides its picture, to choose a keeper by."""
    kinds = [each.kind for each in contents.streams]
    numbered = {f"{kind}, {n + 1}" if n else kind for kind in set(kinds) for n in range(kinds.count(kind))}
    return frozenset(numbered - {PICTURE} | {str(each.kind) for each in contents.holdings})


def loss(keeper: Contents, spare: Contents) -> str:
    """In words, or nothing."""
    for stream in sorted(spare.streams, key=lambda each: each.kind != PICTURE):
        alike = [each for each in keeper.streams if _has_the_bits(each, stream)]
        if not alike:
            if any(each.kind == stream.kind for each in keeper.streams):
                return f"the keeper does not have its {stream.kind} bit for bit"
            return f"the keeper lacks its {stream.kind}"
        if all(differences := [_difference(each, stream) for each in alike]):
            return differences[0]
    lost = lacking(spare.holdings, keeper.holdings)
    return f"the keeper lacks its {listed(lost)}" if lost else ""


def _has_the_bits(kept: Stream, stream: Stream) -> bool:
    return (kept.kind, kept.digest) == (stream.kind, stream.digest) and stream.header in (b"", kept.header)


def _difference(kept: Stream, stream: Stream) -> str:
    if stream.kind == PICTURE and not stream.shape:
        return "it has a picture that cannot be decoded"
    if kept.shape != stream.shape:
        return "the keeper is turned or shaped otherwise"
    if kept.hidden != stream.hidden or not _is_timed_alike(kept, stream):
        return f"the keeper times its {stream.kind} otherwise"
    if lost := set(stream.tags) - set(kept.tags):
        return f"the keeper lacks the {min(lost).partition('=')[0]} tag of its {stream.kind}"
    return ""


def _is_timed_alike(kept: Stream, stream: Stream) -> bool:
    if kept.times.shape != stream.times.shape:
        return False
    gaps = kept.times - stream.times
    # The first packet of sound may be stamped with or without the encoder's delay.
    return bool(np.abs(gaps).max(initial=0) <= _DELAY and (len(gaps) < 2 or np.ptp(gaps[1:]) <= _ROUNDING))
