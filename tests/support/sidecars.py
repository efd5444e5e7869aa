"""Companion files, as their programs write them."""

import json
import plistlib

RAW = b"II*\0\x10\0\0\0CR\2\0" + bytes(100)


def film(number=0):
    """Films that differ only past their first pages."""
    return b"\0\0\0\x14ftypqt  \0\0\0\0qt  \0\0\x20\x09mdat" + bytes(8192) + bytes([number])


def takeout(title="a.jpg", description="", latitude=0.0, views=1):
    fields = {
        "title": title,
        "description": description,
        "imageViews": str(views),
        "creationTime": {"timestamp": str(1_700_000_000 + views), "formatted": "Nov 14, 2023"},
        "photoTakenTime": {"timestamp": "1600000000", "formatted": f"13.09.2020, read {views} times"},
        "geoData": {"latitude": latitude, "longitude": 0.0, "altitude": 0.0},
        "url": f"https://photos.example/{views}",
    }
    return json.dumps(fields, indent=2).encode()


def xmp(rating=3, keywords=(), written="2024-01-01", as_element=False):
    attribute, element = (
        ("", f"<xmp:Rating>{rating}</xmp:Rating>") if as_element else (f'xmp:Rating="{rating}"', "")
    )
    bag = "".join(f"<rdf:li>{word}</rdf:li>" for word in keywords)
    return f"""<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
 <rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
  xmlns:dc="http://purl.org/dc/elements/1.1/" xmp:MetadataDate="{written}" {attribute}>
  {element}<dc:subject><rdf:Bag>{bag}</rdf:Bag></dc:subject>
 </rdf:Description>
</rdf:RDF></x:xmpmeta>
<?xpacket end="w"?>""".encode()


def apple_edits(recipe=b"warmer"):
    return plistlib.dumps({"adjustmentData": recipe, "adjustmentFormatIdentifier": "com.apple.photo"})
