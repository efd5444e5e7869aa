from collections import namedtuple
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from palettedb_core import BusyError, StorageError
from palettedb_server import spool
from palettedb_server.fair_semaphore import Tenant
from palettedb_server.spool import Claim, Spool

TENANTS = st.builds(Tenant, st.sampled_from([b"a", b"b"]), st.sampled_from(["x", "y", "z"]))


@given(st.lists(st.tuples(TENANTS, st.integers(1, 500)), min_size=1))
def test_the_bound_holds_and_one_token_leaves_room_for_another(tmp_path, wishes):
    shared, one_token, claims = Spool(1000), Spool(1000), []
    for tenant, size in wishes:
        with suppress(BusyError):
            claims.append(claim := Claim(tenant))
            shared.grow(claim, size, tmp_path)
        with suppress(BusyError):
            one_token.grow(Claim(tenant._replace(token=b"a")), size, tmp_path)
    assert 0 < shared.claimed == sum(each.size for each in claims) <= 1000
    one_token.grow(Claim(Tenant(b"late")), 125, tmp_path)
    for claim in claims:
        shared.release(claim)
    shared.grow(Claim(Tenant()), 1000, tmp_path)


def test_a_small_disk_is_shared_as_the_spool_is(tmp_path, monkeypatch):
    usage = namedtuple("usage", "free")(spool.MARGIN_BYTES + 100)
    monkeypatch.setattr(spool.shutil, "disk_usage", lambda folder: usage)
    room = Spool(1000)
    with pytest.raises(StorageError, match="no room for 101 bytes"):
        room.grow(Claim(Tenant(b"a")), 101, tmp_path)
    room.grow(Claim(Tenant(b"a")), 40, tmp_path)
    with pytest.raises(BusyError):
        room.grow(Claim(Tenant(b"a")), 30, tmp_path)
    room.grow(Claim(Tenant(b"b")), 30, tmp_path)
