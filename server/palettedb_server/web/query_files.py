"""What the page asks about a dropped file: its kind, and its own frames to set beside the stored ones."""

from base64 import b64encode
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response

from palettedb.collection.viewing import moments_of
from palettedb.pictures.showing import as_jpeg
from palettedb_core import limits
from palettedb_core.errors import LimitError, PictureError
from palettedb_core.inputs import check_long_size, long_kind, reading
from palettedb_core.records import Extent
from palettedb_core.signatures import VIDEO
from palettedb_core.validation import brief, check_at
from palettedb_server.context import RequestContext
from palettedb_server.http import responses
from palettedb_server.http.bodies import Upload

FRAMES_AT_ONCE = 24
_SIDE = 1200


@dataclass(frozen=True, slots=True)
class QueryFrames:
    extent: Extent
    jpegs: list[str]  # in base64


async def kind_of(request: Request) -> Response:
    """From a file's start and its size, which it checks: a browser would hide the refusal of its upload."""
    kind, size = long_kind(await request.body()), int(request.query_params["size"])
    with reading(brief(request.query_params["name"])):
        if kind:
            check_long_size(size, kind)
        elif size > limits.FILE_BYTES:
            raise PictureError(f"is larger than the limit of {limits.FILE_BYTES >> 20} MiB", "too_large")
    return responses.json_answer({"is_video": kind == VIDEO})


def query_frames(context: RequestContext, image: Upload, at: list[float]) -> QueryFrames:
    """Many in one call, since a video is sent and decoded from its start for each."""
    if len(at) > FRAMES_AT_ONCE:
        raise LimitError(f"at has more than the limit of {FRAMES_AT_ONCE} times or pages")
    extent, images = moments_of(image, "the query", _SIDE, [check_at(each) or 0 for each in at])
    return QueryFrames(extent, [b64encode(as_jpeg(each)).decode() for each in images])
