"""Draw the pictures in docs/methods.md and docs/papers.md from what the methods really compute.

    python scripts/draw_methods.py [--output docs/images]

The photos are public-domain and CC0 ones that scikit-image ships.
"""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle
from PIL import Image, ImageOps
from skimage import data

import palettedb
from palettedb.collection.palettes import built_in
from palettedb.evaluation.edits import EDITS
from palettedb.methods.csd import CSD
from palettedb.methods.csd.kernels import RING_WIDTH, RINGS, UNIT
from palettedb.methods.gmrf import GMRF
from palettedb.methods.gmrf.kernels import BLOCKS
from palettedb.methods.palette import PALETTE
from palettedb.pictures.decoding import decode

PHOTOS = ("astronaut", "chelsea", "coffee", "rocket", "hubble_deep_field", "retina", "camera", "brick")
RED, GREY = (190, 30, 20), (220, 220, 212)


@contextmanager
def panels(path: Path, count: int) -> Iterator[list[Axes]]:
    figure = Figure(figsize=(7.6, 2.2), layout="constrained")
    yield list(figure.subplots(1, count))
    figure.savefig(path, dpi=90, pil_kwargs={"quality": 80})


def show(axes: Axes, image: Image.Image, title: str) -> None:
    axes.imshow(image, extent=(0, 1, 1, 0), aspect=image.height / image.width)
    axes.set_title(title, fontsize=9)
    axes.set(xticks=[], yticks=[], xlim=(0, 1), ylim=(1, 0))


def draw_searches(folder: Path) -> None:
    stored = {name: Image.fromarray(getattr(data, name)()).convert("RGB") for name in PHOTOS}
    cat, cup = stored["chelsea"], stored["coffee"]
    stored["cup, reposted"] = EDITS["repost"](cup, Random(1))
    stored["cup, grey"] = EDITS["grey"](cup, Random(0))
    stored["cat, left"] = cat.crop((0, 0, 220, 300))
    queries = {
        "similar": cat.crop((220, 0, 450, 300)),
        "copies": ImageOps.mirror(cup).rotate(20, Image.Resampling.BICUBIC, expand=True, fillcolor="white"),
        "auto": EDITS["caption"](cat.crop((190, 0, 450, 300)), Random(2)),
        "region": stored["astronaut"].crop((320, 20, 512, 300)),
    }
    with TemporaryDirectory() as scratch, palettedb.open(Path(scratch, "db")) as db:
        db.index(palettedb.Item(id, image) for id, image in stored.items())
        for method, query in queries.items():
            hits = db.query(query, k=1 if method == "region" else 3, method=method)
            with panels(folder / f"method-{method}.jpg", 1 + len(hits)) as (first, *others):
                show(first, query, "query")
                for axes, hit in zip(others, hits, strict=True):
                    show(axes, stored[hit.id], caption(hit))
                    if hit.box:
                        left, top, right, bottom = hit.box
                        size = right - left, bottom - top
                        axes.add_patch(Rectangle((left, top), *size, fill=False, color="lime", lw=2))


def caption(hit: palettedb.Hit) -> str:
    words = f"{hit.score:.2f}" + ", copy" * hit.is_copy
    if hit.match and (hit.match.mirrored or round(hit.match.angle)):
        words += "\n" + "mirrored, " * hit.match.mirrored + f"turned {hit.match.angle:.0f}°"
    return words


def draw_gmrf(folder: Path) -> None:
    image = Image.fromarray(data.astronaut())
    row, colors = GMRF.describe(decode(image), built_in()), built_in()[PALETTE] / 255
    counts, places = row["gmrf.outline"][0], range(len(colors))
    with panels(folder / "method-gmrf.jpg", 3) as (photo, shares, textures):
        show(photo, image, "picture")
        shares.bar(places, counts, color=colors, edgecolor="black", lw=0.5)
        shares.set_title(f"A: blocks of each colour, of {BLOCKS:,}", fontsize=9)
        textures.bar(places, row["gmrf.theta"][:, 0, 0], color=colors, edgecolor="black", lw=0.5)
        textures.set_title("theta: red, across (one of 12)", fontsize=9)
        for axes in shares, textures:
            axes.set_xticks([])
            axes.tick_params(labelsize=8)


def draw_csd(folder: Path) -> None:
    """Three pictures that are a quarter red, and the three measures of that red."""
    y, x = np.mgrid[:64, :64]
    masks = (
        (abs(x - 31.5) < 16) & (abs(y - 31.5) < 16),
        x % 8 < 2,
        (abs(x - 31.5) > 16) & (abs(y - 31.5) > 16),
    )
    images = [Image.fromarray(np.where(mask[..., None], RED, GREY).astype(np.uint8)) for mask in masks]
    red = np.linalg.norm(built_in()[PALETTE] - RED, axis=1).argmin()
    with panels(folder / "method-csd.jpg", len(images)) as all_axes:
        for axes, mask, image in zip(all_axes, masks, images, strict=True):
            row = CSD.describe(decode(image), built_in())
            spread, (across, down) = row["csd.spread"][red, 0] / UNIT, row["csd.scatter"][red] / UNIT
            profile = " ".join(f"{share / 2.55:.0f}" for share in row["csd.profile"][red])
            title = f"csd1 {spread:.2f}\ncsd2 {across:.3f}, {down:.3f}\ncsd3 {profile} %"
            show(axes, image.resize((256, 256), Image.Resampling.NEAREST), title)
            centre = (x[mask].mean() + 0.5) / 64, (y[mask].mean() + 0.5) / 64
            for ring in range(1, RINGS):
                axes.add_patch(Circle(centre, ring * RING_WIDTH, fill=False, color="black", lw=0.4))
            axes.add_patch(Circle(centre, spread, fill=False, color="blue", lw=2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--output", type=Path, default=Path("docs/images"))
    folder = parser.parse_args().output
    folder.mkdir(parents=True, exist_ok=True)
    draw_gmrf(folder)
    draw_csd(folder)
    draw_searches(folder)


if __name__ == "__main__":
    main()
