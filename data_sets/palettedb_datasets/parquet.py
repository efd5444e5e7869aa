"""Reads a Parquet file a few rows at a time, and writes a table of results."""

import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem

from palettedb_core import limits
from palettedb_core.errors import InvalidArgumentError, LimitError, PictureError
from palettedb_core.inputs import without_wrapping
from palettedb_core.records import Failure
from palettedb_core.rows import Columns, rows_in
from palettedb_datasets import names
from palettedb_datasets.rows import Row, Wanted, failure_at
from palettedb_datasets.shards import Shard, cause_of, located

_RESULTS = b"palettedb.results"  # a key of the schema's metadata
_BATCH_ROWS, _BATCH_BYTES, _BUFFER_BYTES = 64, 16 * 2**20, 2**20
_GROUP_ROWS = 2**17


def rows_of(shard: Shard, file: IO[bytes], wanted: Wanted) -> Iterator[Row | Failure]:
    """A damaged row group is one failure. Results that were written among the shards have no rows."""
    table = pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True)
    if _RESULTS in ((schema := table.schema_arrow).metadata or {}):
        return
    pictures = [each.name for each in schema if _holds_pictures(each.type)]
    columns = Columns.among(schema.names, pictures, wanted.picture, wanted.id)
    if columns.picture not in pictures:
        raise InvalidArgumentError(f"the column {columns.picture!r} has no bytes, and paths are never opened")
    ids = [columns.id] if columns.id else []
    read = list(
        dict.fromkeys([columns.picture, *ids, *(each.name for each in schema if _is_plain(each.type))])
    )
    end = 0
    for group in range(table.num_row_groups):
        stated = table.metadata.row_group(group)
        number, end = end, end + stated.num_rows
        is_known = all(each in wanted.known for each in range(number, end))
        size = max(1, min(_BATCH_ROWS, _BATCH_BYTES * stated.num_rows // (stated.total_byte_size + 1)))
        try:
            if stated.total_byte_size > (stated.num_rows + 1) * limits.FILE_BYTES:
                raise LimitError(f"a row unpacks to more than the limit of {limits.FILE_BYTES >> 20} MiB")
            for batch in table.iter_batches(size, [group], ids if is_known else read, use_threads=False):
                for values in rows_in(batch) if batch.num_columns else [{}] * batch.num_rows:
                    yield _row(shard, number, values, columns, number in wanted.known)
                    number += 1
        except (pa.ArrowException, OSError, LimitError) as error:
            yield failure_at(f"{shard.name}, rows {number} to {end - 1}", error)


def _row(
    shard: Shard, number: int, values: Mapping[str, Any], columns: Columns, is_known: bool
) -> Row | Failure:
    place = f"{shard.name}, row {number}"
    try:
        id = columns.id_in(values, f"{shard.name}:{number}")
        if is_known:
            return Row(number, id, place, None, {})
        # A set from elsewhere must not make this machine read a file of its choice.
        if not isinstance(picture := without_wrapping(values[columns.picture]), bytes):
            what = "no picture" if picture is None else "only a path, which is never opened"
            raise PictureError(f"it has {what}", "not_a_picture")
        return Row(number, id, place, picture, {**names.fields_of(shard.name), **columns.metadata_in(values)})
    except InvalidArgumentError as error:
        return failure_at(place, error)


def _holds_pictures(kind: Any) -> bool:
    if pa.types.is_struct(kind):
        return {"bytes"} <= {each.name for each in kind} <= {"bytes", "path"}
    if pa.types.is_dictionary(kind):
        return _holds_pictures(kind.value_type)
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind))


def _is_plain(kind: Any) -> bool:
    """Whether it may be metadata. Other columns are not even read."""
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        element = kind.value_type
        return _is_plain(element) and not (pa.types.is_floating(element) or pa.types.is_nested(element))
    return not (pa.types.is_nested(kind) or _holds_pictures(kind))


def check_target(target: str) -> None:
    """Before any long work. A slip of the hand must not replace a shard."""
    try:
        files, path = located(target)
        if files.exists(path) and (files.isdir(path) or (files.size(path) and not _is_result(files, path))):
            raise InvalidArgumentError("only results that palettedb wrote are replaced")
        if isinstance(files, LocalFileSystem) and not os.access(os.path.dirname(path), os.W_OK):
            raise InvalidArgumentError("its folder is missing, or cannot be written to")
    except Exception as error:
        raise _unwritten(target, error) from None


def _is_result(files: Any, path: str) -> bool:
    with suppress(pa.ArrowException), files.open(path, "rb") as file:
        return _RESULTS in (pq.read_schema(file).metadata or {})
    return False


def write(target: str, schema: Any, tables: Iterable[Any]) -> None:
    """It appears whole or not at all."""
    files, path = located(target)
    folder, _, name = path.rpartition("/")
    partial = f"{folder}/.{name}.{secrets.token_hex(4)}"
    try:
        with (
            files.open(partial, "wb") as file,
            pq.ParquetWriter(file, schema.with_metadata({_RESULTS: b""})) as out,
        ):
            for table in tables:
                out.write_table(table, _GROUP_ROWS)
        files.mv(partial, path)
    except BaseException as error:
        with suppress(Exception):
            files.rm_file(partial)
        if isinstance(error, OSError):
            raise _unwritten(target, error) from None
        raise


def _unwritten(target: str, error: Exception) -> InvalidArgumentError:
    return InvalidArgumentError(f"cannot write {names.without_secrets(target)}: {cause_of(error)}")
