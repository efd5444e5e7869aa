from random import Random

import near_misses
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

import palettedb
from palettedb import Item
from palettedb.evaluation.edits import EDITS
from palettedb.methods.base import view_of
from palettedb.methods.copies.alignment.candidates import candidates
from palettedb.methods.copies.features.feature import COPY_FEATURE, describe_query
from palettedb.pictures.decoding import decode
from pictures import COLOR_PHOTOS, encoded, items, photo, photos, solid, synthetic

SUBJECTS = ("astronaut", "chelsea", "coffee", "rocket", "motorcycle_left", "camera", "coins", "ihc")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """Real photos among enough other pictures that the shortlist leaves most out."""
    with palettedb.open(tmp_path_factory.mktemp("library")) as db:
        db.index([*(Item(name, encoded(image, "PNG")) for name, image in photos().items()), *items(600)])
        yield db


def copy_ids(db, image, **options):
    return [hit.id for hit in db.query(image, method="copies", **options)]


@pytest.mark.parametrize("kind", EDITS)
def test_each_kind_of_edit_is_found_and_called_a_copy(library, kind):
    random = Random(kind)
    sources = {name: photo(name) for name in SUBJECTS} | {f"p{n:05}": synthetic(n) for n in range(4)}
    firsts = {id: library.query(EDITS[kind](image, random), k=1)[0] for id, image in sources.items()}
    missed = [id for id, hit in firsts.items() if hit.id != id or not hit.is_copy]
    # Waves, other hues and one more shape are also what tells one product or drawing from the next.
    assert all(firsts[name].id == name for name in SUBJECTS)
    assert len([id for id, hit in firsts.items() if hit.id != id]) <= 1 + (kind == "hue")
    assert len(missed) <= {"distortion": 6, "hue": 4, "repost": 3, "sticker": 2}.get(kind, 1), missed


def test_strangers_have_no_copies_and_no_high_scores(library):
    for seed in range(1000, 1100):
        assert library.query(synthetic(seed), min_score=0.8) == []
    assert copy_ids(library, synthetic(1000)) == []


def test_the_identical_file_scores_one_and_a_resaved_one_less(library):
    (same,) = library.query(encoded(photo("coffee"), "PNG"), method="copies")
    (resaved,) = library.query(encoded(photo("coffee"), "JPEG"), method="copies")
    assert (same.score, same.match.identical) == (1, True)
    assert 0.85 < resaved.score < 1
    assert not resaved.match.identical


@settings(max_examples=25)
@given(angle=st.integers(-179, 180), mirrored=st.booleans(), name=st.sampled_from(SUBJECTS[:5]))
def test_a_match_says_how_the_picture_was_mirrored_and_turned(library, angle, mirrored, name):
    image = ImageOps.mirror(photo(name)) if mirrored else photo(name)
    hit = library.query(image.rotate(angle, Image.Resampling.BICUBIC, expand=True))[0]
    assert (hit.id, hit.is_copy, hit.match.mirrored) == (name, True, mirrored)
    assert abs((hit.match.angle - angle + 180) % 360 - 180) < 1.5


def test_a_match_says_which_part_is_shared_and_leaves_a_border_out(library):
    part = photo("astronaut", 400).crop((40, 80, 320, 360))
    match = library.query(ImageOps.expand(part, (0, 35), "#3050ff"))[0].match
    assert match.box == pytest.approx((0.1, 0.2, 0.8, 0.9), abs=0.02)
    assert match.query_box == pytest.approx((0, 0.1, 1, 0.9), abs=0.02)


def test_the_original_is_found_when_the_stored_picture_is_the_edited_one(db):
    random = Random(1)
    kinds = ("crop", "caption", "border", "rotation", "grey")
    db.index(Item(kind, EDITS[kind](photo("chelsea"), random)) for kind in kinds)
    assert sorted(copy_ids(db, photo("chelsea"))) == sorted(kinds)


def test_many_copies_are_all_found(db):
    db.index([*(Item(f"copy {side}", photo("coffee", side)) for side in range(200, 260)), *items(100)])
    assert len(copy_ids(db, photo("coffee"), k=100)) == 60
    assert len(copy_ids(db, photo("coffee"), k=5)) == 5


@pytest.mark.parametrize("method", ["auto", "copies", "region"])
def test_one_file_under_many_ids_ties_in_order_of_id(db, method):
    file = encoded(photo("chelsea"))
    db.index(Item(f"c{number:02}", file) for number in reversed(range(60)))
    hits = db.query(photo("chelsea").crop((40, 20, 350, 230)), k=3, method=method)
    assert [(hit.id, hit.is_copy) for hit in hits] == [("c00", True), ("c01", True), ("c02", True)]


