"""Digests of pixels. Records hold the first two, so what goes into those must never change."""

import hashlib

import numpy as np
from PIL import Image

from palettedb.pictures.decoders.base import Decoder
from palettedb.pictures.decoders.memory import ArrayDecoder
from palettedb.pictures.levels import Levels
from palettedb.pictures.resize import bands
from palettedb.pictures.samples import to_bytes

_BAND_PIXELS = 2**19
_Turn = Image.Transpose
_FROM_COLUMNS = (_Turn.TRANSPOSE, _Turn.TRANSVERSE, _Turn.ROTATE_90, _Turn.ROTATE_270)
_FROM_THE_END = (_Turn.FLIP_TOP_BOTTOM, _Turn.ROTATE_180, _Turn.TRANSVERSE, _Turn.ROTATE_90)

DIGEST_BYTES = 16


def digest_of_image(decoder: Decoder, orientation: int) -> bytes:
    """The SHA-256 of an image given in memory, in place of a file's. Its mode, profile and turn all count."""
    image = decoder.image
    digest = hashlib.sha256(f"{image.mode} {image.size} {image.getpalette()} {orientation}".encode())
    for meaning in ("icc_profile", "transparency"):
        if image.info.get(meaning) not in (None, b""):
            digest.update(repr(image.info[meaning]).encode())
    if not image.info.get("icc_profile") and decoder.profile():
        digest.update(
            repr([image.info.get(name) for name in ("nclx_profile", "gamma", "chromaticity")]).encode()
        )
    if isinstance(decoder, ArrayDecoder):  # whose image has only 8 bits
        digest.update(decoder.deep_digest)
    for band in bands(image):
        digest.update(band.tobytes())
    return digest.digest()


def digest_of_samples(decoder: Decoder, turn: Image.Transpose | None) -> bytes:
    """A digest of the upright pixels, equal in any format. No profile counts, nor what is invisible."""
    image = decoder.image
    across, down = image.size[::-1] if turn in _FROM_COLUMNS else image.size
    digest = hashlib.sha256(b"%d %d" % (across, down) + decoder.deep_digest)
    rows = max(1, _BAND_PIXELS // across)
    for top in range(0, down, rows):
        start, stop = top, min(top + rows, down)
        if turn in _FROM_THE_END:
            start, stop = down - stop, down - start
        band = image.crop((start, 0, stop, across) if turn in _FROM_COLUMNS else (0, start, across, stop))
        digest.update(_samples(band if turn is None else band.transpose(turn), decoder.levels))
    return digest.digest()[:DIGEST_BYTES]


def digest_of_frame(decoder: Decoder, turn: Image.Transpose | None) -> bytes:
    """What tells a loaded frame from the others of its file: its samples, and how they are shown."""
    shown = repr((decoder.size if decoder.box else None, decoder.profile() or None, decoder.stretched_to))
    return hashlib.sha256(digest_of_samples(decoder, turn) + shown.encode()).digest()


def digest_of_hidden(image: Image.Image) -> bytes:
    """A digest of an image's colours where it is wholly clear. Empty if they are all one."""
    if image.mode not in ("RGBA", "LA"):
        return b""
    digest, colors = hashlib.sha256(), set()
    for band in bands(image):
        pixels = np.asarray(band.convert("RGBA"))
        digest.update((hidden := pixels.view(np.uint32)[pixels[..., 3] == 0]).data)
        colors |= {hidden.min(), hidden.max()} if hidden.size else set()
    return digest.digest() if len(colors) > 1 else b""


def _samples(band: Image.Image, levels: Levels) -> bytes:
    if band.mode[0] in "IF":
        band = Image.fromarray(to_bytes(np.asarray(band), levels.white, levels.black))
    if not band.has_transparency_data:
        return (band if band.mode == "RGB" else band.convert("RGB")).convert("RGBA").tobytes()
    return (band.convert("LA") if band.mode == "La" else band).convert("RGBA").convert("RGBa").tobytes()
