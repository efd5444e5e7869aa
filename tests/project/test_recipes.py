"""Runs each recipe of the manual as it is written, and compares what it prints."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import ImageOps

import palettedb
from films import scene, video
from models import TEXT_MODEL, needs_models
from paths import ROOT
from pictures import encoded, photo, solid
from shards import parquet


@pytest.fixture
def follow(tmp_path):
    """Writes some files, runs the recipe's blocks among them, and gives the last one's output."""

    def run(*command):
        variables = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def followed(title, files, blocks=None):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content)
        recipe = (ROOT / "docs/recipes.md").read_text().split(f"## {title}\n")[1].split("\n## ")[0]
        for language, block in re.findall(r"```(\w+)\n(.*?)```", recipe, re.DOTALL)[:blocks]:
            if language == "python":
                printed = run(sys.executable, "-c", block)
            elif language == "sh":  # the default model is twice the download
                printed = run("bash", "-ec", block.replace("--model", f"--model {TEXT_MODEL}"))
            else:
                assert printed == block
        return printed

    return followed


def cropped(name):
    return encoded(ImageOps.crop(photo(name), 40))


def test_a_blocklist(follow, tmp_path):
    with palettedb.open(tmp_path / "partner.db", thumbnails=False) as partner:
        partner.index([palettedb.Item("theirs", photo("rocket"))])
        listed = f"id,pdq\npartner-1,{partner.get('theirs').pdq}\n"
    frames = scene(1, 8)
    files = {
        "reported/photo.jpg": encoded(photo("chelsea"), quality=95),
        "reported/film.mp4": video(frames),
        "partner.csv": listed.encode(),
        "uploads/clip.mp4": video(frames[20:60]),
        "uploads/crop.jpg": cropped("chelsea"),
        "uploads/holiday.jpg": encoded(photo("coffee")),
        "uploads/resaved.jpg": encoded(photo("chelsea", 300), quality=85),
        "uploads/shared.jpg": encoded(photo("rocket", 300)),
    }
    assert "reject" in follow("A blocklist of pictures and videos", files)


def test_leaks(follow, tmp_path):
    train = {name: encoded(photo(name), quality=95) for name in ("chelsea", "coffee", "rocket")}
    test = {
        "cat-224": encoded(photo("chelsea").resize((224, 224))),
        "cup-resaved": encoded(photo("coffee"), quality=80),
        "new": encoded(photo("astronaut")),
    }
    for split, rows in (("train", train), ("test", test)):
        parquet(tmp_path / f"set/{split}-00000-of-00001.parquet", list(rows.values()), id=list(rows))
    assert follow("Leaks in a data set", {}).startswith("drop")


@pytest.fixture
def stock():
    rows = {"cup": (photo("coffee"), 12), "toy": (photo("rocket"), 30), "cat": (photo("chelsea"), 900)}
    rows["scarf"] = ImageOps.expand(solid("#c8322b"), 40, "white"), 25
    lines = (f"{name}-1,photos/{name}.jpg,{name},{price}\n" for name, (_, price) in rows.items())
    files = {f"photos/{name}.jpg": encoded(image, quality=90) for name, (image, _) in rows.items()}
    return files | {
        "stock.csv": f"id,path,product,price\n{''.join(lines)}".encode(),
        "customer.jpg": cropped("coffee"),
    }


def test_a_shop(follow, stock):
    assert follow("A shop's search", stock, blocks=3).startswith("cup")


@needs_models
def test_a_shop_with_words(follow, stock):
    assert "cup-1" in follow("A shop's search", stock)


def test_a_library(follow, tmp_path):
    kept = {
        "Pictures/cat.jpg": encoded(photo("chelsea"), quality=95),
        "Pictures/crop.jpg": cropped("chelsea"),
    }
    spare = encoded(photo("chelsea", 300), quality=85)
    follow("Cleaning a library", kept | {"Pictures/chat.jpg": spare})
    assert {f"Pictures/{it.name}": it.read_bytes() for it in (tmp_path / "Pictures").iterdir()} == kept
    assert [it.read_bytes() for it in (tmp_path / "Spares").rglob("*.jpg")] == [spare]
    with palettedb.open(tmp_path / "photos.db") as db:
        assert list(db.ids()) == ["cat.jpg", "crop.jpg"]
