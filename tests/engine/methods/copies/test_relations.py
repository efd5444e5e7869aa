"""Same, edited or merely related."""

import io
from random import Random

import near_misses
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

import palettedb
from earlier_records import without_detail
from palettedb import Item
from palettedb.evaluation.edits import EDITS
from palettedb.methods.copies.verification.terms import FAVOURABLE
from palettedb.methods.copies.verification.verdict import _table
from palettedb_core.relations import RELATIONS
from pictures import encoded, items, photo, photos, synthetic
from statements import AMOUNT, overlap, statement

SUBJECTS = ("astronaut", "chelsea", "coffee", "rocket", "camera", "coins")


def relations(db, image, **options):
    return {hit.id: hit.relation for hit in db.query(image, **options)}


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    with palettedb.open(tmp_path_factory.mktemp("empty")) as db:
        yield db


@settings(max_examples=30)
@given(
    name=st.sampled_from(SUBJECTS),
    scale=st.floats(0.5, 1.5),
    format=st.sampled_from(["JPEG", "WEBP", "PNG"]),
    quality=st.integers(50, 95),
)
def test_a_resave_is_the_same_either_way_round(empty, name, scale, format, quality):
    original = encoded(photo(name), "BMP")
    resave = encoded(ImageOps.scale(photo(name), scale), format, quality=quality)
    for verdict in (empty.compare(resave, original), empty.compare(original, resave)):
        assert (verdict.relation, verdict.is_copy, verdict.match.differences) == ("same", True, ())


@pytest.mark.parametrize("kind", sorted(EDITS.keys() - {"scale", "jpeg", "noise", "blur"}))
def test_a_visible_edit_is_never_the_same(empty, kind):
    for name in SUBJECTS[:4]:
        assert empty.compare(EDITS[kind](photo(name), Random(name)), photo(name)).relation != "same"


def test_slight_changes_of_frame_or_tone_are_edits(empty):
    image = photo("coffee")
    for changed in (ImageOps.crop(image, 3).resize(image.size), ImageEnhance.Brightness(image).enhance(1.06)):
        assert empty.compare(changed, image).relation == "edited"


@pytest.mark.parametrize("scale", [1, 0.5])
def test_one_changed_digit_is_seen_and_shown(empty, scale):
    def resaved(image):
        return encoded(ImageOps.scale(image, scale), quality=70)

    assert empty.compare(resaved(statement()), statement()).relation == "same"
    verdict = empty.compare(resaved(statement("4871")), statement())
    assert verdict.relation in ("edited", "related")
    (box,) = verdict.match.differences
    assert overlap(box, AMOUNT) and box.right - box.left < 0.05


@pytest.mark.parametrize("digit", "059")
def test_a_digit_of_tiny_print_is_seen_where_all_else_agrees_exactly(empty, digit):
    def invoice(amount):
        sheet, font = Image.new("L", (1240, 1754), "white"), ImageFont.load_default(14)
        for line in range(30):
            text = f"bolts and freight, lot {line}: {amount if line == 9 else 700 + line}.50"
            ImageDraw.Draw(sheet).text((100, 150 + 43 * line), text, "black", font)
        return encoded(sheet, "PNG")

    assert empty.compare(invoice("364"), invoice(f"3{digit}4")).relation == "related"


def white_logo(text):
    logo = Image.new("RGBA", (600, 200))
    ImageDraw.Draw(logo).ellipse((20, 30, 160, 170), "red")
    ImageDraw.Draw(logo).text((190, 50), text, "white", ImageFont.load_default(90))
    return logo


def stamped(text):
    image = photo("coffee").resize((2000, 1500))
    ImageDraw.Draw(image).text((1500, 1350), text, "orange", ImageFont.load_default(40))
    return image


def chart(color):
    image = Image.new("RGB", (1600, 1000), "white")
    ImageDraw.Draw(image).rectangle((100, 100, 1500, 900), outline="black", width=6)
    ImageDraw.Draw(image).line([(100 + 70 * x, 500 + 200 * np.sin(x)) for x in range(21)], color, 2)
    return image


def pencilled(text):
    image = Image.new("L", (1240, 1754), "white")
    ImageDraw.Draw(image).rectangle((100, 80, 1140, 200), "black")
    ImageDraw.Draw(image).text((150, 600), text, 235, ImageFont.load_default(30))
    return image


