"""Every method, end to end, on the shapes most likely to take a kernel past an array's end."""

import numpy as np
import pytest
from PIL import Image

import palettedb
from palettedb_core.methods import METHODS
from pictures import photo, solid

SIZES = [(1, 1), (2, 3), (1, 500), (500, 1), (7, 900), (900, 13), (33, 17), (159, 161), (640, 480)]
SPECK = solid("white", (200, 150))
SPECK.putpixel((199, 149), (0, 0, 255))
PICTURES = {f"{width}x{height}": photo().resize((width, height)) for width, height in SIZES} | {
    "black": solid("black"),
    "speck": SPECK,
    "noise": Image.fromarray(np.random.default_rng(0).integers(0, 2, (160, 160, 3), np.uint8) * 255),
    "turned": photo("coffee").resize((300, 30)).rotate(40, expand=True, fillcolor="white"),
}


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    with palettedb.open(tmp_path_factory.mktemp("awkward") / "db") as db:
        assert db.index(palettedb.Item(*each) for each in PICTURES.items()).indexed == len(PICTURES)
        yield db


@pytest.mark.parametrize("method", METHODS)
def test_each_picture_finds_itself_and_its_edits_get_scores(awkward, method):
    for id, image in PICTURES.items():
        hits = awkward.query(image, k=len(PICTURES), method=method)
        assert method == "region" or id in [hit.id for hit in hits]  # a region needs detail
        hits += awkward.query(like=id, method=method)
        for edited in (
            image.rotate(90, expand=True),
            image.rotate(10),
            image.crop((0, 0, image.width, -(-image.height // 2))),
        ):
            hits += awkward.query(edited, method=method)
        assert all(0 <= hit.score <= 1 for hit in hits)


def test_colours_are_searched_and_duplicates_grouped(awkward):
    assert awkward.query_colors({"black": 1.0})[0].id == "black"
    assert all(group.keeper in PICTURES for group in awkward.duplicates())


def test_the_indexes_of_a_large_collection_are_built_and_searched_without_harm(awkward):
    before = awkward.query(photo())
    awkward.warm_up()  # it searches clustered segments by every method
    assert awkward.query(photo()) == before
