"""A replica and two shards, beside one plain server."""
