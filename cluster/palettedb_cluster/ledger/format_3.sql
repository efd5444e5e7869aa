-- Brings the tables of `tables.sql` to format 3. A new cluster runs both files.

-- While pg_statistic is in this file, its dead rows hold values that ANALYZE copied from the records.
alter table palettedb.cluster add statistics_file oid;
update palettedb.cluster set version = 3, statistics_file = (
    select pg_relation_filenode('pg_statistic') where exists (select from pg_stats where schemaname = 'palettedb')
);

-- Every copy must be compacted once it holds the writes up to this position.
alter table palettedb.collections add erased bigint not null default 0;

-- By feature, the position of the last commit that dropped it.
alter table palettedb.collections add dropped jsonb not null default '{}';

-- No statistics on users' data. To give a column its own type again drops those that it has.
alter table palettedb.collections alter name type text, alter name set statistics 0;
alter table palettedb.records
    alter key type bytea, alter slot type integer, alter record type bytea, alter columns type bytea,
    alter pictures type bytea;
alter table palettedb.records
    alter key set statistics 0, alter slot set statistics 0, alter record set statistics 0,
    alter columns set statistics 0, alter pictures set statistics 0,
    alter columns set storage external, alter pictures set storage external;

-- The *block* of each record that has later frames. A new head leaves it alone, and a move changes only its key.
-- It is in parts, so that no statement carries the whole of a long video.
create table palettedb.frames (
    collection uuid not null,
    key bytea not null,
    part integer not null,  -- from 0
    bytes bigint not null,  -- as it was first written
    basis bigint not null,
    columns bytea not null,
    pictures bytea not null,
    primary key (collection, key, part) deferrable  -- so that one statement can swap two
);
alter table palettedb.frames
    alter key set statistics 0, alter columns set statistics 0, alter pictures set statistics 0,
    alter columns set storage external, alter pictures set storage external;

-- One for each commit of a write that has an id. Rows are only added, so no writer waits for another's.
create table palettedb.receipts (
    client bytea not null,  -- the SHA-256 of the client's id
    number bigint not null,
    epoch bigint not null,
    attempt bigint not null,
    ids bytea not null,  -- a hash of each id that it wrote, keyed by the client's id, which is not kept
    made timestamptz not null default now()
);
alter table palettedb.receipts alter client set statistics 0, alter ids set statistics 0;
create index receipts_of_writes on palettedb.receipts (client, number);
create index receipts_of_epochs on palettedb.receipts (client, epoch);
create index receipts_by_age on palettedb.receipts (made);

-- Each server may have a role of its own, and needs here what it was granted on the other tables.
do $$
declare
    model pg_class;
    granted record;
    made text;
begin
    select * into model from pg_class where oid = 'palettedb.commits'::regclass;
    foreach made in array array['frames', 'receipts'] loop
        execute format('alter table palettedb.%I owner to %s', made, model.relowner::regrole);
        for granted in select * from aclexplode(model.relacl) loop
            execute format(
                'grant %s on palettedb.%I to %s', granted.privilege_type, made,
                case granted.grantee when 0 then 'public' else granted.grantee::regrole::text end
            );
        end loop;
    end loop;
end $$;
