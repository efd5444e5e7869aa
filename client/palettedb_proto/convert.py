"""Between Python's values and the fields of messages, by their names and type hints.

So a new field needs a line in its dataclass and one in the .proto file, and none here. A mapping travels
as a map or, where its order matters, as a repeated message of two fields: the key and the value.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import is_dataclass
from functools import cache, partial
from operator import attrgetter
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from palettedb_core.api import Colors
from palettedb_core.arguments import is_optional
from palettedb_core.records import GivenMetadata, Vectors
from palettedb_core.results import Hit, Hits
from palettedb_proto import values
from palettedb_proto.v1 import palettedb_pb2 as pb

T = TypeVar("T")
M = TypeVar("M", bound=Message)

# protobuf refuses some of numpy's scalars, and text that UTF-8 cannot hold.
_SCALARS: dict[int, Callable[[Any], Any]] = {
    FieldDescriptor.TYPE_BOOL: bool,
    FieldDescriptor.TYPE_DOUBLE: float,
    FieldDescriptor.TYPE_BYTES: bytes,
    FieldDescriptor.TYPE_STRING: values.text,
}
# An Iterable of messages is read lazily, so that one past its limit is refused before it is all converted.
_CONTAINERS: dict[Any, Callable[[Any], Any]] = {tuple: tuple, Iterable: iter}


class Codec(NamedTuple):
    """How one field travels: `write(message, value)` sets it, and `read(message)` gives the value back."""

    write: Callable[[Any, Any], object]
    read: Callable[[Any], Any]


def fill(message: M, record: object) -> M:
    """Copy a dataclass or a named tuple into a message."""
    message.SetInParent()
    kind: type = type(record)
    for name, (write, _) in _codecs(kind, message.DESCRIPTOR):
        if (value := getattr(record, name)) is not None:
            write(message, value)
    return message


def fill_all(messages: Any, records: Iterable[object]) -> None:
    """Append to a repeated field."""
    for record in records:
        fill(messages.add(), record)


def read(kind: type[T], message: Message) -> T:
    """A dataclass or a named tuple from a message."""
    codecs = _codecs(kind, message.DESCRIPTOR)  # type: ignore[arg-type]
    return kind(*[codec.read(message) for _, codec in codecs])


@cache
def _codecs(kind: Any, descriptor: Any) -> list[tuple[str, Codec]]:
    """It fails if the message lacks one of the fields. An `optional` one that is absent has its default."""
    codecs = []
    for name, hint in get_type_hints(kind).items():
        codec = codec_of(hint, field := descriptor.fields_by_name[name])
        if field.has_presence and hint in (bool, int):
            codec = _or_else(kind.__dataclass_fields__[name].default, codec, name)
        codecs.append((name, codec))
    return codecs


def codec_of(hint: Any, field: Any) -> Codec:
    """The codec for values of a type hint in a field. None is never written, but stands for an absent one."""
    origin, parts, kind, name = get_origin(hint), get_args(hint), field.message_type, field.name
    if origin is Annotated:
        return codec_of(parts[0], field)
    if hint in (Colors, Colors | None):
        return _in_place(
            name, lambda messages, colors: values.colors_to(colors, messages), values.colors_from
        )
    if is_optional(hint):
        codec = codec_of(parts[0], field)
        return _or_else(None, codec, name) if field.has_presence else codec
    if kind is None:
        plain = _SCALARS.get(field.type, int)
        if field.is_repeated:
            container = tuple if origin is tuple else list
            return _in_place(name, lambda repeated, each: repeated.extend(map(plain, each)), container)
        return Codec(lambda message, value: setattr(message, name, plain(value)), attrgetter(name))
    if origin in (Mapping, dict) and not kind.GetOptions().map_entry and field.is_repeated:
        return _entries(name, parts[1], *kind.fields)
    return _in_place(name, *_message_codec(hint, kind))


def _message_codec(hint: Any, kind: Any) -> tuple[Callable[[Any, Any], object], Callable[[Any], Any]]:
    """How to write and read the content of a field that holds messages."""
    origin, parts = get_origin(hint), get_args(hint)
    if kind is pb.Filter.DESCRIPTOR:
        return lambda message, where: values.where_to(where, message), values.filter_from
    if kind is pb.FeatureList.DESCRIPTOR:
        return lambda message, names: message.CopyFrom(pb.FeatureList(names=names)), lambda it: [*it.names]
    if kind is pb.Vector.DESCRIPTOR:
        return lambda message, vector: values.vector_to(vector, message), values.vector_from
    if hint == Vectors:
        return lambda map, vectors: values.vectors_to(vectors, map), values.vectors_from
    if kind.GetOptions().map_entry and kind.fields_by_name["value"].message_type:
        read_map = values.given_metadata_from if hint == GivenMetadata else values.metadata_from
        return lambda map, metadata: values.metadata_to(metadata, map), read_map
    if kind.GetOptions().map_entry:
        return lambda map, mapping: map.update(mapping), lambda map: dict(sorted(map.items()))
    if kind in (pb.Image.DESCRIPTOR, pb.LabelList.DESCRIPTOR):  # each end has its own code for pictures
        return lambda message, given: message.CopyFrom(given), lambda message: message
    if is_dataclass(hint) or hasattr(hint, "_fields"):
        return fill, partial(read, hint)
    container, element = (Hits, Hit) if hint is Hits else (_CONTAINERS.get(origin, list), parts[0])
    return fill_all, lambda messages: container(read(element, message) for message in messages)


def _or_else(default: object, codec: Codec, name: str) -> Codec:
    return Codec(codec.write, lambda message: codec.read(message) if message.HasField(name) else default)


def _in_place(name: str, write: Callable[[Any, Any], object], read: Callable[[Any], Any]) -> Codec:
    """For a field that is changed in place, and not assigned."""
    return Codec(
        lambda message, value: write(getattr(message, name), value),
        lambda message: read(getattr(message, name)),
    )


def _entries(name: str, hint: Any, key_field: Any, value_field: Any) -> Codec:
    key, codec = key_field.name, codec_of(hint, value_field)

    def write(entries: Any, mapping: Mapping[str, Any]) -> None:
        for each, value in mapping.items():
            codec.write(entries.add(**{key: values.text(each)}), value)

    return _in_place(name, write, lambda entries: {getattr(each, key): codec.read(each) for each in entries})
