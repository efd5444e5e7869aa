"""A copy is a spare only if all that it holds is known to be in its keeper."""

import io
import json
import os
import threading
from random import Random

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageDraw, ImageEnhance, ImageOps
from PIL.PngImagePlugin import PngInfo

from benchmarks.library import cameras
from benchmarks.library.versions import camera_exif, with_exif
from benchmarks.pictures import opened
from extras import EXTRAS, FORMATS, GPS, Tag, exif, saved, segment, with_bits
from losses import loss, loss_beside_pixels
from palettedb import Item
from palettedb.library import facts, fullsize
from palettedb.library.holdings.inventory import holdings_of
from palettedb.pictures import budget
from palettedb.pictures.color_spaces import profile_of_codes
from palettedb.pictures.decoding import OpenFile, decode, decode_whole
from palettedb_core.cancellation import cancellable
from palettedb_core.errors import CancelledError
from pictures import encoded, photo, synthetic
from sidecars import film, xmp

PHOTO = photo("coffee", 240)
JPEG = saved(PHOTO, "JPEG")


@pytest.fixture
def decide(db, tmp_path):
    """Of some files by name: the spares, and the keeper of each copy that is in a group."""

    def run(files, **options):
        for name, file in files.items():
            (tmp_path / name).write_bytes(file)
        assert not db.index(Item(name, tmp_path / name) for name in files).failed
        groups = db.duplicates(**options)
        keepers = {each.id: group.keeper for group in groups for each in (*group.members, *group.staying)}
        return {id for group in groups for id in group.ids[1:]}, keepers

    return run


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_with_any_extra_never_goes_in_favour_of_its_equal(decide, tmp_path, format):
    random, files, pairs = Random(format), {}, {}
    for extra, (formats, make) in (EXTRAS | {"companion": (FORMATS, None)}).items():
        if format in formats:
            image = synthetic(random.getrandbits(32))
            rich, plain = pairs[extra] = [f"{random.randbytes(random.randint(2, 6)).hex()}.img" for _ in "ab"]
            files[plain] = saved(image, format)
            files[rich] = make(image, format, random) if make else files[plain]
    (tmp_path / pairs["companion"][0]).with_suffix(".MOV").write_bytes(film())
    for as_indexed in (False, True):
        spares, _ = decide(files, as_indexed=as_indexed)
        for extra, (rich, plain) in pairs.items():
            assert rich not in spares or (as_indexed and extra == "companion"), extra
            assert plain in spares or extra in ("frame", "bits", "companion"), extra


@pytest.mark.parametrize("format", FORMATS)
def test_nor_for_one_with_another_such_extra_even_by_the_user_s_choice(format):
    random, image = Random(format), synthetic(0, (64, 48))
    for extra, (formats, make) in EXTRAS.items():
        if format in formats:
            rich, other = (make(image, format, random) for _ in "ab")
            assert loss(saved(image, format), rich, of_quality=False), extra
            assert loss(other, rich, of_quality=False), extra


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("format", FORMATS)
def test_spoilt_notes_raise_no_error(format):
    random, image = Random(format), synthetic(0, (32, 24))
    for formats, make in EXTRAS.values():
        file = bytearray(make(image, format, random) if format in formats else b"")
        for _ in range(8 * bool(file)):
            file[random.randrange(32, min(len(file), 600))] = random.randrange(256)
            holdings_of(bytes(file))


@pytest.mark.parametrize("format", EXTRAS["caption"][0])
def test_what_only_tells_how_a_file_was_written_is_no_loss(format):
    notes = exif(
        {Tag.Software: "Saver 2", Tag.XResolution: 300, Tag.Orientation: 1}, {Tag.ExifImageWidth: 240}
    )
    plain = saved(PHOTO, format)
    assert loss(plain, saved(PHOTO, format, exif=notes)) is None
    assert loss(plain, saved(PHOTO, format, xmp=xmp(rating=0))) is None


@pytest.mark.parametrize("padding", [bytes(300), b"\xff" * 300, b"\r\n"])
def test_nor_is_padding_after_its_end(padding):
    assert loss(JPEG, JPEG + padding) is None


