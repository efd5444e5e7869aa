"""From a whole collection to a few candidates."""
