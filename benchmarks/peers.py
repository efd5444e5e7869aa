"""pHash (ImageHash) and PDQ (pdqhash), from a file's bytes to the nearest hashes in a faiss flat index."""

import io
from collections.abc import Iterable

import faiss
import imagehash
import numpy as np
import pdqhash
from PIL import Image

faiss.omp_set_num_threads(1)


def _pixels(file: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(file)).convert("RGB"))


class Hashes:
    name: str
    bits: int
    threshold: int  # differing bits up to which a hit is commonly called a copy

    def __init__(self, files: Iterable[bytes], size: int = 0) -> None:
        """Random hashes pad the index to `size`: a flat scan takes as long whatever it holds."""
        self.index = faiss.IndexBinaryFlat(self.bits)
        self.index.add(np.array([self.stored(file) for file in files]))
        padding = max(size - self.index.ntotal, 0), self.bits // 8
        self.index.add(np.random.default_rng(0).integers(0, 256, padding, np.uint8))

    def stored(self, file: bytes) -> np.ndarray:
        raise NotImplementedError

    def sought(self, file: bytes) -> np.ndarray:
        return self.stored(file)[None]

    def query(self, file: bytes, k: int = 10) -> list[tuple[int, int]]:
        """(distance, row), nearest first."""
        distances, rows = self.index.search(self.sought(file), k)
        return sorted(zip(distances.ravel().tolist(), rows.ravel().tolist(), strict=True))[:k]


class PHash(Hashes):
    name, bits, threshold = "pHash", 64, 10

    def stored(self, file: bytes) -> np.ndarray:
        return np.packbits(imagehash.phash(Image.open(io.BytesIO(file))).hash)


class Pdq(Hashes):
    """Searched in all 8 orientations."""

    name, bits, threshold = "PDQ", 256, 31

    def stored(self, file: bytes) -> np.ndarray:
        return np.packbits(pdqhash.compute(_pixels(file))[0].astype(np.uint8))

    def sought(self, file: bytes) -> np.ndarray:
        return np.packbits(np.array(pdqhash.compute_dihedral(_pixels(file))[0], np.uint8), axis=1)