@pytest.mark.parametrize(("key", "is_lost"), [("Software", False), ("format", True), ("Orientation", True)])
def test_a_png_s_text_counts_though_its_key_is_a_harmless_tag_s_name(key, is_lost):
    (notes := PngInfo()).add_text(key, "facing north")
    assert bool(loss(saved(PHOTO, "PNG"), saved(PHOTO, "PNG", pnginfo=notes))) == is_lost


def test_a_file_manager_s_tags_count(decide, tmp_path):
    files = dict.fromkeys(("a.jpg", "tagged.jpg", "unrated.jpg"), JPEG)
    assert decide(files)[0] == {"tagged.jpg", "unrated.jpg"}
    try:
        os.setxattr(tmp_path / "tagged.jpg", "user.xdg.tags", b"wedding")
    except (AttributeError, OSError):
        pytest.skip("no extended attributes here")
    os.setxattr(tmp_path / "unrated.jpg", "user.baloo.rating", b"0")
    assert decide(files)[0] == {"a.jpg", "unrated.jpg"}
    os.setxattr(tmp_path / "a.jpg", "user.xdg.tags", b"family")
    assert decide(files)[0] == {"unrated.jpg"}


def test_nor_is_srgb_but_another_profile_is():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for format in ("JPEG", "PNG", "WEBP", "TIFF", "AVIF"):
        plain = saved(PHOTO, format)
        assert loss(plain, saved(PHOTO, format, icc_profile=srgb)) is None
        assert "colour profile" in loss(
            plain, saved(PHOTO, format, icc_profile=profile_of_codes(12, 13, False))
        )


def test_notes_that_would_take_long_to_parse_are_held_as_bytes():
    nested = xmp().replace(b"<dc:subject>", b'<dc:subject a="\'">' + b"<a>" * 60 + b"</a>" * 60)
    assert sum(len(each.value) for each in holdings_of(saved(PHOTO, "JPEG", xmp=nested))) < 4 * len(nested)
    for file in (
        JPEG[:2] + segment(0xFE, b"") * 2000 + JPEG[2:],
        saved(PHOTO, "TIFF", tiffinfo={60_000: bytes(2**20)}),
    ):
        assert holdings_of(file)[-1].value == file


def iptc(*notes):
    content = b"".join(b"\x1c\2" + bytes([number, 0, len(text)]) + text for number, text in notes)
    resource = b"8BIM\4\4\0\0" + len(content).to_bytes(4) + content + bytes(len(content) % 2)
    return JPEG[:2] + segment(0xED, b"Photoshop 3.0\0" + resource) + JPEG[2:]


def test_a_keeper_may_have_more_keywords_and_have_them_in_another_place():
    keeper = saved(PHOTO, "PNG", xmp=xmp(3, ["cup", "spoon"]))
    assert loss(keeper, saved(PHOTO, "JPEG", xmp=xmp(3, ["cup"], as_element=True))) is None
    assert loss(keeper, iptc((25, b"spoon"))) is None
    assert loss(keeper, iptc((25, b"spoon"), (120, b"Tea"))) == (
        "the keeper lacks its caption, and it lacks the keeper's keywords and rating"
    )
    assert "its rating" in loss(keeper, saved(PHOTO, "JPEG", xmp=xmp(5, ["cup"])))


def test_the_copy_with_a_position_is_kept_before_one_where_it_was_zeroed(decide, db, tmp_path):
    def at(*degrees):
        position = {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: degrees, GPS.GPSLongitude: degrees}
        return saved(PHOTO, "JPEG", exif=exif({Tag.Make: "Acme"}, position=position))

    placed, zeroed = at(48.0, 51.0, 29.0), at(0.0, 0.0, 0.0)
    assert len(placed) == len(zeroed)
    for options in ({}, {"as_indexed": True}):
        assert decide({"a.jpg": zeroed, "the other.jpg": placed}, **options)[0] == {"a.jpg"}
    assert "its position" in loss(zeroed, placed)
    here, elsewhere = (
        json.dumps(facts.of_picture(decode(each), each)) for each in (placed, at(12.0, 3.0, 4.0))
    )
    assert here == elsewhere


