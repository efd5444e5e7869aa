"""Every frame of an animation, and every page of a file, is decoded as a still of it would be."""

import hashlib
import io
import os
import random
import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from animations import TIMED, animation
from palettedb import CancelledError, PictureError
from palettedb.pictures import budget
from palettedb.pictures.decoders.png import chunks
from palettedb.pictures.decoding import decode
from palettedb.pictures.sources import Source
from palettedb_core import limits
from palettedb_core.cancellation import cancellable
from pictures import encoded, synthetic

A, B, C = (synthetic(seed).resize((128, 96)).quantize(200).convert("RGB") for seed in (1, 2, 3))
LOSSY = 8  # of 255, where two of these pictures differ by over 40
EXACT = ("GIF", "WebP", "APNG", "TIFF", "JPEG XL")
TRIALS = int(os.environ.get("PALETTEDB_TEST_SPOILT", 25))  # of each format


def frames(file):
    return list(Source.of(file).frames())


def timeline(file):
    return [(each.number, each.start, each.end, each.page) for each in frames(file)]


def originals(file):
    return [each.picture.original for each in frames(file) if each.picture]


def shows(file, expected, tolerance=0):
    found = [each.shrunk.astype(int) for each in originals(file)]
    wanted = [decode(each).original.shrunk for each in expected]
    return [each.shape for each in found] == [each.shape for each in wanted] and all(
        np.abs(a - b).mean() <= tolerance for a, b in zip(found, wanted, strict=True)
    )


def refusal(file):
    with pytest.raises(PictureError) as raised:
        next(Source.of(file).frames())
    return raised.value


def gif(size, *images, trailer=b";"):
    """Each image is (picture in mode P, position, disposal, transparent index or None)."""
    file = b"GIF89a" + struct.pack("<2H3B", *size, 0, 0, 0)
    for picture, position, disposal, clear in images:
        still = encoded(picture, "GIF", optimize=False, interlace=False)
        end = 13 + (6 << (still[10] & 7))
        codes = still[still.index(b",", end) + 10 : -1]
        file += b"!\xf9\x04" + struct.pack("<BHBx", disposal << 2 | (clear is not None), 10, clear or 0)
        file += b"," + struct.pack("<4HB", *position, *picture.size, still[10] & 135) + still[13:end] + codes
    return file + trailer


def tiff(*pages, **options):
    with tifffile.TiffWriter(file := io.BytesIO(), **options) as writer:
        for samples, tags in pages:
            writer.write(np.asarray(samples), metadata=None, **tags)
    return file.getvalue()


@pytest.mark.parametrize("format", [*TIMED, "TIFF", "JPEG XL", "HEIC", "MPO"])
def test_each_frame_is_a_picture_of_its_own(format):
    file = animation([A, B, C], format)
    assert shows(file, [A, B, C], 0 if format in EXACT else LOSSY)
    assert not any(each.has_more_frames or each.is_damaged for each in originals(file))
    digests = [each.picture.digest for each in frames(file)]
    assert digests[0] == hashlib.sha256(file).digest() and len(set(digests)) == 3
    first = decode(file).original
    assert first.has_more_frames and first.coding == originals(file)[0].coding
    assert np.array_equal(first.large, originals(file)[0].large)


@pytest.mark.parametrize("format", EXACT)
def test_an_exact_frame_has_the_samples_of_its_still(format):
    digests = [each.coding.samples_digest for each in originals(animation([A, B], format))]
    assert digests == [decode(each).original.coding.samples_digest for each in (A, B)]


@pytest.mark.parametrize("format", ["GIF", "WebP", "APNG"])
def test_a_frame_counts_however_brief_and_is_given_once(format):
    file = animation([A, B, A, C], format, [100, 0, 50, 20])
    assert timeline(file) == [(0, 0, 100, 0), (1, 100, 100, 0), (0, 100, 150, 0), (2, 150, 170, 0)]
    assert [each.picture is None for each in frames(file)] == [False, False, True, False]
    assert shows(file, [A, B, C])


def test_equal_frames_in_a_row_are_one_showing_and_one_frame_is_a_still():
    a, b = ((each.quantize(), (0, 0), 0, None) for each in (A, B))
    assert timeline(gif(A.size, a, a, b)) == [(0, 0, 200, 0), (1, 200, 300, 0)]
    assert timeline(gif(A.size, a, a)) == [(0, 0, 0, 0)]
    assert not originals(gif(A.size, a, a))[0].has_more_frames
    assert timeline(animation([A, A, B], "TIFF")) == [(0, 0, 0, 1), (0, 0, 0, 2), (1, 0, 0, 3)]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "GIF", "WEBP", "AVIF", "TIFF", "BMP", None])
