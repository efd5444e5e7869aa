"""Which files belong with a picture, and when a keeper's hold all that a spare's do."""

import json
import unicodedata

import pytest

from palettedb.companions.companion import first_lacking, marks
from palettedb.companions.folders import Companions
from pictures import jpeg
from sidecars import RAW, apple_edits, film, takeout, xmp

LONG = "Screenshot_20240517-140359_A rather long application name"


def folder_of(path, files):
    path.mkdir(exist_ok=True)
    for name, content in files.items():
        (path / name).write_bytes(content)
    return path


def names_of(picture):
    return sorted(each.path.name for each in Companions().of(picture))


@pytest.mark.parametrize(
    ("picture", "name", "content"),
    [
        ("IMG_1.HEIC", "IMG_1.MOV", film()),
        ("IMG_1.jpg", "img_1.mp4", film()),
        ("IMG_1.HEIC", "IMG_1_HEVC.MOV", film()),
        ("PXL_1.MP.jpg", "PXL_1.MP", film()),
        ("a.jpg", "a.3gp", film()),
        ("a.jpg", "a.CR2", RAW),
        ("a.jpg", "a.nef", b"MM\0*" + bytes(50)),
        ("a.jpg", "a.xmp", xmp()),
        ("a.jpg", "a.jpg.xmp", xmp()),
        ("a.jpg", "a_01.jpg.xmp", xmp()),
        ("a.jpg", "a.xmp", xmp()[:99]),
        ("a.jpg", "a.jpg.pp3", b"[Version]"),
        ("a.jpg", "a.jpg.txt", b"a caption"),
        ("a.jpg", "a.json", json.dumps({"imagePath": "a.jpg", "shapes": []}).encode()),
        ("a.jpg", "a.xml", b"<annotation><filename>a.jpg</filename></annotation>"),
        ("a.jpg", "a.xml", b"<images><image file='C:\\scans\\A.JPG'/></images>"),
        ("a.jpg", "a.json", b'[{"image": {"file": "a.jpg"}}]'),
        ("a.jpg", "a.json", takeout()[:-9]),
        ("a.jpg", "a.jpg.aux.xml", b"<PAMDataset/>"),
        ("a.jpg", "a.jpg.out.pp3", b"[Version]"),
        ("a.jpg", "a.jgw", b"1 0 0 -1 4 5"),
        ("a.JPG", "a.WAV", b"RIFF\0\0\0\0WAVE"),
        ("a.jpg", "._a.jpg", b"\0\5\x16\7"),
        ("IMG_1234.HEIC", "IMG_1234.AAE", apple_edits()),
        ("IMG_1234.HEIC", "IMG_O1234.AAE", apple_edits()),
        ("IMG_E1234.JPG", "IMG_1234.AAE", apple_edits()),
        ("a.jpg", "a.json", takeout()),
        ("a.jpg", "a.jpg.json", takeout()),
        ("a.jpg", "a.jpg.supplemental-metadata.json", takeout()),
        ("a.jpg", "a.jpg.supplemental-metada.json", takeout()),
        ("a.jpg", "a.jpg..json", takeout()),
        ("a(1).jpg", "a.jpg(1).json", takeout()),
        ("a(1).jpg", "a.jpg(1).json", b"{"),
        ("a(1).jpg", "a.jpg.supplemental-metadata(1).json", takeout()),
        ("a(1).jpg", "a(1).jpg.suppl.json", takeout("a(1).jpg")),
        ("a-edited.jpg", "a.jpg.json", takeout()),
        ("a-edited(2).jpg", "a.jpg(2).json", takeout()),
        (unicodedata.normalize("NFD", "é-modifié.jpg"), "é.jpg.json", takeout("é.jpg")),
        (f"{LONG}.jpg", f"{LONG[:46]}.json", takeout(f"{LONG}.jpg")),
        (f"{LONG}.jpg", f"{LONG[:51]}.json", takeout(f"{LONG}.jpg")),
        (f"{LONG}.jpg", f"{LONG[:46]}(1).json", takeout(f"{LONG}.jpg")),
        (f"{LONG[:47]}.jpg", f"{LONG[:46]}.json", takeout(f"{LONG}.jpg")),
        (f"{LONG[:47]}(1).jpg", f"{LONG[:46]}(1).json", takeout(f"{LONG}.jpg")),
        (f"{LONG[:44]}.jpg", f"{LONG[:44]}.j.json", takeout(f"{LONG[:44]}.jpg")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_companion_is_found(tmp_path, picture, name, content):
    folder_of(tmp_path, {picture: jpeg(0), name: content})
    assert names_of(tmp_path / picture) == [name]


@pytest.mark.parametrize(
    ("picture", "name", "content"),
    [
        ("thesis.jpg", "thesis.txt", b"Chapter one"),
        ("thesis.jpg", "thesis.xml", b"<book><title>Thesis</title></book>"),
        ("package.jpg", "package.json", b'{"name": "package", "title": "A package"}'),
        ("thesis.jpg", "thesis.txt", b""),
        ("thesis.jpg", "thesis.tex", b"\\includegraphics{thesis.jpg}"),
        ("thesis.jpg", "thesis.json", b'{"cut short'),
        ("2024.05.jpg", "2024.05.17.mov", film()),
        ("thesis.jpg", "thesis.pdf", b"%PDF-1.7"),
        ("a.jpg", "a.jpg.large", jpeg(1)),
        ("a.jpg", "a.mov", jpeg(1)),
        ("a.jpg", "a.png.xmp", xmp()),
        ("a.jpg", "a.jpg(1).json", takeout()),
        ("a(1).jpg", "a.jpg.json", takeout()),
        (f"{LONG} 1.jpg", f"{LONG[:46]}.json", takeout(f"{LONG} 2.jpg")),
        (f"{LONG[:47]}(2).jpg", f"{LONG[:46]}(1).json", takeout(f"{LONG}.jpg")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_stranger_of_a_like_name_is_none(tmp_path, picture, name, content):
    folder_of(tmp_path, {picture: jpeg(0), name: content})
    assert names_of(tmp_path / picture) == []


def test_a_film_and_a_raw_file_bring_their_own_sidecars(tmp_path):
    beside = {"a.cr2": RAW, "a.cr2.xmp": xmp(), "a.mov": film(), "a.mov.json": takeout("a.mov")}
    assert names_of(folder_of(tmp_path, {"a.jpg": jpeg(0), **beside}) / "a.jpg") == sorted(beside)


def test_a_shared_companion_leaves_with_the_last_of_its_pictures(tmp_path):
    folder_of(
        tmp_path, {"a.jpg": jpeg(0), "a.png": jpeg(0), "a.mov": film(), "a.jpg.xmp": xmp(), "a.txt": b"x"}
    )
    first, last = tmp_path / "a.jpg", tmp_path / "a.png"
    assert Companions().leaving_with(first, ()) == [tmp_path / "a.jpg.xmp"]
    assert Companions().leaving_with(last, ()) == []
    assert Companions().leaving_with(last, [first]) == [tmp_path / "a.mov"]


@pytest.mark.parametrize(
    ("ending", "kept", "given_up", "is_lost"),
    [
        ("mov", film(), film(), False),
        ("mov", film(), film(1), True),
        ("xmp", xmp(), xmp(written="2025-02-02", as_element=True), False),
        ("xmp", xmp(keywords=("sea", "sun")), xmp(keywords=("sun",)), False),
        ("xmp", xmp(keywords=("sun",)), xmp(keywords=("sea", "sun")), True),
        ("xmp", xmp(5), xmp(3), True),
        ("xmp", xmp(), xmp()[:-40], True),
        ("json", takeout("a.jpg", "Sea"), takeout("b.jpg", views=9), False),
        ("json", takeout(), takeout(description="Sea"), True),
        ("json", takeout(), takeout(latitude=48.2), True),
        ("aae", apple_edits(), apple_edits(), False),
        ("aae", apple_edits(), apple_edits(b"cooler"), True),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else str(value),
)
def test_a_companion_is_lost_unless_the_keeper_s_say_all_that_it_does(
    tmp_path, ending, kept, given_up, is_lost
):
    folder_of(tmp_path, {f"a.{ending}": kept, f"b.{ending}": given_up})
    keeper, spare = (Companions().of(tmp_path / name) for name in ("a.jpg", "b.jpg"))
    assert bool(first_lacking(spare, keeper)) == is_lost
    assert first_lacking(spare, []) == spare[0]


@pytest.mark.parametrize("name", ["a.xmp", "a.jpg.xmp", "a.AAE", "a.dop", "a.jpg.json"])
@pytest.mark.parametrize(
    ("content", "is_lost"),
    [
        (b"", False),
        (b"<rating of='a.jpg'/>", False),
        (b'{"file": "a.jpg"}', False),
        (b"<rating of='b.jpg'/>", True),
        (b"<rating of='a.jpg' stars='5'/>", True),
        (b"<rating of='a.jpg'>5</rating>", True),
        (b"<flags of='a.jpg'><favourite/></flags>", True),
        (b"<note of='a.jpg'><!-- For Mum --></note>", True),
        (b'{"file": "a.jpg", "stars": 0}', True),
        (b"<book><title>Thesis</title></book>", True),
        (b"<plist><dict><key>stars</key><integer>5</integer></dict></plist>", True),
    ],
)
def test_a_sidecar_that_is_not_understood_counts_unless_it_only_names_its_picture(
    tmp_path, name, content, is_lost
):
    (sidecar,) = Companions().of(folder_of(tmp_path, {name: content}) / "a.jpg")
    assert bool(first_lacking([sidecar], [])) == is_lost


def test_a_link_to_a_film_neither_stands_in_for_it_nor_moves(tmp_path):
    (folder_of(tmp_path, {"b.mov": film()}) / "a.mov").symlink_to("b.mov")
    linked, real = (Companions().of(tmp_path / name) for name in ("a.jpg", "b.jpg"))
    assert first_lacking(real, linked) and first_lacking(linked, real)


def test_a_record_s_marks_tell_nothing_of_a_position(tmp_path):
    (mark,) = marks(Companions().of(folder_of(tmp_path, {"a.json": takeout(latitude=48.2)}) / "a.jpg"))
    assert mark.startswith("Takeout sidecar:") and len(mark.partition(":")[2]) == 8