def test_a_master_of_16_bits_is_kept_and_so_is_its_jpeg_with_exif(decide):
    master, jpeg = with_bits(PHOTO, "TIFF", Random(0)), with_exif(saved(PHOTO, "JPEG", quality=95))
    spares, keepers = decide({"master.tif": master, "a.jpg": jpeg, "b.jpg": JPEG})
    assert spares == {"b.jpg"} and keepers["b.jpg"] == "master.tif"
    assert loss(jpeg, master).startswith(
        "the keeper lacks its bits of depth, and it lacks the keeper's position"
    )


def test_deep_samples_go_only_if_the_keeper_has_each_of_them():
    depth = np.add.outer(np.arange(120), np.arange(160)).astype("u2") * 150 + 9000
    frames = [depth.copy(), depth.copy()]
    frames[0][40:60, 30:50] -= 60
    frames[1][40:60, 90:110] -= 60
    first, second = (bytes(imagecodecs.png_encode(frame)) for frame in frames)
    assert "bits of depth" in loss(first, second)
    assert loss(first, encoded(Image.fromarray(frames[0]), "TIFF")) is None


def test_so_do_inks_further_channels_and_colours_under_transparency():
    def tiff(samples, **options):
        tifffile.imwrite(file := io.BytesIO(), samples, **options)
        return file.getvalue()

    pixels, plain = np.asarray(PHOTO), saved(PHOTO, "PNG")
    assert loss(plain, tiff(pixels)) is None
    assert loss(plain, tiff(np.dstack([pixels, pixels[::-1, :, 0]]), photometric="rgb", extrasamples=[0]))
    for format in ("TIFF", "JPEG"):
        assert loss(plain, saved(PHOTO.convert("CMYK"), format))
    masked = np.dstack([pixels, np.tri(*pixels.shape[:2], dtype="u1") * 255])
    cleared = masked * (masked[..., 3:] > 0)
    whole, cut = (saved(Image.fromarray(each), "PNG") for each in (masked, cleared))
    assert "under its transparency" in loss(cut, whole) and loss(whole, cut) is None


def screenshot(highlighted):
    screen = Image.new("RGB", (480, 300), (250, 250, 250))
    draw = ImageDraw.Draw(screen)
    draw.rectangle((0, 24 * highlighted, 480, 24 * highlighted + 23), (244, 244, 244))
    for row in range(12):
        draw.text((20, 24 * row + 4), f"Report {row}, the final draft", "black", font_size=14)
    return screen


@pytest.mark.parametrize(
    ("format", "scale"), [("PNG", 1), ("JPEG", 1), ("WEBP", 1), ("PNG", 0.6), ("JPEG", 0.6)]
)
def test_a_faint_highlight_on_another_row_is_a_difference(format, scale):
    same, other = (saved(ImageOps.scale(screenshot(row), scale), format) for row in (3, 7))
    assert loss(saved(screenshot(3), "PNG"), same) is None
    assert "differ near" in loss(saved(screenshot(3), "PNG"), other)


@pytest.mark.parametrize(
    ("format", "zooms"), [("PNG", (1, 1)), ("GIF", (1, 1)), ("PNG", (10, 1)), ("BMP", (9, 3))]
)
def test_so_are_the_lips_of_pixel_art(format, zooms):
    def face(lips, zoom):
        image = Image.new("RGB", (24, 24), (99, 133, 150))
        ImageDraw.Draw(image).rectangle((7, 6, 16, 21), (113, 63, 29), "black")
        ImageDraw.Draw(image).line((11, 18, 13, 18), lips)
        return saved(ImageOps.scale(image, zoom, Image.Resampling.NEAREST), format)

    assert "differ near" in loss(face((95, 29, 9), zooms[0]), face((100, 29, 15), zooms[1]))
    assert loss(face((95, 29, 9), zooms[0]), face((95, 29, 9), zooms[1])) is None


