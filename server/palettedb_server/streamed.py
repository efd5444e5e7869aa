"""The gRPC calls that carry another call's request, and then its long files in chunks."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import CancelledError, InvalidArgumentError, LimitError
from palettedb_core.inputs import name_of
from palettedb_core.progress import advance, watching
from palettedb_proto import convert, streamed, wire
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_server.context import RequestContext
from palettedb_server.spool import SpooledFile, check_stated_size

_ATTACHMENTS = 16  # each holds a descriptor


class Arrived(NamedTuple):
    """The call `rpc` with its request, whose images name `files` by number."""

    rpc: Any
    request: Any
    files: list[SpooledFile]
    reports_progress: bool


def receive(
    parts: Iterator[pb.StreamedRequest], context: RequestContext, send: Callable[[Any], None], may_write: bool
) -> Arrived:
    head = next(parts, pb.StreamedRequest()).head
    if not (field := head.WhichOneof("request")):
        checkpoint()
        raise InvalidArgumentError("the first message must be a head with a request")
    rpc, request = streamed.CALLS[field], getattr(head, field)
    if not (may_write or wire.only_reads(rpc)):
        raise InvalidArgumentError(f"{rpc.name} writes, so it goes in {streamed.WRITE}")
    attached = [each for each in streamed.images_in(request) if each.HasField("attachment")]
    if sorted(each.attachment for each in attached) != list(range(len(head.sizes))):
        raise InvalidArgumentError("each of the head's sizes must be the attachment of one image")
    if len(attached) > _ATTACHMENTS:
        raise LimitError(f"the request has more attachments than the limit of {_ATTACHMENTS}")
    for size in head.sizes:
        check_stated_size(size)
    files = []
    if attached:
        context.uploads.expect(sum(head.sizes))
    with reporting(send, head.progress):
        for image in sorted(attached, key=lambda each: each.attachment):
            files.append(file := context.uploads.new_file(image.name))
            _fill(file, head.sizes[image.attachment], parts, context)
    return Arrived(rpc, request, files, head.progress)


def reporting(send: Callable[[Any], None], is_wanted: bool) -> AbstractContextManager[None]:
    if not is_wanted:
        return nullcontext()
    return watching(lambda it: send(pb.StreamedEvent(progress=convert.fill(pb.FileProgress(), it))))


def _fill(file: SpooledFile, size: int, parts: Iterator[pb.StreamedRequest], context: RequestContext) -> None:
    name = name_of(file.file)
    advance(name, "sending", 0, size)
    while file.size < size:
        if (part := next(parts, None)) is None:  # gRPC may tell of the end before it tells of a cancelling
            raise CancelledError(f"the upload of {name} ended after {file.size:,} of its {size:,} bytes")
        checkpoint()
        if not (chunk := part.chunk) or file.size + len(chunk) > size:
            raise InvalidArgumentError(f"the chunks of {name} do not add up to its size of {size:,} bytes")
        context.received += len(chunk)
        context.uploads.append(file, chunk)
        file.check_size(size)
        advance(name, "sending", file.size, size)
