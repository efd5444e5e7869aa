"""The items, properties and boxes of a HEIC or an AVIF.

libheif lists only the items that it can use, and not where they lie, so the tables are read here.
"""

import io
import struct
from collections import defaultdict
from collections.abc import Iterator

import pillow_heif

from palettedb.library.holdings import fields, tiff, xmp
from palettedb.library.holdings.kinds import Holdings, Kind, gaps, unknown
from palettedb.library.holdings.trailers import trailer
from palettedb.pictures.color_spaces import profile_of_codes
from palettedb.pictures.decoders.boxes import boxes, children

_TABLES = (b"hdlr", b"dinf", b"pitm", b"iinf", b"iloc", b"iref", b"iprp", b"idat")
_STORES = (b"mdat", b"free", b"skip")
_CODING = (b"hvcC", b"av1C", b"ispe", b"pixi", b"pasp", b"irot", b"imir", b"clap")
_PICTURES = (b"hvc1", b"av01", b"grid", b"jpeg")
_KINDS = {b"moov": Kind.FILM, b"mpvd": Kind.FILM, b"tmap": Kind.GAIN_MAP}
_KINDS |= dict.fromkeys(_PICTURES, Kind.PICTURE)
_OPACITY = (b"urn:mpeg:hevc:2015:auxid:1", b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha")
_AUXILIARY_KINDS = {
    b"urn:com:apple:photo:2020:aux:hdrgainmap": Kind.GAIN_MAP,
    b"urn:mpeg:hevc:2015:auxid:2": Kind.DEPTH_MAP,
    b"urn:mpeg:mpegB:cicp:systems:auxiliary:depth": Kind.DEPTH_MAP,
}
_PADDING = 64  # pixels that a codec may add, and a crop take off again


class _Table(io.BytesIO):
    """The content of a box that begins with a version."""

    def __init__(self, content: memoryview) -> None:
        super().__init__(content)
        self.version = self.number(4) >> 24

    def number(self, size: int) -> int:
        if len(content := self.read(size)) < size:
            raise EOFError("a table is cut short")
        return int.from_bytes(content)


def of_heif(data: bytes) -> Holdings:
    (meta,) = boxes(data, b"meta")
    properties = [
        (kind, bytes(it)) for each in boxes(meta, b"iprp", b"ipco") for kind, it, _ in children(each)
    ]
    for kind, content in properties:
        yield from _property(kind, content)
    yield from (unknown(repr(kind), it) for kind, it, _ in children(meta) if kind not in _TABLES)
    types, spans = dict(_types(meta)), []
    shown = _shown(meta, types, properties)
    is_deep = pillow_heif.open_heif(data).info["bit_depth"] > 8  # its pixels are compared at 8 bits only
    left = len(data)
    for item, is_in_meta, extents in _locations(meta):
        source = next(boxes(meta, b"idat")) if is_in_meta else data
        spans += [] if is_in_meta else extents
        if (left := left - sum(length for _, length in extents)) < 0:
            raise ValueError("its items overlap")
        if item not in shown or is_deep:
            content = b"".join(source[at : at + length] for at, length in extents)
            yield from (
                [unknown("pixels", content, Kind.DEPTH)] if item in shown else _item(types[item], content)
            )
    yield from _around(data, spans)


def _around(data: bytes, spans: list[tuple[int, int]]) -> Holdings:
    """The boxes beside `meta`, and what `mdat` has outside of the items' `spans`."""
    at = 0
    for kind, content, end in children(data):
        if end > len(data):
            break
        spans.append((at, end - at - len(content) * (kind in _STORES)))
        if kind not in (b"meta", *_STORES) and (at or kind != b"ftyp"):
            yield unknown(repr(kind), content, _KINDS.get(kind, Kind.UNKNOWN))
        at = end
    yield from trailer(data[at:])
    yield from gaps(data, [*spans, (at, len(data))])


def _property(kind: bytes, content: bytes) -> Holdings:
    if kind == b"colr" and content[:4] == b"nclx":
        if profile_of_codes(int.from_bytes(content[4:6]), int.from_bytes(content[6:8]), False):
            yield unknown("nclx", content[4:8], Kind.PROFILE)
    elif kind == b"colr":
        yield from fields.profile(content[4:])
    elif kind == b"auxC":
        if (role := _role(content)) not in _OPACITY:
            yield unknown("auxC", content, _AUXILIARY_KINDS.get(role, Kind.PICTURE))
    elif kind not in _CODING:
        yield unknown(repr(kind), content)


def _role(auxiliary: bytes) -> bytes:
    return auxiliary[4:].partition(b"\0")[0]


def _item(kind: bytes, content: bytes) -> Holdings:
    if kind == b"Exif":
        yield from tiff.of_exif_box(content)
    elif kind == b"application/rdf+xml":
        yield from xmp.of_packet(content)
    else:
        yield unknown(repr(kind), content, _KINDS.get(kind, Kind.UNKNOWN))


def _shown(meta: memoryview, types: dict[int, bytes], properties: list[tuple[bytes, bytes]]) -> set[int]:
    """The items that make the main picture, its opacity and its thumbnails. None if a crop hides a part."""
    sizes = [struct.unpack_from(">II", content, 4) for kind, content in properties if kind == b"ispe"]
    for crop in (struct.unpack_from(">4I", content) for kind, content in properties if kind == b"clap"):
        if max(max(sizes)[0] - crop[0] / crop[1], max(sizes)[1] - crop[2] / crop[3]) >= _PADDING:
            return set()
    is_only_opacity = all(_role(content) in _OPACITY for kind, content in properties if kind == b"auxC")
    parts = defaultdict(list)
    for table in boxes(meta, b"iref"):
        form = ">I" if _Table(table).version else ">H"
        for kind, content, _ in children(table[4:]):
            (item,), others = struct.unpack_from(form, content), content[struct.calcsize(form) + 2 :]
            for (other,) in struct.iter_unpack(form, others):
                if kind == b"dimg" and types[item] == b"grid":
                    parts[item].append(other)
                elif kind == b"thmb" or (kind == b"auxl" and is_only_opacity):
                    parts[other].append(item)
    shown, waiting = set(), [int.from_bytes(next(boxes(meta, b"pitm"))[4:])]
    while waiting:
        shown.add(item := waiting.pop())
        waiting += parts.pop(item, ())
    return shown


def _types(meta: memoryview) -> Iterator[tuple[int, bytes]]:
    """Each item's code, or its media type."""
    (table,) = boxes(meta, b"iinf")
    for entry in map(_Table, boxes(table[8 if _Table(table).version else 6 :], b"infe")):
        item, _, kind = entry.number(4 if entry.version > 2 else 2), entry.number(2), entry.read(4)
        yield item, entry.read().split(b"\0")[1] if kind == b"mime" else kind


def _locations(meta: memoryview) -> Iterator[tuple[int, bool, list[tuple[int, int]]]]:
    """Each item, whether it lies in `idat`, and the starts and lengths of its extents."""
    (table,) = map(_Table, boxes(meta, b"iloc"))
    (start_size, length_size), (base_size, index_size) = (divmod(table.number(1), 16) for _ in range(2))
    item_size = 4 if table.version == 2 else 2
    for _ in range(table.number(item_size)):
        item, method = table.number(item_size), table.number(2 * bool(table.version))
        is_elsewhere, base, extents = table.number(2), table.number(base_size), []
        for _ in range(table.number(2)):
            table.number(index_size * bool(table.version))
            extents.append((base + table.number(start_size), length := table.number(length_size)))
            if is_elsewhere or method > 1 or not length:
                raise NotImplementedError("an item's bounds are not stated")
        yield item, bool(method), extents