@pytest.mark.parametrize(
    ("draw", "first", "second"),
    [
        (white_logo, "ALPHA", "Bravo"),
        (stamped, "2019 05 17", "2021 08 03"),
        (chart, "#e63c3c", "#28a03c"),
        (pencilled, "call at five", "pay 900 now"),
    ],
)
def test_a_slight_mark_parts_two_pictures_that_a_resave_does_not(empty, draw, first, second):
    stored = encoded(draw(first), "PNG", compress_level=1)
    assert empty.compare(encoded(draw(second), "PNG", compress_level=1), stored).relation != "same"
    assert empty.compare(encoded(draw(first), "TIFF"), stored).relation == "same"


@pytest.mark.parametrize("side", [64, 128, 240])
def test_a_preview_too_small_for_a_form_s_print_is_not_the_same_as_any_filling(db, side):
    db.index([Item("preview", encoded(ImageOps.contain(statement(), (side, side)), "PNG"))])
    assert db.index([Item("other", encoded(statement("9035")))], skip_copies=True).indexed == 1
    cat = photo("chelsea").resize((1800, 1200))
    assert db.compare(encoded(ImageOps.contain(cat, (240, 240)), quality=90), encoded(cat)).relation == "same"


@pytest.mark.parametrize("scale", [0.99, 0.75, 0.5])
def test_a_blurred_plate_is_seen_in_a_large_photo_that_was_also_resized(empty, scale):
    image, plate = photo("coffee").resize((2400, 1600), Image.Resampling.LANCZOS), (1200, 700, 1344, 740)
    ImageDraw.Draw(image).rectangle(plate, "#e6e6dc")
    ImageDraw.Draw(image).text((1206, 704), "AB12 CDE", "black", ImageFont.load_default(28))
    blurred = image.copy()
    blurred.paste(image.crop(plate).filter(ImageFilter.GaussianBlur(8)), plate)
    found = [empty.compare(encoded(ImageOps.scale(each, scale)), encoded(image)) for each in (image, blurred)]
    assert [each.relation == "same" for each in found] == [True, False]


def test_differences_show_a_sticker_on_the_stored_picture(empty):
    edited = photo("astronaut", 400)
    ImageDraw.Draw(edited).rectangle((280, 40, 340, 100), "#00c0ff")
    verdict = empty.compare(ImageOps.mirror(edited), photo("astronaut", 400))
    assert verdict.relation == "edited"
    assert verdict.match.differences == (pytest.approx((0.7, 0.1, 0.85, 0.25), abs=0.04),)
    assert empty.compare(ImageOps.mirror(photo("astronaut")), photo("astronaut")).match.differences == ()


@pytest.mark.parametrize("name", ["invoice", "receipt", "screenshot", "card", "meme"])
def test_members_of_one_template_are_never_the_same_and_seldom_copies(db, name):
    """The styles are not among those that the verdict was fitted on."""
    extra = [list(photos().values())] if name in ("card", "meme") else []
    found = []
    for style in range(1000, 1010):
        first, second = near_misses.family(getattr(near_misses, name), style, 2, *extra)
        found.append(db.compare(first, second).relation)
    assert "same" not in found
    assert found.count("edited") <= 1 and found.count("related") >= 5, found


def test_different_invoices_are_all_stored_and_none_is_a_spare(db):
    invoices = near_misses.family(near_misses.invoice, 3, 12)
    report = db.index(
        (Item(str(n), encoded(each, "PNG")) for n, each in enumerate(invoices)), skip_copies=True
    )
    assert (report.indexed, db.duplicates()) == (12, [])
    (skipped,) = db.index([Item("again", encoded(invoices[7], quality=70))], skip_copies=True).skipped
    assert (skipped.copy_of, skipped.relation) == ("7", "same")


def test_auto_ranks_by_relation_and_a_level_narrows_it(db):
    first, second = near_misses.family(near_misses.meme, 1001, 2, [photo("coffee")])
    stored = (encoded(first, "PNG"), encoded(first), ImageOps.mirror(first), second, photo("rocket"))
    db.index(map(Item, RELATIONS, stored))
    hits = db.query(stored[0])
    assert [(hit.id, hit.relation) for hit in hits] == list(zip(RELATIONS, RELATIONS, strict=True))
    assert [hit.is_copy for hit in hits] == [hit.score >= 0.8 for hit in hits] == [True] * 3 + [False] * 2
    for count, level in enumerate(RELATIONS, 1):
        assert db.query(stored[0], level=level) == hits[:count]
        assert db.query(stored[0], method="copies", level=level) == hits[: min(count, 3)]
    report = db.evaluate(samples=10)
    assert (report.sampled, report.levels) == (5, {"identical": 0, "same": 2, "edited": 3, "related": 4})
    assert sum(sum(counts.values()) for counts in report.relations.values()) == 10


