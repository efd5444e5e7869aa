"""What the page needs again after a reload: query files, and lists of duplicates.

They stay in this process. Whoever next listened on the port could read the browser's own storage.
"""

from starlette.requests import Request
from starlette.responses import Response

from palettedb_core import limits
from palettedb_core.errors import LimitError, NotFoundError

ROOM_BYTES = 2 * limits.FILE_BYTES


class BlobCache:
    """Bytes by key. Past ROOM_BYTES, the least recently used go."""

    def __init__(self) -> None:
        self._kept: dict[str, bytes] = {}

    async def get(self, request: Request) -> Response:
        if (key := request.query_params.get("key", "")) not in self._kept:
            raise NotFoundError("it is no longer kept")
        self._kept[key] = self._kept.pop(key)
        return Response(self._kept[key], media_type="application/octet-stream")

    async def put(self, request: Request) -> Response:
        key = request.query_params.get("key", "")
        self._kept.pop(key, None)
        if not 0 <= int(request.headers.get("Content-Length", -1)) <= limits.FILE_BYTES:
            raise LimitError(f"the body must state a length of at most {limits.FILE_BYTES >> 20} MiB")
        self._kept[key] = await request.body()
        while sum(map(len, self._kept.values())) > ROOM_BYTES:
            del self._kept[next(iter(self._kept))]
        return Response(status_code=204)
