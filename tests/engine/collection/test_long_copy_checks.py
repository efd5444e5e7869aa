"""`skip_copies` for a long video, while other writes arrive."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from films import film, scene, video
from palettedb.collection import skip_copies
from palettedb.collection.pending import Pending
from palettedb_core import Item
from pictures import encoded, jpeg

ARRIVALS = {
    "a stranger": (lambda: jpeg(77), False),
    "its frame": (lambda: encoded(Image.fromarray(scene(1, seconds=0.1, start=4)[0]), quality=90), True),
    "its copy": (lambda: video(scene(1, seconds=8), "WebM"), True),
}


@pytest.mark.parametrize("arrival", ARRIVALS)
def test_only_a_related_arrival_makes_it_search_under_the_lock(db, monkeypatch, arrival):
    (make, is_copy), update, query = ARRIVALS[arrival], skip_copies.CopyCheck.update, Pending.query
    events = []

    def then_arrive(check, may_search):
        events.append("outside" if may_search else "locked")
        is_done = update(check, may_search)
        if may_search and events.count("outside") == 2:
            with ThreadPoolExecutor(1) as other:
                other.submit(db.index, [Item("arrival", make())]).result()
        return is_done

    monkeypatch.setattr(skip_copies, "_LONG_FRAMES", 1)
    monkeypatch.setattr(skip_copies.CopyCheck, "update", then_arrive)
    monkeypatch.setattr(Pending, "query", lambda pending: events.append("search") or query(pending))
    skipped = db.index([Item("long", film(1, seconds=8))], skip_copies="edited").skipped
    assert [each.copy_of for each in skipped] == ["arrival"] * is_copy
    assert events == ["outside", "search", "outside", "locked"] + ["search"] * is_copy
