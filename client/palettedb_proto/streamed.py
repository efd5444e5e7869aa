"""Which calls may go inside `StreamedRead` or `StreamedWrite`, and where a request has its images."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from palettedb_core.inputs import long_kind
from palettedb_core.signatures import HEAD_BYTES
from palettedb_proto import wire
from palettedb_proto.v1 import palettedb_pb2 as pb

READ, WRITE = "StreamedRead", "StreamedWrite"

_CALL_OF_REQUEST: dict[Any, Any] = {rpc.input_type: rpc for rpc in wire.SERVICE.methods}
CALLS = {
    field.name: _CALL_OF_REQUEST[field.message_type]
    for field in pb.StreamedRequest.Head.DESCRIPTOR.oneofs_by_name["request"].fields
}
"""By the name of the field that holds the request in a head, and the response in an event."""
FIELDS = {rpc.name: field for field, rpc in CALLS.items()}


def is_long(image: pb.Image) -> bool:
    """Whether it is a video or a PDF."""
    return image.HasField("attachment") or long_kind(image.file[:HEAD_BYTES]) is not None


def has_long_file(request: Any) -> bool:
    return any(map(is_long, images_in(request)))


def images_in(message: Any) -> Iterator[pb.Image]:
    if isinstance(message, pb.Image):
        yield message
        return
    for field in _ways_to_images(message.DESCRIPTOR):
        if field.is_repeated:
            for each in getattr(message, field.name):
                yield from images_in(each)
        elif message.HasField(field.name):
            yield from images_in(getattr(message, field.name))


@cache
def _ways_to_images(kind: Any) -> list[Any]:
    return [field for field in kind.fields if field.message_type in (pb.Image.DESCRIPTOR, pb.Item.DESCRIPTOR)]
