"""Recall at 10 and the time of one query on one core, with and without a filter."""

import subprocess
import sys
from bisect import bisect_left
from pathlib import Path
from statistics import mean
from time import perf_counter

import faiss
import numpy as np

import palettedb
from benchmarks.memory import private_bytes
from benchmarks.vectors import peers
from benchmarks.vectors.data import Data
from benchmarks.vectors.peers import Search

RECALL, _ROUNDS = 0.95, 3
FILTERS = {"None": 100, "50%": 50, "1%": 1}  # of the buckets, which go by number and not by vector
_FIRST_QUERY = """
import sys, time, tempfile, numpy, palettedb
from benchmarks.memory import private_bytes
queries = numpy.load(sys.argv[2])
with tempfile.TemporaryDirectory() as small, palettedb.open(small, features=[]) as db:  # loads the kernels
    db.index(palettedb.Item(str(n), vectors={"v": queries[n % 500]}) for n in range(5000))
    db.query(vector=queries[0])
before, started = private_bytes(), time.perf_counter()
with palettedb.open(sys.argv[1], readonly=True) as db:
    db.query(vector=queries[0])
    seconds = time.perf_counter() - started
    for each in queries:
        db.query(vector=each)
    print(f"| palettedb | {seconds:.3f} | {(private_bytes() - before) / 1e6:,.0f} |")
"""


def filled(workspace: Path, stored: np.ndarray) -> Path:
    with palettedb.open(folder := workspace / f"{len(stored)}.db", features=[], thumbnails=False) as db:
        numbers = range(db.count(), len(stored))
        db.index(palettedb.Item(str(n), None, {"bucket": n % 100}, vectors={"v": stored[n]}) for n in numbers)
    return folder


def true_neighbours(data: Data, allowed: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(allowed)
    return rows[faiss.knn(data.queries, data.stored if allowed.all() else data.stored[rows], 10)[1]]


def recall_of(search: Search, queries: np.ndarray, truth: np.ndarray) -> float:
    pairs = zip(queries, truth.tolist(), strict=True)
    return mean(len({*search(query)} & {*nearest}) for query, nearest in pairs) / 10


def mean_ms(searches: dict[str, Search], queries: np.ndarray) -> dict[str, float]:
    """The best of a few rounds, in which they take turns."""
    best = dict.fromkeys(searches, np.inf)
    for _ in range(_ROUNDS):
        for name, search in searches.items():
            started = perf_counter()
            for query in queries:
                search(query)
            best[name] = min(best[name], 1000 * (perf_counter() - started) / len(queries))
    return best


def ours(db: palettedb.Database, buckets: int) -> Search:
    where = None if buckets == 100 else {"bucket": {"lt": buckets}}
    return lambda query: [int(hit.id) for hit in db.query(vector=query, where=where)]


def least_effort(index: faiss.Index, allowed: np.ndarray, queries: np.ndarray, truth: np.ndarray) -> int:
    def is_enough(effort: int) -> bool:
        return recall_of(peers.searcher(index, effort, allowed), queries, truth) >= RECALL

    enough = next((at for at in range(0, len(peers.EFFORTS), 4) if is_enough(peers.EFFORTS[at])), -1)
    near = peers.EFFORTS[max(enough - 3, 0) : enough + 1] if enough >= 0 else peers.EFFORTS[-1:]
    return near[min(bisect_left(near, True, key=is_enough), len(near) - 1)]


def run(workspace: Path, data: Data) -> None:
    print(f"{len(data.stored):,} vectors of {data.stored.shape[1]}, of which {data.real:,} are real.\n")
    folder, indexes = filled(workspace, data.stored), {}
    files = {kind: peers.built(workspace, kind, data.stored) for kind in peers.INDEXES}
    masks = {name: np.arange(len(data.stored)) % 100 < buckets for name, buckets in FILTERS.items()}
    truths = {name: true_neighbours(data, allowed) for name, allowed in masks.items()}
    faiss.omp_set_num_threads(1)
    print("| Index | Seconds to open, in the page cache | Private MB |\n|---|---:|---:|", flush=True)
    np.save(queries := workspace / "queries.npy", data.queries)
    subprocess.run([sys.executable, "-c", _FIRST_QUERY, folder, queries], check=True)
    for kind, file in files.items():
        before, started = private_bytes(), perf_counter()
        indexes[kind] = faiss.read_index(str(file))
        print(f"| {kind} | {perf_counter() - started:.3f} | {(private_bytes() - before) / 1e6:,.0f} |")
    print("\n| Filter | Index | Recall | ms | Ours, times this |\n|---|---|---:|---:|---:|")
    with palettedb.open(folder, readonly=True) as db:
        for name, buckets in FILTERS.items():
            searches = {"palettedb": ours(db, buckets)}
            for kind, index in indexes.items():
                effort = least_effort(index, masks[name], data.queries, truths[name])
                searches[f"{kind} at {effort}"] = peers.searcher(index, effort, masks[name])
            recalls = {kind: recall_of(each, data.queries, truths[name]) for kind, each in searches.items()}
            for kind, ms in (times := mean_ms(searches, data.queries)).items():
                cells = f"{100 * recalls[kind]:.1f} | {ms:.2f} | {times['palettedb'] / ms:.2f}"
                print(f"| {name} | {kind} | {cells} |", flush=True)
