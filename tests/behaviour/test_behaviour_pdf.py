"""PDFs, embedded and through both clients."""

from documents import Page, drawn, line, pdf, prose, report, resaved
from palettedb_core import Item, PagePair
from pictures import encoded


def test_a_page_finds_its_document(api):
    api.index([Item("long", report(1, 2, 3)), Item("short", report(4))])
    assert (api.get("long").format, api.get("long").frames) == ("PDF", 3)
    assert api.thumbnail("long", at=1) == api.thumbnail("long") != api.thumbnail("long", at=3)
    for query, id, pages in [
        (encoded(drawn(report(3)), quality=85), "long", PagePair(3, 1)),
        (report(4), "short", PagePair(1, 1)),
    ]:
        (hit,) = api.query(query, level="edited")
        assert (hit.id, hit.pages, hit.spans) == (id, (pages,), ())


def test_only_the_same_text_is_the_same(api):
    first, other = (pdf([Page(prose(1) + line(sum, invisible=True))]) for sum in ("1250", "1260"))
    assert (api.compare(first, resaved(first)).relation, api.compare(first, other).relation) == (
        "same",
        "related",
    )
