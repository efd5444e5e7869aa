"""A route: how to read a request for a typed function, which is mostly a verb of `palettedb_core.api`."""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, is_dataclass, make_dataclass
from types import GenericAlias, NoneType
from typing import IO, Annotated, Any, Literal, TypeAlias, get_args, get_origin, get_type_hints
from urllib.parse import parse_qsl

from pydantic import TypeAdapter, ValidationError

from palettedb_core import strict_json, validation
from palettedb_core.arguments import check_of
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import GivenMetadata, ImageInput
from palettedb_core.results import Hit, Hits
from palettedb_core.validation import brief
from palettedb_proto.verbs import VERBS, parameters_of
from palettedb_server.context import RequestContext
from palettedb_server.http import forms

Download: TypeAlias = IO[bytes]
"""A result that is sent as a file."""

COLLECTION = "collection"
REQUIRED = inspect.Parameter.empty

_UPLOADS = (bytes, bytes | None, list[bytes], ImageInput)  # so no string reaches a database as a path
_LISTS = (validation.check_ids, validation.check_folders, validation.check_features)
_CHOICES = (Annotated, get_origin(int | None), get_origin(Literal[0] | None))
_OBJECT = TypeAdapter(dict[str, Any])


class Parameter:
    """One name in the query string. A string is given as it is, and anything else as JSON.

    A list of strings `repeats`, once for each. Where it `takes_lists`, a value may be a JSON list of them.
    """

    def __init__(self, declared: inspect.Parameter, takes_lists: bool) -> None:
        self.name, self.default, hint = declared.name, declared.default, declared.annotation
        self.check = check_of(hint)
        self.repeats, self._takes_lists = self.check in _LISTS, takes_lists
        if self.repeats:
            hint = list[str]
        elif get_origin(_bare(hint)) is Iterable:  # which pydantic would check only as it is read
            hint = GenericAlias(list, get_args(_bare(hint)))
        self.adapter: TypeAdapter[Any] = TypeAdapter(hint)
        self.takes_text = _takes_text(hint)

    def read(self, given: list[str]) -> Any:
        if self.repeats:
            return [each for text in given for each in self._listed(text)]
        if len(given) > 1:
            raise InvalidArgumentError(f"{self.name} is given more than once")
        return self._value(given[0], self.takes_text)

    def _listed(self, text: str) -> list[str]:
        is_list = self._takes_lists and re.match(r"""\s*\[\s*["'\]]""", text)
        return list(self._value(text, may_be_text=False)) if is_list else [text]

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


def _bare(hint: Any) -> Any:
    return get_args(hint)[0] if get_origin(hint) is Annotated else hint


def _takes_text(hint: Any) -> bool:
    if hint is str or get_origin(hint) is Literal:
        return True
    return get_origin(hint) in _CHOICES and any(map(_takes_text, get_args(hint)))


@dataclass(frozen=True, slots=True)
class Route:
    """`function` takes a RequestContext, and by name the `parameters`, the `uploads` and the `body`.

    An upload is a file in a form, and the first may be the whole request. `body` names a JSON object that is.
    One that `streams` runs as a job, and answers with lines of JSON or a Download.
    """

    method: str
    path: str
    name: str  # in the log and the metrics
    reads: bool
    streams: bool
    reports_progress: bool
    function: Callable[..., Any]
    description: str
    parameters: dict[str, Parameter]
    uploads: dict[str, inspect.Parameter]
    body: str | None
    returns: Any

    def arguments(self, query: dict[str, list[str]], body: bytes, content_type: str) -> dict[str, Any]:
        """Nothing is passed over: a misspelt or misplaced filter must not match everything."""
        files = {name: [body] for name in list(self.uploads)[:1] if body}
        if self.uploads and forms.is_form(content_type, body):
            files, given = forms.read(content_type, body, list(self.uploads), self.parameters)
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
            elif parameter.default is REQUIRED:
                raise InvalidArgumentError(f"{self.path} needs the parameter {name}")
        if self.body:
            arguments[self.body] = _json_body(body)
        elif body and not self.uploads:
            raise InvalidArgumentError(f"{self.path} takes no body; its parameters go in the address")
        return arguments | self._uploaded(files)

    def _uploaded(self, files: Mapping[str, list[bytes]]) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        for name, upload in self.uploads.items():
            given = files.get(name, [])
            if upload.annotation == list[bytes]:
                arguments[name] = given
            elif len(given) > 1:
                raise InvalidArgumentError(f"the form has {len(given)} pictures as {name}, which takes one")
            elif given:
                arguments[name] = given[0]
            elif upload.default is REQUIRED:
                raise InvalidArgumentError(
                    f"{self.path} needs a form with the files {' and '.join(self.uploads)}"
                )
        return arguments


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


def route_of(function: Callable[..., Any], at: str, name: str, *, reads: bool) -> Route:
    """The route `at`, such as "GET /v1/count", for a function that is no verb."""
    declared, returns = parameters_of(function), get_type_hints(function)["return"]
    return _route(function, at, name, reads, "progress" in declared, declared, returns, [function])


def verb_route(
    name: str,
    adapter: Callable[..., Any] | None = None,
    *,
    at: str = "",
    replacing: Collection[str] = (),
    key: str = "",
    takes_lists: bool = False,
) -> Route:
    """The route of a verb, with the parameters that gRPC carries.

    An `adapter` runs in the verb's place. Its own parameters are added, `replacing` some of the verb's, and
    it takes the rest as `**options`. A result that is no JSON object is put in one under `key`, which by
    default is the name of its field in gRPC.
    """
    verb = VERBS[name]
    declared = {it: each for it, each in verb.parameters.items() if it in verb.sent or it == "progress"}
    declared = {it: each for it, each in declared.items() if it not in replacing}
    declared |= parameters_of(adapter) if adapter else {}
    returns = get_type_hints(adapter)["return"] if adapter else verb.returns
    returns = list[Hit] if returns is Hits else returns
    if is_wrapped := not (verb.streams or is_dataclass(returns) or returns in (NoneType, bytes)):
        returns = make_dataclass(verb.rpc.output_type.name, [(key or verb.result_field.name, returns)])

    def function(context: RequestContext, /, **arguments: Any) -> Any:
        result = adapter(context, **arguments) if adapter else context.call(name, **arguments)
        return returns(result) if is_wrapped else result

    is_lookup = verb.reads and not (
        verb.streams or any(it.annotation in _UPLOADS for it in declared.values())
    )
    at = at or f"{'GET' if is_lookup else 'POST'} /v1/{name.replace('_', '-')}"
    documented = [verb.function, *filter(None, [adapter])]
    return _route(
        function, at, verb.rpc.name, verb.reads, verb.streams, declared, returns, documented, takes_lists
    )


def _route(
    function: Callable[..., Any],
    at: str,
    name: str,
    reads: bool,
    streams: bool,
    declared: dict[str, inspect.Parameter],
    returns: Any,
    documented: list[Callable[..., Any]],
    takes_lists: bool = False,
) -> Route:
    uploads = {it: each for it, each in declared.items() if each.annotation in _UPLOADS}
    body = next((it for it, each in declared.items() if _bare(each.annotation) == GivenMetadata), None)
    named = (each for it, each in declared.items() if it not in (*uploads, body, "progress"))
    parameters = {each.name: Parameter(each, takes_lists) for each in named}
    description = "\n\n".join(filter(None, map(inspect.getdoc, documented)))
    method, path = at.split()
    reports = "progress" in declared
    return Route(
        method, path, name, reads, streams, reports, function, description, parameters, uploads, body, returns
    )
