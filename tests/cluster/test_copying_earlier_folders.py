"""An earlier release's folder goes into a cluster, and stays as it is."""

import json
import lzma

import pytest

from palettedb_storage import FORMAT_VERSION
from paths import FIXTURES
from pictures import jpeg


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION))
def test_a_copy_into_a_cluster_leaves_its_source_unmigrated(cluster, cli, tmp_path, version):
    data = lzma.decompress((FIXTURES / f"format-{version}.mdb.xz").read_bytes())
    (folder := tmp_path / "old.db").mkdir()
    (folder / "data.mdb").write_bytes(data)
    assert cli("copy", folder, cluster.url).status == 0
    assert (folder / "data.mdb").read_bytes() == data
    db = cluster.add().db
    assert set(db.ids()) == json.loads((FIXTURES / f"format-{version}.json").read_text()).keys()
    assert db.query(jpeg(12), 1, "similar")[0].id == "p12"
