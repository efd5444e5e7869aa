"""What a sidecar says of its picture, less what its program notes about the file itself.

The sidecars of two exports of one photo differ in their names, links and times of writing, but say the same.
"""

import json
import plistlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser

from palettedb.library.holdings import xmp

XMP, APPLE_EDITS, TAKEOUT = "XMP sidecar", "Apple edits", "Takeout sidecar"

_ADOBE = "{http://ns.adobe.com/"
_XMP_BOOKKEEPING = (
    f"{_ADOBE}xap/1.0/mm/}}",
    *(f"{_ADOBE}xap/1.0/}}{name}" for name in ("MetadataDate", "ModifyDate", "CreatorTool")),
    f"{_ADOBE}camera-raw-settings/1.0/}}RawFileName",
    *(f"{_ADOBE}photoshop/1.0/}}{name}" for name in ("SidecarForExtension", "EmbeddedXMPDigest")),
    *(f"{{http://darktable.sf.net/}}{event}_timestamp" for event in ("import", "change", "export", "print")),
)
_TAKEOUT_TIMES = ("creationTime", "modificationTime", "photoLastModifiedTime")
_TAKEOUT_BOOKKEEPING = ("title", "url", "imageViews", "googlePhotosOrigin", "appSource", *_TAKEOUT_TIMES)


class Sidecar(NamedTuple):
    """What a sidecar says. `kind` is empty for JSON or XML of no known program, which has only `values`.

    Takeout's one value is its picture's name.
    """

    kind: str = ""
    statements: frozenset[str] = frozenset()
    values: tuple[str, ...] = ()


def parse(data: bytes) -> Sidecar:
    for read in (_from_json, _from_plist, _from_xml):
        with suppress(Exception):  # each parser has errors of its own for a file of another kind
            return read(data)
    return Sidecar()


def _from_json(data: bytes) -> Sidecar:
    fields = json.loads(data)
    is_titled = isinstance(fields, dict) and isinstance(fields.get("title"), str)
    if is_titled and not fields.keys().isdisjoint(("photoTakenTime", "creationTime", "geoData")):
        told = {name: value for name, value in fields.items() if name not in _TAKEOUT_BOOKKEEPING}
        statements = (each for name, value in told.items() for each in _of_takeout(name, value))
        return Sidecar(TAKEOUT, frozenset(statements), (fields["title"],))
    return Sidecar(values=tuple(_json_values(fields)))


def _json_values(value: Any) -> Iterator[str]:
    if value and isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _json_values(each)
    else:
        yield str(value)


def _of_takeout(name: str, value: Any) -> Iterator[str]:
    """The values of a Takeout sidecar, which has zeros for no position, and each time twice."""
    if isinstance(value, dict):
        value = {"timestamp": value["timestamp"]} if value.keys() == {"timestamp", "formatted"} else value
        value = {key: part for key, part in value.items() if part}
    for each in filter(None, value if isinstance(value, list) else [value]):
        yield json.dumps([name, each], sort_keys=True)


def _from_plist(data: bytes) -> Sidecar:
    fields = plistlib.loads(data)
    if not any(name.startswith("adjustment") for name in fields):
        raise ValueError("it is another program's")
    fields.pop("adjustmentTimestamp", None)
    return Sidecar(APPLE_EDITS, frozenset([repr(sorted(fields.items()))]))


def _from_xml(data: bytes) -> Sidecar:
    root = ElementTree.fromstring(data, XMLParser(target=TreeBuilder(insert_comments=True, insert_pis=True)))
    if not any(str(each.tag).endswith(("xmpmeta", "}RDF")) for each in root.iter()):
        return Sidecar(values=tuple(value for each in root.iter() for value in _xml_values(each)))
    # More counts than within a picture's own file: here an orientation is an edit.
    told = (
        (name, text) for name, text in xmp.properties(data) if text and not name.startswith(_XMP_BOOKKEEPING)
    )
    return Sidecar(XMP, frozenset(map(json.dumps, told)))


def _xml_values(element: Element) -> list[str]:
    """An empty element says something by being there."""
    texts = filter(None, (text.strip() for text in (element.text, element.tail) if text))
    return [*element.attrib.values(), *texts] or ([] if len(element) else [element.tag])
