"""Times and replacements over HTTP."""

from palettedb_server.server import Server
from palettedb_server.settings import Settings
from pictures import jpeg
from serving import Http


def test_instants_compare_as_instants_and_replacements_are_counted(db):
    with Server(db, Settings(port=0, http_port=0, grace=0)) as server:
        http = Http(server.http_url)
        for id, at in (("older", "2024-05-01T13:00+02:00"), ("newer", "2024-05-01T05:00-08:00")):
            answer = http("POST", "/v1/index", jpeg(0), id=id, origin="card", metadata={"at": at})
            assert answer.json["replaced"] == 0
        assert http("POST", "/v1/delete", where={"at": {"lt": "2024-05-01T12:00Z"}}).json == {"deleted": 1}
        answer = http("POST", "/v1/index", jpeg(1), id="newer", origin="card", merge_metadata=True)
        assert answer.json["replaced"] == 1
    assert {id: db.get(id).metadata for id in db.ids()} == {"newer": {}}
