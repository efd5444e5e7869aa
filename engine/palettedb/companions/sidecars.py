"""What a sidecar says of its picture, less what its program notes about the file itself.

The sidecars of two exports of one photo differ in their names, links and times of writing, but say the same.
"""

import json
import plistlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from xml.etree import ElementTree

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
    """`kind` is empty for JSON or XML of no known program. `names` are those that it may give its picture."""

    kind: str = ""
    statements: frozenset[str] = frozenset()
    names: tuple[str, ...] = ()


def parse(data: bytes) -> Sidecar | None:
    """None if it is neither JSON, XML nor a property list."""
    for read in (_from_json, _from_plist, _from_xml):
        with suppress(Exception):  # each parser has errors of its own for a file of another kind
            return read(data)
    return None


def _from_json(data: bytes) -> Sidecar:
    fields = json.loads(data)
    if isinstance(fields.get("title"), str) and not fields.keys().isdisjoint(
        ("photoTakenTime", "creationTime", "geoData")
    ):
        told = {name: value for name, value in fields.items() if name not in _TAKEOUT_BOOKKEEPING}
        statements = (each for name, value in told.items() for each in _of_takeout(name, value))
        return Sidecar(TAKEOUT, frozenset(statements), (fields["title"],))
    return Sidecar(names=tuple(value for value in fields.values() if isinstance(value, str)))


def _of_takeout(name: str, value: Any) -> Iterator[str]:
    """It writes zeros for no position, and each time once more in the account's language."""
    if isinstance(value, dict):
        value = {"timestamp": value["timestamp"]} if value.keys() == {"timestamp", "formatted"} else value
        value = {key: part for key, part in value.items() if part}
    for each in filter(None, value if isinstance(value, list) else [value]):
        yield json.dumps([name, each], sort_keys=True)


def _from_plist(data: bytes) -> Sidecar:
    fields = plistlib.loads(data)
    if not any(name.startswith("adjustment") for name in fields):
        return Sidecar()
    fields.pop("adjustmentTimestamp", None)
    return Sidecar(APPLE_EDITS, frozenset([repr(sorted(fields.items()))]))


def _from_xml(data: bytes) -> Sidecar:
    root = ElementTree.fromstring(data)
    if not any(each.tag.endswith(("xmpmeta", "}RDF")) for each in root.iter()):
        return Sidecar(names=tuple(each.text.strip() for each in root if each.text))
    # More counts than within a picture's own file: here an orientation is an edit.
    told = (
        (name, text) for name, text in xmp.properties(data) if text and not name.startswith(_XMP_BOOKKEEPING)
    )
    return Sidecar(XMP, frozenset(map(json.dumps, told)))
