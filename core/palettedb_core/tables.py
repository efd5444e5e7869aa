"""Reads a CSV file as spreadsheets save it. Every cell stays text."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from palettedb_core import limits
from palettedb_core.errors import InvalidArgumentError, LimitError
from palettedb_core.validation import brief

_HEADER_WITHIN = 20  # lines, so that a title may stand above it


class Table:
    """A CSV file, whose header is the first row with the `required` columns or the one `or_else`.

    `headings` are as written, and `columns` are the same with the known names in lower case.
    """

    def __init__(
        self,
        path: Path,
        required: Sequence[str],
        optional: Sequence[str] = (),
        or_else: str | None = None,
        most_bytes: int | None = None,
    ) -> None:
        self.path, self._required, self._or_else = path, required, or_else
        self._lines = _lines(path, most_bytes or limits.FILE_BYTES)
        self._start, self.delimiter, self.headings = self._header()
        known = (*required, *optional, *([or_else] if or_else else []))
        self.columns = [name.lower() if name.lower() in known else name for name in self.headings]
        self.refuse_repeats(known)

    def refuse_repeats(self, columns: Sequence[str]) -> None:
        if twice := [name for name in columns if name and self.columns.count(name) > 1]:
            raise InvalidArgumentError(f"{self.path}, line {self._start}: two columns are named {twice[0]}")

    def _header(self) -> tuple[int, str, list[str]]:
        for number, line in enumerate(self._lines[:_HEADER_WITHIN], 1):
            for delimiter in ",;\t|":
                cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
                names = [cell.strip() for cell in cells]
                lowered = {name.lower() for name in names}
                if lowered.issuperset(self._required) or self._or_else in lowered:
                    return number, delimiter, names
        wanted = " and ".join(self._required) + (f", or {self._or_else}" if self._or_else else "")
        raise InvalidArgumentError(f"{self.path} has no header row with the columns {wanted}")

    def rows(self, filled: Sequence[str] | None = None) -> Iterator[tuple[str, dict[str, str]]]:
        """Where each row is, and its cells by column, without empty rows and repeats of the header.

        The `filled` columns, by default the required ones, may have no empty cell.
        """
        filled = self._required if filled is None else filled
        lines, header = self._lines[self._start :], [name.lower() for name in self.columns]
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                cells = [cell.strip() for cell in cells]
                if not any(cells) or [cell.lower() for cell in cells] == header:
                    continue
                place = f"{self.path}, line {self._start + reader.line_num}"
                if any(cells[len(header) :]):
                    raise InvalidArgumentError(
                        f"{place}: more cells than the header has. "
                        f"Quote a cell that contains {self.delimiter!r}"
                    )
                row = dict.fromkeys(self.columns, "") | dict(zip(self.columns, cells, strict=False))
                if empty := [name for name in filled if not row[name]]:
                    raise InvalidArgumentError(
                        f"{place}: the {empty[0]} cell is empty in the row {brief(cells)}"
                    )
                yield place, row
        except csv.Error as error:
            raise InvalidArgumentError(
                f"{self.path}, line {self._start + reader.line_num}: {error}"
            ) from None


def _lines(path: Path, most_bytes: int) -> list[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(most_bytes + 1)
    except OSError as error:
        raise InvalidArgumentError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InvalidArgumentError(f'{path} is not UTF-8 text: save it as "CSV UTF-8"') from None
    if len(text) > most_bytes:
        raise LimitError(f"{path} is larger than the limit of {most_bytes >> 20} MiB")
    return re.findall(".*\n|.+", text)
