"""Between palettedb's dataclasses and its messages, by the names of their fields.

So a new field needs a line in its dataclass and one in the .proto file, and none here. A mapping travels
as a map or, where its order matters, as a repeated message of two fields: the key and the value.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import is_dataclass
from functools import cache, partial
from types import NoneType, UnionType
from typing import Any, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints

from google.protobuf.message import Message

from palettedb_core.options import OPTION_NAMES, QueryOptions
from palettedb_core.records import Metadata
from palettedb_core.results import Hit, Hits
from palettedb_proto import values

T = TypeVar("T")
M = TypeVar("M", bound=Message)

_Write: TypeAlias = Callable[[Any, str, Any], object]  # a message, a field's name, and its value
_Read: TypeAlias = Callable[[Any, str], Any]


def fill(message: M, record: object) -> M:
    """Copy a dataclass or a named tuple into a message."""
    message.SetInParent()
    kind: type = type(record)
    for name, write, _ in _plan(kind, message.DESCRIPTOR):
        if (value := getattr(record, name)) is not None:
            write(message, name, value)
    return message


def fill_all(messages: Any, records: Iterable[object]) -> None:
    """Append to a repeated field."""
    for record in records:
        fill(messages.add(), record)


def read(kind: type[T], message: Message) -> T:
    plan = _plan(kind, message.DESCRIPTOR)  # type: ignore[arg-type]
    return kind(*[read_field(message, name) for name, _, read_field in plan])


def read_all(kind: type[T], messages: Iterable[Message]) -> tuple[T, ...]:
    return tuple([read(kind, message) for message in messages])


def hits_from(messages: Iterable[Message]) -> Hits:
    return Hits(read_all(Hit, messages))


def options_to(options: QueryOptions, request: M) -> M:
    for name, value in options.keywords().items():
        if name == "where":
            values.set_filter(request, name, value)
        elif value is not None:
            setattr(request, name, value)
    return request


def given(request: Message, names: Sequence[str] = OPTION_NAMES) -> dict[str, Any]:
    """Those of these fields that a request sets, as keyword arguments. The database has the defaults."""
    return {
        field.name: values.filter_from(value) if field.message_type else value
        for field, value in request.ListFields()
        if field.name in names
    }


@cache
def _plan(kind: type, descriptor: Any) -> list[tuple[str, _Write, _Read]]:
    """Worked out once for a class. It fails if the message lacks one of the fields."""
    hints = get_type_hints(kind).items()
    return [(name, *_codec(hint, descriptor.fields_by_name[name])) for name, hint in hints]


def _codec(hint: Any, field: Any) -> tuple[_Write, _Read]:
    origin, parts = get_origin(hint), get_args(hint)
    if hint == Metadata:
        return _inside(lambda map, metadata: values.metadata_to(metadata, map), values.metadata_from)
    if origin in (Union, UnionType) and NoneType in parts:
        write, read_set = _codec(parts[0], field)
        return write, lambda message, name: read_set(message, name) if message.HasField(name) else None
    if origin is Mapping and field.message_type.GetOptions().map_entry:
        return _inside(lambda map, mapping: map.update(mapping), lambda map: dict(sorted(map.items())))
    if origin is Mapping:
        return _entries(parts[1], *field.message_type.fields)
    if origin is tuple and field.message_type:
        return _inside(fill_all, partial(read_all, parts[0]))
    if origin is tuple:
        plain = _plain(parts[0])
        return _inside(lambda repeated, each: repeated.extend(map(plain, each)), tuple)
    if is_dataclass(hint) or hasattr(hint, "_fields"):
        return _inside(fill, partial(read, hint))
    plain = _plain(hint)
    return lambda message, name, value: setattr(message, name, plain(value)), getattr


def _inside(write: Callable[[Any, Any], object], read: Callable[[Any], Any]) -> tuple[_Write, _Read]:
    """For a field that is changed in place, and not assigned."""
    return (
        lambda message, name, value: write(getattr(message, name), value),
        lambda message, name: read(getattr(message, name)),
    )


def _entries(hint: Any, key_field: Any, value_field: Any) -> tuple[_Write, _Read]:
    write_value, read_value = _codec(hint, value_field)
    key, value = key_field.name, value_field.name

    def write(entries: Any, mapping: Mapping[str, Any]) -> None:
        for name, each in mapping.items():
            write_value(entries.add(**{key: values.text(name)}), value, each)

    return _inside(write, lambda entries: {getattr(each, key): read_value(each, value) for each in entries})


def _plain(hint: Any) -> Callable[[Any], Any]:
    """protobuf refuses some of numpy's scalars, and text that UTF-8 cannot hold."""
    plain: Callable[[Any], Any] = hint if hint in (bool, int, float, bytes) else values.text
    return plain
