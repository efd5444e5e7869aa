"""A record as format 1 left it."""

from palettedb.collection.schema import absent_flag


def without_detail(entry, schema):
    flags = {absent_flag(name): True for name in entry.extras}
    return entry._replace(row=schema.pack(schema.unpack(entry.row) | flags), extras={})