def test_a_still_is_one_frame_that_is_its_picture(format):
    image = encoded(A, format) if format else A
    (frame,), picture = frames(image), decode(image)
    assert frame._replace(picture=None) == (0, None, 0, 0, 0)
    assert (frame.picture.digest, frame.picture.thumbnail) == (picture.digest, picture.thumbnail)
    assert frame.picture.original.coding == picture.original.coding


@pytest.mark.parametrize("format", [*TIMED, "TIFF"])
def test_a_pil_image_stands_for_all_its_frames_until_it_is_loaded_or_moved(format):
    image = Image.open(io.BytesIO(file := animation([A, B, C], format)))
    assert timeline(image) == timeline(file) and shows(image, [A, B, C], LOSSY)
    assert image.tell() == 0 and image.tobytes() == Image.open(io.BytesIO(file)).tobytes()
    assert shows(image, [A], LOSSY)
    (moved := Image.open(io.BytesIO(file))).seek(1)
    assert shows(moved, [B], LOSSY)


def test_a_pil_image_of_one_frame_keeps_the_digest_of_its_pixels():
    opened = Image.open(io.BytesIO(encoded(A, "GIF")))
    assert decode(opened).digest == decode(opened.copy()).digest


@pytest.mark.parametrize("disposal", [0, 1, 2, 3])
def test_a_gif_is_disposed_of_as_browsers_do(disposal):
    first, second = (each.crop((0, 0, 40, 30)).quantize() for each in (B, C))
    file = gif(
        A.size, (A.quantize(), (0, 0), 0, None), (first, (8, 8), disposal, None), (second, (60, 50), 0, 3)
    )
    (middle := A.copy()).paste(first, (8, 8))
    last = A.copy() if disposal == 3 else middle.copy()
    if disposal == 2:
        last.paste("white", (8, 8, 48, 38))
    last.paste(second, (60, 50), Image.fromarray(np.asarray(second) != 3))
    assert shows(file, [A, middle, last])
    assert (originals(file)[2].opacity is not None) == (disposal == 2)
    assert all(each.coding.is_palette for each in originals(file))


def test_a_frame_beyond_the_edge_of_a_gif_is_seen():
    file = gif((4, 4), (Image.new("P", (4, 4)), (0, 0), 0, None), (B.quantize(), (0, 0), 0, None))
    assert shows(file, [Image.new("RGB", (4, 4)), B])


def test_sheer_frames_are_laid_over_the_last():
    under, over = A.convert("RGBA"), B.convert("RGBA")
    under.putalpha(200)
    over.putalpha(Image.linear_gradient("L").resize(B.size))
    assert shows(animation([under, over], "APNG", blend=1), [under, Image.alpha_composite(under, over)], 0.1)
    assert shows(animation([under, over], "WebP"), [under, over])


@pytest.mark.parametrize("lossless", [True, False])
def test_the_patches_of_a_webp_add_up_to_what_libwebp_shows(lossless):
    moving = [A.copy() for _ in range(5)]
    for step, frame in enumerate(moving):
        frame.paste(B.resize((30, 30)), (11 * step, 7 * step))
    file = animation(moving, "WebP", lossless=lossless, quality=80, minimize_size=True)
    shown = Image.open(io.BytesIO(file))
    assert shows(file, [shown.seek(index) or shown.copy() for index in range(5)])
    assert [each.is_lossless for each in originals(file)] == [lossless] * 5


def test_a_default_image_is_a_frame_of_no_duration():
    file = animation([A, B, C], "APNG", default_image=True)
    assert timeline(file) == [(0, 0, 0, 0), (1, 0, 100, 0), (2, 100, 200, 0)] and shows(file, [A, B, C])


