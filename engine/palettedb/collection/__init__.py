"""The stored pictures: their schema, the way in, and snapshots to search."""