def test_auto_puts_copies_first_and_then_follows_similar(library):
    query = ImageOps.grayscale(photo("rocket"))
    first, *rest = library.query(query, k=8)
    lookalikes = [hit.id for hit in library.query(query, k=8, method="similar") if hit.id != "rocket"]
    assert (first.id, first.is_copy) == ("rocket", True)
    assert [hit.id for hit in rest] == lookalikes[:7]
    assert first.score > 0.8 > rest[0].score
    assert not any(hit.is_copy or hit.match for hit in rest)


def test_compare_gives_the_verdict_of_a_query(library):
    random, stored = Random(2), encoded(photo("coffee"), "PNG")
    for query in [photo("chelsea"), *(edit(photo("coffee"), random) for edit in EDITS.values())]:
        (hit,) = (hit for hit in library.query(query, k=1000) if hit.id == "coffee")
        verdict = library.compare(query, stored)
        assert (verdict.is_copy, verdict.match) == (hit.is_copy, hit.match)
        assert verdict.score == pytest.approx(hit.score)


def test_the_shortlist_finds_what_an_exhaustive_search_finds(library):
    random = Random(3)
    queries = [edit(synthetic(seed), random) for seed, edit in enumerate(EDITS.values())]
    quick, exact = ([copy_ids(library, query, exact=exact) for query in queries] for exact in (False, True))
    assert sum(map(len, exact)) >= len(queries) - 2
    assert quick == exact


def test_a_filter_applies_before_the_shortlist(library):
    assert copy_ids(library, synthetic(7), where={"even": False}) == ["p00007"]
    assert copy_ids(library, synthetic(7), where={"even": True}) == []


def test_flat_pictures_are_not_copies_of_one_another(db):
    colors = ("blue", "white", "black", "#0000fe")
    db.index(Item(color, encoded(solid(color), "PNG")) for color in colors)
    for color in colors:
        hits = db.query(encoded(solid(color), "PNG"))
        assert [hit.id for hit in hits if hit.is_copy] == [color]
        assert all(0 <= hit.score <= 1 for hit in hits)
        assert copy_ids(db, solid(color, (80, 80))) == []


def test_black_bars_are_trimmed_but_a_night_photo_is_not(db):
    night = ImageEnhance.Brightness(photo("rocket")).enhance(0.12)
    db.index([Item("day", photo("coffee")), Item("night", night), Item("black", solid("black"))])
    assert copy_ids(db, ImageOps.expand(photo("coffee"), (0, 55), "black")) == ["day"]
    (hit,) = db.query(encoded(night.reduce(2), quality=90), method="copies")
    assert (hit.id, hit.box) == ("night", pytest.approx((0, 0, 1, 1), abs=0.02))
    assert copy_ids(db, solid("black", (90, 70))) == []


def test_unrelated_photos_that_are_half_light_and_half_dark_are_not_copies(db):
    def split(name):
        pixels = np.asarray(photo(name).resize((256, 192))) // 4
        return pixels + np.repeat(np.array([190, 0], np.uint8), 96)[:, None, None]

    db.index(Item(name, split(name)) for name in COLOR_PHOTOS)
    assert db.duplicates() == []
    assert copy_ids(db, split("coffee.png")[:, 20:]) == ["coffee.png"]


@pytest.mark.parametrize("name", ["sign", "product", "halves", "chart", "page"])
def test_members_of_a_family_are_seldom_called_copies(db, name):
    """The styles are not among those that the verdict was fitted on."""
    families = [near_misses.family(getattr(near_misses, name), style, 4) for style in range(1000, 1010)]
    db.index(
        Item(f"{style} {n}", image, {"style": style})
        for style, images in enumerate(families)
        for n, image in enumerate(images)
    )
    wrong = [
        id for id in db.ids() if copy_ids(db, None, like=id, where={"style": int(id.split()[0])}) != [id]
    ]
    assert len(wrong) <= 2, wrong


def test_speed_limits_are_told_apart_but_not_from_their_own_copies(db):
    def limit(text):
        sign = Image.new("RGB", (300, 300), "white")
        pen = ImageDraw.Draw(sign)
        pen.ellipse((10, 10, 290, 290), "white", "#cc0000", 30)
        pen.text((150, 150), text, "black", ImageFont.load_default(100), "mm")
        return sign

    texts = ("30", "50", "60", "80")
    db.index(Item(text, limit(text)) for text in texts)
    for text in texts:
        assert copy_ids(db, encoded(limit(text).resize((190, 190)), quality=40)) == [text]


