"""Turns Image and Label messages back into the arguments that the caller gave the SDK."""

import io
import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image, ImageMode

from palettedb_core import limits
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import ImageInput
from palettedb_core.tuning import Label
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_server.spool import SpooledFile

_ORIENTATION = 0x0112


class _NamedFile(io.BytesIO):
    """The name serves error messages alone."""

    name: str


def image_from(message: pb.Image, attachments: Sequence[SpooledFile] = ()) -> ImageInput:
    """Never a string, which the database would take for a path."""
    content = message.WhichOneof("content")
    if content == "attachment":
        if message.attachment >= len(attachments):
            raise InvalidArgumentError("an attachment needs StreamedRead or StreamedWrite")
        return attachments[message.attachment].file
    if content in ("bitmap", "array"):
        try:
            return _bitmap(message.bitmap) if content == "bitmap" else _array(message.array)
        except (ValueError, TypeError, KeyError, OverflowError) as error:
            raise InvalidArgumentError(f"the {content} is malformed: {error!r:.200}") from None
    if not message.name:
        return message.file
    file = _NamedFile(message.file)
    file.name = message.name
    return file


def labels_from(message: pb.LabelList) -> Iterator[Label]:
    relevant: tuple[str, ...] = ()
    for label in message.labels:
        relevant = relevant if label.relevant_as_before else tuple(label.relevant)
        image = image_from(label.image) if label.HasField("image") else None
        yield Label(relevant, image, label.like if label.HasField("like") else None, label.group)


def _bitmap(bitmap: pb.Bitmap) -> ImageInput:
    mode, pixels = ImageMode.getmode(bitmap.mode), bitmap.pixels
    bits = 1 if bitmap.mode == "1" else 8 * len(mode.bands) * np.dtype(mode.typestr).itemsize
    # Pillow allocates for the stated size before it looks at the data.
    if len(pixels) != math.ceil(bitmap.width * bits / 8) * bitmap.height:
        raise ValueError("its pixels do not match its size")
    if bitmap.width * bitmap.height > limits.PIXELS or max(bitmap.width, bitmap.height) > limits.SIDE_PIXELS:
        raise ValueError("it has too many pixels")
    image = Image.frombytes(bitmap.mode, (bitmap.width, bitmap.height), pixels)
    if bitmap.palette:
        image.putpalette(bitmap.palette, "RGBA")
    if color := tuple(bitmap.transparent_color):
        image.info["transparency"] = color[0] if len(color) == 1 else color
    elif bitmap.palette_alpha:
        image.info["transparency"] = bitmap.palette_alpha
    if bitmap.icc_profile:
        image.info["icc_profile"] = bitmap.icc_profile
    if bitmap.orientation:
        image.getexif()[_ORIENTATION] = bitmap.orientation
    return image


def _array(array: pb.Array) -> ImageInput:
    if not re.fullmatch(r"[<>|][buif]\d\d?", array.type):
        raise ValueError("its type is not numeric")
    return np.frombuffer(array.data, array.type).reshape(tuple(array.shape))
