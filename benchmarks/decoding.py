"""What decoding takes: memory by format against its budget, idle memory after it, and a photo's CPU time.

python -m benchmarks.decoding memory FOLDER [--megapixels 24]
python -m benchmarks.decoding idle FOLDER [--megapixels 100] [--decodes 50]
python -m benchmarks.decoding time PHOTO

FOLDER keeps the generated files for the next run. The figures of memory need Linux.
"""

import argparse
import io
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any
from unittest import mock

import imagecodecs
import numpy as np
import pillow_heif
import tifffile
from PIL import Image

from palettedb import PictureError
from palettedb.pictures import budget
from palettedb.pictures.decoding import decode

Writer = Callable[[Image.Image, Path], object]


def _pillow(mode: str = "RGB", frames: int = 1, **options: Any) -> Writer:
    def write(image: Image.Image, path: Path) -> None:
        image = image.convert(mode)
        if mode == "RGBA":
            image.putalpha(image.getchannel("G"))
        more = {"save_all": True, "append_images": [image.rotate(180)]} if frames > 1 else {}
        image.save(path, **options, **more)

    return write


def _codec(encode: Callable[..., Any], scale: int = 1, **options: Any) -> Writer:
    return lambda image, path: path.write_bytes(
        encode(np.asarray(image) * (np.uint16(scale) if scale > 1 else np.uint8(1)), **options)
    )


def _deep_tiff(image: Image.Image, path: Path) -> None:
    tifffile.imwrite(path, np.asarray(image) * np.uint16(257), compression="zlib", rowsperstrip=image.height)


def _deep_heic(image: Image.Image, path: Path) -> None:
    samples = np.asarray(image) * np.uint16(257)
    pillow_heif.from_bytes("RGB;16", image.size, samples.tobytes()).save(path, **_QUICK_HEIC)


_QUICK_HEIC = {"quality": 30, "enc_params": {"preset": "ultrafast"}}
WRITERS: dict[str, Writer] = {
    "plain.jpg": _pillow(),
    "progressive.jpg": _pillow(progressive=True, subsampling=0),
    "plain.png": _pillow(compress_level=1),
    "alpha.png": _pillow("RGBA", compress_level=1),
    "dim.png": _codec(imagecodecs.png_encode, 4, level=1),
    "animated.png": _pillow("RGBA", 2, compress_level=1, disposal=1),
    "plain.gif": _pillow("L"),
    "animated.gif": _pillow("L", 2, disposal=2, transparency=0),
    "plain.bmp": _pillow("L"),
    "plain.webp": _pillow(method=0, quality=10),
    "alpha.webp": _pillow("RGBA", method=0, quality=10),
    "lossless.webp": _pillow(lossless=True, method=0, quality=0),
    "animated.webp": _pillow(frames=2, method=0, quality=10),
    "plain.avif": _pillow(speed=10),
    "alpha.avif": _pillow("RGBA", speed=10, subsampling="4:4:4"),
    "deep.avif": _codec(imagecodecs.avif_encode, 4, level=50, speed=10, bitspersample=10),
    "plain.heic": _pillow(**_QUICK_HEIC),
    "alpha.heic": _pillow("RGBA", chroma=444, **_QUICK_HEIC),
    "deep.heic": _deep_heic,
    "plain.tif": _pillow(compression="tiff_adobe_deflate"),
    "one-strip.tif": _pillow(compression="tiff_adobe_deflate", strip_size=2**31),
    "deep.tif": _deep_tiff,
    "plain.jxl": _codec(imagecodecs.jpegxl_encode, distance=2, effort=3),
    "lossless.jxl": _codec(imagecodecs.jpegxl_encode, lossless=True, effort=1),
    "deep.jxl": _codec(imagecodecs.jpegxl_encode, 257, distance=2, effort=3),
}


def _apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a new process, whose memory shows nothing else."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def _write(name: str, path: Path, megapixels: float) -> None:
    pillow_heif.register_heif_opener()
    side = round(1000 * megapixels**0.5)
    shades = np.random.default_rng(0).integers(0, 256, (12, 12, 3), np.uint8)
    WRITERS[name](Image.fromarray(shades).resize((side, side), Image.Resampling.BILINEAR), path)


def generated_file(folder: Path, name: str, megapixels: float) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    if not (path := folder / f"{megapixels:g}-{name}").exists():
        _apart(_write, name, path, megapixels)
    return path


def _mebibytes(field: str) -> int:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) >> 10


def _peak(small: Path, large: Path) -> tuple[int, int]:
    decode(small)
    data, before = large.read_bytes(), _mebibytes("VmRSS")
    with mock.patch.object(budget, "reserve", wraps=budget.reserve) as reserve:
        decode(data)
    return _mebibytes("VmHWM") - before, reserve.call_args.args[0] >> 20


def memory(folder: Path, megapixels: float) -> None:
    for name in WRITERS:
        used, reserved = _apart(
            _peak, generated_file(folder, name, 0.01), generated_file(folder, name, megapixels)
        )
        per_pixel = used * 2**20 / (megapixels * 10**6)
        print(f"{name:16} used {used:5} MiB ({per_pixel:4.1f} bytes a pixel), reserved {reserved:5} MiB")


def _outcome(path: Path) -> str:
    try:
        decode(path)
    except PictureError as error:
        return error.message
    return ""


def idle(folder: Path, megapixels: float, decodes: int) -> None:
    names = [name for name in WRITERS if name.startswith("plain")]
    files = [generated_file(folder, name, megapixels) for name in names]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(decode, [generated_file(folder, name, 0.01) for name in names]))
        before = _mebibytes("VmRSS")
        refusals = set(threads.map(_outcome, islice(cycle(files), decodes))) - {""}
        print(
            *refusals, f"{before} MiB before, {_mebibytes('VmHWM')} at the peak, {_mebibytes('VmRSS')} after"
        )


def _quickest_draft(data: bytes) -> None:
    image = Image.open(io.BytesIO(data))
    image.draft("RGB", (1, 1))
    image.load()


def cpu_time(photo: Path) -> None:
    data = photo.read_bytes()
    for name, work in (("quickest draft", partial(_quickest_draft, data)), ("decode", partial(decode, data))):
        times = []
        for _ in range(15):
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
        print(f"{name}: {1000 * np.median(times):.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("figure", choices=("memory", "idle", "time"))
    parser.add_argument("path", type=Path)
    parser.add_argument("--megapixels", type=float)
    parser.add_argument("--decodes", type=int, default=50)
    given = parser.parse_args()
    if given.figure == "memory":
        memory(given.path, given.megapixels or 24)
    elif given.figure == "idle":
        idle(given.path, given.megapixels or 100, given.decodes)
    else:
        cpu_time(given.path)
