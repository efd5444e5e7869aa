"""A route is a typed function. Its signature says how to read a request, and what OpenAPI says of it."""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields
from typing import Annotated, Any, Literal, NewType, TypeVar, get_args, get_origin, get_type_hints
from urllib.parse import parse_qsl

from pydantic import TypeAdapter, ValidationError

from palettedb_core import strict_json
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.options import QueryOptions
from palettedb_core.validation import brief
from palettedb_server.http import forms

F = TypeVar("F", bound=Callable[..., Any])

Picture = NewType("Picture", bytes)
"""The bytes of a picture's file, as a request's body."""
Jpeg = NewType("Jpeg", bytes)
"""An answer that is a picture."""

Strings = Annotated[tuple[str, ...], "or a JSON list"]
"""A parameter that is given once for each string, or as a JSON list of them."""

COLLECTION = "collection"
ROUTES: list["Route"] = []


class Parameter:
    """One name in the query string. A string is given as it is, and anything else as JSON."""

    def __init__(self, name: str, hint: Any, default: Any = MISSING) -> None:
        self.name, self.default = name, default
        self.adapter: TypeAdapter[Any] = TypeAdapter(hint)
        self.repeats = hint in (tuple[str, ...], Strings)
        self._takes_lists = hint == Strings
        self.takes_text = _takes_text(hint)

    def read(self, given: list[str]) -> Any:
        if self.repeats:
            return tuple(each for text in given for each in self._listed(text))
        if len(given) > 1:
            raise InvalidArgumentError(f"{self.name} is given more than once")
        return self._value(given[0], self.takes_text)

    def _listed(self, text: str) -> tuple[str, ...]:
        is_list = self._takes_lists and re.match(r"""\s*\[\s*["'\]]""", text)
        return tuple(self._value(text, may_be_text=False)) if is_list else (text,)

    def _value(self, text: str, may_be_text: bool) -> Any:
        readers: list[Callable[..., Any]] = [self.adapter.validate_python] if may_be_text else []
        mistakes: list[Any] = []
        for reader in (*readers, self._from_json):
            try:
                return reader(text, strict=True)
            except ValidationError as error:
                mistakes.append(error.errors()[-1]["msg"])
        raise InvalidArgumentError(f"{self.name} cannot be {brief(text)}: {mistakes[0]}")

    def _from_json(self, text: str, *, strict: bool) -> Any:
        value = self.adapter.validate_json(text, strict=strict, extra="forbid")
        strict_json.loads(text, self.name)  # pydantic keeps the last of a repeated key
        return value


def _takes_text(hint: Any) -> bool:
    if hint is str or get_origin(hint) is Literal:
        return True
    return get_origin(hint) in _CHOICES and any(map(_takes_text, get_args(hint)))


_CHOICES = (Annotated, get_origin(int | None), get_origin(Literal[0] | None))


@dataclass(frozen=True, slots=True)
class Route:
    """`function` takes the context, and then by name any of these.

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

    def arguments(self, query: dict[str, list[str]], body: bytes, content_type: str) -> dict[str, Any]:
        """Nothing is passed over: a misspelt or misplaced filter must not match everything."""
        if "picture" in self.hints and forms.is_form(content_type, body):
            body, given = forms.read(content_type, body, self.parameters)
            for name, value in given:
                if name == COLLECTION:  # access is decided before the body is read
                    raise InvalidArgumentError(f"{COLLECTION} goes in the address, and not in the form")
                query = query | {name: [*query.get(name, ()), value]}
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
        return _OBJECT.validate_python(strict_json.loads(body, "the body"))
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


def route_of(function: Callable[..., Any], method: str, path: str, name: str, *, reads: bool) -> Route:
    hints, parameters = get_type_hints(function, include_extras=True), []
    for each in list(inspect.signature(function).parameters.values())[1:]:
        if each.name == "options":
            kinds = get_type_hints(QueryOptions)
            parameters += [Parameter(it.name, kinds[it.name], it.default) for it in fields(QueryOptions)]
        elif each.name not in ("picture", "body", "progress"):
            default = MISSING if each.default is each.empty else each.default
            parameters.append(Parameter(each.name, hints[each.name], default))
    return Route(method, path, name, reads, function, hints, {it.name: it for it in parameters})


def route(method: str, path: str, name: str, *, reads: bool = False) -> Callable[[F], F]:
    """Unless it says that it only `reads`, a route needs a read-write token."""

    def register(function: F) -> F:
        ROUTES.append(route_of(function, method, path, name, reads=reads))
        return function

    return register
