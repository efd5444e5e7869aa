"""Two Ray nodes beside one machine, on real pictures with planted copies."""

import shutil
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import palettedb
from benchmarks.data_sets import planted
from benchmarks.data_sets.runs import groups_in, on_ray
from palettedb.threads import ordered_map
from palettedb_core.relations import admits
from palettedb_datasets.reading import Reading
from palettedb_datasets.shards import listed

_PER_KIND, _OTHER_SHARDS = 1000, 7


def run(pictures: Path, workspace: Path, levels: Sequence[str]) -> None:
    folder = planted.with_leaks(pictures, workspace / "leaks", _PER_KIND)
    files = {id: file for id, file, _ in planted.rows_in(folder)}
    with TemporaryDirectory(dir=workspace) as scratch, palettedb.open(Path(scratch, "db")) as db:
        db.warm_up()
        started = time.perf_counter()
        db.index(item for shard in listed([str(folder)]).shards for item in Reading().items(shard))
        indexing = time.perf_counter() - started
        print(f"{db.count():,} pictures, indexed in {indexing:.0f} s", flush=True)
        shuffled = _in_other_shards(files, Path(scratch, "other"))
        for level in levels:
            started = time.perf_counter()
            alone = groups_in(palettedb.table(db.duplicates(level=level)))
            seconds = time.perf_counter() - started
            print(f"\n{level}: one machine has {len(alone):,} groups in {seconds:.0f} s more", flush=True)
            first = on_ray(folder, level)
            print(f"  on Ray: {first}\n  times one machine: {first.seconds / (indexing + seconds):.2f}")
            share = len(alone & first.groups()) / len(alone)
            print(f"  of its groups: {share:.2%}, among {len(first.groups()):,}")
            print(f"  planted copies in their original's group: {_planted(first.groups())}")
            print(f"  pairs that compare denies: {_denied(db, files, first.table, level)}", flush=True)
        again = on_ray(shuffled, level, kill_after=first.seconds / 2)
        print(f"  in other shards, with a node killed: the same table is {again.table == first.table}")
        print(f"  in {again.seconds:.0f} s", flush=True)


def _in_other_shards(files: dict[str, bytes], folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    rows = Random(1).sample(list(files.items()), len(files))
    for number in range(_OTHER_SHARDS):
        planted.write(folder / f"{number}.parquet", rows[number::_OTHER_SHARDS])
    return folder


def _planted(groups: set[frozenset[str]]) -> str:
    parts = ((id.partition(":"), group) for group in groups for id in group)
    found = Counter(kind for (kind, _, original), group in parts if original in group)
    return ", ".join(f"{kind} {found[kind] / _PER_KIND:.1%}" for kind in planted.KINDS)


def _denied(db: palettedb.Database, files: dict[str, bytes], table: Any, level: Any) -> str:
    """Each member is compared with its keeper from their files, both ways round."""
    pairs = [(row["id"], row["keeper"]) for row in table.to_pylist() if row["role"] != "keep"]

    def is_denied(pair: tuple[str, str]) -> bool:
        return not all(admits(level, db.compare(files[a], files[b]).relation) for a, b in (pair, pair[::-1]))

    denied = [pair for pair, is_so in zip(pairs, ordered_map(is_denied, pairs), strict=True) if is_so]
    return f"{len(denied)} of {len(pairs):,} {denied[:10] or ''}"
