"""What the named fields of EXIF, XMP, IPTC and PNG mean. A field that is not listed as harmless counts."""

import re

from palettedb.library.holdings.kinds import Holding, Holdings, Kind, unknown
from palettedb.pictures.color_spaces import is_srgb

# They say how and when the file was written, and nothing of the picture that its pixels do not.
_HARMLESS_NAMES = """
    NewSubfileType SubfileType ImageWidth ImageLength BitsPerSample SamplesPerPixel SampleFormat ExtraSamples
    PhotometricInterpretation PlanarConfiguration FillOrder Compression Predictor T4Options T6Options ColorMap
    JPEGTables StripOffsets StripByteCounts RowsPerStrip TileOffsets TileByteCounts TileWidth TileLength
    JpegIFOffset JpegIFByteCount YCbCrCoefficients YCbCrSubSampling YCbCrPositioning ReferenceBlackWhite
    MinSampleValue MaxSampleValue PageNumber Orientation XResolution YResolution ResolutionUnit
    ExifImageWidth ExifImageHeight PixelXDimension PixelYDimension RelatedImageWidth RelatedImageLength
    ExifVersion FlashPixVersion FlashpixVersion InteropVersion GPSVersionID ColorSpace ColorMode
    ComponentsConfiguration CompressedBitsPerPixel Padding OffsetSchema NativeDigest LegacyIPTCDigest
    CodedCharacterSet RecordVersion ICCProfile format Software ProcessingSoftware CreatorTool
    DocumentID InstanceID OriginalDocumentID ModifyDate MetadataDate date:create date:modify date:timestamp
"""
_HARMLESS = frozenset(_HARMLESS_NAMES.split())
# One field under the names that the standards give it.
_SYNONYMS = {
    "ImageDescription": "description",
    "Description": "description",
    "Title": "title",
    "Artist": "creator",
    "Author": "creator",
    "Copyright": "rights",
    "DateCreated": "DateTimeOriginal",
    "CreateDate": "DateTimeDigitized",
}
_NAMES_BY_KIND = {
    Kind.CAPTION: "description title Headline XPTitle XPSubject XPComment",
    Kind.KEYWORDS: "subject hierarchicalSubject TagsList XPKeywords PersonInImage Regions RegionInfo",
    Kind.RATING: "Rating RatingPercent Label",
    Kind.TIME: "DateTimeOriginal DateTimeDigitized DateTime SubsecTimeOriginal OffsetTimeOriginal",
    Kind.CREDIT: "creator rights XPAuthor Credit",
    Kind.POSITION: "GPSLatitude GPSLongitude",
    Kind.MAKER_NOTE: "MakerNote",
    Kind.COMMENT: "Comment comment UserComment",
    Kind.FILM: "MotionPhoto MicroVideo",
}
_KINDS = {name: kind for kind, names in _NAMES_BY_KIND.items() for name in names.split()}
_ZEROS = {Kind.POSITION: b"0.,/NSEW ", Kind.RATING: b"0."}  # as a phone redacts the one, and no stars
_BLANK = b"\0 \t\r\n"
# Fields that are harmless with these values: what an encoder says of itself, and that the colours are sRGB.
_USUAL = {
    "Comment": re.compile(
        rb"CREATOR: gd-jpeg v[\d.]+ \(using IJG JPEG v\d+\), (default quality|quality = \d+)"
        rb"|Created with (The )?GIMP|Lavc[\d.]+|AppleMark|Compressed by jpeg-recompress"
    ),
    "description": re.compile(rb'\{"shape": \[[\d, ]+\]\}'),
    "InteropIndex": re.compile(rb"R98|THM"),
}


def field(name: str, value: bytes, otherwise: Kind = Kind.UNKNOWN) -> Holdings:
    """A field as a holding, unless it is harmless or says nothing."""
    name, value = _SYNONYMS.get(name, name), value.rstrip(_BLANK)
    kind = _KINDS.get(name.rpartition("}")[2], otherwise)
    if name in _HARMLESS or not value or (name in _USUAL and _USUAL[name].fullmatch(value)):
        return
    if kind in _ZEROS and not value.strip(_ZEROS[kind]):
        return
    yield Holding(kind, name, value.translate(None, b"-:T ") if name.startswith("DateTime") else value)


def free_text(key: str, value: bytes) -> Holdings:
    """A PNG's keys are anyone's to choose, so `Orientation` there need not mean what it does in EXIF."""
    is_own = key in _HARMLESS and not key.startswith(("Software", "date:"))
    return field(f"text {key}" if is_own else key, value)


def profile(icc: bytes) -> Holdings:
    """sRGB is what a file without a profile means."""
    if icc and not is_srgb(icc):
        yield unknown("ICC", icc, Kind.PROFILE)
