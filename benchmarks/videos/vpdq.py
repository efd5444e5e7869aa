"""The peer. It does what Meta's vPDQ does, on palettedb's own decoder."""

from pathlib import Path

import numpy as np
import pdqhash

from benchmarks.videos.files import frames_of

_QUALITY, _BITS, _SHARE = 50, 31, 0.8


def hashes(path: Path) -> np.ndarray:
    """(hash, bit). It reads every frame, hashes one a second, and leaves out those that are too plain."""
    hashed = []
    for frame in frames_of(path):
        if frame.time >= len(hashed):
            hashed.append(pdqhash.compute(frame.to_ndarray(format="rgb24")))
    return np.array([bits for bits, quality in hashed if quality >= _QUALITY], bool).reshape(-1, 256)


def is_copy(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Whether most of either's hashes are near one of the other's."""
    near = (ours[:, None] != theirs).sum(axis=2) <= _BITS
    return bool(near.size) and max(near.any(axis=0).mean(), near.any(axis=1).mean()) >= _SHARE