@pytest.mark.parametrize("tag", [Tag.DateTimeOriginal, Tag.DateTime])
def test_the_frames_of_a_time_lapse_stay(decide, tag):
    def frame(day):
        date = {tag: f"2024:05:{day} 12:00:00"}
        return saved(PHOTO, "JPEG", exif=exif(date) if tag == Tag.DateTime else exif(details=date))

    assert decide({f"{day}.jpg": frame(day) for day in (17, 18, 19)})[0] == set()
    assert "time of capture" in loss(frame(17), frame(18))


def test_a_soft_original_is_no_enlargement_of_a_copy_whose_exif_still_states_its_size(decide):
    small = photo("astronaut", 400)
    soft = ImageOps.scale(small, 2)
    notes = exif({Tag.Make: "Acme"}, {Tag.ExifImageWidth: soft.width, Tag.ExifImageHeight: soft.height})
    original, copy = (saved(each, "JPEG", exif=notes, quality=92) for each in (soft, small))
    assert decide({"a.jpg": copy, "b.jpg": original})[0] == {"a.jpg"}
    assert "finer detail" in loss(copy, original)


TONES = {
    "4% brighter": ImageEnhance.Brightness(PHOTO).enhance(1.04),
    "4% warmer": Image.fromarray((np.asarray(PHOTO) * (1.04, 1, 0.96)).clip(0, 255).astype("u1")),
} | {
    f"{more}% more {kind.__name__}": kind(PHOTO).enhance(1 + more / 100)
    for kind in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color)
    for more in (5, 25)
}


@pytest.mark.parametrize("quality", [85, 90])
@pytest.mark.parametrize("tone", TONES)
def test_a_change_of_tone_is_an_edit_and_both_stay(decide, db, tone, quality):
    export = saved(TONES[tone], "JPEG", quality=quality)
    assert db.compare(export, JPEG).relation == "edited"
    assert decide({"a.jpg": JPEG, "b.jpg": export})[0] == set()
    assert "differ near" in loss(JPEG, export) and "differ near" in loss(export, JPEG)


@pytest.mark.parametrize("plain", [saved(PHOTO, "JPEG", quality=98), saved(photo("coffee", 384), "JPEG")])
def test_a_jpeg_with_a_second_picture_stays_and_so_does_a_better_plain_one(decide, plain):
    gain_map = ImageOps.scale(PHOTO.convert("L"), 0.25)
    double = encoded(PHOTO, "MPO", quality=80, save_all=True, append_images=[gain_map])
    assert decide({"double.jpg": double, "plain.jpg": plain})[0] == set()
    assert "second picture" in loss(plain, double)


@pytest.mark.parametrize("format", ["HEIF", "AVIF"])
@pytest.mark.parametrize("quality", [85, 95, 100])
def test_a_phone_s_original_is_kept_before_its_export(decide, format, quality):
    original = saved(PHOTO, format, exif=camera_exif())
    export = saved(decode_whole(original, "it"), "JPEG", quality=quality, exif=camera_exif())
    for options in ({}, {"as_indexed": True}):
        assert decide({"the original": original, "a.jpg": export}, **options)[0] == {"a.jpg"}


@pytest.mark.parametrize("format", ["HEIF", "AVIF", "WEBP", "JPEG"])
@pytest.mark.parametrize("best", ["JPEG", "PNG"])
def test_an_original_does_not_go_for_a_later_generation_that_holds_more(decide, format, best):
    original = saved(PHOTO, best)
    later = saved(opened(original), format, exif=camera_exif(), quality=70)
    spares, keepers = decide({"original": original, "later": later})
    assert not spares and keepers["original"] == "later"
    assert loss(later, original).startswith("it has finer detail than the keeper, and it lacks the keeper's")


def test_a_record_that_does_not_list_its_holdings_is_ranked_by_its_picture(db, monkeypatch):
    of_picture = facts.of_picture
    with monkeypatch.context() as patch:
        patch.setattr(
            facts, "of_picture", lambda *it: {k: v for k, v in of_picture(*it).items() if k != "holds"}
        )
        db.index([Item("old", with_exif(JPEG)), Item("old copy", saved(opened(JPEG), "JPEG", quality=50))])
    db.index([Item("new copy", with_exif(saved(ImageOps.scale(PHOTO, 0.7), "JPEG")))])
    (group,) = db.duplicates()
    assert group.ids == ("old", "old copy") and [each.id for each in group.staying] == ["new copy"]


