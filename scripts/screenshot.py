"""Takes the README's picture of the page: python scripts/screenshot.py

It needs chromium on PATH. The photos ship with scikit-image, whose docstrings state each one's licence.
"""

import io
import shutil
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image, ImageDraw, ImageEnhance, ImageOps
from playwright.sync_api import expect, sync_playwright

import palettedb
from palettedb_server.web.site import Site

DESTINATION = Path(__file__).parents[1] / "docs" / "images" / "ui.webp"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
SUBJECT = "chelsea.png"
LICENCES = {
    SUBJECT: "CC0",  # Stefan van der Walt
    "astronaut.png": "public domain",  # NASA
    "brick.png": "CC0",  # CC0Textures
    "camera.png": "CC0",  # Lav Varshney
    "coffee.png": "CC0",  # Rachel Michetti
    "hubble_deep_field.jpg": "public domain",  # NASA
    "retina.jpg": "CC0",  # Mikael Häggström
    "rocket.jpg": "public domain",  # SpaceX
}


def photo(name: str) -> Image.Image:
    package = find_spec("skimage")
    assert package and package.origin, "the photos come with scikit-image"
    with Image.open(Path(package.origin).parent / "data" / name) as file:
        return file.convert("RGB")


def collection() -> Iterator[palettedb.Item]:
    for name, licence in LICENCES.items():
        yield palettedb.Item(name, photo(name), {"licence": licence})
    cat = photo(SUBJECT)
    captioned = cat.copy()
    ImageDraw.Draw(captioned).text(
        (150, 40), "MONDAY", "white", font_size=34, stroke_width=2, stroke_fill="black"
    )
    copies = {
        "chelsea-captioned.jpg": captioned,
        "chelsea-framed.jpg": ImageOps.expand(ImageOps.grayscale(cat), 36, "white"),
        "chelsea-turned.jpg": cat.rotate(90, expand=True),
    }
    for name, copy in copies.items():
        yield palettedb.Item(name, copy, {"licence": LICENCES[SUBJECT]})


def edited_query() -> bytes:
    file = io.BytesIO()
    cropped = photo(SUBJECT).crop((70, 30, 400, 280))
    ImageEnhance.Color(ImageOps.mirror(cropped)).enhance(1.3).save(file, "JPEG", quality=70)
    return file.getvalue()


def main() -> None:
    with TemporaryDirectory() as folder, palettedb.open(Path(folder) / "photos.db") as db:
        db.index(collection())
        db.warm_up()
        with Site(db, "photos.db", 0) as site, sync_playwright() as playwright:
            expect.set_options(timeout=60_000)
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
            page = browser.new_page(viewport={"width": 1240, "height": 764}, device_scale_factor=1.5)
            page.goto(site.url)
            expect(page.locator(".tile").first).to_be_visible()
            query = edited_query()
            page.set_input_files("#file", {"name": "repost.jpg", "mimeType": "image/jpeg", "buffer": query})
            expect(page.locator(".verdict")).to_contain_text("Found 4 copies")
            expect(page.locator("#search img:not([src])")).to_have_count(0)
            page.evaluate(
                "Promise.all([...document.querySelectorAll('#search img')].map((it) => it.decode()))"
            )
            Image.open(io.BytesIO(page.screenshot())).save(DESTINATION, quality=85, method=6)


if __name__ == "__main__":
    main()