def test_a_record_without_its_detail_is_not_the_same_until_it_is_indexed_again(db):
    item, resave = Item("cat", encoded(photo("chelsea"), "PNG")), encoded(photo("chelsea"))
    db.index([item])
    with db.collection.store.read() as reader:
        entry = reader.entry(reader.serial("cat"))
    with db.collection.write() as writer:
        writer.put(without_detail(entry, writer.generation.schema))
    assert (db.info().lacking_detail, relations(db, resave)) == (1, {"cat": "edited"})
    db.index([item])
    assert (db.info().lacking_detail, relations(db, resave)) == (0, {"cat": "same"})


@pytest.mark.parametrize("format", ["TIFF", "GIF", "WEBP"])
def test_files_that_share_only_a_first_page_are_never_the_same(db, format):
    cover = photo("chelsea")
    files = [encoded(cover, format, save_all=True, append_images=[synthetic(n, cover.size)]) for n in (1, 2)]
    db.index([Item("one", files[0]), Item("two", files[1]), Item("cover", encoded(cover, "PNG"))])
    assert relations(db, files[0]) == {"one": "identical", "two": "related", "cover": "edited"}
    assert db.duplicates() == []


def drawing(seed):
    """Outlined shapes on transparency."""
    image, random = Image.new("RGBA", (320, 320)), Random(seed)
    for _ in range(9):
        place = random.uniform(70, 250), random.uniform(70, 250), random.uniform(15, 60)
        fill = tuple(random.randint(60, 255) for _ in "rgb")
        ImageDraw.Draw(image).regular_polygon(
            place, random.randint(3, 7), random.uniform(0, 90), fill, "black", 3
        )
    return image


@pytest.mark.parametrize("stored_is_transparent", [True, False])
def test_a_drawing_on_transparency_and_its_jpeg_on_black_are_copies(db, stored_is_transparent):
    pairs = [(encoded(each, "PNG"), encoded(each.convert("RGB"))) for each in map(drawing, range(8))]
    pairs = pairs if stored_is_transparent else [pair[::-1] for pair in pairs]
    db.index([*(Item(str(n), stored) for n, (stored, _) in enumerate(pairs)), *items(60)])
    for n, (_, query) in enumerate(pairs):
        assert relations(db, query, method="copies") == {str(n): "edited"}


def test_a_picture_stored_many_times_is_still_found_from_its_crops(db):
    file = encoded(photo("astronaut"))
    db.index([*(Item(f"c{n:03}", file, {"n": n}) for n in range(700)), *items(100, 1000)])
    db.delete([f"c{n:03}" for n in range(100)])
    for seed in range(6):
        crop = ImageOps.grayscale(EDITS["crop"](photo("astronaut"), Random(seed)))
        assert list(relations(db, crop, k=2, method="copies")) == ["c100", "c101"]
        assert list(relations(db, crop, method="copies", where={"n": 650})) == ["c650"]


def test_an_identical_file_is_found_however_featureless(db):
    def near_white(seed):
        return encoded(
            Image.fromarray(np.random.default_rng(seed).integers(253, 256, (8, 8), np.uint8)), "PNG"
        )

    db.index(Item(str(seed), near_white(seed)) for seed in range(300))
    for seed in range(0, 300, 10):
        assert relations(db, near_white(seed), method="copies") == {str(seed): "identical"}


def test_a_pair_has_one_verdict_however_it_is_asked_for(db):
    def wallpaper(word):
        image = Image.new("RGB", (960, 540))
        ImageDraw.Draw(image).text((480, 270), word, "white", ImageFont.load_default(40), "mm")
        return image

    pictures = [
        *map(wallpaper, ("calm", "palm", "rest")),
        statement(),
        statement("4871"),
        photo(),
        ImageOps.mirror(photo()),
    ]
    files = {str(n): encoded(image, "PNG") for n, image in enumerate(pictures)}
    db.index(map(Item, files, files.values()))
    for id, file in files.items():
        by_file = db.query(file)
        assert by_file == db.query(like=id)
        assert [hit.relation for hit in by_file] == [
            db.compare(file, files[hit.id]).relation for hit in by_file
        ]
    assert db.duplicates() == []
    assert not any(set(group.ids) & {"0", "1", "2"} for group in db.duplicates(level="edited"))


def test_the_frames_of_a_fixed_camera_are_seldom_copies_and_their_edits_are(db):
    """The styles are not among those that the verdict was fitted on."""
    frames, edits = [], []
    for style in range(1000, 1012):
        first, second = near_misses.family(near_misses.webcam, style, 2, list(photos().values()))
        frames.append(db.compare(encoded(first, quality=85), encoded(second, quality=85)).relation)
        brighter = ImageEnhance.Brightness(Image.open(io.BytesIO(encoded(first, quality=85)))).enhance(1.3)
        edits.append(db.compare(encoded(brighter, quality=85), encoded(first, quality=85)).relation)
    assert "same" not in frames and frames.count("edited") <= 3 and edits.count("edited") >= 11, (
        frames,
        edits,
    )


