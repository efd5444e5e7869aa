"""One run on a new pair of Ray nodes, with what it took."""

import resource
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

import local_ray
import pyarrow as pa

import palettedb_ray
from benchmarks.memory import private_bytes
from palettedb_ray import census, judging, layouts, partitions, stages

_STORE_BYTES = 2 * 2**30


@dataclass
class Run:
    """`seconds` leave out the start of the nodes. `shuffled` is in bytes, as the stages reckon them."""

    table: Any = None
    seconds: float = 0.0
    stages: Counter[str] = field(default_factory=Counter)
    shuffled: Counter[str] = field(default_factory=Counter)
    pairs: int = 0
    described_bytes: int = 0
    worker_bytes: int = 0
    driver_bytes: int = 0

    def groups(self) -> set[frozenset[str]]:
        return groups_in(self.table)

    def __str__(self) -> str:
        times = ", ".join(f"{name} {seconds:.0f} s" for name, seconds in self.stages.items())
        sizes = ", ".join(f"{name} {size / 1e6:,.0f} MB" for name, size in self.shuffled.items())
        return (
            f"{self.seconds:.0f} s ({times}); described {self.described_bytes / 1e6:,.0f} MB; "
            f"shuffled {sizes}; "
            f"{self.pairs:,} pairs; private memory of a worker {self.worker_bytes / 1e6:.0f} MB, "
            f"and of the driver {self.driver_bytes / 1e6:.0f} MB more"
        )


def groups_in(table: Any) -> set[frozenset[str]]:
    members = defaultdict[int, set[str]](set)
    for group, id in zip(table["group"].to_pylist(), table["id"].to_pylist(), strict=True):
        members[group].add(id)
    return set(map(frozenset, members.values()))


def on_ray(source: Any, level: str, kill_after: float | None = None, cap: int = 0, **options: Any) -> Run:
    """`cap` is the most private memory, resident or not, that a worker may have."""

    def set_cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))

    # Arrow's allocator would reserve a GiB at once, which the limit counts though none of it is used.
    capped = {"worker_process_setup_hook": set_cap, "env_vars": {"MIMALLOC_ARENA_RESERVE": "32MiB"}}
    settings = {"runtime_env": capped} if cap else {}
    with local_ray.two_nodes(_STORE_BYTES, **settings) as cluster, _watched(run := Run()):
        killer = threading.Timer(kill_after or 0, cluster.remove_node, [*cluster.worker_nodes, False])
        if kill_after:
            killer.start()
        started = time.perf_counter()
        groups = palettedb_ray.duplicates(source, level, **options)
        run.table = pa.concat_tables([groups.schema().base_schema.empty_table(), *stages.tables_of(groups)])
        run.seconds = time.perf_counter() - started
        killer.cancel()
        assert bool(cluster.worker_nodes) != bool(kill_after), "it ended before the node was killed"
    return run


@contextmanager
def _watched(run: Run) -> Iterator[None]:
    started, before, is_over = time.perf_counter(), private_bytes(), threading.Event()

    def watch_memory() -> None:
        while not is_over.wait(0.25):
            run.driver_bytes = max(run.driver_bytes, private_bytes() - before)
            for process in Path("/proc").glob("[0-9]*"):
                with suppress(OSError, KeyError):
                    if (process / "cmdline").read_bytes().startswith(b"ray::"):
                        run.worker_bytes = max(run.worker_bytes, private_bytes(process.name))

    def noting(module: Any, function: str, stage: str) -> Any:
        def noted(*arguments: Any) -> Any:
            begun = time.perf_counter()
            if module is census:
                run.stages["describing"], run.described_bytes = begun - started, arguments[1]
            elif module is judging:
                run.pairs += len(arguments[-1])
            elif module is stages:
                run.shuffled[arguments[3].__name__.strip("_")] += arguments[2]
                return real(*arguments)
            result = real(*arguments)
            run.stages[stage] += time.perf_counter() - begun
            return result

        real = getattr(module, function)
        return patch.object(module, function, noted)

    noted = (
        (census, "take", "counting"),
        (layouts, "proposed", "layouts"),
        (partitions, "built", "building"),
        (partitions, "proposed", "partitions"),
        (judging, "_judged", "judging"),
        (stages, "shuffled", ""),
    )
    with ExitStack() as stack:
        for each in noted:
            stack.enter_context(noting(*each))
        threading.Thread(target=watch_memory, daemon=True).start()
        stack.callback(is_over.set)
        yield
