"""The properties of an XMP packet."""

from collections.abc import Iterator
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser

from palettedb.library.holdings import fields
from palettedb.library.holdings.kinds import Holdings, Kind, or_whole

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_WRAPPERS = ("{adobe:ns:meta/}xmpmeta", "{adobe:ns:meta/}xapmeta")
_SETS = (f"{_RDF}Bag", f"{_RDF}Alt")
# Their properties go by their plain names, which they share with EXIF and IPTC.
_STANDARD = (
    "{http://purl.org/dc/elements/1.1/",
    "{http://ns.adobe.com/xap/1.0/",
    "{http://ns.adobe.com/xap/1.0/mm/",
    "{http://ns.adobe.com/photoshop/1.0/",
    "{http://ns.adobe.com/tiff/1.0/",
    "{http://ns.adobe.com/exif/1.0/",
)
_KINDS_BY_NAMESPACE = {
    "{http://ns.adobe.com/hdr-gain-map/1.0/": Kind.GAIN_MAP,
    "{http://ns.google.com/photos/1.0/depthmap/": Kind.DEPTH_MAP,
}


class _PlainTree(TreeBuilder):
    """Refuses what the tree would leave out, and with a DOCTYPE any entity."""

    def doctype(self, *content: object) -> NoReturn:
        raise ValueError("it is more than elements")

    comment = doctype


def of_packet(packet: bytes) -> Holdings:
    return or_whole(_holdings(packet), "XMP", packet)


def _holdings(packet: bytes) -> Holdings:
    for name, text in properties(packet):
        namespace, _, plain = name.partition("}")
        kind = _KINDS_BY_NAMESPACE.get(namespace, Kind.UNKNOWN)
        yield from fields.field(plain if namespace in _STANDARD else name, text.encode(), kind)


def properties(packet: bytes) -> Iterator[tuple[str, str]]:
    """The qualified name and value of each property. It raises if the packet has anything else."""
    parser = XMLParser(target=_PlainTree())
    parser.feed(packet.rstrip(b"\0"))
    root = parser.close()
    for graph in root if root.tag in _WRAPPERS else [root]:
        if graph.tag != f"{_RDF}RDF" or any(each.tag != f"{_RDF}Description" for each in graph):
            raise ValueError("it is not XMP")
        for description in graph:
            stated = [(name, text) for name, text in description.items() if name != f"{_RDF}about"]
            yield from stated + [(each.tag, text) for each in description for text in _values(each)]


def _values(element: Element) -> list[str]:
    """The values of a property. Each keyword or translation is one, so a keeper may have more of them."""
    if len(element) == 1 and not element.attrib:
        array = element[0]
        if array.tag in _SETS or (array.tag == f"{_RDF}Seq" and len(array) < 2):
            return [_text(item) for item in array]
    return [_text(element)]


def _text(element: Element) -> str:
    attributes, text, children = parts = _parts(element)
    return repr(parts) if attributes or children else text


def _parts(element: Element) -> tuple[list[tuple[str, str]], str, list[object]]:
    """Whatever its prefixes and indentation."""
    attributes = sorted(each for each in element.items() if not each[0].endswith("}lang"))
    return attributes, (element.text or "").strip(), [(each.tag, _parts(each)) for each in element]
