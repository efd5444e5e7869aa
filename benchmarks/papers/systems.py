"""Every compared system behind one call: a query and a range of the database in, row numbers out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import palettedb
from benchmarks.papers.baselines import BASELINES, Baseline
from benchmarks.pictures import opened
from palettedb.methods.base import QueryFrame, Weights, view_of
from palettedb.methods.csd import CSD
from palettedb.methods.gmrf import GMRF
from palettedb.methods.registry import METHODS
from palettedb.pictures.decoding import decode
from palettedb_core.options import QueryOptions

Search = Callable[[bytes, range, int], list[int]]
TUNED = ("gmrf", "csd1", "csd2", "csd3")

_decoded = cache(decode)


@cache
def _described(baseline: Baseline, file: bytes) -> np.ndarray:
    return baseline.describe(opened(file))


class Fitted:
    """The gmrf and csd features of a database, with the palette fitted to it as the papers do."""

    def __init__(self, files: Sequence[bytes], seed: int) -> None:
        pictures = [_decoded(file) for file in files]
        self.palettes = GMRF.fit(pictures, seed)
        rows = [GMRF.describe(p, self.palettes) | CSD.describe(p, self.palettes) for p in pictures]
        self.view = view_of(rows, (GMRF, CSD), self.palettes, files.__getitem__)
        self.query = cache(lambda file: QueryFrame(_decoded(file), self.palettes))

    def searcher(self, method: str, weights: Weights) -> Search:
        def search(file: bytes, rows: range, k: int) -> list[int]:
            view = self.view.only(np.isin(np.arange(self.view.count), rows))
            found = METHODS[method].search(self.query(file), view, k, weights, QueryOptions(exact=True))
            return [hit.position for hit in sorted(found, key=lambda hit: (-hit.score, hit.position))][:k]

        return search


def _baseline_searcher(baseline: Baseline, files: Sequence[bytes]) -> Search:
    stored = np.stack([_described(baseline, file) for file in files])

    def search(file: bytes, rows: range, k: int) -> list[int]:
        distances = baseline.distances(_described(baseline, file), stored[rows.start : rows.stop])
        return (np.argsort(distances, kind="stable")[:k] + rows.start).tolist()

    return search


def _public_searcher(db: palettedb.Database, method: str) -> Search:
    def search(file: bytes, rows: range, k: int) -> list[int]:
        where = {"row": {"gte": rows.start, "lt": rows.stop}}
        return [int(hit.id) for hit in db.query(file, k, method, where)]

    return search


@contextmanager
def systems(files: Sequence[bytes], tuned: Mapping[str, Weights], seed: int) -> Iterator[dict[str, Search]]:
    """All systems over one database. `similar` and `auto` run as a user gets them, with nothing fitted."""
    fitted = Fitted(files, seed)
    found = {name: _baseline_searcher(baseline, files) for name, baseline in BASELINES.items()}
    found["`gmrf`, r1 1.65, r2 0.5"] = fitted.searcher("gmrf", METHODS["gmrf"].defaults())
    found |= {f"`{name}`, tuned": fitted.searcher(name, weights) for name, weights in tuned.items()}
    with TemporaryDirectory() as scratch, palettedb.open(Path(scratch, "db")) as db:
        report = db.index(palettedb.Item(f"{row:06}", file, {"row": row}) for row, file in enumerate(files))
        if report.failed:
            raise SystemExit(report.failed[0].message)
        yield found | {f"`{name}`": _public_searcher(db, name) for name in ("similar", "auto")}
