"""Reads a CSV file as spreadsheets save it. Every cell stays text."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from palettedb_core import limits
from palettedb_core.errors import InvalidArgumentError, LimitError
from palettedb_core.validation import brief

_HEADER_WITHIN = 20  # lines, so that a title may stand above it


class Table:
    """Its header is the first row with the `required` columns, which are known in any case."""

    def __init__(self, path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> None:
        self._required = required
        self._path, self._lines = path, io.StringIO(_text(path)).readlines()
        self._start, self.delimiter, names = self._header()
        known = (*required, *optional)
        self.columns = [name.lower() if name.lower() in known else name for name in names]
        self.refuse_repeats(known)

    def refuse_repeats(self, columns: Sequence[str]) -> None:
        if twice := [name for name in columns if name and self.columns.count(name) > 1]:
            raise InvalidArgumentError(f"{self._path}, line {self._start}: two columns are named {twice[0]}")

    def _header(self) -> tuple[int, str, list[str]]:
        for number, line in enumerate(self._lines[:_HEADER_WITHIN], 1):
            for delimiter in ",;\t|":
                cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
                names = [cell.strip() for cell in cells]
                if {name.lower() for name in names}.issuperset(self._required):
                    return number, delimiter, names
        wanted = " and ".join(self._required)
        raise InvalidArgumentError(f"{self._path} has no header row with the columns {wanted}")

    def rows(self) -> Iterator[tuple[str, dict[str, str]]]:
        """Where each row is, and its cells by column, without empty rows and repeats of the header."""
        lines, header = self._lines[self._start :], [name.lower() for name in self.columns]
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                cells = [cell.strip() for cell in cells]
                if not any(cells) or [cell.lower() for cell in cells] == header:
                    continue
                place = f"{self._path}, line {self._start + reader.line_num}"
                if any(cells[len(header) :]):
                    raise InvalidArgumentError(
                        f"{place}: more cells than the header has. "
                        f"Quote a cell that contains {self.delimiter!r}"
                    )
                row = dict.fromkeys(self.columns, "") | dict(zip(self.columns, cells, strict=False))
                if empty := [name for name in self._required if not row[name]]:
                    raise InvalidArgumentError(
                        f"{place}: the {empty[0]} cell is empty in the row {brief(cells)}"
                    )
                yield place, row
        except csv.Error as error:
            raise InvalidArgumentError(
                f"{self._path}, line {self._start + reader.line_num}: {error}"
            ) from None


def _text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise InvalidArgumentError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InvalidArgumentError(f'{path} is not UTF-8 text: save it as "CSV UTF-8"') from None
    if len(text) > limits.FILE_BYTES:
        raise LimitError(f"{path} is larger than the limit of {limits.FILE_BYTES >> 20} MiB")
    return text
