"""Metadata, filters, vectors and colours as messages: `x_to` fills a message, and `x_from` reads one.

They must be valid before they are written. What is read is validated by the database.
"""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from google.protobuf.internal.containers import MessageMap

from palettedb_core import limits
from palettedb_core.api import Colors, Where
from palettedb_core.errors import InvalidArgumentError, LimitError
from palettedb_core.records import GivenMetadata
from palettedb_core.scalars import plain
from palettedb_core.validation import brief, check_text
from palettedb_proto.v1 import palettedb_pb2 as pb

FILTER_BYTES = 4 * 2**20

_METADATA_BYTES = 8 * limits.METADATA_BYTES  # no value takes eight times its JSON in a message
_LIST_OPERATORS = {"in": "one_of", "nin": "none_of"}
_LIST_FIELDS = {field: operator for operator, field in _LIST_OPERATORS.items()}


def text(words: str) -> str:
    """Escape what UTF-8 cannot hold, such as the stray bytes of a file name."""
    return words.encode("utf-8", "backslashreplace").decode()


def _value_to(given: Any, message: pb.Value) -> None:
    value = plain(given)
    if isinstance(value, str):
        message.text = value
    elif isinstance(value, bool):
        message.boolean = value
    elif isinstance(value, int):
        message.integer = value
    elif isinstance(value, float):
        message.number = value
    elif value is None:
        message.absent = True
    else:
        _values_to(value, message.list)


def _values_to(values: Iterable[Any], message: pb.ValueList) -> None:
    message.SetInParent()
    for value in values:
        _value_to(value, message.values.add())


def _value_from(message: pb.Value) -> Any:
    kind = message.WhichOneof("kind")
    if kind == "list":
        return [_value_from(value) for value in message.list.values]
    if kind is None:
        raise InvalidArgumentError("a Value is empty: set its boolean, integer, number, text or list")
    return None if kind == "absent" else getattr(message, kind)


def metadata_to(metadata: GivenMetadata, message: MessageMap[str, pb.Value]) -> None:
    for key, value in metadata.items():
        _value_to(value, message[key])


def metadata_from(message: MessageMap[str, pb.Value]) -> dict[str, Any]:
    return {key: _value_from(message[key]) for key in sorted(message)}


def given_metadata_from(message: MessageMap[str, pb.Value]) -> dict[str, Any]:
    """A caller's metadata. What is far past the limit is refused here: to convert it would take long."""
    if (
        len(message) > limits.METADATA_BYTES
        or sum(it.ByteSize() for it in message.values()) > _METADATA_BYTES
    ):
        raise LimitError(f"metadata is larger than the limit of {limits.METADATA_BYTES} bytes as JSON")
    return metadata_from(message)


def vector_to(vector: Iterable[float], message: pb.Vector) -> None:
    message.SetInParent()
    message.values.extend(vector)


def vector_from(message: pb.Vector) -> list[float]:
    if (length := len(message.values)) > limits.VECTOR_LENGTH:
        raise LimitError(f"a vector has {length:,} numbers, past the limit of {limits.VECTOR_LENGTH:,}")
    return message.values[:]


def vectors_to(vectors: Mapping[str, Any], message: MessageMap[str, pb.Vector]) -> None:
    for name, vector in vectors.items():
        vector_to(vector or (), message[name])


def vectors_from(message: MessageMap[str, pb.Vector]) -> dict[str, list[float] | None]:
    if len(message) > limits.VECTOR_NAMES:
        raise LimitError(f"there are more vectors than the limit of {limits.VECTOR_NAMES}")
    return {name: vector_from(message[name]) or None for name in sorted(message)}


def colors_to(colors: Colors, messages: Any) -> None:
    if not isinstance(colors, Iterable):
        raise InvalidArgumentError("colors must be a list of CSS colours, or a mapping of them to shares")
    if not (
        colors := colors if isinstance(colors, str | Mapping) else list(colors)
    ):  # it would pass for none
        raise InvalidArgumentError("give at least one colour")
    for color in [colors] if isinstance(colors, str) else colors:
        name = check_text(color, "a colour", limits.ID_BYTES)
        share: object = colors[name] if isinstance(colors, Mapping) else None
        if isinstance(share, bool) or not isinstance(share, Real | None):
            raise InvalidArgumentError(f"the share of {brief(name)} must be a number from 0 to 1")
        messages.add(color=name, share=None if share is None else float(share))


def colors_from(messages: Sequence[pb.ColorShare]) -> Colors:
    if not any(part.HasField("share") for part in messages):
        return [part.color for part in messages]
    shares = {part.color: part.share if part.HasField("share") else None for part in messages}
    if len(shares) < len(messages):
        raise InvalidArgumentError("a colour is given twice")
    return shares


def filter_from(message: pb.Filter) -> Where:
    if message.ByteSize() > FILTER_BYTES:
        raise LimitError(f"the filter is larger than the limit of {FILTER_BYTES >> 20} MiB")
    return where_from(message)


def where_to(where: Where, message: pb.Filter) -> None:
    tests = {key: test for key, test in where.items() if key != "$and" or test}
    if not tests:  # it matches everything, which a server wants spelt out: "not any of none"
        message.negated.any_of.SetInParent()
    for key, test in tests.items():
        if key == "$not":
            where_to(test, message.negated)
        elif key in ("$and", "$or"):
            parts = message.all_of if key == "$and" else message.any_of
            parts.SetInParent()
            for part in test:
                where_to(part, parts.filters.add())
        else:
            _condition_to(test if isinstance(test, Mapping) else {"eq": test}, message.fields[key])


def _condition_to(test: Mapping[str, Any], message: pb.Condition) -> None:
    for operator, operand in test.items():
        if operator == "exists":
            message.exists = operand
        elif operator in _LIST_OPERATORS:
            _values_to(operand, getattr(message, _LIST_OPERATORS[operator]))
        else:
            _value_to(operand, getattr(message, operator))


def where_from(message: pb.Filter) -> Where:
    """protobuf.js drops the keys that it does not know, so a filter with nothing in it is a misspelt one."""
    where: dict[str, Any] = {}
    for key in message.fields:
        if key in ("$and", "$or", "$not"):
            raise InvalidArgumentError(f"{key} is not a metadata key: use all_of, any_of or negated")
        where[key] = _condition_from(message.fields[key])
    if message.HasField("all_of"):
        where["$and"] = [where_from(part) for part in message.all_of.filters]
    if message.HasField("any_of"):
        where["$or"] = [where_from(part) for part in message.any_of.filters]
    if message.HasField("negated"):
        where["$not"] = where_from(message.negated)
    if not where or where.get("$and") == []:
        raise InvalidArgumentError(
            'the filter, or a part of it, is empty. Write {fields: {seller: {eq: {text: "s3"}}}} or '
            "{all_of: {filters: [...]}}; to match every picture, send no filter"
        )
    return where


def _condition_from(message: pb.Condition) -> dict[str, Any]:
    test: dict[str, Any] = {}
    for field, operand in message.ListFields():
        if field.name == "exists":
            test["exists"] = operand
        elif field.name in _LIST_FIELDS:
            test[_LIST_FIELDS[field.name]] = [_value_from(value) for value in operand.values]
        else:
            test[field.name] = _value_from(operand)
    return test
