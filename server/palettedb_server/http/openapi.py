"""The OpenAPI description of some routes."""

import inspect
from collections.abc import Iterable
from types import NoneType
from typing import Any, TypeAlias

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from palettedb_core import validation
from palettedb_core.arguments import Bounded
from palettedb_core.progress import FileProgress
from palettedb_core.records import Progress
from palettedb_server.http import forms
from palettedb_server.http.bodies import Upload
from palettedb_server.http.parameters import COLLECTION, REQUIRED, Parameter
from palettedb_server.http.responses import BINARY, NDJSON, Problem, properties_of
from palettedb_server.http.route import Download, Route

Json: TypeAlias = dict[str, Any]

_NOT_EMPTY = (validation.check_id, validation.check_ids, validation.check_folders, validation.check_field)
_BOUNDS_OF_CHECK: dict[Any, Json] = {
    **{check: {"minLength": 1} for check in (*_NOT_EMPTY, validation.check_method_name)},
    validation.check_collection: {"pattern": "^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$"},
    validation.check_pdq: {"pattern": "^[0-9a-fA-F]{64}$"},
}
_COLLECTION = {
    "name": COLLECTION,
    "in": "query",
    "description": "Needed where the server has collections.",
    "schema": {"type": "string"},
}
_FILE = {"type": "string", "format": "binary"}
_EVENTS = "One event a line: any number with `progress`, then one with `result` or `error`."


def describe(routes: Iterable[Route]) -> Json:
    writer = _Writer()
    paths: Json = {}
    for each in routes:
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
            "parameters": [*map(self._parameter, route.parameters.values()), _COLLECTION],
            "responses": self._success(route) | {"default": problem},
        }
        if route.uploads:
            many = {"type": "array", "items": _FILE}
            files = {
                name: many if it.annotation == list[Upload] else _FILE for name, it in route.uploads.items()
            }
            form = {"schema": {"type": "object", "properties": files}}
            operation["requestBody"] = {"content": {BINARY: {}, forms.MEDIA_TYPE: form}}
        elif route.body:
            operation["requestBody"] = {"required": True, "content": self._content(Json)}
        return operation

    def _parameter(self, parameter: Parameter) -> Json:
        schema, check = self._schema(parameter.adapter), parameter.check
        bounds = _BOUNDS_OF_CHECK.get(check, {})
        if isinstance(check, Bounded):
            bounds = {"minimum": check.least, "maximum": check.most}
        (schema["items"] if parameter.repeats else schema).update(bounds)
        if parameter.default not in (REQUIRED, None):
            schema["default"] = list(parameter.default) if parameter.repeats else parameter.default
        described = {"name": parameter.name, "in": "query", "required": parameter.default is REQUIRED}
        if parameter.takes_text or parameter.repeats or schema.get("type") in ("integer", "boolean"):
            return described | {"schema": schema}
        return described | {"content": {"application/json": {"schema": schema}}}

    def _success(self, route: Route) -> Json:
        if (result := route.returns) is Download:
            return {"200": {"description": "The file.", "content": {BINARY: {}}}}
        if route.streams:
            return {"200": {"description": _EVENTS, "content": self._events(Progress, result)}}
        if result is NoneType:
            return {"204": {"description": "Done."}}
        content = {"image/jpeg": {}} if result is bytes else self._content(result)
        if route.reports_files:
            content |= self._events(FileProgress, result)
            return {
                "200": {
                    "description": f"The answer. Or, if {NDJSON} is accepted: {_EVENTS}",
                    "content": content,
                }
            }
        return {"200": {"description": "The answer.", "content": content}}

    def _events(self, progress: type, result: Any) -> Json:
        parts = {"progress": progress, "result": result, "error": Problem}
        properties = {name: self._schema(TypeAdapter(hint)) for name, hint in parts.items()}
        return {NDJSON: {"schema": {"type": "object", "properties": properties}}}

    def _content(self, hint: Any) -> Json:
        return {"application/json": {"schema": self._schema(TypeAdapter(hint))}}

    def _schema(self, adapter: TypeAdapter[Any]) -> Json:
        schema = adapter.json_schema(
            ref_template="#/components/schemas/{model}", schema_generator=_WithProperties
        )
        self.schemas |= schema.pop("$defs", {})
        return schema
