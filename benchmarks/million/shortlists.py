"""The shortlists alone, among the large collection's codes and among ten times as many.

Each further row is a stored one with an eighth of its keypoints' bits flipped, and noise in its vectors. No
picture that is sought is among those. Both indexes are held in memory, which takes 1.5 GB a million.
"""

import tempfile
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from statistics import mean, median

import numpy as np

import palettedb
from benchmarks.million.setting import Setting, on_cores, table
from benchmarks.million.work import milliseconds
from benchmarks.pictures import Copy
from palettedb.collection.snapshot import Snapshot
from palettedb.indexes import postings
from palettedb.indexes.joined import JoinedSegments
from palettedb.indexes.view import Segments, View
from palettedb.methods.base import QueryFrame
from palettedb.methods.copies import COPY_FEATURE, same
from palettedb.methods.copies.features import hamming
from palettedb.methods.copies.features.columns import KEYPOINT_COUNT
from palettedb.methods.copies.features.keypoint_formats import posting_tags
from palettedb.methods.copies.query_picture import QueryPicture
from palettedb.methods.copies.retrieval.shortlist import close_shortlist, shortlist
from palettedb.methods.similar import method as similar
from palettedb.pictures.decoding import decode
from palettedb_core.options import DEFAULT_K

TIMES, QUERIES = 10, 600
NOISE = {"copies.frame_cells": 24, "copies.layout_cells": 24, similar.CELLS: 6}  # about 0.4 of a part's size


def _jittered(segment: Mapping[str, np.ndarray], is_sought: np.ndarray, seed: int, folder: Path) -> dict:
    """The arrays from which a joint index is built, in temporary files."""
    random, codes = np.random.default_rng(seed), segment["copies.codes"]
    flips = np.bitwise_and.reduce(random.bit_generator.random_raw((3, *codes.shape)))
    counts = np.where(is_sought, 0, segment["copies.outline"][:, KEYPOINT_COUNT])
    arrays = postings.build(
        codes ^ flips, posting_tags(segment["copies.spots"].copy()), counts, hamming.basis().mirror_bits
    )
    for name, reach in NOISE.items():
        vectors, rows = segment[f"{name}.vectors"], segment[f"{name}.rows"]
        noisy = vectors + random.integers(-reach, reach + 1, vectors.shape, np.int16)
        noisy[is_sought[rows]] = 0
        arrays |= {f"{name}.vectors": noisy.clip(-127, 127).astype(np.int8), f"{name}.rows": rows}
    with tempfile.TemporaryFile(dir=folder) as file:
        file.write(lists := arrays[postings.LISTS])
        file.flush()
        return arrays | {postings.LISTS: np.memmap(file, lists.dtype, "r")}


def _view(snapshot: Snapshot, sought: Sequence[int], times: int, folder: Path) -> View:
    stored, starts = snapshot.view.segments.arrays, snapshot.view.segments.starts
    is_sought = np.isin(np.arange(starts[-1]), sought)
    arrays, rows = [stored[n] for n in range(len(stored))], np.diff(starts).tolist()
    for seed, n in enumerate(list(range(len(stored))) * (times - 1)):
        arrays.append(_jittered(stored[n], is_sought[starts[n] : starts[n + 1]], seed, folder))
    rows *= times
    # A small segment would shorten the words of all, and a store joins none.
    kept = [n for n, count in enumerate(rows) if count > 4096]
    segments = Segments([arrays[n] for n in kept], [rows[n] for n in kept])
    joined = JoinedSegments(
        segments, len(kept), lambda it: chain(COPY_FEATURE.join(it), similar.SIMILAR_FEATURE.join(it))
    )
    return View(joined, np.ones(joined.starts[-1], bool), int(joined.starts[-1]), bytes)


def _shortlists(query: QueryPicture, frame: QueryFrame, view: View) -> set[int]:
    similar.shortlist(frame, view, DEFAULT_K, np.array(similar.PART_WEIGHTS))
    wholes, close = (
        same.near_layouts(view, query.layout, same.CANDIDATES),
        close_shortlist(query.closely[0], view, DEFAULT_K),
    )
    return {*wholes.tolist(), *shortlist(query.described, view, DEFAULT_K), *close.tolist()}


def _measure(snapshot: Snapshot, view: View, copies: Sequence[Copy]) -> tuple[float, float]:
    """The median time, and the share of the queries whose original is in a shortlist for copies."""
    pictures = [decode(copy.file) for copy in copies]
    given = [(QueryPicture(each), QueryFrame(each, snapshot.palettes), view) for each in pictures]
    found = [
        snapshot.position(copy.original) in _shortlists(*each)
        for copy, each in zip(copies, given, strict=True)
    ]
    with on_cores(1):
        return median(milliseconds(_shortlists, *each) for each in given), 100.0 * mean(found)


def run(setting: Setting) -> None:
    kinds = {"Edited copies": setting.copies[:QUERIES], "Phone photos": setting.photos}
    rows: dict[str, list[float]] = {kind: [] for kind, copies in kinds.items() if copies}
    with palettedb.open(setting.large, readonly=True) as db, db.collection.snapshot() as snapshot:
        sought, sizes = snapshot.positions({copy.original for copy in chain(*kinds.values())}).tolist(), []
        for times in (1, TIMES):
            view = _view(snapshot, sought, times, setting.workspace)
            sizes += [f"{view.count:,} rows, ms", "Recall, %"]
            for kind, row in rows.items():
                row += _measure(snapshot, view, kinds[kind])
    table(
        ("Shortlists", *sizes, "Times as long"), [(kind, *row, row[2] / row[0]) for kind, row in rows.items()]
    )
