"""Real vectors from a small model, and synthetic ones that grow them to any number."""

from pathlib import Path
from typing import NamedTuple

import faiss
import numpy as np

from benchmarks.folders import paths_in

MODEL = "microsoft/resnet-18"
_HELD_OUT, _WATCHED = 1000, 300  # the first few were watched while the search's constants were chosen
_NEIGHBOURS, _STEP = 32, 50_000


class Data(NamedTuple):
    """Unit vectors. The queries are real, and nothing stored is made from them."""

    stored: np.ndarray
    real: int
    queries: np.ndarray


def data_in(workspace: Path, pictures: Path, size: int) -> Data:
    if not (file := workspace / "real.npy").exists():
        from benchmarks.vectors.plain_loop import PlainLoop

        np.save(file, PlainLoop(MODEL).embed(paths_in(pictures)))
    vectors = np.random.default_rng(0).permutation(np.load(file))
    faiss.normalize_L2(vectors)
    queries, real = vectors[_WATCHED:_HELD_OUT], vectors[_HELD_OUT:][:size]
    if not (file := workspace / f"stored-{size}.npy").exists():
        np.save(file, grown(real, size))
    return Data(np.load(file, mmap_mode="r"), len(real), queries)


def grown(real: np.ndarray, size: int) -> np.ndarray:
    """Each synthetic one is (a + b + c - d) / 2, where b, c and d are among the nearest to a real a.

    So it spreads as the real ones around it do, and is no near twin of any.
    """
    random, stored = np.random.default_rng(1), np.empty((size, real.shape[1]), np.float32)
    stored[: len(real)] = real
    neighbours = faiss.knn(real, real, _NEIGHBOURS + 1)[1][:, 1:]
    for start in range(len(real), size, _STEP):
        a = random.integers(len(real), size=min(_STEP, size - start))
        b, c, d = random.permuted(neighbours[a], axis=1)[:, :3].T
        stored[start : start + len(a)] = real[a] + real[b] + real[c] - real[d]
    faiss.normalize_L2(stored)
    return random.permutation(stored)
