"""Writes records as a catalogue, each column in the plainest form that reads back unchanged."""

import json
from collections.abc import Sequence
from pathlib import Path

from palettedb_cli.catalogue.columns import refuse_rounded_codes, typed_columns
from palettedb_cli.catalogue.literals import JSON_ID, is_plain_heading, json_heading, marked_column
from palettedb_cli.csv_output import TEXT_MARK, marked, write_cells
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import Metadata, Scalar, Value


def write_catalogue(
    file: Path, ids: Sequence[str], hashes: Sequence[str | None] | None, metadata: Sequence[Metadata]
) -> None:
    """A row for each id. Without `hashes` there is no pdq column."""
    columns: dict[str, Sequence[Scalar]] = {}
    if all(map(_survives, ids)):
        columns["id"] = list(map(marked, ids))
    else:
        columns[JSON_ID] = list(map(_as_json, ids))
    if hashes is not None:
        columns["pdq"] = [marked(pdq or "") for pdq in hashes]
    for field in sorted({field for fields in metadata for field in fields}):
        values = [fields.get(field) for fields in metadata]
        if is_plain_heading(field) and (cells := _plain_cells(field, values)):
            columns[field] = cells
        else:
            columns[json_heading(field)] = list(map(_as_json, values))
    write_cells(file, list(columns), zip(*columns.values(), strict=True))


def _plain_cells(field: str, values: Sequence[Value | None]) -> list[Scalar] | None:
    """A column's cells, or None if only JSON keeps its values."""
    scalars = [value for value in values if isinstance(value, str | int | float)]
    texts = {value for value in scalars if isinstance(value, str)}
    if len(scalars) + values.count(None) < len(values) or not all(map(_survives, texts)):
        return None
    if not texts:
        is_kept = _reads_back(field, {str(value): value for value in scalars})
        return [value if isinstance(value, int | float) else "" for value in values] if is_kept else None
    if not all(isinstance(value, str) for value in scalars):
        return None
    cells = {text: marked(text) or TEXT_MARK for text in texts}
    if not (marked_column(cells.values()) or _reads_back(field, cells)):
        cells = {text: TEXT_MARK + text for text in texts}
    return [cells[value] if isinstance(value, str) else "" for value in values]


def _reads_back(field: str, meant: dict[str, Scalar] | dict[str, str]) -> bool:
    """Whether the reader infers these values, with their types, from these cells."""
    places = dict.fromkeys(meant, "")
    try:
        refuse_rounded_codes(field, places)
        read = typed_columns({field: places}, ",")[field].values
    except InvalidArgumentError:
        return False
    return all(repr(read.get(cell)) == repr(value) for cell, value in meant.items())


def _survives(text: str) -> bool:
    """Whether a text is the same after a reader has trimmed it and unified its line ends."""
    return text == text.strip() and "\r" not in text and "\0" not in text


def _as_json(value: Value | None) -> str:
    return "" if value is None else json.dumps(value, ensure_ascii=False)
