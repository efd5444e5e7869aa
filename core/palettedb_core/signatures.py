"""Tells file formats apart by their first bytes."""

import re
from functools import cache

HEAD_BYTES = 4096  # of a file, which are enough to name it
RAW, VIDEO, PDF = "camera RAW", "video", "PDF"
OTHER_VIDEO = "MPEG, FLV, WMV or Ogg video"
# The first that matches the start of a file names it.
_SIGNATURES = (
    ("JPEG-LS", rb"\xff\xd8\xff\xf7|\xff\xd8\xff\xe8..SPIFF"),
    ("Apple's CgBI PNG", rb"\x89PNG\r\n\x1a\n....CgBI"),
    ("JPEG", rb"\xff\xd8\xff"),
    ("PNG", rb"\x89PNG\r\n\x1a\n"),
    ("WebP", rb"RIFF....WEBP"),
    ("GIF", rb"GIF8[79]a"),
    ("BMP", rb"BM.{12}[\x0c\x10\x28\x34\x38\x40\x6c\x7c]\0\0\0"),
    (RAW, rb"II\*\0....CR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD-RAW|FOVb|\0MRM|II....HEAPCCDR|....ftypcrx "),
    (RAW, rb"(?:II\*\0|MM\0\*)....(?:IIII.waR|MMMMRaw)|ARRI\x12\x34\x56\x78"),
    ("TIFF", rb"II[*+]\0|MM\0[*+]"),
    ("AVIF", rb"....ftyp(?:avi[fs]|m[is]f1(?:....){1,6}avi[fs])"),
    ("HEIC", rb"....ftyp(?:hei[cxms]|hev[cxms]|m[is]f1)"),
    (VIDEO, rb"....(?:ftyp|moov)|\x1a\x45\xdf\xa3|RIFF....AVI "),
    (VIDEO, rb"....mdat|\0...(?:wide|free|skip|pnot)"),  # an old MOV
    (OTHER_VIDEO, rb"\0\0\x01[\xb3\xba]|FLV\x01|\x30\x26\xb2\x75\x8e\x66\xcf\x11|OggS.{1,300}\x80theora"),
    (OTHER_VIDEO, rb"(?:\x47[\0-\x1f\x40-\x5f].{186}){8}|(?:.{4}\x47[\0-\x1f\x40-\x5f].{186}){8}"),  # MPEG-TS
    ("JPEG XL", rb"\xff\x0a|\0\0\0\x0cJXL "),
    ("JPEG 2000", rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  "),
    ("JPEG XR", rb"II\xbc"),
    (PDF, rb"%PDF-"),
    ("PostScript", rb"%!PS|\xc5\xd0\xd3\xc6"),
    ("PSD", rb"8BPS"),
    ("XCF", rb"gimp xcf"),
    ("ICO", rb"\0\0[\x01\x02]\0[^\0]\0"),
    ("ICNS", rb"icns"),
    ("OpenEXR", rb"\x76\x2f\x31\x01"),
    ("Radiance HDR", rb"#\?R(?:ADIANCE|GBE)"),
    ("DDS", rb"DDS "),
    ("QOI", rb"qoif"),
    ("Netpbm", rb"P[1-6Ff]\s+[#\d]|P7\s+(?:#|WIDTH)"),
    ("DICOM", rb".{128}DICM"),
    ("PCX", rb"\x0a[\0\x02-\x05]\x01[\x01\x02\x04\x08]"),
    ("SGI", rb"\x01\xda[\0\x01][\x01\x02]"),
    ("Sun raster", rb"\x59\xa6\x6a\x95"),
    ("IFF", rb"FORM....(?:ILBM|PBM )"),
    ("FITS", rb"SIMPLE  ="),
    ("DPX", rb"SDPX|XPDS|\x80\x2a\x5f\xd7"),
    ("KTX", rb"\xabKTX "),
    ("DjVu", rb"AT&TFORM"),
    ("BPG", rb"BPG\xfb"),
    ("MNG", rb"[\x8a\x8b][MJ]NG\r\n"),
    ("OS/2 bitmap array", rb"BA.{12}(?:BM|CI|CP|IC|PT)"),
    ("X bitmap", rb"/\* XPM \*/|#define \S+_width \d"),
    ("Windows metafile", rb"\xd7\xcd\xc6\x9a|\x01\0\0\0.{36} EMF"),
    ("TGA", rb".(?:\0[\x02\x03\x0a\x0b]\0{4}|\x01[\x01\x09].{4}).{9}[\x08\x0f\x10\x18\x20]"),
    ("SVG", rb"(?:\xef\xbb\xbf)?\s*(?:<(?:\?xml|!--|!DOCTYPE svg).*)?<svg"),
    (PDF, rb"(?!PK\x03\x04|.{257}ustar).{1,1024}%PDF-\d\.\d *[\r\n%]"),  # after junk, but not in an archive
)


@cache
def _pattern(signature: bytes) -> re.Pattern[bytes]:
    return re.compile(signature, re.DOTALL)


def signature_of(data: bytes) -> str | None:
    """What a file's first bytes say that it is, supported or not."""
    return next(
        (name for name, signature in _SIGNATURES if _pattern(signature).match(data, 0, HEAD_BYTES)), None
    )
