import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageColor
from skimage.color import rgb2lab

from palettedb import InvalidArgumentError, Item, LimitError
from palettedb.indexes.view import Segments, View
from palettedb.methods.colors import COLORS, feature, main_colors, parse, search
from palettedb.methods.colors.families import FAMILIES
from palettedb.methods.colors.kernels.summary import ENTRIES, WHOLE
from palettedb.methods.colors.score import scores as exact_scores
from palettedb.methods.colors.shortlist import shortlist
from palettedb.methods.colors.summary import SUMMARY
from palettedb.methods.palette import lab_of
from palettedb.pictures.decoding import decode
from pictures import photos, solid, synthetic

rgbs = st.tuples(*[st.integers(0, 255)] * 3)


def hexed(rgb):
    return "#" + bytes(map(int, rgb)).hex()


def bands(*parts):
    """Upright bands, from (colour, percent) pairs."""
    row = np.concatenate([np.full((width, 3), ImageColor.getrgb(color), np.uint8) for color, width in parts])
    return Image.fromarray(np.tile(row, (100, 1, 1)))


def product(color, background, side):
    image = solid(background, (100, 100))
    image.paste(solid(color, (side, side)), ((100 - side) // 2,) * 2)
    return image


def described(image):
    return COLORS.describe(decode(image), {})


def view_of(summaries, sizes=None):
    sizes = sizes or [len(summaries)]
    columns = [{SUMMARY: part} for part in np.split(summaries, np.cumsum(sizes)[:-1])]
    segments = Segments([part | COLORS.build(part, {}) for part in columns], sizes)
    return View(segments, np.ones(len(summaries), bool), len(summaries), bytes)


def scores(colors, *images, ignore_background=False):
    view = view_of(np.array([described(image)[SUMMARY] for image in images]))
    found = search(parse(colors), view, len(images), ignore_background)
    return [hit.score for hit in sorted(found, key=lambda hit: hit.position)]


def descending(values):
    return bool((np.diff(values) < 0).all())


def test_lab_agrees_with_scikit_image():
    colors = np.indices((18, 18, 18)).reshape(3, -1).T * 15
    assert lab_of(colors) == pytest.approx(rgb2lab(colors / 255), abs=0.05)


@pytest.mark.parametrize(
    "color", ["Navy", " #000080 ", "#000080ff", "rgb(0,0,128)", "RGB(0 0 128)", "hsl(240deg 100% 25.1%)"]
)
def test_css_spellings_agree(color):
    assert np.array_equal(parse([color]).lab, parse("navy").lab)


@pytest.mark.parametrize(
    ("colors", "shares"),
    [
        (["red"], [1]),
        (["red", "navy"], [0.5, 0.5]),
        ({"red": 0.8, "navy": None}, [0.8, 0.2]),
        ({"red": 0.1, "navy": None}, [0.1, 0.5]),
        ({"red": 0.34, "navy": 0.34, "gold": np.float32(0.33)}, [0.34, 0.34, 0.33]),
    ],
)
def test_shares_left_out_divide_the_rest(colors, shares):
    assert parse(colors).shares == pytest.approx(shares)


@pytest.mark.parametrize(
    ("colors", "message"),
    [
        ([], "at least one"),
        (None, "list of CSS colours"),
        (["reddish"], "'reddish' is not a colour"),
        (["\x1b[2J"], r"'\\x1b\[2J' is not a colour"),
        (["x" * 10**6], r"x'\.\.\. is not a colour"),
        ([(255, 0, 0)], "must be a string, not tuple"),
        (["rgb(300, 0, 0)"], "out of range"),
        (["#ff000080"], "not opaque"),
        ({"red": 30}, "0.3 is 30%"),
        ({"red": 0}, "share of 'red'"),
        ({"red": float("nan")}, "share of 'red'"),
        ({"red": 10**400}, "share of 'red'"),
        ({"red": "0.3"}, "must be a number"),
        ({"red": True}, "must be a number"),
        ({"red": 0.7, "navy": 0.6}, "add up to 1.3"),
        ({"red": 1, "navy": None}, "no room for 'navy'"),
    ],
)
def test_bad_colours_name_their_cause(colors, message):
    with pytest.raises(InvalidArgumentError, match=message):
        parse(colors)


def test_too_many_colours_are_refused():
    with pytest.raises(LimitError, match="at most 8"):
        parse(["red"] * 9)


values = st.sampled_from(["0", "7", "50%", "100%", "255", "256", "999%", "1.5", "-1", "", "."])
separators = st.sampled_from([",", " ", ", ", "/"])
functions = st.sampled_from(["rgb", "rgba", "hsl", "hsv", "lab"])


@given(
    st.text("0123456789abcdefg", max_size=9).map("#".__add__)
    | st.builds(
        "{}({})".format, functions, st.builds(str.join, separators, st.lists(values, min_size=3, max_size=4))
    )
)
def test_any_text_is_a_colour_or_a_clear_error(text):
    try:
        assert 0 <= round(parse([text]).lab[0, 0]) <= 100
    except InvalidArgumentError as error:
        assert text in str(error)


@given(rgbs, st.integers(1, 160), st.integers(1, 160))
@settings(max_examples=30)
def test_a_flat_picture_has_just_its_colour(rgb, width, height):
    image = solid(rgb, (width, height))
    assert [(main.color, main.share) for main in main_colors(described(image))] == [(hexed(rgb), 1)]
    assert scores([hexed(rgb)], image) == scores([hexed(rgb)], image, ignore_background=True)
    assert scores([hexed(rgb)], image) == pytest.approx([1], abs=1e-3)


def test_main_colours_merge_near_shades_and_keep_small_vivid_ones():
    found = main_colors(described(bands(("#000080", 35), ("#000084", 35), ("white", 27), ("red", 3))))
    assert [main.color for main in found] == ["#000082", "#ffffff", "#ff0000"]
    assert [main.share for main in found] == pytest.approx([0.7, 0.27, 0.03], abs=0.01)


def test_fine_stripes_keep_their_colours():
    found = main_colors(described(bands(*[("red", 1), ("blue", 1)] * 48)))
    assert {main.color: main.share for main in found} == pytest.approx(
        {"#ff0000": 0.5, "#0000ff": 0.5}, abs=0.03
    )


def test_a_summary_keeps_the_shares_of_a_photos_pixels():
    for image in photos(160).values():
        summary, pixels = described(image)[SUMMARY], rgb2lab(image).reshape(-1, 3)
        assert summary[3].sum() == WHOLE
        for color in pixels[:: len(pixels) // 5]:
            near = [
                np.exp(-((lab - color) ** 2).sum(axis=1) / 450) for lab in (lab_of(summary[:3].T), pixels)
            ]
            assert near[0] @ summary[3] / WHOLE == pytest.approx(near[1].mean(), abs=0.06)


def test_the_nearest_share_wins_and_the_rest_may_be_anything():
    found = scores({"red": 0.3}, *(bands(("red", n), ("teal", 100 - n)) for n in (30, 40, 10, 0, 100)))
    assert descending(found) and found[0] > 0.95 and found[3] == pytest.approx(0.1, abs=0.02)
    assert scores({"red": 0.3}, bands(("red", 30), ("gold", 30), ("black", 40))) == pytest.approx(found[:1])


def test_without_shares_more_is_better_and_every_colour_counts():
    assert descending(scores(["red"], *(bands(("red", n), ("teal", 100 - n)) for n in (100, 60, 20))))
    images = bands(("red", 50), ("navy", 50)), bands(("red", 15), ("white", 70), ("navy", 15)), solid("red")
    assert descending(scores(["red", "navy"], *images))


@pytest.mark.parametrize("ignore_background", [False, True])
@pytest.mark.parametrize(("sky", "grass"), [("skyblue", "green"), ("#87ceeb", "#4f8f3e"), ("blue", "green")])
def test_some_of_each_share_beats_plenty_of_one(sky, grass, ignore_background):
    def view(blue, green):
        return bands(("#87ceeb", blue), ("#4f8f3e", green), ("gold", 50 - blue), ("maroon", 50 - green))

    images = view(45, 40), view(22, 20), view(10, 10), view(45, 0), view(0, 0)
    found = scores({sky: 0.45, grass: 0.4}, *images, ignore_background=ignore_background)
    assert descending(found) and found[0] > 0.9 and found[1] == pytest.approx(0.3, abs=0.03)


def test_a_colour_with_a_small_share_must_be_there_too():
    both, one = bands(("navy", 35), ("gold", 5), ("white", 60)), bands(("navy", 70), ("white", 30))
    assert descending(scores({"navy": 0.7, "gold": 0.05}, both, one))


MEMBERS = {
    "red": ["#ff0000", "#a52a2a", "#800000", "#dc143c"],
    "orange": ["#ffa500", "#ff8c00", "#e07b2a"],
    "yellow": ["#ffff00", "#ffd700", "#f0e68c"],
    "green": ["#008000", "#00ff00", "#556b2f", "#98fb98", "#1f4a34"],
    "blue": ["#0000ff", "#000080", "#87ceeb", "#4682b4", "#1f2a50"],
    "purple": ["#800080", "#663399", "#b57edc", "#4b0082"],
    "pink": ["#ffc0cb", "#ff69b4", "#ff1493"],
    "brown": ["#8b4513", "#5c4033", "#a0522d", "#3d2817"],
    "black": ["#000000", "#1c1c1e"],
    "white": ["#ffffff", "#f2f0ec"],
    "grey": ["#808080", "#555558", "#b8b8b8"],
}


@pytest.mark.parametrize("word", MEMBERS)
def test_a_basic_word_means_its_family_and_no_other(word):
    shades = [shade for some in MEMBERS.values() for shade in some]
    for shade, score in zip(shades, scores([word], *map(solid, shades)), strict=True):
        assert score > 0.7 if shade in MEMBERS[word] else score < 0.2, shade


def test_the_shades_of_a_family_add_up():
    blues = bands(("navy", 20), ("skyblue", 20), ("steelblue", 20), ("gold", 40))
    assert scores({"blue": 0.6}, blues)[0] > 0.95
    assert scores({"#0000ff": 0.6}, blues)[0] < 0.15
    assert scores({"gold": 0.4, " BLUE ": 0.6}, blues)[0] > 0.95


def test_gray_is_grey():
    assert scores(["gray"], solid("#555558")) == scores(["grey"], solid("#555558"))


def test_pictures_without_a_family_are_ordered_by_their_nearest_shade():
    assert descending(scores(["red"], solid("darkorange"), solid("gold"), solid("cyan")))


@given(rgbs, st.tuples(*[st.integers(-6, 6)] * 3))
@settings(max_examples=50)
def test_a_near_shade_matches_anywhere_in_the_gamut(rgb, step):
    assert scores([hexed(rgb)], solid(tuple(np.clip(np.add(rgb, step), 0, 255).tolist())))[0] > 0.9


def test_scores_fall_as_the_shade_drifts():
    assert descending(scores(["#c03020"], *(solid((192, green, 32)) for green in range(48, 200, 20))))


def test_a_plain_background_can_be_ignored():
    small, half = product("red", "white", 30), bands(("red", 60), ("teal", 40))
    assert descending(scores(["red"], half, small))
    assert scores(["red"], small, ignore_background=True) == pytest.approx([1], abs=1e-3)
    assert descending(scores(["white"], product("white", "black", 30), small, ignore_background=True))


def test_neither_half_a_picture_nor_an_enclosed_patch_is_background():
    flag, framed = bands(("white", 50), ("red", 50)), product("red", "white", 60)
    framed.paste(solid("white", (30, 30)), (35, 35))
    assert scores({"white": 0.5}, flag, ignore_background=True)[0] > 0.95
    assert scores({"white": 0.25}, framed, ignore_background=True)[0] > 0.9


@pytest.fixture(scope="module")
def crowd():
    """Summaries of a few colours each, half with a background, in segments of awkward sizes."""
    rng, sizes = np.random.default_rng(0), [32_768, 1, 4097, 63, 2]
    summaries = rng.integers(256, size=(sum(sizes), 4, ENTRIES), dtype=np.uint8)
    odds = rng.dirichlet([1] * 5, len(summaries))
    odds[::2, 0] = 0
    summaries[:, 3] = 0
    summaries[:, 3, :5] = rng.multinomial(WHOLE - 3, odds / odds.sum(axis=1, keepdims=True))
    summaries[:, 3, 1] += 3
    return summaries, view_of(summaries, sizes)


@pytest.mark.parametrize("ignore_background", [False, True])
@pytest.mark.parametrize("share", [1, 0.3])
@pytest.mark.parametrize("words", [0, 1, 3])
def test_the_index_finds_what_scoring_every_row_does(crowd, words, share, ignore_background):
    rng, recalls = np.random.default_rng(1), []
    view = crowd[1].only(rng.random(crowd[1].count) < share)
    positions = np.flatnonzero(view.allowed)
    for n in range(12):
        colors = [*rng.choice(list(FAMILIES), words, False), *map(hexed, rng.integers(256, size=(3, 3)))]
        wanted = parse(dict.fromkeys(colors[: n % 3 + 1], 0.3 if n % 2 else None))
        exact = exact_scores(view.segments, positions, wanted, ignore_background)
        found = search(wanted, view, 10, ignore_background)
        assert len(found) >= 10
        assert {(hit.position, hit.score) for hit in found} <= set(zip(positions, exact, strict=True))
        recalls.append(np.mean([hit.score >= np.sort(exact)[-10] for hit in found]))
    assert view.count > feature.EXACT_ROWS and np.mean(recalls) >= 0.95


@given(
    st.integers(1, 3000),
    st.floats(0, 1),
    st.lists(rgbs.map(hexed) | st.sampled_from(list(FAMILIES)), min_size=1, max_size=8),
)
@settings(max_examples=40)
def test_a_shortlist_is_as_long_as_asked_and_obeys_the_filter(crowd, count, share, colors):
    view = crowd[1].only(np.random.default_rng(count).random(crowd[1].count) < share**3)
    wanted = parse(colors)
    positions = shortlist(view, wanted, False, count)
    assert len(set(positions)) == len(positions) == min(count, view.count) and view.allowed[positions].all()


@given(rgbs, st.integers(0, 300))
@settings(max_examples=150)
def test_the_index_finds_a_flat_picture_of_any_colour_in_any_row(crowd, rgb, position):
    summaries = crowd[0][:301].copy()
    summaries[position] = described(solid(rgb))[SUMMARY]
    wanted = parse([hexed(rgb)])
    assert position in shortlist(view_of(summaries, [200, 101]), wanted, False, 15)


def test_the_database_searches_filters_and_reports_colours(db):
    assert list(db.query_colors(["red"])) == []
    flag = bands(("#c03020", 30), ("white", 50), ("navy", 20))
    db.index([Item("flag", flag, {"n": -1}), *(Item(str(n), synthetic(n), {"n": n}) for n in range(20))])
    wanted = {"#c03020": 0.3, "navy": 0.2}
    assert db.query_colors(wanted, 1)[0].id == "flag"
    assert [hit.id for hit in db.query_colors(wanted, where={"n": 3})] == ["3"]
    assert db.get("flag").colors == db.colors(flag)
    assert [main.color for main in db.colors(flag)] == ["#ffffff", "#c03020", "#000080"]
