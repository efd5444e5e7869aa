"""A model in a cluster: whichever server takes a call runs it, and no shard does."""

import pytest

from models import PICTURE_MODEL, needs_models
from palettedb_server.settings import Settings
from pictures import items, jpeg

pytestmark = needs_models


def test_each_picture_and_each_query_is_embedded_once(cluster, db, monkeypatch):
    from palettedb.models.encoder import Encoder

    db.index(items(8))
    db.add_model(PICTURE_MODEL)
    expected, sizes, run = db.query(jpeg(3), k=8), [], Encoder.pictures
    monkeypatch.setattr(Encoder, "pictures", lambda self, it: sizes.append(len(it)) or run(self, it))
    for shard in ("0/2", "1/2", "0/2"):
        cluster.add(shard, settings=Settings(port=0, grace=1, models=[PICTURE_MODEL]))
    with cluster.connect() as api:
        api.index(items(6))
        api.add_model(PICTURE_MODEL)
        api.index(items(2, 6))
        cluster.add("1/2")  # it may load none
        assert sizes == [6, 2] and "model" not in api.info().lacking
        hits = cluster.members[0].db.query(jpeg(3), k=8)
        assert sizes == [6, 2, 1] and hits[0] == expected[0]
        scores = {hit.id: hit.score for hit in expected}
        assert {hit.id: hit.score for hit in hits} == pytest.approx(scores, abs=2e-3)
        assert cluster.members[3].db.query(like="p00003", k=8)[0].relation == "identical"
