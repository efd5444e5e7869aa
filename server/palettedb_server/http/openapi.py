"""The OpenAPI description, made from the routes' own signatures."""

import inspect
from dataclasses import MISSING
from functools import cache
from types import NoneType
from typing import Any, TypeAlias

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from palettedb_core import limits
from palettedb_core.records import Progress
from palettedb_server.context import RequestContext
from palettedb_server.http import forms
from palettedb_server.http.records import PAGE
from palettedb_server.http.responses import NDJSON, Problem, properties_of
from palettedb_server.http.route import COLLECTION, ROUTES, Jpeg, Parameter, Route, route

Json: TypeAlias = dict[str, Any]

_NAME = {"pattern": "^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$"}
# By parameter, what the database checks besides its type.
_BOUNDS: dict[str, Json] = {
    **{name: {"minLength": 1} for name in ("id", "like", "keep", "apart", "forget", "unkeep")},
    **{name: {"minLength": 1} for name in ("prefer", "protect", "exclude", "only", "group_by", "method")},
    "k": {"minimum": 1, "maximum": limits.K},
    "offset": {"minimum": 0, "maximum": limits.OFFSET},
    "limit": {"minimum": 1, "maximum": PAGE},
    "generations": {"minimum": 0, "maximum": limits.TUNE_GENERATIONS},
    "samples": {"minimum": 2, "maximum": limits.TUNE_SAMPLES},
    "colors": {"minItems": 1, "minProperties": 1},
}
_COLLECTION = {
    "name": COLLECTION,
    "in": "query",
    "description": "Needed where the server has collections.",
    "schema": {"type": "string"},
}
_FORM = {"schema": {"type": "object", "properties": {forms.PICTURE: {"type": "string", "format": "binary"}}}}
_EVENTS = "One event a line: any number with `progress`, then one with `result` or `error`."


@route("GET", "/v1/openapi.json", "OpenApi", reads=True)
def openapi(context: RequestContext) -> Json:
    """This description."""
    return _description()


@cache
def _description() -> Json:
    writer = _Writer()
    paths: Json = {}
    for each in ROUTES:
        paths.setdefault(each.path, {})[each.method.lower()] = writer.operation(each)
    return {
        "openapi": "3.1.0",
        "info": {"title": "palettedb", "version": "1"},
        "paths": paths,
        "components": {
            "schemas": writer.schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


class _WithProperties(GenerateJsonSchema):
    def dataclass_schema(self, schema: Any) -> Json:
        described = super().dataclass_schema(schema)
        for name, hint in properties_of(schema["cls"]).items():
            described["properties"][name] = self.generate_inner(TypeAdapter(hint).core_schema)
        return described


class _Writer:
    def __init__(self) -> None:
        self.schemas: Json = {}

    def operation(self, route: Route) -> Json:
        problem = {"description": "What went wrong.", "content": self._content(Problem)}
        operation = {
            "operationId": route.name,
            "description": inspect.getdoc(route.function),
            "security": [{"token": ["read" if route.reads else "write"]}],
            "parameters": [*(self._parameter(route, it) for it in route.parameters.values()), _COLLECTION],
            "responses": self._success(route) | {"default": problem},
        }
        if "picture" in route.hints:
            operation["requestBody"] = {"content": {"application/octet-stream": {}, forms.MEDIA_TYPE: _FORM}}
        elif "body" in route.hints:
            operation["requestBody"] = {"required": True, "content": self._content(route.hints["body"])}
        return operation

    def _parameter(self, route: Route, parameter: Parameter) -> Json:
        schema = self._schema(parameter.adapter)
        bounds = _NAME if route.path == "/v1/collections" else _BOUNDS.get(parameter.name, {})
        (schema["items"] if parameter.repeats else schema).update(bounds)
        if parameter.default not in (MISSING, None):
            schema["default"] = list(parameter.default) if parameter.repeats else parameter.default
        described = {"name": parameter.name, "in": "query", "required": parameter.default is MISSING}
        if parameter.takes_text or parameter.repeats or schema.get("type") in ("integer", "boolean"):
            return described | {"schema": schema}
        return described | {"content": {"application/json": {"schema": schema}}}

    def _success(self, route: Route) -> Json:
        result = route.hints["return"]
        if route.streams:
            parts = {"progress": Progress, "result": result, "error": Problem}
            properties = {name: self._schema(TypeAdapter(hint)) for name, hint in parts.items()}
            event = {"type": "object", "properties": properties}
            return {"200": {"description": _EVENTS, "content": {NDJSON: {"schema": event}}}}
        if result is NoneType:
            return {"204": {"description": "Done."}}
        content = {"image/jpeg": {}} if result is Jpeg else self._content(result)
        return {"200": {"description": "The answer.", "content": content}}

    def _content(self, hint: Any) -> Json:
        return {"application/json": {"schema": self._schema(TypeAdapter(hint))}}

    def _schema(self, adapter: TypeAdapter[Any]) -> Json:
        schema = adapter.json_schema(
            ref_template="#/components/schemas/{model}", schema_generator=_WithProperties
        )
        self.schemas |= schema.pop("$defs", {})
        return schema
