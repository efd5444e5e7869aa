"""Labels for `tune` and `evaluate`, from groups of ids, from sub-folders, or from a CSV file."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from os.path import isfile
from pathlib import Path
from unicodedata import normalize

from palettedb_core import limits
from palettedb_core.errors import InvalidArgumentError, LimitError
from palettedb_core.tuning import Label
from palettedb_core.validation import brief

_COLUMNS = ("query", "relevant", "group")
_HEADER_WITHIN = 20  # lines, so that a title may stand above it


def from_groups(groups: Iterable[Iterable[str]] | Mapping[str, Iterable[str]]) -> list[Label]:
    """Each stored id of a group is a query for the others. A mapping's keys name the groups.

    Past the limit on labels, evenly spaced ids are the queries; all of them stay relevant.
    """
    named = groups.items() if isinstance(groups, Mapping) else (("", group) for group in groups)
    queries = []
    for name, group in named:
        if isinstance(group, str):
            raise InvalidArgumentError(f"a group is a list of ids, not the single id {group!r}")
        # One tuple serves the whole group, since a query is left out of its own results anyway.
        members = tuple(dict.fromkeys(group))
        queries += [(member, members, name) for member in members if len(members) > 1]
    if not queries:
        raise InvalidArgumentError("no group or sub-folder has two pictures, so there is nothing to find")
    step = -(-len(queries) // limits.LABELS)
    return [Label(members, like=member, group=name) for member, members, name in queries[::step]]


def from_folders(ids: Iterable[str]) -> list[Label]:
    """Stored ids that share a sub-folder are relevant to one another. Ids in no folder are distractors."""
    folders = defaultdict(list)
    for id in ids:
        if folder := id.rpartition("/")[0]:
            folders[folder].append(id)
    return from_groups({folder: sorted(folders[folder]) for folder in sorted(folders)})


def from_csv(path: str | PathLike[str]) -> list[Label]:
    """Read the columns `query`, `relevant` and optionally `group`, with one relevant id a row.

    A query is a picture's path, relative to the CSV file, or a stored id where there is no such file.
    Its group need be given on one of its rows only, and groups that differ in case alone are one.
    """
    path = Path(path)
    wanted: dict[str, dict[str, None]] = defaultdict(dict)
    groups: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for place, query, relevant, typed in _rows(_text(path), path):
        wanted[query][relevant] = None
        if len(wanted) > limits.LABELS:
            raise LimitError(f"{path} has more than {limits.LABELS:,} queries")
        group = spellings.setdefault(normalize("NFKC", typed).casefold(), typed)
        if group and groups.setdefault(query, group) != group:
            raise InvalidArgumentError(
                f"{place}: the query {brief(query)} is in the group {brief(group)} here, "
                f"but in {brief(groups[query])} above. Give a query one group"
            )
    if not wanted:
        raise InvalidArgumentError(f"{path} has a header but no labels")

    labels = []
    for query, ids in wanted.items():
        image, like = (path.parent / query, None) if isfile(path.parent / query) else (None, query)
        labels.append(Label(tuple(ids), image, like, groups.get(query, "")))
    return labels


def _text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise InvalidArgumentError(f"cannot read the labels in {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InvalidArgumentError(f'{path} is not UTF-8 text: save it as "CSV UTF-8"') from None
    if len(text) > limits.FILE_BYTES:
        raise LimitError(f"{path} is larger than the limit of {limits.FILE_BYTES >> 20} MiB")
    return text


def _rows(text: str, path: Path) -> Iterator[tuple[str, str, str, str]]:
    """Where each row is, and its query, relevant id and group."""
    lines = io.StringIO(text).readlines()
    start, delimiter, header = _header(lines, path)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if not any(cells) or [cell.lower() for cell in cells] == header:
                continue
            place = f"{path}, line {start + reader.line_num}"
            if any(cells[len(header) :]):
                raise InvalidArgumentError(
                    f"{place}: more cells than the header has. Give one relevant id a row, "
                    f"and quote a cell that contains {delimiter!r}"
                )
            row = dict(zip(header, cells, strict=False))
            query, relevant, group = (row.get(name, "") for name in _COLUMNS)
            if not query or not relevant:
                empty = "relevant" if query else "query"
                raise InvalidArgumentError(f"{place}: the {empty} cell is empty in the row {brief(cells)}")
            yield place, query, relevant, group
    except csv.Error as error:
        raise InvalidArgumentError(f"{path}, line {start + reader.line_num}: {error}") from None


def _header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """The number of the line that names the columns, its delimiter, and the names in lower case."""
    for number, line in enumerate(lines[:_HEADER_WITHIN], 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            names = [cell.strip().lower() for cell in cells]
            if "query" in names and "relevant" in names:
                if twice := [name for name in _COLUMNS if names.count(name) > 1]:
                    raise InvalidArgumentError(f"{path}, line {number}: two columns are named {twice[0]}")
                return number, delimiter, names
    raise InvalidArgumentError(f"{path} has no header row with the columns query and relevant")
