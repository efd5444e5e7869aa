"""Videos from end to end: what is a copy of one, and where."""

import io
from textwrap import fill

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

import palettedb
from animations import animation
from documents import WORDS
from films import FORMATS, film, remuxed, scene, tune, video
from palettedb import Item
from pictures import encoded, jpeg, photo, synthetic

RATE = 10


def images(seed, seconds=6, start=0, rate=RATE):
    return [Image.fromarray(each) for each in scene(seed, seconds, rate, start=start)]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Three videos of six seconds with sound, and some stills."""
    with palettedb.open(tmp_path_factory.mktemp("videos")) as db:
        films = [Item(f"film {seed}", film(seed, seconds=6, sound=True)) for seed in (1, 2, 3)]
        assert (
            db.index([*films, *(Item(f"still {seed}", jpeg(seed)) for seed in range(10, 30))]).indexed == 23
        )
        yield db


def copies(db, query, **options):
    return {hit.id: hit for hit in db.query(query, **options) if hit.is_copy}


def times(hit):
    return [(each.start, each.end, each.query_start, each.query_end) for each in hit.spans]


def near(*spans):
    return [pytest.approx(each, abs=0.3) for each in spans]


def inset(frame, behind):
    behind = behind.resize((384, 288))
    behind.paste(frame, (150, 30))
    return behind


def captioned(frame):
    frame = frame.copy()
    ImageDraw.Draw(frame).text(
        (20, 110), "BREAKING NEWS", "white", font_size=20, stroke_width=2, stroke_fill=0
    )
    return frame


def under_a_banner(frame):
    frame = frame.copy()
    ImageDraw.Draw(frame).rectangle((0, 0.78 * frame.height, *frame.size), "white")
    return frame


def card(words, size=(192, 144)):
    picture = Image.new("RGB", size, "navy")
    ImageDraw.Draw(picture).multiline_text((12, 30), words, "yellow", font_size=size[0] // 7)
    return picture


def test_its_own_file_is_identical_throughout(db):
    db.index([Item("film 1", file := film(1, seconds=6))])
    (hit,) = copies(db, file).values()
    assert (hit.id, hit.relation, hit.format, times(hit)) == ("film 1", "identical", "MP4", [(0, 6, 0, 6)])


@pytest.mark.parametrize(("format", "rate"), list(zip(FORMATS, (8, 24, 15, 30, 12), strict=True)))
def test_another_container_size_and_rate_is_the_same(stored, format, rate):
    query = film(2, format, 6, rate, (256, 192), sound=True)
    assert {hit.id: hit.relation for hit in stored.query(query, level="same")} == {"film 2": "same"}


def test_flashes_that_another_rate_shows_between_two_ticks_leave_it_the_same(db):
    frames = images(1, 4, rate=15)
    for n in (26, 28, 41, 43):
        frames[n] = frames[n].point(lambda shade, n=n: shade + 20 * (n % 7 - 3))
    db.index([Item("film", video(frames, rate=15))])
    assert db.query(video([frames[int(n * 15 / 25)] for n in range(100)], rate=25))[0].relation == "same"


def test_frames_repeated_at_both_ends_are_the_same_but_a_trimmed_end_is_not(db):
    db.index([Item("film", video(frames := images(1, 4, rate=15), rate=15))])
    assert db.query(video(frames[:1] * 2 + frames + frames[-1:] * 2, rate=15))[0].relation == "same"
    assert db.query(video(frames[:-4], rate=15))[0].relation == "edited"


@pytest.mark.parametrize("first", range(40, 45))
def test_a_quarter_of_a_second_of_something_else_is_an_edit(stored, first):
    frames = images(1, rate=20)
    frames[first : first + 5] = images(8, 0.25, rate=20)
    assert copies(stored, video(frames, rate=20, sound=tune(1, 6)))["film 1"].relation == "edited"


@pytest.mark.parametrize("sound", [None, tune(9, 6)], ids=["muted", "dubbed"])
def test_other_sound_is_an_edit(stored, sound):
    query = video(images(2), sound=sound)
    assert {id: hit.relation for id, hit in copies(stored, query).items()} == {"film 2": "edited"}


EDITS = {
    "crop": lambda frames: [each.crop((30, 10, 180, 120)) for each in frames],
    "mirror": lambda frames: list(map(ImageOps.mirror, frames)),
    "turn": lambda frames: [each.rotate(90, expand=True) for each in frames],
    "tilt": lambda frames: [each.rotate(7, Image.Resampling.BILINEAR) for each in frames],
    "letterbox": lambda frames: [ImageOps.pad(each, (192, 340)) for each in frames],
    "inset": lambda frames: list(map(inset, frames, images(7))),
    "caption": lambda frames: list(map(captioned, frames)),
    "a second of subtitles": lambda frames: [*frames[:30], *map(captioned, frames[30:40]), *frames[40:]],
    "brighter": lambda frames: [each.point(lambda shade: 20 + shade * 0.9) for each in frames],
    "grey": lambda frames: [each.convert("L").convert("RGB") for each in frames],
    "warmer": lambda frames: [
        Image.fromarray((each * np.array([1, 0.97, 0.88])).astype("u1")) for each in frames
    ],
    "moved": lambda frames: [each.rotate(0, translate=(24, 0)) for each in frames],
    "squashed": lambda frames: [each.resize((192, 108)) for each in frames],
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_of_every_frame_is_found_throughout_and_is_not_the_same(stored, edit):
    found = copies(stored, video(EDITS[edit](images(1)), sound=tune(1, 6)))
    assert {id: hit.relation for id, hit in found.items()} == {"film 1": "edited"}
    assert times(found["film 1"]) == near((0, 6, 0, 6))
    assert found["film 1"].match.mirrored == (edit == "mirror")
    assert found["film 1"].match.angle == pytest.approx({"turn": 90, "tilt": 7}.get(edit, 0), abs=2)


@pytest.mark.parametrize("options", [{}, {"level": "edited"}, {"method": "copies"}, {"k": 1}])
def test_an_excerpt_says_where_it_is_however_it_is_asked_for(stored, options):
    found = copies(stored, video(images(3, 2.5, start=2.2)), **options)
    assert {id: times(hit) for id, hit in found.items()} == {"film 3": near((2.2, 4.7, 0, 2.5))}


@pytest.mark.parametrize("speed", [0.5, 0.75, 1.25, 2])
def test_another_speed_is_followed(stored, speed):
    hit = copies(stored, video(images(1, rate=RATE / speed)))["film 1"]
    assert (hit.relation, times(hit)) == ("edited", near((0, 6, 0, 6 / speed)))


def test_a_compilation_finds_each_source_and_each_piece(stored):
    pieces = [images(1, 2.5, start=3), images(8, 2), images(2, 2.5, start=1), images(1, 2, start=0.5)]
    found = copies(stored, video([frame for piece in pieces for frame in piece]))
    assert {id: times(hit) for id, hit in found.items()} == {
        "film 1": near((3, 5.5, 0, 2.5), (0.5, 2.5, 7, 9)),
        "film 2": near((1, 3.5, 4.5, 7)),
    }


def test_an_animation_finds_a_video_and_a_video_an_animation(stored, db):
    gif = animation(images(2, 2.5, start=3), "GIF")
    assert times(copies(stored, gif)["film 2"]) == near((3, 5.5, 0, 2.5))
    db.index([Item("gif", gif)])
    assert times(copies(db, film(2, seconds=6))["gif"]) == near((0, 2.5, 3, 5.5))


@pytest.mark.parametrize("time", [0.4, 1.7, 3.1, 5.6])
def test_a_still_finds_its_moment_and_the_video_finds_the_still(stored, db, time):
    still = encoded(images(3, 0.1, start=time)[0])
    found = copies(stored, still)
    assert {id: hit.relation for id, hit in found.items()} == {"film 3": "edited"}
    assert times(found["film 3"]) == near((time, time, 0, 0))
    db.index([Item("still", still)])
    assert times(copies(db, film(3, seconds=6))["still"]) == near((0, 0, time, time))


def test_a_picture_that_is_shown_for_half_a_second_is_found(db):
    db.index(Item(str(seed), encoded(synthetic(seed, (384, 288)))) for seed in range(40, 46))
    slides = [synthetic(seed, (384, 288)).resize((192, 144)) for seed in range(40, 45) for _ in range(5)]
    found = copies(db, video(images(1, 2) + slides + images(2, 2)))
    assert {id: times(hit) for id, hit in found.items()} == {
        str(40 + n): near((0, 0, 2 + n / 2, 2.5 + n / 2)) for n in range(5)
    }


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_another_moment_of_the_scene_is_no_copy(stored, seed):
    hits = stored.query(video(images(seed, 5, start=20)))
    assert (hits[0].id, hits[0].relation) == (f"film {seed}", "related")
    assert not any(hit.is_copy for hit in hits)


def test_a_later_stretch_of_a_steady_pan_is_no_copy(db):
    ground = photo("coffee", 600)
    pan = [ground.resize((256, 192), box=(1.2 * n, 40, 1.2 * n + 400, 340)) for n in range(120)]
    db.index([Item("pan", video(pan[:40]))])
    for later in (video(pan[50:90]), video(pan[80:]), encoded(pan[75])):
        assert [hit.relation for hit in db.query(later)] == ["related"]
    assert times(copies(db, video(pan[10:35]))["pan"]) == near((1, 3.5, 0, 2.5))


def before_a_fixed_camera(seed, seconds):
    """One small thing wanders over a photo."""
    random, ground, frames = np.random.default_rng(seed), photo("coffee", 256).resize((256, 192)), []
    speeds, phases = random.uniform(0.3, 1.5, (3, 2)), random.uniform(0, 7, (3, 2))
    for time in np.arange(seconds * RATE) / RATE:
        x, y = (0.5 + np.sin(speeds * time + phases).sum(axis=0) / 7) * (256, 192)
        frames.append(ground.copy())
        ImageDraw.Draw(frames[-1]).ellipse((x - 9, y - 9, x + 9, y + 9), "cyan")
    return frames


def test_a_fixed_camera_is_told_apart_by_what_moves_in_a_long_video(db):
    day = before_a_fixed_camera(1, 70)
    db.index([Item("day", video(day))])
    assert times(copies(db, video(day[520:560]))["day"]) == near((52, 56, 0, 4))
    assert [hit.relation for hit in db.query(video(before_a_fixed_camera(2, 4)))] == ["related"]


def test_a_banner_that_hides_much_of_the_motion_hides_no_copy_and_makes_none(db):
    def crowded(seed):
        frames = before_a_fixed_camera(seed, 6)
        for frame, crowd in zip(frames, images(seed), strict=True):
            frame.paste(crowd.resize((256, 42)), (0, 150))
        return frames

    db.index([Item("day", video(crowded(1)))])
    assert times(copies(db, video(list(map(under_a_banner, crowded(1)[10:50]))))["day"]) == near((1, 5, 0, 4))
    assert not copies(db, video(list(map(under_a_banner, crowded(2)))))


OPENINGS = {
    "black": [Image.new("RGB", (192, 144))] * 30,
    "a card": [card("Daily\nNews")] * 30,
    "a card that fades": [
        card("Daily\nNews").point(lambda it, n=n: it * min(n, 30 - n, 9) / 9) for n in range(30)
    ],
}


@pytest.mark.parametrize("opening", OPENINGS)
def test_a_shared_card_is_no_copy_wherever_it_is(db, opening):
    shared = OPENINGS[opening]
    db.index(
        [
            Item("first", video(shared + images(1, 3))),
            Item("later", video(images(2, 2) + shared + images(3, 1))),
        ]
    )
    assert not copies(db, video(shared + images(4, 3)))


def test_shared_titles_that_move_are_no_copy_at_the_start_or_the_end_of_both(db):
    titles, credits = images(9, 2.5), images(8, 2.5)
    db.index([Item("episode", video(titles + images(1, 5) + credits))])
    assert not copies(db, video(titles + images(2, 4)))
    assert not copies(db, video(images(2, 4) + credits))
    assert copies(db, video(titles + images(1, 5))).keys() == {"episode"}


def test_a_piece_from_near_the_start_is_no_title(stored):
    hit = copies(stored, video(images(1, 2.5, start=0.2) + images(8, 4)))["film 1"]
    assert times(hit) == near((0.2, 2.7, 0, 2.5))


def test_a_black_leader_does_not_make_shared_titles_a_copy(db):
    titles, black = images(9, 2.5), OPENINGS["black"]
    db.index([Item("first", video(titles + images(1, 5))), Item("last", video(images(3, 5) + titles))])
    assert copies(db, video(black[:6] + titles + images(2, 4))).keys() <= {"last"}
    assert copies(db, video(images(2, 4) + titles + black[:15])).keys() <= {"first"}


def test_a_long_card_is_no_copy_if_other_footage_follows(db):
    db.index([Item("one", video(OPENINGS["a card"] * 10 + images(1, 2)))])
    assert not copies(db, video(OPENINGS["a card"] * 10 + images(2, 2)))


def test_a_video_without_its_middle_is_a_copy_in_two_spans(stored):
    hit = copies(stored, video(images(1)[:24] + images(1)[36:]))["film 1"]
    assert times(hit) == near((0, 2.4, 0, 2.4), (3.6, 6, 2.4, 4.8))


def typing(seed):
    words, frames = " ".join(np.random.default_rng(seed).choice(WORDS, 30)), []
    for count in range(60):
        frames.append(Image.new("RGB", (640, 360), "white"))
        ImageDraw.Draw(frames[-1]).multiline_text(
            (20, 30), fill(words[: 2 * count], 45), "black", font_size=24
        )
    return frames


def test_other_words_that_are_typed_alike_are_no_copy(db):
    db.index([Item("letter", video(typing(1)))])
    assert copies(db, video(list(map(ImageOps.mirror, typing(1))))).keys() == {"letter"}
    assert not any(copies(db, video(typing(seed))) for seed in (2, 3, 4))


def test_a_blur_that_keeps_the_shades_is_an_edit(db):
    ground, box = photo("coffee", 600), (100, 60, 200, 160)
    pan = [ground.resize((320, 240), box=(40 + 2 * n, 20, 340 + 2 * n, 245)) for n in range(50)]
    db.index([Item("pan", video(pan))])
    assert db.query(video(pan, "MKV"))[0].relation == "same"
    for frame in pan:
        frame.paste(frame.filter(ImageFilter.GaussianBlur(4)).crop(box), box)
    assert db.query(video(pan))[0].relation == "edited"


def test_a_black_video_or_still_is_no_copy_of_one_with_a_black_stretch(db):
    db.index([Item("film", video(OPENINGS["black"] + images(1, 3)))])
    assert not copies(db, video(OPENINGS["black"][:20]))
    assert not copies(db, encoded(OPENINGS["black"][0]))


def slide(amount):
    picture = Image.new("RGB", (640, 480), "white")
    lines = "\n".join(f"Item {n}: paid to the account of supplier {7 * n}" for n in range(12))
    ImageDraw.Draw(picture).multiline_text((30, 30), f"{lines}\nTotal {amount}", "black", font_size=22)
    return picture


def test_a_held_picture_is_compared_by_its_print(db):
    db.index([Item("slide", file := video([slide("1,830")] * 5, rate=1))])
    assert db.query(remuxed(file))[0].relation == "same"
    assert db.query(video([slide("1,830")] * 10, "MKV", rate=2))[0].is_copy
    assert db.query(video([slide("7,542")] * 5, rate=1))[0].relation == "related"
    assert times(copies(db, encoded(slide("1,830")))["slide"]) == near((0, 5, 0, 0))
    assert not copies(db, encoded(slide("7,542")))


def test_slides_with_another_number_are_not_the_same(db):
    def show(amount):
        slides = [card("Accounts", (640, 480)), slide(amount), card("Thanks", (640, 480))]
        return video([each for each in slides for _ in range(6)], rate=2)

    db.index([Item("show", file := show("1,830"))])
    assert [db.query(each)[0].relation for each in (remuxed(file), show("7,830"))] == ["same", "edited"]


@pytest.mark.parametrize("frames", [1, 2, 3])
def test_the_shortest_video_is_never_the_same_as_a_still(db, frames):
    picture = photo("coffee", 256).resize((256, 192))
    db.index([Item("film", video([picture] * frames, rate=25)), Item("still", encoded(picture, quality=95))])
    assert {hit.id: hit.relation for hit in db.query(like="still")} == {
        "still": "identical",
        "film": "edited",
    }
    assert {hit.id: hit.relation for hit in db.query(like="film")} == {"film": "identical", "still": "edited"}


def test_compare_like_skip_copies_and_a_description_agree_with_a_query(db):
    whole, excerpt = film(1, seconds=6), video(images(1, 3, start=2))
    assert times(db.compare(excerpt, whole)) == near((2, 5, 0, 3))
    assert times(db.compare(whole, excerpt)) == near((0, 3, 2, 5))
    db.index(db.describe([Item("whole", whole)]))
    items = [Item("again", film(1, "WebM", 6)), Item("excerpt", excerpt), Item("other", film(2))]
    assert [each.id for each in db.index(items, skip_copies="same").skipped] == ["again"]
    assert times(db.query(like="excerpt")[1]) == near((2, 5, 0, 3))
    assert db.index([Item("part", video(images(1, 3, start=1)))], skip_copies="edited").skipped


def test_a_thumbnail_is_that_of_the_shot_at_a_time(db):
    colors = "red", "lime", "blue"
    db.index(
        [
            Item(
                "film",
                video(
                    [
                        ImageOps.colorize(it.convert("L"), "black", color)
                        for color in colors
                        for it in images(1, 3)
                    ]
                ),
            )
        ]
    )
    for channel, at in enumerate((2.7, 3.3, 8)):
        assert (
            np.asarray(Image.open(io.BytesIO(db.thumbnail("film", at=at)))).mean(axis=(0, 1)).argmax()
            == channel
        )


def test_its_record_outlives_a_change_of_features_a_backup_and_a_check(db, tmp_path):
    db.index([Item("film", film(1, seconds=6))])
    db.drop_feature("copies")
    db.add_feature("copies")
    db.backup(tmp_path / "backup")
    with palettedb.open(tmp_path / "backup") as restored:
        assert restored.check().problems == ()
        assert times(copies(restored, video(images(1, 3, start=2)))["film"]) == near((2, 5, 0, 3))


def test_a_collection_without_thumbnails_keeps_no_strip_and_finds_a_video_by_its_hashes(tmp_path):
    with palettedb.open(tmp_path / "db", thumbnails=False) as db:
        assert (
            db.index([Item("film", film(1, seconds=6)), *db.describe([Item("other", film(2))])]).indexed == 2
        )
        assert {id: hit.relation for id, hit in copies(db, film(1, "MKV", 6)).items()} == {"film": "edited"}
        with db.collection.snapshot() as snapshot:
            assert not snapshot.has_videos
