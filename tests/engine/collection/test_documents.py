"""PDFs as records: their verdicts, and every way into a collection."""

import io

import pytest

import palettedb
from documents import Page, drawn, line, pdf, prose, report, resaved
from palettedb import Item, PagePair
from pictures import encoded
from traces import bytes_under

ONE, TWO = PagePair(1, 1), PagePair(2, 2)


def signed(name, *terms):
    """Its pages look the same whatever the name."""
    return pdf([Page(prose(9) + line(name, invisible=True)), *(Page(prose(seed)) for seed in terms)])


def relations(db, a, b):
    return {db.compare(a, b).relation, db.compare(b, a).relation}


def test_pages_in_common_make_an_excerpt_but_no_copy_of_a_contract_with_another(db):
    assert relations(db, signed("Ann", 1, 2, 3, 4), signed("Bob", 1, 2, 3, 4)) == {"related"}
    excerpt = db.compare(report(2, 3), report(1, 2, 3))
    assert (excerpt.relation, excerpt.pages) == ("edited", (PagePair(2, 1), PagePair(3, 2)))
    assert db.compare(report(2, 1), report(1, 2)).relation == "edited"
    again = db.compare(report(1, 1), report(1, 1, title="again"))
    assert (again.relation, again.pages) == ("same", (ONE, TWO))


def test_no_picture_is_the_same_as_a_pdf(db):
    first, second = (drawn(report(seed), dpi=144) for seed in (1, 2))
    assert relations(db, report(1), encoded(first, "PNG")) == {"edited"}
    first.save(tiff := io.BytesIO(), "TIFF", save_all=True, append_images=[second])
    assert relations(db, report(1, 2), tiff) == {"edited"}
    db.index([Item("pdf", report(1)), Item("jpeg", encoded(first, quality=95))])
    assert [(hit.id, hit.pages) for hit in db.query(first, k=1, level="same")] == [("jpeg", ())]
    assert [(hit.relation, hit.pages) for hit in db.query(first)] == [("same", ()), ("edited", (ONE,))]


def test_a_scan_is_a_copy_of_itself_with_recognised_text(db):
    scan = drawn(report(1), dpi=72)
    bare = pdf([Page("", scan=scan)])
    assert relations(db, bare, resaved(bare)) == {"same"}
    assert relations(db, bare, pdf([Page(line("words", invisible=True), scan=scan)])) == {"edited"}


@pytest.mark.parametrize("terms", [(), (1,)], ids=["one page", "two pages"])
@pytest.mark.parametrize("level", ["same", "edited"])
def test_neither_skip_copies_nor_duplicates_loses_other_text(db, terms, level):
    ann = signed("Ann", *terms)
    items = [Item("ann", ann), Item("bob", signed("Bob", *terms)), Item("ann again", resaved(ann))]
    assert [(it.id, it.copy_of) for it in db.index(items, skip_copies=level).skipped] == [
        ("ann again", "ann")
    ]
    db.index(items)
    assert [sorted(group.ids) for group in db.duplicates(level=level)] == [["ann", "ann again"]]


@pytest.mark.parametrize("thumbnails", [True, False])
def test_a_description_keeps_pages_and_texts_but_no_word(tmp_path, thumbnails):
    with palettedb.open(tmp_path / "db", thumbnails=thumbnails) as db:
        items = [Item("ann", signed("Annabelle")), Item("report", report(1, 2))]
        assert db.index(db.describe(items)).indexed == 2
        assert db.index(items).unchanged == 2
        assert [(hit.id, hit.relation) for hit in db.query(signed("Bob"), level="related")] == [
            ("ann", "related")
        ]
        for query, id, pages in [
            (report(2), "report", PagePair(2, 1)),
            (drawn(signed(""), dpi=200), "ann", ONE),
        ]:
            assert [(hit.id, hit.pages) for hit in db.query(query, level="edited")] == [(id, (pages,))]
    assert b"Annabelle" not in bytes_under(tmp_path / "db")
