"""How well search by colour agrees with references computed from full-size pixels.

    python -m benchmarks.colors FOLDER [--queries 100] [--seed 0]

A reference measures the share of a picture near each wanted colour, in scikit-image's CIELAB, and ranks
pictures by the summed differences from the shares wanted. The figure is the part of our top ten that lies
in its top 50. References differ in what "near" means, so each is also held against the first.
Exits with 1 if the first reference's figure is under 80% for any kind of query.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageColor, ImageOps
from skimage.color import rgb2lab

import palettedb
from palettedb.kernels.compiling import Array

TARGET = 80
TOP, REFERENCE_TOP = 10, 50
_DISTANCES = np.arange(100) + 0.5
REFERENCES = {
    "within 20": _DISTANCES < 20,
    "within 15": _DISTANCES < 15,
    "within 25": _DISTANCES < 25,
    "Gaussian 15": np.exp(-0.5 * (_DISTANCES / 15) ** 2),
}
"""How much a pixel counts, by its distance in whole units."""


def pixels_of(path: Path) -> Array:
    with Image.open(path) as image:
        layer = ImageOps.exif_transpose(image).convert("RGBA")
    flat = Image.alpha_composite(Image.new("RGBA", layer.size, "white"), layer)
    return np.asarray(flat).reshape(-1, 4)


def make_queries(paths: Sequence[Path], count: int, seed: int) -> dict[str, list[dict[str, float]]]:
    """Queries of one to three colours, by where the colours come from."""
    rng = np.random.default_rng(seed)
    names = sorted(ImageColor.colormap)

    def as_hex(colors: Array) -> list[str]:
        return [f"#{bytes(color[:3].tolist()).hex()}" for color in colors]

    sources: dict[str, Callable[[int], list[str]]] = {
        "pixels of one picture": lambda n: as_hex(rng.choice(pixels_of(paths[rng.integers(len(paths))]), n)),
        "CSS names": lambda n: rng.choice(names, n, replace=False).tolist(),
        "any sRGB colours": lambda n: as_hex(rng.integers(256, size=(n, 3))),
    }
    return {
        kind: [
            {color: round(rng.uniform(0.1, (0.6, 0.45, 0.33)[i % 3]), 2) for color in source(i % 3 + 1)}
            for i in range(count)
        ]
        for kind, source in sources.items()
    }


def shares_by_distance(path: Path, colors: Array) -> Array:
    """(colour, distance): the share of the picture's pixels at each whole distance from each Lab colour."""
    packed, counts = np.unique(pixels_of(path).view(np.uint32), return_counts=True)
    lab = rgb2lab(packed.view(np.uint8).reshape(-1, 4)[:, :3].astype(np.float32) / 255)
    # Colours in one cube of side 2 are measured together, at their mean.
    _, cube = np.unique((lab // 2).astype(int) @ [1 << 16, 1 << 8, 1], return_inverse=True)
    sizes = np.bincount(cube, counts)
    means = np.stack([np.bincount(cube, counts * channel) / sizes for channel in lab.T])
    squared = (colors**2).sum(axis=1)[:, None] + (means**2).sum(axis=0) - 2 * colors @ means
    distances = np.sqrt(squared.clip(0, (len(_DISTANCES) - 1) ** 2)).astype(np.intp)
    return np.array([np.bincount(row, sizes, len(_DISTANCES)) for row in distances]) / sizes.sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--queries", type=int, default=100, help="of each kind")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    files = sorted(path for path in arguments.folder.rglob("*") if path.is_file())
    with TemporaryDirectory() as scratch, palettedb.open(Path(scratch, "db")) as db:
        db.index(palettedb.Item(str(path), path) for path in files)
        paths = [path for path in files if db.get(str(path))]
        if len(paths) < 10 * REFERENCE_TOP:
            parser.error(f"{len(paths)} pictures were read; a top {REFERENCE_TOP} needs ten times as many")
        number = {str(path): i for i, path in enumerate(paths)}
        queries = make_queries(paths, arguments.queries, arguments.seed)
        hits = {
            kind: [[number[hit.id] for hit in db.query_colors(query, TOP)] for query in some]
            for kind, some in queries.items()
        }

    colors = sorted({color for some in queries.values() for query in some for color in query})
    lab = rgb2lab(np.array([ImageColor.getrgb(color) for color in colors]) / 255)
    counting = np.array(list(REFERENCES.values()), float)
    shares = np.stack([counting @ shares_by_distance(path, lab).T for path in paths], axis=2)

    print(f"{len(paths)} pictures. Percent of our top {TOP} in each reference's top {REFERENCE_TOP},")
    print(f"and in brackets of the first reference's top {TOP}.\n")
    print(f"{'':24}" + "".join(f"{name:>14}" for name in REFERENCES))
    worst = 100.0
    for kind, some in queries.items():
        agreement = []
        for query, found in zip(some, hits[kind], strict=True):
            misses = sum(abs(shares[:, colors.index(color)] - share) for color, share in query.items())
            ranks = np.argsort(np.argsort(misses, kind="stable"))
            in_top = ranks < REFERENCE_TOP
            agreement.append([in_top[:, found].mean(axis=1), in_top[:, ranks[0] < TOP].mean(axis=1)])
        ours, first = 100 * np.mean(agreement, axis=0)
        print(
            f"{kind:24}" + "".join(f"{a:9.1f} ({b:.0f})".rjust(14) for a, b in zip(ours, first, strict=True))
        )
        worst = min(worst, ours[0])
    raise SystemExit(int(worst < TARGET))


if __name__ == "__main__":
    main()
