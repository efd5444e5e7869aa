"""Hits as a notebook shows them."""

import asyncio
import copy
import pickle
from base64 import b64decode
from html.parser import HTMLParser

import palettedb_client
from driving import MARKUP
from palettedb_core import RELATIONS, Hit, Hits
from palettedb_core.notebook import SHOWN
from palettedb_core.results import with_thumbnails
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from pictures import encoded, items, jpeg, photo


class Shown(HTMLParser):
    def __init__(self, hits):
        super().__init__()
        self.pictures, self.texts = [], []
        self.feed(hits._repr_html_())

    def handle_starttag(self, tag, attributes):
        if tag == "img":
            self.pictures.append(b64decode(dict(attributes)["src"].removeprefix("data:image/jpeg;base64,")))

    def handle_data(self, data):
        self.texts.append(data)


def test_every_search_shows_thumbnails_with_ids_and_metadata_as_text(reach, album):
    api, coffee = reach(album), encoded(photo("coffee"))
    found = api.query(coffee, k=20)
    for hits in (found, found[2:5], api.query_colors(["red"]), api.query_batch([b"", coffee])[1]):
        assert Shown(hits).pictures == [album.thumbnail(hit.id) for hit in hits] != []
    texts = Shown(found).texts
    assert {MARKUP, f"<b>field</b>: {MARKUP}", f"{found[0].score:.3f}"} <= set(texts)
    badges = [text for text in texts if text in RELATIONS]
    assert badges == [hit.relation for hit in found if hit.relation != "lookalike"] and len(badges) >= 3


def test_the_asyncio_client_s_hits_show_from_within_its_loop(closing, album):
    async def pictures(address):
        async with palettedb_client.connect_async(address) as client:
            hits = await client.query(like="moon", k=1)
            while_open = Shown(hits).pictures
        return while_open, Shown(hits).pictures

    address = closing(Server(album, Settings(port=0))).address
    assert asyncio.run(pictures(address)) == ([album.thumbnail("moon")], [])


def test_hits_outlive_their_pictures_and_their_database(reach, db):
    db.index(items(3))
    api = reach(db)
    hits = api.query(jpeg(0), method="similar")
    db.delete("p00000")
    assert len(Shown(hits).pictures) == 2
    copies = [pickle.loads(pickle.dumps(hits)), copy.deepcopy(hits)]
    api.close()
    for each in (hits, *copies):
        assert each == hits and Shown(each).pictures == [] and "p00000" in Shown(each).texts


def test_thumbnails_are_read_only_when_shown_and_only_so_many():
    read = []
    hits = Hits(Hit(str(n), 0.5, False, {}) for n in range(SHOWN + 5))
    with_thumbnails(hits, lambda id: read.append(id) or b"")
    assert read == []
    assert "and 5 more" in Shown(hits).texts and len(read) == SHOWN
    assert Shown(Hits()).texts == ["No hits"]
