"""Lists the files of a data set."""

import hashlib
import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import IO, Any

import fsspec

from palettedb_core.errors import InvalidArgumentError, NotFoundError
from palettedb_core.files import as_text
from palettedb_core.records import Failure
from palettedb_datasets import names

_ORIGIN = "shard:"  # a bare path would be taken for a folder that has lost its pictures
_BLOCK_BYTES = 8 * 2**20
# Under one of these names, each file system tells when a file was written.
_VERSIONS = (
    "mtime",
    "ETag",
    "etag",
    "LastModified",
    "last_modified",
    "Last-Modified",
    "generation",
    "blob_id",
)


@dataclass(frozen=True, slots=True)
class Shard:
    """A file of rows, or one picture. `name` is its path within the set, and `url` its whole one.

    `version` changes with its content, and is empty if its file system does not tell.
    """

    files: Any
    path: str
    url: str
    name: str
    size: int
    version: str

    @property
    def origin(self) -> str:
        return _ORIGIN + self.url

    def open(self) -> IO[bytes]:
        file: IO[bytes] = self.files.open(self.path, "rb", block_size=_BLOCK_BYTES)
        return file


@dataclass(frozen=True, slots=True)
class Listing:
    """The shards in order of name. All of their origins lie in the folder `origin`."""

    shards: list[Shard]
    origin: str
    passed_over: list[Failure]


def listed(sources: Sequence[str]) -> Listing:
    """Each source is a file, a folder or a pattern, as a path or as a URL that fsspec knows."""
    roots, found = [], dict[str, tuple[Any, str, Any]]()
    for source in sources:
        try:
            files, root, details = _listed(source)
        except Exception as error:  # each file system has errors of its own
            raise InvalidArgumentError(
                names.without_secrets(f"cannot list {source}: {cause_of(error)}")
            ) from None
        roots.append(_url(files, root))
        seen = {path: it for path, it in details.items() if not names.is_hidden(path.removeprefix(root))}
        if not (known := {path: it for path, it in seen.items() if names.kind_of(_url(files, path))}):
            what = "no Parquet, tar or zip file and no picture in" if details else "no such file or folder:"
            raise NotFoundError(names.without_secrets(f"{what} {source}"))
        found |= {_url(files, path): (files, path, it) for path, it in known.items()}
    levels = zip(*(each.rstrip("/").split("/") for each in roots), strict=False)
    root = "/".join(parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, levels))
    root = posixpath.dirname(root) if names.is_split(posixpath.basename(root)) else root
    has_shards = names.has_shards(sorted(found, key=lambda url: names.kind_of(url) == names.PICTURE))
    shards, passed_over = [], []
    for url, (files, path, details) in sorted(found.items()):
        name = url.removeprefix(f"{root}/")
        if (names.kind_of(url) != names.PICTURE) == has_shards:
            shards.append(Shard(files, path, url, name, details["size"] or 0, _version(details)))
        else:
            among = "shards" if has_shards else "pictures"
            passed_over.append(
                Failure(name, "not_read", f"{name!r} lies among {among}; to read it, name it alone")
            )
    return Listing(shards, _ORIGIN + root, passed_over)


def _listed(source: str) -> tuple[Any, str, dict[str, Any]]:
    """Its file system, the folder that it is or lies in, and the details of its files by path."""
    if names.is_url(source):
        files, path = fsspec.url_to_fs(source)
    else:
        files, path = fsspec.filesystem("file"), os.path.abspath(source)
    files.invalidate_cache()
    if "*" in path and not os.path.exists(path):
        return (
            files,
            posixpath.dirname(path.partition("*")[0]),
            dict(_files(files, files.glob(path, detail=True))),
        )
    if names.kind_of(_url(files, path)) and not os.path.isdir(path) and files.isfile(path):
        return files, posixpath.dirname(path.partition("?")[0]), {path: files.info(path)}
    return files, path, dict(_files(files, files.find(path, detail=True)))


def _files(files: Any, details: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Hugging Face's cache holds links. One that leads nowhere is kept, so that reading it says so."""
    for path, each in details.items():
        if each.get("islink") and files.exists(path):
            each = files.info(path)
        if each["type"] == "file" or (each.get("islink") and each["type"] != "directory"):
            yield path, each


def _url(files: Any, path: str) -> str:
    if files.local_file:
        return as_text(path)
    return names.without_secrets(files.unstrip_protocol(path))


def _version(details: dict[str, Any]) -> str:
    told = [str(details[name]) for name in _VERSIONS if details.get(name)]
    return hashlib.sha256(repr((details["size"], told)).encode()).hexdigest() if told else ""


def cause_of(error: Exception) -> str:
    """One short line of text."""
    said = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0] or type(error).__name__
    return names.without_secrets(said)[:300].encode(errors="replace").decode()
