"""Leaks found, false leaks and time, beside imagededup's hashes. All read the same files."""

import json
import subprocess
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory

import palettedb
from benchmarks.data_sets import imagededup_pairs, planted
from benchmarks.pictures import opened

_PER_KIND, _TEST_SHARE = 150, 4


def run(pictures: Path, workspace: Path, python: str) -> None:
    with TemporaryDirectory(dir=workspace) as scratch:
        rows = planted.rows_in(planted.with_leaks(pictures, Path(scratch, "set"), _PER_KIND, _TEST_SHARE))
        (folder := Path(scratch, "files")).mkdir()
        ids, splits = {}, {}
        for number, (id, file, split) in enumerate(rows):
            # The peer goes by the ending. PNG keeps its pixels.
            name = f"{number}.jpg" if file[:2] == b"\xff\xd8" else f"{number}.png"
            ids[name], splits[name] = id, split
            opened(file).save(folder / name) if file[:4] == b"RIFF" else (folder / name).write_bytes(file)
        print(f"{len(ids):,} pictures\n")
        print(f"| | {' | '.join(planted.KINDS)} | False leaks | s |\n|---{'|---:' * 6}|")
        for level in ("same", "edited"):
            with palettedb.open(Path(scratch, level)) as db:
                db.warm_up()
                started = time.perf_counter()
                db.index(palettedb.Item(it, (folder / it).read_bytes(), {"split": splits[it]}) for it in ids)
                groups = db.duplicates(level=level, across="split")
                seconds = time.perf_counter() - started
            members = ([each.id for each in (*group.members, *group.staying)] for group in groups)
            pairs = (pair for each in members for pair in permutations(each, 2))
            _report(f"palettedb, `{level}`", pairs, ids, splits, seconds)
        for name in imagededup_pairs.HASHES:
            command = [python, "-P", imagededup_pairs.__file__, name, folder]
            found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
            _report(name, found["pairs"], ids, splits, found["seconds"])


def _report(
    name: str,
    pairs: Iterable[tuple[str, str]],
    ids: Mapping[str, str],
    splits: Mapping[str, str],
    seconds: float,
) -> None:
    """A leak is found with its own original. A false one is any pair of a clean test picture."""
    both_ways = (each for pair in pairs for each in (pair, pair[::-1]))
    leaks = {(ids[a], ids[b]) for a, b in both_ways if (splits[a], splits[b]) == ("test", "train")}
    found = Counter(test.partition(":")[0] for test, train in leaks if test.partition(":")[2] == train)
    clean = {id for name, id in ids.items() if splits[name] == "test" and ":" not in id}
    shares = [found[kind] / _PER_KIND for kind in planted.KINDS] + [
        len(clean & {it for it, _ in leaks}) / len(clean)
    ]
    print(f"| {name} | {' | '.join(f'{100 * each:.1f}' for each in shares)} | {seconds:.1f} |", flush=True)