def test_the_form_that_differs_least_comes_first(db):
    def filled(*amounts):
        sheet = statement()
        for row, amount in enumerate(amounts):
            ImageDraw.Draw(sheet).text((850, 90 + 200 * row), amount, "black", ImageFont.load_default(22))
        return encoded(sheet, "PNG", compress_level=1)

    others = {"a": filled("70.15", "3.99", "41.00"), "z": filled("18.20", "9.75", "41.00")}
    db.index([Item("source", filled("12.50", "8.25", "63.10")), *map(Item, others, others.values())])
    hits = db.query(filled("12.50", "8.25", "68.10"))
    assert (hits[0].id, hits[0].relation) == ("source", "related") and hits[0].score > hits[1].score


def test_a_shared_pose_alone_is_no_relation(db):
    def shirt(color, seed):
        random = np.random.default_rng(seed)
        folds = Image.fromarray(random.integers(60, 256, (40, 40), np.uint8)).resize((224, 224), 3)
        outline = [(112, 55), (144, 40), (190, 75), (170, 100), (152, 88), (155, 200)]
        outline += [(224 - x, y) for x, y in outline[:0:-1]]
        mask = Image.new("L", (224, 224))
        ImageDraw.Draw(mask).polygon((outline + random.normal(0, 3, (11, 2))).ravel().tolist(), 255)
        return encoded(
            Image.composite(
                ImageOps.colorize(folds, "black", color), Image.new("RGB", (224, 224), "white"), mask
            )
        )

    db.index(Item(str(seed), shirt("#d02020", seed)) for seed in range(5))
    assert "related" in relations(db, shirt("#d02020", 9)).values()
    assert set(relations(db, shirt("#2040d0", 9)).values()) == {"lookalike"}


def test_each_of_twelve_pictures_on_a_page_is_a_copy(db):
    white = Image.new("RGBA", (320, 320), "white")
    stored = [
        Image.alpha_composite(white, drawing(seed)).convert("RGB").resize((220, 220)) for seed in range(12)
    ]
    db.index([*(Item(str(number), encoded(image)) for number, image in enumerate(stored)), *items(30)])
    sheet = Image.new("RGB", (1000, 760), "white")
    for number, image in enumerate(stored):
        sheet.paste(image, (20 + number % 4 * 245, 20 + number // 4 * 245))
    found = {hit.id for hit in db.query(encoded(sheet, quality=90), k=20, method="copies")}
    assert len(found) >= 9 and found <= set(map(str, range(12)))


@pytest.mark.parametrize("edit", ["crop", "border", "translation"])
def test_a_plain_edit_of_a_page_of_small_type_is_a_copy(db, edit):
    pages = near_misses.family(near_misses.page, 101, 6)
    db.index(Item(str(number), encoded(image)) for number, image in enumerate(pages))
    for number, image in enumerate(pages):
        query = encoded(EDITS[edit](image, Random(number)))
        assert relations(db, query, method="copies") == {str(number): "edited"}


def test_many_stripes_identify_a_picture_and_a_few_do_not(db):
    def bars(seed, count):
        shades = np.random.default_rng(seed).choice(np.uint8([0, 255]), (1, count))
        return Image.fromarray(np.pad(shades, ((0, 0), (3, 3)), constant_values=255)).resize(
            (420, 120), Image.Resampling.NEAREST
        )

    db.index([Item(str(seed), encoded(bars(seed, 99), "PNG")) for seed in range(6)])
    for seed in range(6):
        faded = ImageEnhance.Contrast(bars(seed, 99)).enhance(0.6)
        assert relations(db, encoded(ImageOps.scale(faded, 0.8)), method="copies") == {str(seed): "edited"}
    flag = Image.fromarray(np.uint8([[(0, 40, 160), (255,) * 3, (220, 0, 0)]])).resize((300, 200), 0)
    db.index([Item("upright", encoded(flag, "PNG"))])
    assert (
        relations(db, encoded(flag.rotate(90, expand=True).resize((300, 200)), "PNG"), method="copies") == {}
    )


def test_no_term_counts_both_ways():
    names, _, _, weights, output = _table()
    for name, column in list(zip(names, weights, strict=True))[1:]:
        assert (column * output * (1 if name in FAVOURABLE else -1) >= 0).all(), name