def test_plain_copies_of_a_camera_s_file_go(decide):
    details = {
        Tag.DateTimeOriginal: "2024:05:17 14:03:59",
        Tag.MakerNote: bytes(range(200)),
        Tag.FNumber: 2.8,
    }
    notes = exif(
        {Tag.Make: "Acme", Tag.Model: "Snap", Tag.Orientation: 6}, details, {GPS.GPSLatitude: (1.5,)}
    )
    original = saved(photo("coffee"), "JPEG", exif=notes, quality=95)
    copies = cameras.copies(original, Random(0))
    assert len(copies) == 3 and decide({"original": original} | copies)[0] == set(copies)


@pytest.mark.parametrize("format", ["TIFF", "PNG", "GIF", "MPO"])
def test_further_pages_of_its_own_keep_even_an_edited_copy(decide, format):
    def paged(first, second):
        return encoded(first, format, save_all=True, append_images=[synthetic(second, first.size)])

    files = {"a.img": paged(PHOTO, 0), "b.img": paged(ImageOps.crop(PHOTO, 12), 1)}
    assert decide(files, level="edited") == (set(), {})
    assert decide({}, level="related") == (set(), {"a.img": "a.img", "b.img": "a.img"})


def test_so_does_a_kind_of_thing_that_an_earlier_record_did_not_list():
    assert loss_beside_pixels(JPEG, saved(PHOTO, "PNG")) is None
    assert "bits of depth" in loss_beside_pixels(JPEG, with_bits(PHOTO, "TIFF", Random(0)))


TWO_GROUPS = {
    f"{name} {quality}.jpg": saved(photo(name, 200), "JPEG", quality=quality)
    for name in ("coffee", "astronaut")
    for quality in (92, 70)
}
TWO_SPARES = {"coffee 70.jpg", "astronaut 70.jpg"}


def test_files_are_compared_on_every_core_and_only_once(decide, monkeypatch):
    monkeypatch.setenv("PALETTEDB_CORES", "2")
    both = threading.Barrier(2, timeout=60)
    monkeypatch.setattr(fullsize, "loss", lambda *files, **options: f"turn {both.wait()}")
    assert decide(TWO_GROUPS)[0] == set()


def test_a_comparison_waits_for_memory_and_can_be_cancelled_meanwhile(decide, monkeypatch):
    asked, lend = threading.Event(), budget._held.lend
    with lend(budget.decode_memory(), budget.decode_memory()):
        monkeypatch.setattr(budget._held, "lend", lambda *sizes: asked.set() or lend(*sizes))
        with cancellable(asked.is_set), pytest.raises(CancelledError):
            decide(TWO_GROUPS)
    assert decide(TWO_GROUPS)[0] == TWO_SPARES


def test_records_whose_files_have_gone_or_never_were_are_grouped_as_they_are(decide, db, tmp_path):
    decide(TWO_GROUPS, as_indexed=True)
    for name in TWO_GROUPS:
        (tmp_path / name).unlink()
    assert decide({})[0] == TWO_SPARES
    db.delete(list(TWO_GROUPS))
    db.index(Item(name, file) for name, file in TWO_GROUPS.items())
    assert decide({})[0] == TWO_SPARES


def test_a_keeper_is_decoded_once_for_all_its_spares(decide, monkeypatch):
    files = {
        f"{quality}.jpg": saved(photo("rocket", 200), "JPEG", quality=quality) for quality in (95, 80, 70, 60)
    }
    names, layers = [], OpenFile.layers
    monkeypatch.setattr(OpenFile, "layers", lambda file: names.append(file.name) or layers(file))
    assert decide(files)[0] == {"80.jpg", "70.jpg", "60.jpg"}
    assert sorted(names) == ["it", "it", "it", "the keeper"]
