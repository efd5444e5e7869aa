"""Servers of a cluster in this process, on loopback and on a real PostgreSQL."""

import lzma
import secrets
from contextlib import ExitStack

import psycopg

import palettedb_client
from palettedb_cluster.backend import member, wait_until_ready
from palettedb_cluster.node import Role
from palettedb_cluster.shards import Shard
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from paths import FIXTURES


class Member(ExitStack):
    def __init__(self, folder, url, shard="0/1", settings=None, tls=None, advertise=None, wait=True, **role):
        super().__init__()
        self.folder, settings = folder, settings or Settings(port=0, grace=1)
        with ExitStack() as stack:
            opening = member(folder, url, Role(Shard.parse(shard), **role), settings, advertise, tls or {})
            served = stack.enter_context(opening)
            self.server = stack.enter_context(Server(served.collections, settings, served.attach))
            self.node, self.address = served.is_healthy.__self__, self.server.address
            if wait:
                wait_until_ready(self.node)
                self.server.set_healthy()
            self.db = stack.enter_context(palettedb_client.connect(self.address))
            self.push(stack.pop_all())

    def own_ids(self):
        """What its copy holds, without catching up."""
        return sorted(id for replica in self.node.follower.cache.opened() for id in replica.db.ids())

    def stop_following(self):
        """From now on only a read moves its copy."""
        self.node.follower._loops[0].stop()


class Cluster(ExitStack):
    def __init__(self, root, url):
        super().__init__()
        self.root, self.url, self.members = root, url, []

    def add(self, shard="0/1", folder=None, url=None, **options):
        added = Member(folder or self.root / f"server {len(self.members)}", url or self.url, shard, **options)
        self.members.append(self.enter_context(added))
        return added

    def connect(self, **options):
        addresses = ",".join(each.address for each in self.members)
        return palettedb_client.connect(addresses, **options)

    def new_role(self):
        """The address for a role that may use the tables that exist, and owns none."""
        role = f"server_{secrets.token_hex(4)}"
        self.sql(
            f"""create role {role} login password '{role}'; grant usage on schema palettedb to {role};
            grant select, insert, update, delete on all tables in schema palettedb to {role}"""
        )
        return f"postgresql://{role}:{role}@{self.url.partition('@')[2]}"

    def restore_release(self):
        """Tables that 0.2.0 wrote: the format 2 fixture with one tombstone, and the collection "films".

        That has "gif" and "tiff", of `film([1, 2, 3])` and `film([4, 5])`, and "still", of `jpeg(6)`.
        """
        for name in ("postgres-0.2.0", "postgres-0.2.0-films"):
            self.sql(lzma.decompress((FIXTURES / f"{name}.sql.xz").read_bytes()))

    def sql(self, statement):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return None if cursor.rownumber is None else cursor.fetchall()
