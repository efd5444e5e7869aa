"""Every route of the HTTP API. A verb that is not named here has one all the same, under its own name.

An id may hold any character, so it is a parameter and never a part of the path.
"""

from functools import cache

from palettedb_proto.verbs import VERBS
from palettedb_server.context import RequestContext
from palettedb_server.http import labels, openapi, records, searches
from palettedb_server.http.route import Route, verb_route


def description(context: RequestContext) -> openapi.Json:
    """This description."""
    return _description()


@cache
def _description() -> openapi.Json:
    return openapi.describe(ROUTES)


ROUTES = [
    verb_route("index", records.index, replacing=("items", "progress")),
    verb_route("query", searches.query),
    verb_route("query_batch", searches.query_batch),
    verb_route("query_colors", at="POST /v1/query-colors"),
    verb_route("colors", searches.colors),
    verb_route("get", records.get, at="GET /v1/record"),
    verb_route("ids", records.ids),
    verb_route("records", records.records),
    verb_route("set_metadata", at="PUT /v1/metadata"),
    verb_route("update_metadata", at="PATCH /v1/metadata"),
    verb_route("update_vectors", at="PATCH /v1/vectors"),
    verb_route("delete", records.delete, replacing=("ids",)),
    verb_route("duplicates", takes_lists=True),
    verb_route("tune", labels.tune),
    verb_route("evaluate", labels.evaluate),
    verb_route("backup", records.backup),
    verb_route("collections", key="collections"),
    verb_route("create_collection", at="POST /v1/collections", takes_lists=True),
    verb_route("drop_collection", at="DELETE /v1/collections"),
    Route(searches.preview, "POST /v1/preview", "Preview", reads=True),
    Route(description, "GET /v1/openapi.json", "OpenApi", reads=True),
]
ROUTES += [verb_route(name) for name, verb in VERBS.items() if all(it.name != verb.rpc.name for it in ROUTES)]
