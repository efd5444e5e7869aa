"""Joins each verb of `palettedb_core.api` to its call in the .proto file."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cached_property
from typing import Any, Unpack, get_origin, get_type_hints

from palettedb_core.api import Catalog, PaletteDB
from palettedb_core.arguments import checker
from palettedb_core.options import QueryKeywords, QueryOptions
from palettedb_proto import convert, wire
from palettedb_proto.v1 import palettedb_pb2 as pb

_LISTINGS = ("ids", "records", "collections")  # their calls' names begin with List
_NEVER_SENT = ("progress", "destination", "as_indexed")  # they concern the caller's process or disk


def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """A method's named parameters after the first, with a query's `**options` spelt out."""
    found = {}
    for each in list(inspect.signature(function).parameters.values())[1:]:
        if each.kind != each.VAR_KEYWORD:
            found[each.name] = each
        elif each.annotation == Unpack[QueryKeywords]:
            found |= {
                it.name: inspect.Parameter(it.name, each.KEYWORD_ONLY, default=it.default, annotation=it.type)
                for it in fields(QueryOptions)
                if it.name in QueryKeywords.__annotations__
            }
    return found


class Verb:
    """A verb's Python declaration `function` and its call `rpc`, with the conversions between the two."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.name = function, function.__name__
        rpc_name = ("List" if self.name in _LISTINGS else "") + self.name.title().replace("_", "")
        self.rpc = wire.SERVICE.methods_by_name[rpc_name]
        self.reads, self.streams = wire.only_reads(self.rpc), bool(self.rpc.server_streaming)
        self.parameters = parameters_of(function)
        self.sent = {name: each for name, each in self.parameters.items() if name not in _NEVER_SENT}
        self.returns = get_type_hints(function)["return"]
        self.is_paged = get_origin(self.returns) is Iterator
        """Whether a call gives one page of the result, and says if there is `more`."""
        self.request_type = getattr(pb, self.rpc.input_type.name)
        self.response_type = getattr(pb, self.rpc.output_type.name)
        is_whole_response = is_dataclass(self.returns) and not self.streams
        held = [field for field in self.rpc.output_type.fields if field.name != "progress"]
        self.result_field: Any = held[0] if held and not is_whole_response else None
        """The field of the response, or of an event, that holds the result."""
        self.pictures = [
            field.name for field in self.rpc.input_type.fields if field.message_type is pb.Image.DESCRIPTOR
        ]
        self._signature = inspect.Signature(list(self.parameters.values()))
        self._checks = {name: checker(each.annotation) for name, each in self.parameters.items()}

    def bind(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """The arguments that a caller gave, checked and by name. The defaults are left to the database."""
        try:
            given = self._signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{self.name}() {error}") from None
        return {name: self._checks[name](value) for name, value in given.items()}

    def request(self, arguments: Mapping[str, Any]) -> Any:
        """The request for checked arguments, whose pictures and labels are messages already."""
        request = self.request_type()
        for name, value in arguments.items():
            if name in self.sent and (value is not None or self._is_required(name)):
                self._codecs[name].write(request, value)
        return request

    def arguments(self, request: Any, *, without: str = "") -> dict[str, Any]:
        """The inverse of `request`: those that it sets, and those that have no default."""
        given = {field.name for field, _ in request.ListFields()}
        return {
            name: codec.read(request)
            for name, codec in self._codecs.items()
            if name != without and (name in given or self._is_required(name))
        }

    def response(self, result: Any) -> Any:
        """The response, or the event, that carries a result."""
        response = self.response_type()
        if result is not None:
            (self._result_codec.write if self.result_field else convert.fill)(response, result)
        return response

    def result(self, response: Any) -> Any:
        """The inverse of `response`."""
        if self.result_field:
            return self._result_codec.read(response)
        return convert.read(self.returns, response) if self.returns is not type(None) else None

    def _is_required(self, name: str) -> bool:
        return self.parameters[name].default is inspect.Parameter.empty

    @cached_property
    def _codecs(self) -> dict[str, convert.Codec]:
        by_name = self.rpc.input_type.fields_by_name
        return {name: convert.codec_of(each.annotation, by_name[name]) for name, each in self.sent.items()}

    @cached_property
    def _result_codec(self) -> convert.Codec:
        return convert.codec_of(self.returns, self.result_field)


VERBS = {
    name: Verb(function)
    for name, function in (vars(PaletteDB) | vars(Catalog)).items()
    if not name.startswith("_") and name != "close"
}
