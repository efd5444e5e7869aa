"""Finding a picture inside a photo, a screenshot or a collage, and the other way round."""

from random import Random

import insets
import pytest
from PIL import Image, ImageOps

import palettedb
from benchmarks.composites import collage, pasted
from palettedb import Item
from palettedb.evaluation.edits import EDITS
from palettedb.methods.copies import search
from pictures import encoded, items, photo, synthetic

SUBJECTS = ("astronaut", "chelsea", "coffee", "motorcycle_left", "camera", "coins")
SCENES = ("rocket", "ihc", "hubble_deep_field", "retina")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    with palettedb.open(tmp_path_factory.mktemp("library")) as db:
        db.index([*(Item(name, photo(name)) for name in SUBJECTS), *items(300)])
        yield db


@pytest.mark.parametrize(("inset", "least_copies"), [(insets.photographed, 8), (pasted, 11)])
def test_a_photographed_or_pasted_picture_is_found(library, inset, least_copies):
    random = Random(0)
    queries = [(name, inset(photo(name), photo(random.choice(SCENES)), random)) for name in SUBJECTS * 2]
    hits = [(name, library.query(query)) for name, query in queries]
    assert sum(found[0].id == name and found[0].relation != "lookalike" for name, found in hits) >= 11
    assert sum(found[0].id == name and found[0].is_copy for name, found in hits) >= least_copies
    assert not [hit.id for name, found in hits for hit in found if hit.is_copy and hit.id != name]


def test_a_match_gives_the_corners_in_perspective(library):
    # The map from the query to the picture puts its corners at these places in 640 x 480.
    warp = (1.5, 0.25, -265, 0, 1.75, -105, 0, 0.0009)
    corners = [(166.7, 60.0), (436.5, 60.0), (454.9, 348.2), (118.6, 348.2)]
    seen = photo("astronaut").convert("RGBA").transform((640, 480), Image.Transform.PERSPECTIVE, warp)
    scene = photo("ihc").resize((640, 480))
    scene.paste(seen, mask=seen)
    for (x, y), corner in zip(corners, library.query(scene)[0].match.corners, strict=True):
        assert corner == pytest.approx((x / 640, y / 480), abs=0.01)


def test_each_tile_of_a_collage_is_a_hit_with_its_own_place(library):
    names = ("coffee", "astronaut", "chelsea", "motorcycle_left")
    hits = {hit.id: hit for hit in library.query(collage([photo(name) for name in names]), method="copies")}
    assert hits.keys() == set(names)
    for number, name in enumerate(names):
        left, top, right, bottom = hits[name].match.query_box
        middle = (0.25 + number % 2 / 2, 0.25 + number // 2 / 2)
        assert ((left + right) / 2, (top + bottom) / 2) == pytest.approx(middle, abs=0.05)


def test_a_stored_page_is_found_from_the_picture_inside_it(db):
    random = Random(1)
    pages = (
        Item(name, pasted(photo(name), synthetic(n, (640, 480)), random)) for n, name in enumerate(SUBJECTS)
    )
    db.index([*pages, *items(100, 50)])
    firsts = {name: db.query(photo(name))[0] for name in SUBJECTS}
    assert sum(hit.id == name and hit.relation != "lookalike" for name, hit in firsts.items()) >= 5


def page_of(large, small):
    page = Image.new("RGB", (900, 560), "white")
    page.paste(large.resize((620, 540)), (10, 10))
    page.paste(ImageOps.contain(small, (250, 250)), (640, 150))
    return page


@pytest.mark.parametrize("seed", range(6))
def test_storing_more_takes_no_copy_out_of_an_answer_with_room(db, seed):
    random = Random(seed)
    large, small = (photo(name) for name in random.sample(SUBJECTS, 2))
    page = page_of(large, small)
    queries = [encoded(each) for each in (page, large, EDITS["repost"](small, random))]
    more = [
        *queries,
        *(encoded(each, quality=60) for each in (page, large)),
        *(EDITS[kind](random.choice((large, small)), random) for kind in random.sample(list(EDITS), 3)),
        pasted(large, photo(random.choice(SCENES)), random),
    ]
    random.shuffle(more)
    db.index([Item("large", large), Item("small", small), *items(40)])

    def answers():
        return [{hit.id for hit in db.query(query, k=12, method="copies")} for query in queries]

    before = answers()
    assert before[0] == {"large", "small"}
    for number, image in enumerate(more):
        db.index([Item(f"more {number}", image)])
        after = answers()
        assert [old - new for old, new in zip(before, after, strict=True)] == [set()] * len(queries)
        before = after


def test_a_full_answer_or_the_level_same_takes_no_closer_look(library, monkeypatch):
    looks = []
    monkeypatch.setattr(search.CopySearch, "look_closely", lambda *_: looks.append(1))
    crop = EDITS["crop"](photo("coffee"), Random(0))
    assert library.query(crop, k=1)[0].is_copy
    assert not library.query(crop, level="same")
    assert not looks
    library.query(crop, k=2)
    assert looks