@pytest.mark.parametrize("brand", [b"avis", b"avif"])
def test_the_still_of_an_avif_and_its_sequence_cannot_hide_each_other(brand):
    file = bytearray(animation([A, B], "AVIF"))
    assert timeline(file) == [(0, 0, 100, 0), (1, 100, 200, 0)]
    still = encoded(C, "AVIF", quality=90, speed=10)
    coded = still[still.index(b"mdat") + 4 :]
    struct.pack_into(">2I", file, file.index(b"iloc") + 18, len(file) + 8, len(coded))
    file += struct.pack(">I4s", len(coded) + 8, b"mdat") + coded
    file[8:12] = brand
    assert timeline(file) == [(0, 0, 0, 0), (1, 0, 100, 0), (2, 100, 200, 0)] and shows(
        file, [C, A, B], LOSSY
    )


def test_a_heic_sequence_is_read_after_its_cover():
    file = animation([A, B, C], "HEIC sequence")
    assert [each[1:3] for each in timeline(file)] == [(0, 0), (0, 100), (100, 200), (200, 300)]
    assert shows(file, [A, A, B, C], LOSSY)


def test_the_film_that_follows_a_motion_photo_is_no_sequence():
    (frame,) = frames(
        animation([A], "HEIC") + animation([B, C], "HEIC sequence").replace(b"meta", b"free", 1)
    )
    assert not frame.picture.original.is_damaged


def test_the_primary_picture_of_a_heic_comes_first():
    assert shows(
        animation([A, B.resize((64, 80)), C], "HEIC", primary_index=2), [C, A, B.resize((64, 80))], LOSSY
    )


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "I;16"])
def test_an_apng_of_any_mode(mode):
    stills = [each.convert("L").convert(mode) for each in (A, B)]
    if mode == "P":
        stills = [A.quantize(), B.quantize(palette=A.quantize())]
    assert shows(animation(stills, "APNG"), [encoded(each, "PNG") for each in stills], 0.5)


@pytest.mark.parametrize("encode", [imagecodecs.apng_encode, imagecodecs.jpegxl_encode])
def test_deep_frames_that_differ_by_less_than_a_shade_are_distinct(encode):
    deep = np.asarray(A).astype(np.uint16) * 256 + 7
    first, second = originals(bytes(encode(np.stack([deep, deep + 1]))))
    assert first.coding.is_deep and first.coding.samples_digest != second.coding.samples_digest
    assert np.abs(second.shrunk.astype(int) - decode(bytes(encode(deep + 1))).original.shrunk).max() <= 1


@pytest.mark.parametrize("format", ["WebP", "APNG"])
def test_later_frames_are_turned_and_converted_as_the_first_is(format):
    (exif := Image.Exif())[0x0112] = 6
    linear = imagecodecs.cms_profile(
        "rgb", whitepoint=(0.3127, 0.329), primaries=(0.64, 0.33, 0.3, 0.6, 0.15, 0.06), gamma=1.0
    )
    options = {"exif": exif.tobytes(), "icc_profile": linear}
    profiles = ImageCms.ImageCmsProfile(io.BytesIO(linear)), ImageCms.createProfile("sRGB")
    wanted = [ImageCms.profileToProfile(each, *profiles).rotate(-90, expand=True) for each in (A, B)]
    assert shows(animation([A, B], format, **options), wanted, 4)


@pytest.mark.parametrize("options", [{}, {"bigtiff": True}, {"byteorder": ">"}])
def test_pages_of_any_size_and_mode_but_not_previews_or_masks(options):
    grey, turned = np.asarray(B.convert("L").resize((50, 90))), {"extratags": [(274, "H", 1, 6)]}
    file = tiff(
        (A.resize((32, 24)), {"subfiletype": 1}),
        (A, {"compression": "lzw"}),
        (np.ones((96, 128), bool), {"subfiletype": 4, "photometric": "mask"}),
        (grey.astype(np.uint16) * 257, {}),
        (C, {"compression": "zlib", **turned}),
        (B, {}),
        **options,
    )
    assert shows(file, [A, grey, C.rotate(-90, expand=True), B])
    assert [each.page for each in frames(file)] == [1, 2, 3, 4]


def test_a_page_is_found_behind_any_number_of_previews():
    assert shows(tiff((A, {}), *[(A.resize((8, 6)), {"subfiletype": 1})] * 40, (B, {})), [A, B])


@pytest.mark.parametrize("options", [{"imagej": True, "truncate": True}, {"volumetric": True}])
def test_each_plane_of_a_stack_is_a_page(options):
    tifffile.imwrite(file := io.BytesIO(), np.stack([A, B, C]), photometric="rgb", **options)
    assert shows(file.getvalue(), [A, B, C])


