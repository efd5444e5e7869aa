"""The servers, as each tells of itself every second."""

from contextlib import suppress
from typing import NamedTuple

from palettedb_cluster.ledger.catalog import SERVED
from palettedb_cluster.ledger.postgres import Postgres, time_limit
from palettedb_cluster.shards import Shard
from palettedb_core.errors import PaletteDBError, UnavailableError
from palettedb_core.records import ServerInfo

SERVING, CATCHING_UP, AWAY = STATES = "serving", "catching up", "away"
AWAY_SECONDS = 10
_LEAVING_SECONDS = 0.5


class Members(NamedTuple):
    secret: bytes = b""
    servers: tuple[ServerInfo, ...] = ()

    def replicas(self, shard: Shard) -> list[ServerInfo]:
        return [each for each in self.servers if (each.shard, each.shards) == shard]

    def shards(self, own: int) -> int:
        """How many to ask: those of one's own set, unless that is not yet whole and another is."""
        serving = {(each.shard, each.shards) for each in self.servers if each.state == SERVING}
        counts = (own, *sorted({count for _, count in serving}))
        return next((count for count in counts if all((n, count) in serving for n in range(count))), own)


def announce(
    postgres: Postgres, address: str, shard: Shard, has_names: bool, is_serving: bool, applied: int
) -> None:
    """It waits for no disk and no standby, and so says that PostgreSQL answers even while writes hang."""
    postgres.rows(
        """insert into palettedb.servers
        select %s, %s, %s, %s, %s, %s, now() from set_config('synchronous_commit', 'off', true)
        on conflict (address) do update set (shard, shards, has_names, is_serving, applied, seen) = (
            excluded.shard, excluded.shards, excluded.has_names, excluded.is_serving, excluded.applied, now()
        )""",
        (address, *shard, has_names, is_serving, applied),
    )


def leave(postgres: Postgres, address: str) -> None:
    with suppress(PaletteDBError), time_limit(_LEAVING_SECONDS):  # then it is shown as away
        postgres.rows(
            """delete from palettedb.servers
            where address = %s and set_config('synchronous_commit', 'off', true) = 'off'""",
            [address],
        )


def forget(postgres: Postgres) -> None:
    postgres.rows("delete from palettedb.servers where seen < now() - interval '1 hour'")


def read(postgres: Postgres, has_names: bool) -> Members:
    """While PostgreSQL is read-only no server can report, so none is taken to be away."""
    found = postgres.rows(
        f"""select secret, address, shard, shards,
            case when seen < now() - interval '{AWAY_SECONDS} seconds'
                    and current_setting('transaction_read_only') = 'off' then '{AWAY}'
                when is_serving then '{SERVING}' else '{CATCHING_UP}' end,
            greatest((select sum(position) from palettedb.collections c where {SERVED}) - applied, 0)::bigint
        from palettedb.cluster left join palettedb.servers on has_names = %(has_names)s
        order by shards, shard, address""",
        {"has_names": has_names},
    )
    if not found:
        raise UnavailableError("the cluster's tables are empty; is a restore under way?")
    return Members(found[0][0], tuple(ServerInfo(*row[1:]) for row in found if row[1] is not None))
