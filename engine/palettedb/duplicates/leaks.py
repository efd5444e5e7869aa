"""The groups whose members differ in a field, as a copy does that is in two splits of a data set."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import Metadata, Value
from palettedb_core.results import DuplicateGroup, Member
from palettedb_core.validation import brief


def leaks(
    groups: Iterable[DuplicateGroup], field: str, metadata_of: Callable[[str], Metadata]
) -> Iterator[DuplicateGroup]:
    """Each member has the field as its metadata. One that lacks it differs from one that has it."""

    def told(member: Member) -> Member:
        metadata = metadata_of(member.id)
        return replace(member, metadata={field: metadata[field]} if field in metadata else {})

    for group in groups:
        members, staying = (tuple(map(told, each)) for each in (group.members, group.staying))
        if len({value_text(each.metadata.get(field)) for each in (*members, *staying)}) > 1:
            yield replace(group, members=members, staying=staying)


def value_text(value: Value | None) -> str | None:
    """Equal for what files of two formats make of one value: 1, 1.0 and "1", or a list in another order."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | int | float):
        return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
    return json.dumps(sorted({str(value_text(each)) for each in value}), ensure_ascii=False)


def no_such_field(field: str) -> InvalidArgumentError:
    """A misspelt name must not pass for a set without leaks."""
    return InvalidArgumentError(f"no picture has the field {brief(field)}, so none can differ in it")


def one_value(field: str, value: object) -> str:
    return f"Every picture has {brief(value)} as its {brief(field)}, so there can be no leak."
