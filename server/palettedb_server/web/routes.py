"""What the page can ask of a database."""

import json
import time
from dataclasses import asdict
from itertools import islice
from typing import Any

from flask import Blueprint, Response, request

from palettedb_core import labels, limits
from palettedb_core.api import OnProgress, PaletteDB
from palettedb_core.cancellation import cancellable
from palettedb_core.errors import NotFoundError
from palettedb_core.records import Metadata
from palettedb_core.results import Hits
from palettedb_core.validation import brief, check_k
from palettedb_server.web import arguments, previews
from palettedb_server.web.arguments import parsed
from palettedb_server.web.jobs import streamed

PAGE = 240
_FIELD_SAMPLE = 40

Json = dict[str, Any]


def collection_routes(db: PaletteDB) -> Blueprint:
    """None of these but `record` and `fields` needs a kernel, so browsing works while they compile."""
    routes = Blueprint("collection", __name__)

    @routes.get("/count")
    def count() -> Json:
        return {"count": db.count(parsed("where"))}

    @routes.get("/ids")
    def ids() -> Json:
        page = list(islice(db.ids(parsed("where"), after=arguments.after()), PAGE + 1))
        return {"ids": page[:PAGE], "more": len(page) > PAGE}

    @routes.get("/thumbnail")
    def thumbnail() -> Response:
        response = Response(db.thumbnail(request.args["id"]), mimetype="image/jpeg")
        response.headers["Cache-Control"] = "private, no-cache"  # an id's picture can be replaced
        response.add_etag()
        response.make_conditional(request)
        return response

    @routes.get("/record")
    def record() -> Json:
        id = request.args["id"]
        if (found := db.get(id)) is None:
            raise NotFoundError(f"no picture has the id {brief(id)}")
        return asdict(found) | {"metadata": _as_text(found.metadata)}

    @routes.get("/fields")
    def fields() -> Json:
        records = map(db.get, islice(db.ids(), _FIELD_SAMPLE))
        return {"fields": sorted({field for each in records if each for field in each.metadata})}

    return routes


def search_routes(db: PaletteDB) -> Blueprint:
    routes = Blueprint("search", __name__)

    @routes.post("/preview")
    def preview() -> Response:
        jpeg = previews.preview(request.get_data(), brief(request.args["name"]))
        return Response(jpeg, mimetype="image/jpeg")

    @routes.post("/search")
    def search() -> Json:
        """For the picture in the body or the stored one `like`, or for the part of either in `box`."""
        like, box, k = request.args.get("like"), arguments.box(), check_k(parsed("k", 10))
        method, where = request.args.get("method", "auto"), parsed("where")
        picture = request.get_data() if like is None else db.thumbnail(like)
        if box:
            picture, like = previews.part(picture, box), None
        with cancellable(arguments.abandoned()):
            began = time.perf_counter()
            if like is None:
                hits = db.query(picture, k, method, where)
            else:
                hits = db.query(None, min(k + 1, limits.K), method, where, like=like)
            answer = _answer(Hits([hit for hit in hits if hit.id != like][:k]), began)
        stored = None if like is None else db.get(like)
        return answer | {"colors": stored.colors if stored else db.colors(picture)}

    @routes.post("/colors")
    def colors() -> Json:
        wanted, k, where = parsed("colors"), parsed("k", 10), parsed("where")
        began = time.perf_counter()
        hits = db.query_colors(wanted, k, where, ignore_background=parsed("ignore_background", False))
        return _answer(hits, began)

    return routes


def job_routes(db: PaletteDB) -> Blueprint:
    routes = Blueprint("jobs", __name__)

    @routes.post("/duplicates")
    def duplicates() -> Response:
        where = parsed("where")
        return streamed(lambda progress: [group.ids for group in db.duplicates(where, progress=progress)])

    @routes.get("/parameters")
    def parameters() -> Json:
        return {method: list(values.items()) for method, values in db.info().parameters.items()}

    @routes.post("/tune")
    def tune() -> Response:
        method, by_folders = request.args.get("method", "auto"), parsed("folders")
        names = ("refit_palette", "generations", "samples", "dry_run")
        options = {name: parsed(name) for name in names if name in request.args}

        def work(progress: OnProgress) -> Json:
            given = labels.from_folders(db.ids()) if by_folders else None
            return asdict(db.tune(method, given, progress=progress, **options))

        return streamed(work)

    @routes.post("/reset")
    def reset() -> Response:
        method = request.args["method"]
        return streamed(lambda progress: db.reset_tuning(method, progress=progress))

    return routes


def _answer(hits: Hits, began: float) -> Json:
    return {
        "seconds": time.perf_counter() - began,
        "hits": [asdict(hit) | {"metadata": _as_text(hit.metadata)} for hit in hits],
    }


def _as_text(metadata: Metadata) -> list[tuple[str, str]]:
    """Spelled out here, since JavaScript would round a 64-bit integer."""
    return [(field, _spelled(value)) for field, value in metadata.items()]


def _spelled(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_spelled, value))
    return value if isinstance(value, str) else json.dumps(value)
