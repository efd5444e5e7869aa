import numpy as np
import pytest

from documents import Page, drawn, field, line, note, pdf, prose, report, resaved
from palettedb import PictureError, watching
from palettedb.pictures.sources import Source
from palettedb_core import limits

BODY = prose(1)


def frames(file):
    return list(Source.of(file).frames())


def only(file):
    (frame,) = frames(file)
    return frame.picture


def text(file):
    return only(file).original.text_digest


def refusal(file):
    with pytest.raises(PictureError) as caught:
        frames(file)
    return caught.value.reason, caught.value.message


def test_a_page_that_repeats_is_kept_once_unless_it_says_more():
    pages = [Page(BODY), Page(prose(2)), Page(BODY), Page(BODY + line("unseen", invisible=True))]
    told = []
    with watching(told.append):
        found = frames(data := pdf(pages))
    assert [(each.number, each.page, bool(each.picture)) for each in found] == [
        (0, 1, True),
        (1, 2, True),
        (0, 3, False),
        (2, 4, True),
    ]
    first = found[0].picture
    assert (first.width, first.height) == (1190, 1684)
    assert (first.original.format, first.original.file_size) == ("PDF", len(data))
    assert [(each.done, each.total) for each in (told[0], told[-1])] == [(0, 4), (4, 4)]


@pytest.mark.parametrize(
    "saying",
    [
        lambda it: pdf([Page(BODY + line(it))]),
        lambda it: pdf([Page(BODY + line(it, invisible=True))]),
        lambda it: pdf([Page(BODY + line(it, x=-500))]),
        lambda it: pdf([Page(BODY, annotations=[note(it)])]),
        lambda it: pdf([Page(BODY, annotations=[field(it)])]),
        lambda it: pdf([Page(BODY, annotations=[field(it, "/F 2")])]),
        lambda it: pdf([Page(BODY)], attachment=it.encode()),
        lambda it: pdf([Page(BODY)], xfa=it.encode()),
    ],
    ids=["print", "invisible", "off the page", "note", "field", "hidden field", "attachment", "XFA"],
)
def test_one_digit_anywhere_changes_the_digest_and_saving_again_does_not(saying):
    assert text(resaved(saying("1,250.00"))) == text(saying("1,250.00")) != text(saying("1,260.00"))


def test_a_scan_has_no_text():
    assert text(pdf([Page("", scan=drawn(report(1), dpi=30))])) == ""


@pytest.mark.parametrize(
    "saved",
    [
        b"HTTP/1.1 200 OK\r\n\r\n" + report(1),
        b"\xef\xbb\xbf" + report(1),
        report(1) + bytes(70_000),
        report(1).removesuffix(b"%%EOF\n"),
        report(1).replace(b"startxref\n", b"startxref\n1"),
        report(1, password=""),
        report(1, script="while \\(true\\) {}"),
    ],
    ids=["junk first", "BOM", "padded", "no end mark", "wrong offset", "owner's password", "script"],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(saved):
    clean, picture = only(report(1)), only(saved)
    assert (picture.thumbnail, picture.original.text_digest) == (clean.thumbnail, clean.original.text_digest)


def test_a_turned_page_is_upright():
    turned = only(pdf([Page(f"0 1 -1 0 842 0 cm {BODY}", "/Rotate 90", (0, 0, 842, 595))]))
    clean = only(report(1))
    assert np.abs(turned.rough_pixels.astype(int) - clean.rough_pixels).mean() < 1
    assert turned.original.text_digest == clean.original.text_digest


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_a_page_says_the_same_however_it_is_turned(angle):
    for seed in (1, 2, 3):
        assert text(pdf([Page(prose(seed), f"/Rotate {angle}")])) == text(pdf([Page(prose(seed))]))


@pytest.mark.parametrize(
    "annotation", [field("8" * 30), "/Subtype /Square /Rect [50 50 300 300] /IC [0 0 0]"]
)
def test_fields_and_annotations_are_drawn(annotation):
    assert only(pdf([Page("", annotations=[annotation])])).original.large.min() < 128


@pytest.mark.parametrize("box", [(0, 0, 10**9, 10**9), (0, 0, 10**9, 1), (0, 0, 0.001, 0.001), (0, 0, 0, 0)])
def test_any_box_is_drawn_at_a_bounded_size(box):
    picture = only(pdf([Page(BODY, box=box)]))
    assert 0 < picture.width * picture.height < limits.PIXELS_OF_ALL_FRAMES / limits.PDF_PAGES


def test_a_cut_file_is_refused_even_if_an_earlier_version_is_whole():
    data = report(1, 2, 3)
    for cut in (data[:8], data[: len(data) // 2], data[:-30], data + b"3 0 obj\n<< /Title (la"):
        assert refusal(cut) == ("damaged", "the picture is a damaged PDF: it is cut short")


def test_each_other_refusal_names_its_cause(tmp_path):
    assert refusal(report(1, password="secret")) == (
        "unreadable",
        "the picture is a PDF that is locked with a password; save a copy without it",
    )
    assert refusal(pdf([Page("")] * 1001)) == (
        "too_large",
        "the picture has 1,001 pages, past the limit of 1,000",
    )
    assert refusal(pdf([])) == ("damaged", "the picture is a damaged PDF: no page of it can be found")
    assert "page 2 cannot be read" in refusal(report(1).replace(b"/Count 1", b"/Count 2"))[1]
    with open(path := tmp_path / "huge.pdf", "wb") as file:
        file.write(report(1))
        file.truncate(limits.PDF_BYTES + 1)
    assert refusal(path) == ("too_large", f"{str(path)!r} is larger than the limit of 2 GiB for a PDF")
