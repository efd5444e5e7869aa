"""Files of every format, plain and with something more than their picture."""

import io
import struct
import zlib
from functools import partial

import imagecodecs
import numpy as np
import pillow_heif
import tifffile
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from pictures import encoded
from sidecars import film, xmp

Tag, IFD, GPS = ExifTags.Base, ExifTags.IFD, ExifTags.GPS
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "HEIF", "AVIF", "JXL")
_OPTIONS = {
    "HEIF": {"quality": 80, "enc_params": {"preset": "ultrafast"}},
    "AVIF": {"speed": 10, "max_threads": 1},
    "JPEG": {"quality": 90},
}


def box(kind, content):
    return struct.pack(">I4s", 8 + len(content), kind) + content


def segment(marker, content):
    return struct.pack(">BBH", 255, marker, len(content) + 2) + content


def exif(main=(), details=(), position=()):
    tags = Image.Exif()
    tags.update(dict(main))
    for pointer, values in ((IFD.Exif, details), (IFD.GPSInfo, position)):
        if values:
            tags[pointer] = dict(values)
    return tags.tobytes()


def saved(image, format, **notes):
    """`notes` are Pillow's options, of which `exif` and `xmp` work for every format that has them."""
    if format == "JXL":
        file = imagecodecs.jpegxl_encode(np.asarray(image), effort=1, usecontainer=True)
        boxes = {"exif": lambda it: box(b"Exif", bytes(4) + it[6:]), "xmp": partial(box, b"xml ")}
        return bytes(file) + b"".join(boxes[name](note) for name, note in notes.items())
    if format == "HEIF":
        file = pillow_heif.from_pillow(image)
        for other in notes.pop("append_images", ()):
            file.add_from_pillow(other)
        file.save(out := io.BytesIO(), **_OPTIONS[format] | notes)
        return out.getvalue()
    if format == "PNG" and "xmp" in notes:
        notes["pnginfo"] = PngImagePlugin.PngInfo()
        notes["pnginfo"].add_itxt("XML:com.adobe.xmp", notes.pop("xmp"), zip=True)
    if format == "TIFF" and "xmp" in notes:
        notes["tiffinfo"] = {Tag.XMLPacket: notes.pop("xmp")}
    return encoded(image, format, **_OPTIONS.get(format, {}) | notes)


def word(random):
    return "".join(random.choices("abcdefghijklmnop", k=random.randint(6, 30)))


def with_part(file, format, random):
    """A chunk, segment, block or box of a kind that nobody knows, or bytes to which nothing points."""
    content, kind = word(random).encode(), b"z" + word(random)[:3].encode()
    if format == "JPEG":
        at = random.choice((2, len(file) - 2))
        return file[:at] + segment(random.randrange(0xE0, 0xF0), content) + file[at:]
    if format == "PNG":
        at, chunk = random.choice((33, len(file) - 12)), kind[:2] + kind[2:3].upper() + kind[3:] + content
        return file[:at] + len(content).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) + file[at:]
    if format == "WEBP":
        rest = file[8:] + kind + struct.pack("<I", 2 * len(content)) + 2 * content
        return b"RIFF" + struct.pack("<I", len(rest)) + rest
    if format == "GIF":
        return file[:-1] + b"!\xff\x0bNOBODY 1.00" + bytes([len(content)]) + content + b"\0;"
    if format == "BMP":
        return file[:10] + struct.pack("<I", 54 + len(content)) + file[14:54] + content + file[54:]
    if format == "TIFF":
        return saved(
            Image.open(io.BytesIO(file)), format, tiffinfo={random.randrange(60_000, 65_000): content}
        )
    return file + box(random.choice((kind, b"free", b"uuid")), content)


def with_bits(image, format, random):
    """More bits, which round to the picture's own."""
    noise = np.random.default_rng(random.getrandbits(32)).integers(0, 100, (image.height, image.width, 3))
    deep = (np.asarray(image, int) * 257 + noise).clip(0, 65535).astype("u2")
    if format == "TIFF":
        tifffile.imwrite(file := io.BytesIO(), deep)
        return file.getvalue()
    if format == "HEIF":
        pillow_heif.encode("RGB;16", image.size, deep.tobytes(), file := io.BytesIO(), **_OPTIONS[format])
        return file.getvalue()
    if format == "AVIF":
        return bytes(imagecodecs.avif_encode(deep >> 6, 90, speed=10, bitspersample=10, numthreads=1))
    return bytes(
        imagecodecs.png_encode(deep) if format == "PNG" else imagecodecs.jpegxl_encode(deep, effort=1)
    )


def with_frame(image, format, random):
    other = ImageOps.mirror(image).rotate(random.randrange(1, 90))
    if format == "JXL":
        return bytes(imagecodecs.jpegxl_encode(np.stack([image, other]), effort=1))
    name = "MPO" if format == "JPEG" else format
    return saved(
        image, name, **_OPTIONS["JPEG"] if name == "MPO" else {}, save_all=True, append_images=[other]
    )


def _tagged(make):
    return lambda image, format, random: saved(image, format, **make(random))


def _trailed(make):
    return lambda image, format, random: saved(image, format) + make(random)


_TAGGED = tuple(each for each in FORMATS if each not in ("GIF", "BMP"))
# By name: the formats that can have it, and how to make such a file of an image. Each draws its own value.
EXTRAS = {
    "position": (
        _TAGGED,
        _tagged(
            lambda it: {"exif": exif(position={GPS.GPSLatitude: (48.0, 51.0, it.randrange(6000) / 100)})}
        ),
    ),
    "caption": (_TAGGED, _tagged(lambda it: {"exif": exif({Tag.ImageDescription: word(it)})})),
    "private tag": (_TAGGED, _tagged(lambda it: {"exif": exif({it.randrange(60_000, 65_000): word(it)})})),
    "maker note": (_TAGGED, _tagged(lambda it: {"exif": exif(details={Tag.MakerNote: word(it).encode()})})),
    "keyword": (_TAGGED, _tagged(lambda it: {"xmp": xmp(0, [word(it)])})),
    "broken XMP": (_TAGGED, _tagged(lambda it: {"xmp": f"<a>{word(it)}</b>".encode()})),
    "comment": (("JPEG", "GIF"), _tagged(lambda it: {"comment": word(it).encode()})),
    "part": (FORMATS, lambda image, format, random: with_part(saved(image, format), format, random)),
    "trailer": (FORMATS, _trailed(lambda it: it.randbytes(it.choice((3, 40, 400))))),
    "film": (FORMATS, _trailed(lambda it: film(it.randrange(256)) + it.randbytes(4))),
    "frame": (tuple(each for each in FORMATS if each != "BMP"), with_frame),
    "bits": (("PNG", "TIFF", "HEIF", "AVIF", "JXL"), with_bits),
}
