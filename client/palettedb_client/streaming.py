"""A request with videos or PDFs, as the messages of a streamed call."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import PictureError
from palettedb_core.inputs import LongFile, reading
from palettedb_core.progress import advance
from palettedb_proto import streamed
from palettedb_proto.v1 import palettedb_pb2 as pb

_CHUNK_BYTES = 2**19


class Stream:
    """Each iteration gives all the messages anew, for another attempt.

    gRPC would hide an error of that iteration, so a file that cannot be read ends it early as `failure`.
    """

    def __init__(self, method: str, request: Any, files: Sequence[LongFile]) -> None:
        self.field = streamed.FIELDS[method]
        head = pb.StreamedRequest.Head(sizes=[file.size for file in files], progress=True)
        getattr(head, self.field).CopyFrom(request)
        self.first, self._files = pb.StreamedRequest(head=head), files
        self.failure: PictureError | None = None

    def __iter__(self) -> Iterator[pb.StreamedRequest]:
        yield self.first
        try:
            for file in self._files:
                for offset in range(0, file.size, _CHUNK_BYTES):
                    with reading(file.title):
                        chunk = os.pread(file.fileno(), _CHUNK_BYTES, offset)
                        file.check_unchanged()
                    yield pb.StreamedRequest(chunk=chunk)
        except PictureError as error:
            self.failure = PictureError(error.message, error.reason)


def pass_on(event: pb.StreamedEvent) -> None:
    """Tells the caller's watcher of the server's progress."""
    if event.HasField("progress"):
        checkpoint()
        advance(event.progress.name, event.progress.stage, event.progress.done, event.progress.total)
