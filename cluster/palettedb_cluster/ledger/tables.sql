-- The tables as 0.2.0 made them. `format_3.sql` goes on from here.

-- One row. The secret tells this cluster's servers from any other holder of a token.
create table palettedb.cluster (version integer not null, secret bytea not null);

-- A writer locks its collection's row, and takes positions from it. So they rise in the order of
-- commits, which numbers from a sequence do not.
create table palettedb.collections (
    key uuid primary key,
    name text not null unique,
    position bigint not null default 0,
    token bytea not null,
    horizon bigint not null default 0,  -- the tombstones up to this position are gone
    generation bigint not null default 1,
    basis bigint not null,
    weights json not null default '{}',
    count bigint not null default 0,
    bytes bigint not null default 0,
    extras json not null default '{}'
);

-- Each commit has a random token. A copy whose last one is not here follows a history that is gone.
create table palettedb.commits (
    collection uuid not null,
    position bigint not null,
    token bytea not null,
    made timestamptz not null default now(),
    primary key (collection, position)
);

-- The latest write of each id. A tombstone has only the id, in place of the record.
create table palettedb.records (
    collection uuid not null,
    key bytea not null,
    position bigint not null,
    slot integer not null,
    basis bigint,
    record bytea not null,
    columns bytea,
    pictures bytea,
    primary key (collection, key)
);
alter table palettedb.records alter columns set storage external, alter pictures set storage external;
create index records_in_order on palettedb.records (collection, position);
create index tombstones on palettedb.records (collection, position) where basis is null;

-- The features and palettes that give columns their meaning, by a hash of them.
create table palettedb.bases (id bigint primary key, stated text not null, palettes bytea not null);

create table palettedb.servers (
    address text primary key,
    shard integer not null,
    shards integer not null,
    has_names boolean not null,
    is_serving boolean not null,
    applied bigint not null,
    seen timestamptz not null
);
