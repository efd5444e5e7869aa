"""How time and memory grow with a set, and with a crowd of copies in it."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.data_sets import planted
from benchmarks.data_sets.runs import on_ray
from benchmarks.folders import paths_in

_SHARDS, _CROWD = 100, 10_000


def growth(pictures: Path, sources: Path, workspace: Path) -> None:
    shards = planted.grown(pictures, sources, workspace / "grown", _SHARDS)
    small = on_ray(shards[::10], "same")
    print(
        f"{_SHARDS * planted.SHARD_ROWS // 10:,} pictures, {len(small.groups()):,} groups: {small}",
        flush=True,
    )
    large = on_ray(shards, "same", cap=(cap := small.described_bytes * 10 // 4))
    print(f"{_SHARDS * planted.SHARD_ROWS:,} pictures, {len(large.groups()):,} groups: {large}")
    print(
        f"with each worker capped at {cap / 1e6:,.0f} MB, {large.seconds / small.seconds:.1f} times as long"
    )
    lost = set().union(*small.groups()) - set().union(*large.groups())
    print(f"pictures of the small set's groups that are in none of the large one's: {len(lost)}")


def crowds(pictures: Path, workspace: Path, levels: Sequence[str]) -> None:
    with TemporaryDirectory(dir=workspace) as scratch:
        for name, is_identical in (("identical", True), ("resaved", False)):
            path = planted.crowd(paths_in(pictures)[0], Path(scratch, name), _CROWD, is_identical)
            for level in levels:
                run = on_ray(path, level)
                print(f"{name}, at {level}: groups of {sorted(map(len, run.groups()))}, {run}", flush=True)