def test_a_page_that_is_sound_but_unsupported_refuses_the_file():
    assert refusal(tiff((A, {}), (np.ones((9, 9), np.complex64), {}))).reason == "unsupported_format"


def test_a_phones_gain_map_is_no_view():
    assert len(frames(animation([A, B.convert("L")], "MPO"))) == 1
    assert len(frames(animation([A, B.resize((64, 48))], "MPO"))) == 1
    assert len(frames(animation([A, B], "MPO", xmp=b"<Container:Directory/>"))) == 1


@pytest.mark.parametrize("format", ["GIF", "APNG"])
def test_a_cut_animation_keeps_all_that_is_left_of_it(format):
    file = animation([A, B, C], format)
    kept = originals(file[:-300])
    assert [each.is_damaged for each in kept] == [True] * 3
    assert np.array_equal(kept[1].shrunk, B)
    assert np.array_equal(kept[2].shrunk[0], np.asarray(C)[0])
    assert not np.array_equal(kept[2].shrunk, C)


def test_stray_bytes_in_a_gif_hide_no_frame():
    first, second = (gif(A.size, (each.quantize(), (0, 0), 0, None), trailer=b"") for each in (A, B))
    assert shows(first + b"\7;\7" + second[13:] + b";", [A, B])


def spoilt_in_the_middle(format):
    file = bytearray(animation([A, B, C], format, compression="tiff_adobe_deflate"))
    if format == "APNG":
        at = next(start for kind, start, _ in chunks(bytes(file)) if kind == b"fdAT") + 12
    elif format == "TIFF":
        at = tifffile.TiffFile(io.BytesIO(file)).pages[1].dataoffsets[0]
    else:
        at = len(file) // 2 if format == "GIF" else file.index(b"VP8L", file.index(b"VP8L") + 1) + 13
    file[at : at + 40] = b"\xff" * 40
    return bytes(file)


@pytest.mark.parametrize("format", ["GIF", "APNG", "WebP", "TIFF"])
def test_a_spoilt_frame_hides_none_after_it(format):
    found = frames(spoilt_in_the_middle(format))
    assert np.array_equal(found[-1].picture.original.shrunk, C) and found[0].picture.original.is_damaged
    assert found[-1][2:] == ((0, 0, 3) if format == "TIFF" else (200, 300, 0))


@pytest.mark.parametrize("format", [*TIMED, "TIFF", "JPEG XL", "MPO", "HEIC", "HEIC sequence"])
def test_a_file_spoilt_anywhere_gives_frames_or_a_picture_error(format):
    whole, rng = animation([each.resize((64, 64)) for each in (A, B, C)], format), random.Random(format)
    for _ in range(TRIALS):
        file, at = bytearray(whole), rng.randrange(len(whole))
        file[at : at + rng.choice([4, len(file)])] = rng.randbytes(4)
        source = Source.of(bytes(file))
        try:
            first = next(showings := source.frames())
        except PictureError:
            continue
        found = [first, *showings]
        assert [each.number for each in found if each.picture] == sorted({each.number for each in found})


def dots(count, side=40):
    dot = Image.new("P", (1, 1))
    ground = (Image.new("RGB", (side, side), "red").quantize(), (0, 0), 0, None)
    return gif((side, side), ground, *((dot, divmod(at % side**2, side), 0, None) for at in range(count - 1)))


def test_past_the_limit_on_distinct_frames_a_file_is_refused_before_its_first():
    assert next(Source.of(dots(limits.DISTINCT_FRAMES)).frames()).number == 0
    error = refusal(dots(limits.DISTINCT_FRAMES + 1))
    assert error.reason == "too_large" and "distinct frames or pages than the limit of 1,000" in error.message


def test_too_many_frames_or_pixels_are_refused_from_the_headers():
    dot = gif((1, 1), (Image.new("P", (1, 1)), (0, 0), 0, None), trailer=b"")[13:]
    many, huge = (
        refusal(gif((side, side), trailer=dot * count + b";"))
        for side, count in ((1, limits.FRAMES + 1), (8000, 40))
    )
    assert many.reason == huge.reason == "too_large"
    assert "limit of 10,000" in many.message and "limit of 2,500 megapixels" in huge.message


def test_nothing_is_held_between_frames_and_the_next_can_be_cancelled():
    showings = Source.of(animation([A, B, C])).frames()
    next(showings)
    assert budget._small._used == budget._large._used == 0
    with cancellable(lambda: True), pytest.raises(CancelledError):
        next(showings)
