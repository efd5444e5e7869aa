"""Videos and PDFs between the servers, and in PostgreSQL."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import palettedb
from documents import report
from films import film, scene, video
from palettedb.pictures import isolation
from palettedb.tuning import fitted_palettes
from palettedb_cluster import codec, peers
from palettedb_cluster.ledger import ledger, rows
from palettedb_cluster.record_store import LedgerStore
from palettedb_cluster.transfer import copy_in
from palettedb_core import Item, StorageError, UnavailableError, batches
from palettedb_server import server
from pictures import items
from serving import wait_until


@pytest.fixture
def small_parts(monkeypatch):
    """Two frames in a row of `frames`, and one row in a statement."""
    monkeypatch.setattr(rows, "PART_FRAMES", 2)
    monkeypatch.setattr(batches, "BATCH_BYTES", 1)


@given(st.lists(st.binary(max_size=300) | st.integers(0, 99).map(np.arange)), st.integers(1, 200))
def test_a_message_survives_any_cut_into_chunks_and_none_of_its_end(blobs, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(codec, "CHUNK_BYTES", size)
        first, *more = chunks = list(codec.chunks_of(codec.parts_of(blobs)))
    assert max(map(len, chunks)) <= size
    assert list(map(bytes, codec.decode(first, more=more))) == list(map(bytes, blobs))
    with pytest.raises(UnavailableError):
        codec.decode(b"".join(chunks)[:-1])


def test_a_query_past_a_request_s_limit_is_decoded_once_and_reaches_every_shard(cluster, db, monkeypatch):
    monkeypatch.setattr(server, "_OPTIONS", [("grpc.max_receive_message_length", 2**18)])
    monkeypatch.setattr(codec, "CHUNK_BYTES", 2**16)
    monkeypatch.setattr(peers, "FEW_FRAMES", 1)
    db.index([Item(f"film {n}", film(n)) for n in range(3)] + [Item("report", report(1, 2, 3))])
    copy_in(db, cluster.url, "")
    first, second = cluster.add("0/2"), cluster.add("1/2")
    queries = video(scene(1, seconds=2, start=1)), report(3, 2)
    expected, begun, decoded = db.query_batch(queries, level="edited"), isolation._begun, []
    monkeypatch.setattr(isolation, "_begun", lambda *job: decoded.append(job) or begun(*job))
    assert [(hit.id, bool(hit.spans), len(hit.pages)) for (hit,) in expected] == [
        ("film 1", True, 0),
        ("report", False, 2),
    ]
    for member in (first, second):
        assert member.db.query_batch(queries, level="edited") == expected
    assert len(decoded) == 4
    assert second.server.metrics.calls.labels(peers.LARGE, "OK")._value.get() == 2


def test_a_record_in_many_parts_is_written_copied_and_refitted_whole(cluster, db, small_parts, tmp_path, cli):
    db.index(stored := [Item("long", report(*range(6))), Item("short", report(7, 8)), *items(2)])
    member = cluster.add()
    member.db.index(stored)
    assert cluster.sql("select part from palettedb.frames order by 1") == [(0,), (0,), (1,), (2,)]
    palettes = fitted_palettes(db.collection)
    db.collection.refit(palettes, {})
    LedgerStore(member.node, "").refit(palettes, {})
    basis = member.node.ledger.head("").basis
    wait_until(lambda: cluster.sql("select distinct basis from palettedb.frames") == [(basis,)])
    assert cli("copy", cluster.url, tmp_path / "out").status == 0
    with palettedb.open(tmp_path / "out") as copy:
        assert copy.collection.entry("long")[0] == db.collection.entry("long")[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ledger.Ledger, "record", None)  # one frame does not take all from PostgreSQL
        assert member.db.thumbnail("long", at=5) == db.thumbnail("long", at=5)


@pytest.mark.parametrize(
    "damage",
    ["delete from palettedb.frames where part = 1", "update palettedb.frames set part = 1 - part"],
)
def test_a_part_that_is_lost_or_misplaced_is_damage_which_indexing_mends(cluster, small_parts, damage):
    db = cluster.add().db
    db.index([item := Item("a", report(*range(5)))])
    cluster.sql(damage)
    with pytest.raises(StorageError, match="'a' fails its checksum"):
        db.hashes("a")
    assert (db.index([item]).unchanged, db.check().problems) == (0, ())
