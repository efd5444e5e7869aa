"""Labels for `tune` and `evaluate`, from groups of ids, from sub-folders, or from a CSV file."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from os import PathLike
from os.path import isfile
from pathlib import Path
from unicodedata import normalize

from palettedb_core import limits
from palettedb_core.errors import InvalidArgumentError, LimitError
from palettedb_core.tables import Table
from palettedb_core.tuning import Label
from palettedb_core.validation import brief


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
    for place, row in Table(path, ("query", "relevant"), ("group",)).rows():
        query, relevant, typed = row["query"], row["relevant"], row.get("group", "")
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
