"""A data set as a command's argument, and results as Parquet."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Annotated, Any

import typer

from palettedb_cli.output import counted, note
from palettedb_core import extras
from palettedb_core.api import OnProgress, PaletteDB
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import Failure, IndexReport, Item, Progress
from palettedb_core.results import DuplicateGroup, Hits
from palettedb_datasets import names

PictureColumn = Annotated[str | None, typer.Option(metavar="NAME", help="A data set's column of pictures.")]
IdColumn = Annotated[str | None, typer.Option(metavar="NAME", help="A data set's column of ids.")]
ParquetFile = Annotated[str | None, typer.Option("--parquet", metavar="FILE", help="Write a table there.")]


def _required() -> AbstractContextManager[None]:
    return extras.required("datasets", "Parquet, an archive or a URL")


def are_data_sets(sources: Sequence[str], *columns: str | None) -> bool:
    """Among folders of pictures, as a shell's `*` gives them, an archive is not opened."""
    if sources and all(map(names.is_data_set, sources)):
        return True
    if any(map(names.is_url, sources)):
        raise InvalidArgumentError("a URL goes only with other data sets, not with folders of pictures")
    if any(each is not None for each in columns):
        raise InvalidArgumentError("--picture-column and --id-column go with a data set")
    return False


class DataSet:
    """It is listed at once, so that a wrong path fails before a database is made."""

    def __init__(
        self,
        sources: Sequence[str],
        picture_column: str | None,
        id_column: str | None,
        prefix: str = "",
        fields: Mapping[str, Any] | None = None,
    ) -> None:
        with _required():
            from palettedb_datasets import reading, shards

        self.listing, self.tally = shards.listed(sources), reading.Tally()
        self._reading = reading.Reading(picture_column, id_column, prefix, fields or {})

    def items(self, show: OnProgress, known: Mapping[str, list[int]]) -> Iterator[Item | Failure]:
        """Without the rows whose numbers are `known`, by their shard's stamp."""
        shards = self.listing.shards
        yield from self.listing.passed_over
        for done, shard in enumerate(shards):
            show(Progress("reading files", done, len(shards)))
            yield from self.tally.fresh(self._reading.items(shard, known.get(self._reading.stamp(shard), ())))

    def index(
        self,
        db: PaletteDB,
        show: OnProgress,
        store: Callable[[Iterator[Item | Failure]], IndexReport],
        prune: bool,
    ) -> tuple[IndexReport, list[str]]:
        """The report, and the ids of the rows that are gone."""
        from palettedb_datasets.stored import StoredRows

        stored = StoredRows(db, self.listing)
        missing = stored.missing((report := store(self.items(show, stored.known))).failed)
        if prune:
            db.delete(missing)
        return report, missing

    def note_repeats(self) -> None:
        if count := self.tally.ids.repeats:
            note(
                f"{counted(count, 'row')} had the id of an earlier one, and got a number after it, as in 7#2."
            )


def check_parquet(target: str | None, has_other_output: bool) -> None:
    if target is None:
        return
    if has_other_output:
        raise InvalidArgumentError("give only one of --json, --csv and --parquet")
    with _required():
        from palettedb_datasets.parquet import check_target
    check_target(target)


def write_hits(target: str, answers: Mapping[str, Hits]) -> None:
    from palettedb import arrow_tables

    _write(target, arrow_tables.table(answers))


def write_groups(target: str, groups: Sequence[DuplicateGroup], across: str | None) -> None:
    from palettedb import arrow_tables

    _write(target, arrow_tables.table(groups, across))


def _write(target: str, table: Any) -> None:
    from palettedb_datasets.parquet import write

    write(target, table.schema, [table])
