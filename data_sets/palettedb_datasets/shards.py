"""Lists the files of a data set."""

import hashlib
import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import IO, Any, NamedTuple

import fsspec
from fsspec.implementations.local import LocalFileSystem

from palettedb_core.errors import InvalidArgumentError, NotFoundError
from palettedb_core.files import as_text, is_within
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

    @property
    def edition(self) -> str:
        """It tells this file, as it now is, from any other."""
        return hashlib.sha256(f"{self.url} {self.version}".encode()).hexdigest()[:16]

    def open(self) -> IO[bytes]:
        file: IO[bytes] = self.files.open(self.path, "rb", block_size=_BLOCK_BYTES)
        return file


@dataclass(frozen=True, slots=True)
class Listing:
    """The shards in order of name. All of their origins lie in the folder `origin`.

    `folders` were listed whole, and `present` has the URL of all that was in them.
    """

    shards: list[Shard]
    origin: str
    passed_over: list[Failure]
    folders: set[str]
    present: set[str]

    def has_lost(self, origin: str) -> bool:
        """Whether the shard of a record is known to be gone."""
        url = origin.removeprefix(_ORIGIN)
        return is_within(url, self.folders) and not is_within(url, self.present)


class _Found(NamedTuple):
    """What one source names: its file system, the folder that it is or lies in, and details by path."""

    files: Any
    root: str
    details: dict[str, Any]
    is_whole: bool = False


def listed(sources: Sequence[str]) -> Listing:
    """Each source is a file, a folder or a pattern, as a path or as a URL that fsspec knows."""
    all_found, shown = list(map(_found, sources)), dict[str, tuple[Any, str, Any]]()
    for files, root, details, _ in all_found:
        paths = (each for each in details if not names.is_hidden(each.removeprefix(root)))
        shown |= {_url(files, path): (files, path, details[path]) for path in paths}
    levels = zip(*(_url(it.files, it.root).rstrip("/").split("/") for it in all_found), strict=False)
    root = "/".join(parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, levels))
    root = posixpath.dirname(root) if names.is_split(posixpath.basename(root)) else root
    has_shards = names.has_shards(sorted(map(names.kind_of, shown), key=lambda kind: kind == names.PICTURE))
    shards, passed_over = [], []
    for url, (files, path, details) in sorted(shown.items()):
        name, kind = url.removeprefix(f"{root}/"), names.kind_of(url)
        if details["type"] == "directory":
            why = "is a link to a folder; to read it, name it too"
        elif names.is_note(name) or (kind == names.PARQUET and f"{url.rpartition('.')[0]}.tar" in shown):
            continue  # the latter lists that tar's samples, as img2dataset writes it
        elif not kind:
            why = "is not named as a shard or a picture is"
        elif (kind != names.PICTURE) != has_shards:
            why = f"lies among {'shards' if has_shards else 'pictures'}; to read it, name it alone"
        else:
            shards.append(Shard(files, path, url, name, details["size"] or 0, _version(details)))
            continue
        passed_over.append(Failure(name, "not_read", f"{name!r} {why}"))
    folders = {_url(it.files, it.root).rstrip("/") for it in all_found if it.is_whole}
    present = {_url(it.files, path) for it in all_found for path in it.details}
    return Listing(shards, _ORIGIN + root, passed_over, folders, present)


def _found(source: str) -> _Found:
    try:
        found = _listed(source)
    except Exception as error:  # each file system has errors of its own
        raise InvalidArgumentError(
            names.without_secrets(f"cannot list {source}: {cause_of(error)}")
        ) from None
    if not any(names.kind_of(_url(found.files, path)) for path in found.details):
        what = "no Parquet, tar or zip file and no picture in" if found.details else "no such file or folder:"
        raise NotFoundError(names.without_secrets(f"{what} {source}"))
    return found


def _listed(source: str) -> _Found:
    files, path = located(source)
    files.invalidate_cache()
    if "*" in path and not os.path.exists(path):
        root = posixpath.dirname(path.partition("*")[0])
        return _Found(files, root, dict(_files(files, files.glob(path, detail=True))))
    if names.kind_of(_url(files, path)) and files.isfile(path):
        return _Found(files, posixpath.dirname(path.partition("?")[0]), {path: files.info(path)})
    return _Found(files, path, dict(_files(files, files.find(path, detail=True))), is_whole=True)


def located(place: str) -> tuple[Any, str]:
    """The file system of a path or a URL, and the path in it."""
    files, path = (
        fsspec.url_to_fs(place) if names.is_url(place) else (LocalFileSystem(), os.path.abspath(place))
    )
    return files, path


def _files(files: Any, details: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Hugging Face's cache holds links. One that leads nowhere is kept, so that reading it says so."""
    for path, each in details.items():
        if each.get("islink"):
            yield path, files.info(path) if os.path.exists(path) else each
        elif each["type"] == "file":
            yield path, each


def _url(files: Any, path: str) -> str:
    if isinstance(files, LocalFileSystem):
        return as_text(path)
    return names.without_secrets(files.unstrip_protocol(path))


def _version(details: dict[str, Any]) -> str:
    told = [str(details[name]) for name in _VERSIONS if details.get(name)]
    return hashlib.sha256(repr((details["size"], told)).encode()).hexdigest() if told else ""


def cause_of(error: Exception) -> str:
    """One short line of text."""
    said = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0] or type(error).__name__
    return names.without_secrets(said)[:300].encode(errors="replace").decode()
