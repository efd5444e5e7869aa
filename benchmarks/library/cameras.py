"""How many plain copies of real camera files are spares, for all that their EXIF holds."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from random import Random

import pillow_heif
from PIL import ExifTags, Image, ImageOps

import palettedb
from palettedb.pictures.decoders.jpeg import SCAN, segments
from palettedb.pictures.headers import capture_of

_NOTES = {0xE1, *range(0xE3, 0xEE), 0xEF, 0xFE}  # all but JFIF, the colour profile and Adobe's transform
_EXIF = b"Exif\0\0"  # which a HEIC may leave out
_LEAST_SIDE = 320  # samples are often thumbnails of a camera's file

pillow_heif.register_heif_opener()


def camera_files(paths: Sequence[Path]) -> Iterator[Path]:
    """Those that name a camera, and that Pillow can read to make copies."""
    for path in paths:
        with suppress(OSError, SyntaxError, ValueError), Image.open(path) as image:
            if max(image.size) >= _LEAST_SIDE and capture_of(path.read_bytes()).model and image.load():
                yield path


def _saved(image: Image.Image, scale: float, random: Random, exif: bytes = b"") -> bytes:
    """With its colour profile, as an editor saves it."""
    shrunk = ImageOps.scale(image.convert("RGB"), scale, random.choice((1, 2, 3)))
    options = {
        "exif": exif and _EXIF + exif.removeprefix(_EXIF),
        "icc_profile": image.info.get("icc_profile"),
    }
    shrunk.save(file := io.BytesIO(), "JPEG", quality=random.choice((75, 85, 92)), **options)
    return file.getvalue()


def _stripped(jpeg: bytes) -> bytes:
    """The very same pixels."""
    parts = [jpeg[:2]]
    for marker, _, start, end in segments(jpeg):
        if marker == SCAN:
            return b"".join([*parts, jpeg[start:]])
        parts += [] if marker in _NOTES else [jpeg[start:end]]
    raise ValueError("it has no scan")


def copies(data: bytes, random: Random) -> dict[str, bytes]:
    """By kind. Some programs copy the EXIF's bytes, and others write it anew and turn the picture upright."""
    image, made = Image.open(io.BytesIO(data)), {}
    upright = ImageOps.exif_transpose(image)
    # Without its tag, a picture that is stored on its side would lie so.
    is_upright_jpeg = data.startswith(b"\xff\xd8") and image.getexif().get(ExifTags.Base.Orientation, 1) == 1
    made["stripped"] = _stripped(data) if is_upright_jpeg else _saved(upright, 1, random)
    with suppress(Exception):  # Pillow cannot write every camera's EXIF
        made["smaller"] = _saved(image, random.uniform(0.25, 0.8), random, image.info["exif"])
        made["smaller, EXIF rewritten"] = _saved(
            upright, random.uniform(0.25, 0.8), random, upright.getexif().tobytes()
        )
    return made


def spares(paths: Sequence[Path], scratch: Path, seed: int) -> dict[str, Counter[bool]]:
    """By kind of copy: how many are the original's spares. It prints why each other one is not."""
    random, outcomes = Random(seed), dict[str, Counter[bool]]()
    with palettedb.open(scratch / "db") as db:
        for path in paths:
            for kind, file in copies(path.read_bytes(), random).items():
                (copy := scratch / f"{random.randbytes(4).hex()}.jpg").write_bytes(file)
                if db.index([palettedb.Item("original", path), palettedb.Item("copy", copy)]).failed:
                    continue
                outcome = "not found the same"
                for group in db.duplicates():
                    outcome = "goes" if group.ids == ("original", "copy") else "is the keeper"
                    outcome = next(
                        (each.stays_because for each in group.staying if each.id == "copy"), outcome
                    )
                outcomes.setdefault(kind, Counter())[outcome == "goes"] += 1
                if outcome != "goes":
                    print(f"{path.name}, {kind}: {outcome}", flush=True)
                copy.unlink()
    return outcomes