def test_flags_that_share_only_an_emblem_are_not_copies(db):
    def flag(stripes, size):
        image = Image.new("RGB", (360, 240))
        pen = ImageDraw.Draw(image)
        for number, color in enumerate(stripes):
            pen.rectangle((0, 80 * number, 360, 80 * number + 80), color)
        tips = np.exp(0.8j * np.pi * np.arange(5)) * -1j * size + (180 + 120j)
        dents = (tips.mean() - tips) * 0.38 + tips.mean()
        outline = sorted([*tips, *dents], key=lambda point: np.angle(point - tips.mean()))
        pen.polygon([(point.real, point.imag) for point in outline], "yellow")
        return image

    flags = [flag(["#c00"] * 3, 45), flag(["black", "#c00", "white"], 36), flag(["#0c0", "#c00", "#00c"], 30)]
    db.index(Item(str(number), image) for number, image in enumerate(flags))
    for number, image in enumerate(flags):
        assert copy_ids(db, image) == [str(number)]


@pytest.mark.parametrize("name", ["astronaut", "coffee", "ihc"])
def test_a_bold_caption_does_not_hide_a_faint_picture(db, name):
    faint = ImageEnhance.Contrast(photo(name)).enhance(0.08)
    db.index([Item("faint", faint), *items(20)])
    query, font = faint.copy(), ImageFont.load_default(faint.height // 7)
    ImageDraw.Draw(query).text((40, 30), "For sale", "white", font, stroke_width=2, stroke_fill="black")
    assert copy_ids(db, query) == ["faint"]


def test_crops_of_a_chart_are_placed_rightly_on_its_grid(db):
    chart, random = Image.new("RGB", (640, 480), "#ebebeb"), Random(0)
    pen = ImageDraw.Draw(chart)
    for at in range(20, 640, 50):
        pen.line((at, 0, at, 480), "white", 2)
        pen.line((0, at, 640, at), "white", 2)
    for x in range(30, 620, 12):
        y = 450 - 0.68 * x + random.gauss(0, 3)
        pen.ellipse((x - 4, y - 4, x + 4, y + 4), "black")
    db.index([Item("chart", chart)])
    for _ in range(12):
        left, top = random.randrange(160), random.randrange(120)
        (hit,) = db.query(chart.crop((left, top, left + 480, top + 360)), level="related")
        assert hit.box[:2] == pytest.approx((left / 640, top / 480), abs=0.02)


def test_an_animation_that_shares_only_the_first_frame_is_no_copy(db):
    def animation(second):
        return encoded(
            photo("chelsea", 160), "GIF", save_all=True, append_images=[synthetic(second, (160, 106))]
        )

    db.index([Item("same", animation(1)), Item("other", animation(2))])
    assert [hit.id for hit in db.query(animation(1), method="copies")] == ["same"]
    hits = db.query(animation(1))
    assert [(hit.id, hit.relation) for hit in hits] == [("same", "identical"), ("other", "related")]


@settings(max_examples=40)
@given(width=st.integers(1, 40) | st.just(900), height=st.integers(1, 40), seed=st.integers(0, 9))
def test_any_shape_of_picture_can_be_searched_for_and_compared(library, width, height, seed):
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    for method in ("auto", "region"):
        assert all(0 <= hit.score <= 1 and not hit.is_copy for hit in library.query(pixels, method=method))
    assert 0 <= library.compare(pixels[::-1], pixels).score <= 1


def test_strictness_is_tunable_and_shared_by_auto_copies_and_compare(db):
    query, stored = EDITS["repost"](photo("coffee"), Random(0)), photo("coffee")
    db.index([Item("coffee", stored)])
    before = db.compare(query, stored).score
    db.collection.store_weights("copies", db.info().parameters["copies"] | {"strictness": -2.0})
    scores = [db.query(query, method=method)[0].score for method in ("auto", "copies")]
    assert scores == [db.compare(query, stored).score] * 2
    assert scores[0] > before > 0.8


def test_a_glance_drops_chance_matches_and_keeps_a_copy_with_few_keypoints():
    pictures = [decode(image) for image in (photo("coffee"), *map(synthetic, range(12)))]
    view = view_of([COPY_FEATURE.describe(each, {}) for each in pictures], [COPY_FEATURE], {}, bytes)
    described = describe_query(decode(ImageOps.mirror(photo("coffee"))))
    few = described._replace(
        **{name: getattr(described, name)[:3] for name in ("keypoints", "codes", "sure")}
    )

    def listed(query, misses):
        return list(candidates(query, view, np.arange(13), 0.3, misses=misses))

    assert len(listed(described, np.inf)) > 10 and len(listed(described, 12)) < 4
    assert listed(few, 12)[0].position == 0 and 0 < listed(few, 12)[0].keypoints <= 3
