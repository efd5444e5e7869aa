"""How PDFs are found from their pages, and told from others on the same template.

    python -m benchmarks.documents PHOTOS [--reports 30] [--invoices 20] [--seed 0] [--keep FOLDER]

Chromium prints the documents, through Playwright, with pictures from the folder PHOTOS. Poppler's pdftoppm
and pdftocairo draw and rewrite them, so that no query comes from the renderer that the database uses.
"""

import argparse
import base64
import io
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics
from random import Random

import numpy as np
from PIL import Image, ImageFilter, ImageOps
from playwright.sync_api import sync_playwright

import palettedb
from benchmarks.pictures import as_jpeg, opened
from palettedb import Item
from palettedb.evaluation import edits
from palettedb.pictures.processes import pool

PAGES = 4  # of a report
SENTENCES = sorted(
    {*re.findall(r"[A-Z][a-z][a-zA-Z, ]{40,200}\.", " ".join(" ".join(topics.values()).split()))}
)
FONTS = ("Liberation Serif", "Liberation Sans", "DejaVu Serif", "DejaVu Sans")
_QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


def report(random: Random, photos: list[Path], has_photos: bool) -> str:
    def block() -> str:
        if has_photos and random.random() < 0.2:
            photo = as_jpeg(ImageOps.contain(opened(random.choice(photos)), (600, 400)))
            return f'<img width="60%" src="data:image/jpeg;base64,{base64.b64encode(photo).decode()}">'
        heading = f"<h3>{random.choice(SENTENCES)[:35]}</h3>" * (random.random() < 0.25)
        return f"{heading}<p>{' '.join(random.sample(SENTENCES, random.randint(2, 8)))}</p>"

    style = (
        f"font: {random.choice((10, 11, 12))}pt '{random.choice(FONTS)}'; columns: {random.choice((1, 1, 2))}"
    )
    return f'<!doctype html><div style="{style}">{"".join(block() for _ in range(70))}'


def invoice(seed: int, other_digit: bool = False) -> str:
    random = Random(seed)
    rows = "".join(
        f"<tr><td>{random.choice(SENTENCES)[:40]}<td>{random.randint(1, 9)}<td>{random.uniform(5, 900):.2f}"
        for _ in range(5)
    )
    account = 10 * random.randrange(10**8, 10**9) + (random.randrange(10) + other_digit) % 10
    return f"""<body style="font: 10pt 'Liberation Sans'">
        <h1 style="background: #246; color: white; padding: 1cm">Harbour Supplies</h1>
        <h2>Invoice {random.randrange(10**5)}</h2>
        <table border="1" cellpadding="8" width="100%">{rows}</table>
        <p>Pay to account {account}.<p style="font-size: 8pt">{" ".join(SENTENCES[:14])}"""


def write(folder: Path, photos: list[Path], reports: int, invoices: int, seed: int) -> None:
    """Half of the reports are text alone. As many again are strangers, which are not stored."""
    random = Random(seed)
    sources = {
        f"{role}-{kind}-{n}": report(random, photos, kind == "illustrated")
        for role in ("stored", "stranger")
        for kind in ("illustrated", "text")
        for n in range(reports // 2)
    }
    for n, own in enumerate(range(1000 * seed, 1000 * seed + invoices)):
        sources[f"stored-invoice-{n}"], sources[f"digit-invoice-{n}"] = invoice(own), invoice(own, True)
        sources[f"stranger-invoice-{n}"] = invoice(own + 500)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET).new_page()
        margin = dict.fromkeys(("top", "right", "bottom", "left"), "2cm")
        for name, html in sources.items():
            page.set_content(html)
            path, pages = folder / f"{name}.pdf", f"1-{PAGES}"
            page.pdf(path=path, format="A4", margin=margin, page_ranges=pages, print_background=True)


def drawn(path: Path, page: int, dpi: int) -> Image.Image:
    command = ["pdftoppm", "-f", str(page), "-l", str(page), "-r", str(dpi), path]
    return opened(subprocess.run(command, capture_output=True, check=True).stdout)


def photographed(page: Image.Image, random: Random) -> bytes:
    """On a desk, askew, in uneven light, a little out of focus and with a sensor's noise."""
    desk = tuple(random.randint(40, 170) for _ in range(3))
    image = ImageOps.expand(page, round(page.width * random.uniform(0.15, 0.3)), desk)
    image = edits.perspective(image.rotate(random.uniform(-6, 6), Image.BICUBIC, fillcolor=desk), random)
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(random.uniform(0.5, 1.2))), np.float32)
    light = np.linspace(random.uniform(0.65, 0.95), random.uniform(0.65, 0.95), image.height, dtype="f4")
    noise = np.random.default_rng(random.getrandbits(32)).normal(0, 3, (*pixels.shape[:2], 1))
    pixels = pixels * light[:, None, None] * (1, 0.97, random.uniform(0.85, 1)) + noise
    return as_jpeg(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), 80)


def scanned(path: Path) -> bytes:
    drawn(path, 1, 200).save(file := io.BytesIO(), "PDF", resolution=200, quality=85)
    return file.getvalue()


def queries(path: Path, random: Random) -> Iterator[tuple[str, bytes, int]]:
    """Each with its kind, and the page that it should find."""
    page = 1 if "invoice" in path.name else random.randint(1, PAGES)
    yield "a page, drawn", as_jpeg(drawn(path, page, random.choice((72, 96, 110, 150, 200)))), page
    yield "a page, photographed", photographed(drawn(path, page, 130), random), page
    rewritten = subprocess.run(["pdftocairo", "-pdf", path, "-"], capture_output=True, check=True).stdout
    yield "the PDF, rewritten", rewritten, page


def cpu_seconds() -> float:
    pool.end_idle()  # a process counts once it has ended
    return time.process_time() + sum(os.times()[2:4])


def measure(folder: Path, db: palettedb.Database, random: Random) -> None:
    stored = sorted(folder.glob("stored-*"))
    db.index([Item(stored[0].stem, stored[0])])
    before = cpu_seconds()
    assert not db.index(Item(path.stem, path) for path in stored[1:]).failed
    seconds, pages = cpu_seconds() - before, sum(each.frames for each in db.records())
    size = sum(len(each.description) for each in db.describe(Item(path.stem, path) for path in stored))
    print(f"{pages} pages: {1000 * seconds / pages:.0f} ms of CPU and {size / pages / 1000:.1f} KB each")
    counts: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for path in sorted(folder.glob("*.pdf")):
        role, kind, _ = path.stem.split("-")
        for how, query, page in queries(path, random):
            hits, count = db.query(query), counts[role, kind, how]
            count["queries"] += 1
            count["false copy"] += any(hit.is_copy and hit.id != path.stem for hit in hits)
            if hits and hits[0].id == path.stem and page in [pair.page for pair in hits[0].pages]:
                count.update(["first, at its page", hits[0].relation])
        if role == "digit":
            original = path.with_name(path.name.replace("digit", "stored"))
            counts[role, kind, "both scanned"][db.compare(scanned(path), scanned(original)).relation] += 1
    for key, count in sorted(counts.items()):
        print(f"{'; '.join(key):45}", dict(count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--reports", type=int, default=30)
    parser.add_argument("--invoices", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the documents for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, palettedb.open(Path(scratch, "db")) as db:
        if not (folder := options.keep or Path(scratch, "documents")).exists():
            folder.mkdir()
            write(
                folder, sorted(options.photos.glob("*.jpg")), options.reports, options.invoices, options.seed
            )
        measure(folder, db, Random(options.seed))


if __name__ == "__main__":
    main()
