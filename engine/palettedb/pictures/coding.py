"""How a file was coded, and so how far it may lie from the picture that it was saved from."""

from PIL import Image

from palettedb.pictures.decoders.base import Decoder
from palettedb.pictures.digests import digest_of_samples
from palettedb.pictures.headers import moment_in
from palettedb.pictures.jpeg_traces import last_quality
from palettedb.pictures.picture import Coding

_TRACED_SIDE = 640
_FEWEST_IN_A_PALETTE, _MOST_IN_A_PALETTE = 16, 256  # a picture of fewer colours was drawn with them


def coding_of(decoder: Decoder, format: str, turn: Image.Transpose | None) -> Coding:
    """How a loaded decoder's picture was coded. Pixels in memory have no `format`."""
    image, taken = decoder.image, moment_in(decoder.exif())
    levels = decoder.stretched_to or (0, 0)
    if not (decoder.is_lossless or format in ("", "GIF")):
        reduction = round(decoder.size[0] / image.width)
        return Coding(
            b"", decoder.jpeg_quality or 0, decoder.jpeg_steps, reduction, stretched_to=levels, taken=taken
        )
    is_deep = bool(decoder.deep_digest)
    return Coding(
        digest_of_samples(decoder, turn),
        0 if is_deep or image.mode[0] in "IF" else _traced_quality(image),
        is_palette=_may_be_palette_copy(decoder),
        has_many_colors=is_deep
        or (image.mode[0] not in "IF" and image.getcolors(_MOST_IN_A_PALETTE) is None),
        is_deep=is_deep,
        stretched_to=levels,
        taken=taken,
    )


def _traced_quality(image: Image.Image) -> int:
    left, top = (max(0, side - _TRACED_SIDE) // 32 * 16 for side in image.size)
    middle = image.crop(
        (left, top, min(image.width, left + _TRACED_SIDE), min(image.height, top + _TRACED_SIDE))
    )
    middle.info.pop("transparency", None)
    shades = middle.getchannel(0) if middle.mode in ("La", "RGBa", "LAB") else middle.convert("L")
    return last_quality(shades) or 0


def _may_be_palette_copy(decoder: Decoder) -> bool:
    is_palette = decoder.image.mode == "P" or (decoder.is_from_palette and decoder.duration is not None)
    return is_palette and decoder.image.getcolors(_FEWEST_IN_A_PALETTE - 1) is None
