"""palettedb duplicates, for a data set or a cluster's records."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from palettedb_cli.csv_output import write_csv
from palettedb_cli.output import counted, note, print_json, print_table, say
from palettedb_cli.ray_session import ray_session
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import Failure
from palettedb_datasets import names


def is_for_ray(location: str, address: str | None) -> bool:
    """A folder of pictures is, only if --ray is given: it may be a slip for a database's."""
    is_database = location.startswith(("grpc://", "grpcs://")) or os.path.exists(f"{location}/data.mdb")
    if is_database and address is not None:
        raise InvalidArgumentError(
            "--ray takes a data set or a cluster's postgresql:// address, not a database"
        )
    return address is not None or (not is_database and names.is_data_set(location))


def run(
    source: str, address: str, parquet: str | None, csv: Path | None, as_json: bool, **options: Any
) -> None:
    left_out = 0

    def tell(failure: Failure) -> None:
        nonlocal left_out
        left_out += 1
        note(f"Left out: {failure.message}")

    with ray_session(address):
        import palettedb_ray
        from palettedb_datasets.parquet import write
        from palettedb_ray.stages import tables_of

        groups = palettedb_ray.duplicates(source, on_failure=tell, **options)
        schema, count = groups.schema().base_schema, 0

        def tables() -> Iterator[Any]:
            nonlocal count
            for table in tables_of(groups):
                count = table["group"][-1].as_py()
                yield table

        rows = (row for table in tables() for row in table.to_pylist())
        if parquet:
            write(parquet, schema, tables())
        elif csv:
            write_csv(csv, schema.names, (["" if it is None else it for it in row.values()] for row in rows))
        elif as_json:
            print_json(list(rows))
        else:
            _print(list(rows), schema.names[-1:] if options["across"] else [])
    lacking = f", without the {counted(left_out, 'place')} that could not be read" if left_out else ""
    (note if as_json or csv else say)(f"{counted(count, 'group')} of copies{lacking}.")


def _print(rows: Sequence[dict[str, Any]], more: list[str]) -> None:
    if rows:
        cells = (
            (
                str(it["group"]),
                it["relation" if it["role"] == "spare" else "role"],
                it["id"],
                *(it[name] or "" for name in more),
            )
            for it in rows
        )
        print_table(("Group", "", "Id", *more), cells)
