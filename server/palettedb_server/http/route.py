"""A route is a typed function. Its signature says how to read a request, and what OpenAPI says of it."""

import inspect
from collections import defaultdict
from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields
from typing import Annotated, Any, Literal, NewType, TypeVar, get_args, get_origin, get_type_hints
from urllib.parse import parse_qsl

from pydantic import TypeAdapter, ValidationError

from palettedb_core.errors import InvalidArgumentError
from palettedb_core.options import QueryOptions
from palettedb_core.validation import brief

F = TypeVar("F", bound=Callable[..., Any])

Picture = NewType("Picture", bytes)
"""The bytes of a picture's file, as a request's body."""
Jpeg = NewType("Jpeg", bytes)
"""An answer that is a picture."""

COLLECTION = "collection"
ROUTES: list["Route"] = []


class Parameter:
    """One name in the query string. A string is given as it is, and anything else as JSON."""

    def __init__(self, name: str, hint: Any, default: Any = MISSING) -> None:
        self.name, self.default = name, default
        self.adapter: TypeAdapter[Any] = TypeAdapter(hint)
        self.repeats = hint == tuple[str, ...]
        self.takes_text = _takes_text(hint)

    def read(self, given: list[str]) -> Any:
        if self.repeats:
            return tuple(given)
        if len(given) > 1:
            raise InvalidArgumentError(f"{self.name} is given more than once")
        readers = [self.adapter.validate_python] if self.takes_text else []
        mistakes: list[Any] = []
        for reader in (*readers, self.adapter.validate_json):
            try:
                return reader(given[0], strict=True)
            except ValidationError as error:
                mistakes.append(error.errors()[-1]["msg"])
        raise InvalidArgumentError(f"{self.name} cannot be {brief(given[0])}: {mistakes[0]}")


def _takes_text(hint: Any) -> bool:
    if hint is str or get_origin(hint) is Literal:
        return True
    return get_origin(hint) in _CHOICES and any(map(_takes_text, get_args(hint)))


_CHOICES = (Annotated, get_origin(int | None), get_origin(Literal[0] | None))


@dataclass(frozen=True, slots=True)
class Route:
    """`function` takes the visit, and then by name any of these.

    `picture` or `body` is the request's body, as a file or as JSON. `options` gathers the fields of
    QueryOptions. `progress` makes the answer a stream of events. Any other name is a Parameter.
    """

    method: str
    path: str
    name: str  # in the log and the metrics
    reads: bool
    function: Callable[..., Any]
    hints: dict[str, Any]
    parameters: dict[str, Parameter]

    @property
    def streams(self) -> bool:
        return "progress" in self.hints

    def arguments(self, query: dict[str, list[str]], body: bytes) -> dict[str, Any]:
        """Nothing is passed over: a misspelt or misplaced filter must not match everything."""
        if unknown := query.keys() - {COLLECTION, *self.parameters}:
            known = ", ".join([*self.parameters, COLLECTION])
            raise InvalidArgumentError(f"unknown parameter {brief(min(unknown))}; {self.path} takes {known}")
        arguments = {}
        for name, parameter in self.parameters.items():
            if name in query:
                arguments[name] = parameter.read(query[name])
            elif parameter.default is MISSING:
                raise InvalidArgumentError(f"{self.path} needs the parameter {name}")
        if "options" in self.hints:
            names = [field.name for field in fields(QueryOptions) if field.name in arguments]
            arguments["options"] = QueryOptions(**{name: arguments.pop(name) for name in names})
        if "picture" in self.hints:
            arguments["picture"] = body
        elif "body" in self.hints:
            arguments["body"] = _json_body(body)
        elif body:
            raise InvalidArgumentError(f"{self.path} takes no body; its parameters go in the address")
        return arguments


_OBJECT = TypeAdapter(dict[str, Any])


def _json_body(body: bytes) -> dict[str, Any]:
    try:
        return _OBJECT.validate_json(body.removeprefix("\ufeff".encode()))
    except ValidationError as error:
        raise InvalidArgumentError(f"the body must be a JSON object: {error.errors()[0]['msg']}") from None


def split_query(query: bytes) -> dict[str, list[str]]:
    values = defaultdict(list)
    try:
        for name, value in parse_qsl(query.decode(), keep_blank_values=True, errors="strict"):
            values[name].append(value)
    except UnicodeDecodeError:
        raise InvalidArgumentError("the address is not valid UTF-8") from None
    if len(values.get(COLLECTION, ())) > 1:
        raise InvalidArgumentError(f"{COLLECTION} is given more than once")
    return dict(values)


def route(method: str, path: str, name: str, *, reads: bool = False) -> Callable[[F], F]:
    """Unless it says that it only `reads`, a route needs a read-write token."""

    def register(function: F) -> F:
        hints, parameters = get_type_hints(function, include_extras=True), []
        for each in list(inspect.signature(function).parameters.values())[1:]:
            if each.name == "options":
                kinds = get_type_hints(QueryOptions)
                parameters += [Parameter(it.name, kinds[it.name], it.default) for it in fields(QueryOptions)]
            elif each.name not in ("picture", "body", "progress"):
                default = MISSING if each.default is each.empty else each.default
                parameters.append(Parameter(each.name, hints[each.name], default))
        ROUTES.append(Route(method, path, name, reads, function, hints, {it.name: it for it in parameters}))
        return function

    return register
