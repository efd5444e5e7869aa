import os
import secrets
from contextlib import ExitStack

import local_cluster
import pytest

import palettedb
from clusters import Cluster
from palettedb_cluster.transfer import copy_in
from warm import compiled_kernels  # noqa: F401


@pytest.fixture(scope="session")
def installed():
    if local_cluster.programs() is None:
        (pytest.fail if os.environ.get("REQUIRE_POSTGRES") else pytest.skip)(local_cluster.MISSING)


@pytest.fixture(scope="session")
def postgres(installed):
    with local_cluster.Postgres(durable=False) as postgres:
        yield postgres


@pytest.fixture
def cluster(postgres, tmp_path):
    """It has no server yet."""
    with Cluster(tmp_path, url := postgres.new_database()) as cluster:
        yield cluster
    postgres.execute(f"drop database {url.rpartition('/')[2]} with (force)")


@pytest.fixture(scope="module")
def four(postgres, tmp_path_factory):
    """Two shards of two replicas, with collections."""
    with Cluster(tmp_path_factory.mktemp("four"), postgres.new_database()) as cluster:
        for shard in ("0/2", "1/2") * 2:
            cluster.add(shard, has_names=True)
        yield cluster


@pytest.fixture
def name(four):
    """Of an empty collection."""
    four.members[0].db.create_collection(name := secrets.token_hex(4))
    yield name
    four.members[0].db.drop_collection(name)


@pytest.fixture
def api(four, name):
    """Each call goes to the next of the four servers."""
    with four.connect(collection=name) as api:
        yield api


@pytest.fixture
def created(four):
    """Takes the arguments of `create_collection`, and gives a client of the new collection."""
    with ExitStack() as stack:

        def create(name, **schema):
            api = stack.enter_context(four.connect(collection=name))
            api.create_collection(name, **schema)
            stack.callback(api.drop_collection, name)
            return api

        yield create


@pytest.fixture(scope="module")
def gallery(four, gallery_folder):
    with palettedb.open(gallery_folder) as db:
        copy_in(db, four.url, "gallery")
    with four.connect(collection="gallery") as api:
        yield api
