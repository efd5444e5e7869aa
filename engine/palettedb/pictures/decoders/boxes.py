"""The boxes of the container that HEIC, AVIF and JPEG XL share."""

from collections.abc import Iterator


def children(data: bytes | memoryview) -> Iterator[tuple[bytes, memoryview, int]]:
    """The kind, the content and the stated end of each box."""
    view, at = memoryview(data), 0
    while at + 8 <= len(view):
        length, kind, start = (
            int.from_bytes(view[at : at + 4]) or len(view) - at,
            bytes(view[at + 4 : at + 8]),
            at + 8,
        )
        if length == 1:
            length, start = int.from_bytes(view[start : start + 8]), start + 8
        at += max(length, 8)
        yield kind, view[start + 4 * (kind == b"meta") : at], at  # that one begins with a version


def boxes(data: bytes | memoryview, *path: bytes) -> Iterator[memoryview]:
    """The content of each box at the end of a path of kinds."""
    for kind, content, _ in children(data):
        if kind == path[0]:
            yield from boxes(content, *path[1:]) if path[1:] else [content]
