"""Records of many rows, where they are damaged, copied or packed."""

from contextlib import closing

import pytest

from palettedb_storage import back_up, compact, packing
from palettedb_storage.factory import unheard
from plain_store import Numbers, delete, open_store, overwrite, problems, put


def film(id, first, frames):
    make = Numbers(8).entry
    later = tuple(make("", first + n, extras={"fine": b"%d" % n}) for n in range(1, frames))
    head = make(id, first, {"title": f"the title of {id}"})
    return head._replace(record=head.record._replace(frames=frames), later=later)


def stored(store):
    with store.read() as reader:
        return [reader.entry(serial) for serial in reader.heads_since()]


@pytest.fixture(params=[(4, 8), (64, 448)], ids=["in segments", "in the tail"])
def store(tmp_path, request):
    with closing(open_store(tmp_path / "db", request.param, wide=8)) as opened:
        put(opened, [film("a", 0, 10), film("b", 100, 1), film("c", 200, 7)])
        yield opened


def test_a_backup_and_a_compaction_keep_the_frames_of_live_records_alone(store, tmp_path):
    doomed = film("a", 0, 10).later[4].thumbnail
    delete(store, ["a"])
    back_up(store, tmp_path / "copy", unheard)
    compact(store, unheard)
    with closing(open_store(tmp_path / "copy", wide=8)) as copy:
        assert stored(copy) == stored(store) == [film("b", 100, 1), film("c", 200, 7)]
        assert problems(copy) == problems(store) == []
    assert all(doomed[:40] not in (tmp_path / name / "data.mdb").read_bytes() for name in ("db", "copy"))


@pytest.mark.parametrize("id", "abc")
def test_a_damaged_head_can_be_deleted_with_its_frames(store, tmp_path, id):
    others = [each for each in stored(store) if each.record.id != id]
    overwrite(tmp_path / "db", b'"the title of %s"' % id.encode(), b'"the tiger of %s"' % id.encode())
    assert problems(store)
    assert delete(store, [id]) == 1
    assert problems(store) == [] and stored(store) == others


def test_check_finds_a_damaged_later_frame(store, tmp_path):
    thumbnail = film("c", 200, 7).later[2].thumbnail
    overwrite(tmp_path / "db", thumbnail[:20], bytes(20))
    assert len(problems(store)) == 1 and "fails its checksum" in problems(store)[0]


def test_packed_frames_come_back_whole():
    entry = film("a", 0, 5)
    frames = (entry._replace(later=()), *entry.later)
    packed = packing.pack_frames(frames)
    assert packing.unpack_frames(packed) == frames
    with pytest.raises(ValueError, match="thumbnail"):
        packing.unpack_frames(packed[:-1])
