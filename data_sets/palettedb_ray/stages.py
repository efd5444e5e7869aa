"""How work is handed to Ray Data, which schedules, shuffles, spills and retries it.

A task may run again after a machine is lost, so what it gives depends on its input alone.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import pyarrow as pa
import ray.data

from palettedb.cores import one_core

Dataset: TypeAlias = Any
Table: TypeAlias = Any

PART = "part"  # the column that a shuffle goes by
BLOCK_BYTES = 16 * 2**20
# A shuffle makes an object for each pair of an input and an output, so these grow with a large one.
_LEAST_SHARE, _MOST_SHARE, _SHARES = 32 * 2**20, 2**30, 1000
_TASKS_A_CORE = 4
# A shuffle's tasks ask for this. With any other, each stage would start new workers, and load kernels.
ENVIRONMENT = {"env_vars": {"POLARS_MAX_THREADS": "1"}}
# For a node's start. Ray ends a worker that idles for a second, and a new one takes longer to start.
NODE_VARIABLES = {"RAY_idle_worker_killing_time_threshold_ms": "60000"}


def cores() -> int:
    """Those of the whole cluster."""
    return max(1, round(ray.cluster_resources().get("CPU", 1)))


def tuned(dataset: Dataset) -> Dataset:
    """A copy with small blocks, which bound a worker's memory. The caller's own keeps its settings."""
    dataset = ray.data.Dataset.copy(dataset, _deep_copy=True)
    dataset.context.target_max_block_size = BLOCK_BYTES
    dataset.context.execution_options.preserve_order = False
    # The older hash shuffle holds its rows in actors, and fails with them.
    dataset.context.shuffle_strategy = ray.data.context.ShuffleStrategy.SHUFFLE_V2
    return dataset


def of_tasks(count: int) -> Dataset:
    """A block for each number, in the column `id`."""
    return tuned(ray.data.range(count, override_num_blocks=count))


def mapped(dataset: Dataset, task: Callable[..., Any], *arguments: Any, **options: Any) -> Dataset:
    """`task` takes a block and the arguments, and gives a table or yields several."""
    options["runtime_env"] = ENVIRONMENT
    return dataset.map_batches(
        _on_one_core(task), batch_size=None, batch_format="pyarrow", fn_args=arguments, **options
    )


def shuffled(dataset: Dataset, parts: int, size: float, task: Callable[..., Any], *arguments: Any) -> Dataset:
    """`task` takes all the rows of one PART, in any order. The `parts` have about `size` bytes in all."""
    share = min(max(size / _SHARES, _LEAST_SHARE), _MOST_SHARE)
    dataset = tuned(dataset)
    dataset.context.shuffle_input_batch_bytes = round(share)
    wanted = max(math.ceil(size / share), _TASKS_A_CORE * cores())
    grouped = dataset.groupby(PART, num_partitions=max(1, min(parts, wanted)))
    return grouped.map_groups(_on_one_core(task), batch_format="pyarrow", fn_args=arguments)


def materialized(dataset: Dataset) -> Dataset:
    """Ray would count what is done against a budget of memory, and then run one task at a time. It spills."""
    dataset = tuned(dataset)
    dataset.context.op_resource_reservation_enabled = False
    done = tuned(dataset.materialize())
    done.context.op_resource_reservation_enabled = True
    return done


def tables_of(dataset: Dataset) -> Iterator[Table]:
    """Its blocks as they come, on the driver."""
    return (each for each in dataset.iter_batches(batch_size=None, batch_format="pyarrow") if each.num_rows)


def collected(dataset: Dataset, schema: Any) -> Table:
    return pa.concat_tables([schema.empty_table(), *tables_of(dataset)])


def _on_one_core(task: Callable[..., Any]) -> Callable[..., Iterator[Table]]:
    def run(table: Table, *arguments: Any) -> Iterator[Table]:
        if not table.num_rows:  # such a block may have no columns either
            return
        pa.default_memory_pool().release_unused()  # a shuffle has just freed several times the block
        with one_core():
            made = task(table, *arguments)
            tables: Iterable[Table] = [made] if isinstance(made, pa.Table) else made
            yield from tables

    run.__name__ = run.__qualname__ = task.__name__.strip("_")  # by which Ray's progress calls it
    return run
