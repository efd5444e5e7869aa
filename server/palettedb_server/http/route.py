"""A route: how to read a request for a typed function, which is mostly a verb of `palettedb_core.api`."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import is_dataclass, make_dataclass
from types import NoneType
from typing import IO, Any, TypeAlias, get_type_hints

from palettedb_core import strict_json
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import GivenMetadata, ImageInput, Vectors
from palettedb_core.results import Hit, Hits
from palettedb_core.validation import brief
from palettedb_proto.verbs import VERBS, parameters_of
from palettedb_server.context import RequestContext
from palettedb_server.http.bodies import Body, Upload
from palettedb_server.http.parameters import COLLECTION, REQUIRED, Parameter, unannotated

Download: TypeAlias = IO[bytes]
"""A result that is sent as a file."""

_UPLOADS = (Upload, Upload | None, list[Upload], ImageInput)


class Route:
    """Serves a function of a RequestContext and of arguments by name, `at` such as "GET /v1/count".

    By their hints, those arguments are `uploads`, which are a form's files or else the whole request, a JSON
    object as the `body`, or `parameters`. `name` is for the log and the metrics. A route that `streams`
    runs as a job, and answers with lines of JSON or a Download.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        at: str,
        name: str,
        *,
        reads: bool,
        streams: bool = False,
        declared: Mapping[str, inspect.Parameter] | None = None,
        takes_lists: bool = False,
    ) -> None:
        declared = parameters_of(function) if declared is None else declared
        self.method, self.path = at.split()
        self.function, self.name, self.reads, self.streams = function, name, reads, streams
        self.returns, self.reports_progress = get_type_hints(function)["return"], "progress" in declared
        self.uploads = {it: each for it, each in declared.items() if each.annotation in _UPLOADS}
        self.reports_files = bool(self.uploads) and self.returns is not bytes
        """Whether a caller may ask for lines of JSON, with the progress of its long files."""
        self.body = next(
            (it for it, each in declared.items() if unannotated(each.annotation) in (GivenMetadata, Vectors)),
            None,
        )
        others = (*self.uploads, self.body, "progress")
        self.parameters = {
            it: Parameter(each, takes_lists) for it, each in declared.items() if it not in others
        }

    def arguments(self, query: dict[str, list[str]], body: Body) -> dict[str, Any]:
        """Nothing is passed over: a misspelt or misplaced filter must not match everything."""
        files, given = body.content(list(self.uploads), self.parameters)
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
            arguments[self.body] = _json_body(body.data)
        elif body.has_begun and not self.uploads:
            raise InvalidArgumentError(f"{self.path} takes no body; its parameters go in the address")
        return arguments | self._uploaded(files)

    def _uploaded(self, files: Mapping[str, list[Upload]]) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        for name, upload in self.uploads.items():
            given = files.get(name, [])
            if upload.annotation == list[Upload]:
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
    if not isinstance(value := strict_json.loads(body, "the body"), dict):
        raise InvalidArgumentError("the body must be a JSON object")
    return value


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
    kept = {*verb.sent, "progress"} - {*replacing}
    declared = {it: each for it, each in verb.parameters.items() if it in kept}
    declared |= parameters_of(adapter) if adapter else {}
    returns = get_type_hints(adapter)["return"] if adapter else verb.returns
    returns = list[Hit] if returns is Hits else returns
    if is_wrapped := not (verb.streams or is_dataclass(returns) or returns in (NoneType, bytes)):
        returns = make_dataclass(verb.rpc.output_type.name, [(key or verb.result_field.name, returns)])

    def function(context: RequestContext, /, **arguments: Any) -> Any:
        result = adapter(context, **arguments) if adapter else context.call(name, **arguments)
        return returns(result) if is_wrapped else result

    function.__doc__ = "\n\n".join(inspect.getdoc(it) or "" for it in (verb.function, adapter) if it).strip()
    function.__annotations__["return"] = returns
    has_uploads = any(each.annotation in _UPLOADS for each in declared.values())
    method = "GET" if verb.reads and not (verb.streams or has_uploads) else "POST"
    at = at or f"{method} /v1/{name.replace('_', '-')}"
    return Route(
        function,
        at,
        verb.rpc.name,
        reads=verb.reads,
        streams=verb.streams,
        declared=declared,
        takes_lists=takes_lists,
    )
