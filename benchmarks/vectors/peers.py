"""faiss's indexes, each at the least effort that reaches a recall."""

from collections.abc import Callable
from pathlib import Path

import faiss
import numpy as np

INDEXES = ("IVF4096,Flat", "IVF4096,SQ8", "HNSW32,Flat")
EFFORTS = sorted({round(2 ** (step / 4)) for step in range(49)})
_TRAINING = 200_000

Search = Callable[[np.ndarray], list[int]]


def built(workspace: Path, kind: str, stored: np.ndarray) -> Path:
    if not (file := workspace / f"{kind}-{len(stored)}.faiss").exists():
        index = faiss.index_factory(stored.shape[1], kind)
        if kind.startswith("IVF"):
            index.cp.niter = 10
            index.train(stored[:_TRAINING])
        index.add(stored)
        faiss.write_index(index, str(file))
    return file


def searcher(index: faiss.Index, effort: int, allowed: np.ndarray) -> Search:
    """With a filter that is made beforehand. Distances between unit vectors rank as their cosines do."""
    bits = np.packbits(allowed, bitorder="little")
    selector = None if allowed.all() else faiss.IDSelectorBitmap(bits)
    if isinstance(index, faiss.IndexIVF):
        options = faiss.SearchParametersIVF(nprobe=effort, sel=selector)
    else:
        options = faiss.SearchParametersHNSW(efSearch=effort, sel=selector)
    return lambda query, kept=(bits, selector): index.search(query[None], 10, params=options)[1][0].tolist()
