"""How well search by colour agrees with references computed from full-size pixels.

    python -m benchmarks.colors FOLDER [--queries 100] [--rows 100000] [--seed 0]

A reference measures the share of a picture near each wanted colour, in scikit-image's CIELAB, or in each
wanted family, and ranks pictures by how far they miss the shares wanted. The figure is the part of our top
ten that lies in its top 50. References differ in what "near" means, so each is also held against the first.
The last column is the part of the top ten, by scoring every row, that the shortlist finds among `--rows`
tinted variants of the pictures.
Exits with 1 if the first reference's figure is under 75% for any kind of query.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageColor, ImageOps
from skimage.color import rgb2lab

import palettedb
from palettedb.indexes.view import Segments, View
from palettedb.kernels.compiling import Array
from palettedb.kernels.segments import SEGMENT_ROWS
from palettedb.methods.colors import COLORS, feature, parse
from palettedb.methods.colors.families import FAMILIES, belonging
from palettedb.methods.colors.kernels.misses import WORST_WEIGHT
from palettedb.methods.colors.score import scores
from palettedb.methods.colors.summary import SUMMARY
from palettedb.pictures.decoding import decode

TARGET = 75
TOP, REFERENCE_TOP = 10, 50
WORDS = sorted(FAMILIES.keys() - {"gray"})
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
    names = sorted(ImageColor.colormap.keys() - FAMILIES.keys())

    def as_hex(colors: Array) -> list[str]:
        return [f"#{bytes(color[:3].tolist()).hex()}" for color in colors]

    sources: dict[str, Callable[[int], list[str]]] = {
        "pixels of one picture": lambda n: as_hex(rng.choice(pixels_of(paths[rng.integers(len(paths))]), n)),
        "CSS names": lambda n: rng.choice(names, n, replace=False).tolist(),
        "any sRGB colours": lambda n: as_hex(rng.integers(256, size=(n, 3))),
        "basic words": lambda n: rng.choice(WORDS, n, replace=False).tolist(),
        "a word and shades": lambda n: [str(rng.choice(WORDS)), *sources["pixels of one picture"](n)][:n],
    }
    return {
        kind: [
            {color: round(rng.uniform(0.1, (0.6, 0.45, 0.33)[i % 3]), 2) for color in source(i % 3 + 1)}
            for i in range(count)
        ]
        for kind, source in sources.items()
    }


def reference_shares(path: Path, colors: Array) -> Array:
    """(reference, colour): the share of the picture's pixels near each Lab colour, then in each of WORDS."""
    packed, counts = np.unique(pixels_of(path).view(np.uint32), return_counts=True)
    rgb = packed.view(np.uint8).reshape(-1, 4)[:, :3]
    lab = rgb2lab(rgb.astype(np.float32) / 255)
    # Colours in one cube of side 2 are measured together, at their mean.
    keys = (lab // 2).astype(int) @ [1 << 16, 1 << 8, 1]
    _, members, cube = np.unique(keys, return_index=True, return_inverse=True)
    sizes = np.bincount(cube, counts)
    means = np.stack([np.bincount(cube, counts * channel) / sizes for channel in lab.T])
    squared = (colors**2).sum(axis=1)[:, None] + (means**2).sum(axis=0) - 2 * colors @ means
    distances = np.sqrt(squared.clip(0, (len(_DISTANCES) - 1) ** 2)).astype(np.intp)
    by_distance = np.array([np.bincount(row, sizes, len(_DISTANCES)) for row in distances])
    near = np.array(list(REFERENCES.values()), float) @ by_distance.T
    within = [sizes @ (belonging(word, rgb[members]) > 0.5) for word in WORDS]
    shares: Array = np.hstack([near, np.tile(within, (len(near), 1))]) / sizes.sum()
    return shares


def reference_misses(found: Array, wanted: Array) -> Array:
    """(reference, picture) from the shares found, by (reference, picture, colour)."""
    apart = abs(found - wanted)
    worst = np.where(found < wanted, apart * wanted.sum() / wanted, apart).max(axis=2)
    misses: Array = WORST_WEIGHT * worst + (1 - WORST_WEIGHT) * apart.sum(axis=2)
    return misses


def crowd_of(paths: Sequence[Path], rows: int, seed: int) -> View:
    """The pictures' summaries over and over, each time with its channels scaled by up to a fifth."""
    rng = np.random.default_rng(seed)
    summaries = np.array([COLORS.describe(decode(path), {})[SUMMARY] for path in paths])
    summaries = summaries[np.arange(rows) % len(paths)]
    summaries[:, :3] = (summaries[:, :3] * rng.uniform(0.8, 1.2, (rows, 3, 1))).clip(0, 255)
    parts = [{SUMMARY: summaries[start : start + SEGMENT_ROWS]} for start in range(0, rows, SEGMENT_ROWS)]
    segments = Segments([p | COLORS.build(p, {}) for p in parts], [len(p[SUMMARY]) for p in parts])
    return View(segments, np.ones(rows, bool), rows, bytes)


def shortlist_recall(crowd: View, query: dict[str, float]) -> float:
    wanted = parse(query)
    least = np.sort(scores(crowd.segments, np.arange(crowd.count), wanted, False))[-TOP]
    return min(sum(hit.score >= least for hit in feature.search(wanted, crowd, TOP, False)) / TOP, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--queries", type=int, default=100, help="of each kind")
    parser.add_argument("--rows", type=int, default=100_000, help="for the shortlist")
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

    colors = sorted({color for some in queries.values() for query in some for color in query} - {*WORDS})
    lab = rgb2lab(np.array([ImageColor.getrgb(color) for color in colors]) / 255)
    shares = np.stack([reference_shares(path, lab) for path in paths], axis=1)
    colors += WORDS
    crowd = crowd_of(paths, arguments.rows, arguments.seed)

    print(f"{len(paths)} pictures. Percent of our top {TOP} in each reference's top {REFERENCE_TOP},")
    print(f"and in brackets of the first reference's top {TOP}.\n")
    print(f"{'':24}" + "".join(f"{name:>14}" for name in [*REFERENCES, "shortlist"]))
    worst = 100.0
    for kind, some in queries.items():
        agreement = []
        for query, found in zip(some, hits[kind], strict=True):
            columns = [colors.index(color) for color in query]
            misses = reference_misses(shares[:, :, columns], np.array(list(query.values())))
            ranks = np.argsort(np.argsort(misses, kind="stable"))
            in_top = ranks < REFERENCE_TOP
            agreement.append([in_top[:, found].mean(axis=1), in_top[:, ranks[0] < TOP].mean(axis=1)])
        ours, first = 100 * np.mean(agreement, axis=0)
        cells = [f"{a:.1f} ({b:.0f})" for a, b in zip(ours, first, strict=True)]
        cells.append(f"{100 * np.mean([shortlist_recall(crowd, query) for query in some]):.1f}")
        print(f"{kind:24}" + "".join(cell.rjust(14) for cell in cells))
        worst = min(worst, ours[0])
    raise SystemExit(int(worst < TARGET))


if __name__ == "__main__":
    main()
