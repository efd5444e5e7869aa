"""Data sets for tests, as their makers write them."""

import io
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq

IMAGE = pa.struct({"bytes": pa.binary(), "path": pa.string()})


def hugging_face(pictures, **columns):
    """A table. A picture is bytes, or a value as it is."""
    values = [{"bytes": each, "path": None} if isinstance(each, bytes) else each for each in pictures]
    return pa.table({"image": pa.array(values, IMAGE), **columns})


def parquet(path, pictures, group_rows=100, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(hugging_face(pictures, **columns), path, row_group_size=group_rows)
    return path


def tar(path, members, **options):
    """`members` is bytes by name, or pairs. A TarInfo has no content."""
    mode = "w:gz" if path.suffix in (".gz", ".tgz") else "w"
    with tarfile.open(path, mode, **options) as archive:
        for name, content in members.items() if isinstance(members, dict) else members:
            if isinstance(content, tarfile.TarInfo):
                archive.addfile(content)
                continue
            (info := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return path


def zipped(path, members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def groups_of(rows):
    """From the rows of a table of groups, whatever their numbers."""
    members = {}
    for row in rows:
        members.setdefault(row["group"], []).append((row["id"], row["keeper"], row["role"], row["relation"]))
    return sorted(members.values())
