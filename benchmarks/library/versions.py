"""The worse files that a library collects beside a picture's original."""

import io
from collections.abc import Callable
from random import Random

from PIL import ExifTags, Image

from benchmarks.pictures import opened

_FILTERS = (Image.Resampling.LANCZOS, Image.Resampling.BICUBIC, Image.Resampling.BILINEAR)


def camera_exif() -> bytes:
    exif = Image.Exif()
    exif[ExifTags.Base.Make], exif[ExifTags.Base.Model] = "Acme", "Snap 7"
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2024:05:17 14:03:59"
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (48.0, 51.0, 30.0)
    return exif.tobytes()


def with_exif(jpeg: bytes) -> bytes:
    """The very same pixels."""
    exif = camera_exif()
    return jpeg[:2] + b"\xff\xe1" + (len(exif) + 2).to_bytes(2, "big") + exif + jpeg[2:]


def saved(image: Image.Image, format: str = "JPEG", quality: int = 90) -> bytes:
    file = io.BytesIO()
    image.save(file, format, quality=quality, compress_level=1)
    return file.getvalue()


def scaled(jpeg: bytes, random: Random, scale: float) -> bytes:
    image = opened(jpeg)
    image = image.resize((round(image.width * scale), round(image.height * scale)), random.choice(_FILTERS))
    return saved(image, *random.choice((("JPEG", 75), ("JPEG", 90), ("JPEG", 95), ("WEBP", 85), ("PNG", 0))))


def smaller(jpeg: bytes, random: Random) -> bytes:
    return scaled(jpeg, random, random.uniform(0.5, 0.9))


def enlarged(jpeg: bytes, random: Random) -> bytes:
    return scaled(jpeg, random, random.uniform(1.2, 2.5))


def recompressed(jpeg: bytes, random: Random) -> bytes:
    lower = (("JPEG", 25), ("JPEG", 50), ("JPEG", 70), ("WEBP", 70))
    return saved(opened(jpeg), *random.choice((*lower, ("JPEG", 98), ("PNG", 0))))


def broken(jpeg: bytes, random: Random) -> bytes:
    """Cut short and given an end, or with some bytes overwritten."""
    start = jpeg.rindex(b"\xff\xda")
    at = start + round((len(jpeg) - start) * random.uniform(0.6, 0.97))
    if random.random() < 0.5:
        return jpeg[:at] + b"\xff\xd9"
    return jpeg[:at] + bytes(random.randrange(255) for _ in range(16)) + jpeg[at + 16 :]


WORSE: dict[str, Callable[[bytes, Random], bytes]] = {
    "smaller": smaller,
    "enlarged": enlarged,
    "recompressed": recompressed,
    "broken": broken,
}


def family(jpeg: bytes, random: Random, has_exif: bool) -> dict[str, bytes]:
    """By kind. Where the original has EXIF, half of the other JPEGs keep it, and one only loses it."""
    files = {kind: make(jpeg, random) for kind, make in WORSE.items()}
    if not has_exif:
        return {"original": jpeg, **files}
    for kind, file in files.items():
        if file.startswith(b"\xff\xd8") and random.random() < 0.5:
            files[kind] = with_exif(file)
    return {"original": with_exif(jpeg), "stripped": jpeg, **files}
