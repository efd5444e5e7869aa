"""What follows the end of a picture, such as a motion photo's film or the other pictures of an MPO."""

from palettedb.library.holdings.kinds import Holdings, Kind, unknown
from palettedb_core.signatures import VIDEO, signature_of

_KINDS = {VIDEO: Kind.FILM, "JPEG": Kind.PICTURE, "PNG": Kind.PICTURE}
_PADDING = b"\0\xff\r\n"  # to the end of a memory card's block, or after an upload


def trailer(content: bytes) -> Holdings:
    """The holding in the bytes after a picture, unless they are padding. A signature only names it."""
    if content.strip(_PADDING):
        name = signature_of(content) or signature_of(content.lstrip(b"\0"))
        yield unknown("trailer", content, _KINDS.get(name or "", Kind.UNKNOWN))
