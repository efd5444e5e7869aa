"""Results as CSV, in which a spreadsheet takes no id or path for a formula, a number or a date."""

import csv
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from palettedb_core.errors import InvalidArgumentError

CsvFile = Annotated[
    Path | None, typer.Option("--csv", metavar="FILE", help="Write CSV there, or to - for stdout.")
]

TEXT_MARK = "'"

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_NOT_LEFT_ALONE = re.compile(
    r"\s*[-+=@\uff0b\uff0d\uff1d\uff20].*|['\t\r\n].*|true|false"
    r"|(?!(0|[1-9]\d{0,10})$)[$€£¥(.]?\d[-+\d.,:/e% )]*([ap]m)?"
    rf"|\d\d?[-/ ]?{_MONTH}[-/, \d]*|{_MONTH}[-/ ]?\d[-/, \d]*",
    re.S | re.IGNORECASE,
)


def check_target(file: Path | None, as_json: bool) -> None:
    """Check --csv before any long work. A forgotten name would make the next argument the file."""
    if file is None:
        return
    if as_json:
        raise InvalidArgumentError("give either --json or --csv")
    if file.is_dir() or (file.is_file() and file.stat().st_size and file.suffix.lower() != ".csv"):
        raise InvalidArgumentError(f"--csv replaces only a .csv file, which {file} is not")
    if not file.parent.is_dir():
        raise InvalidArgumentError(f"no such folder: {file.parent}")


def write_csv(file: Path, headings: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Write rows, with TEXT_MARK before each text that a spreadsheet would change."""
    write_cells(file, headings, ([marked(it) if isinstance(it, str) else it for it in row] for row in rows))


def write_cells(file: Path, headings: Sequence[str], rows: Iterable[Iterable[str | float]]) -> None:
    """Write rows to a file, or to stdout for -, with the byte-order mark by which Excel knows UTF-8."""
    with nullcontext(sys.stdout) if str(file) == "-" else file.open("w", encoding="utf-8", newline="") as out:
        out.write("\ufeff")
        csv.writer(out).writerow(headings)
        csv.writer(out, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)


def marked(text: str) -> str:
    return TEXT_MARK + text if _NOT_LEFT_ALONE.fullmatch(text) else text
