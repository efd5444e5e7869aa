"""Many servers over one PostgreSQL, which keeps the records. Each searches a disposable copy of a shard."""
