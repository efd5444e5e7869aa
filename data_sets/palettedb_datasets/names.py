"""What the names of a data set's files tell. This needs no extra."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from urllib.parse import unquote

PARQUET, TAR, ZIP, PICTURE = "Parquet", "tar", "zip", "picture"
_ENDINGS = {
    PARQUET: (".parquet", ".parq", ".pq"),
    TAR: (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz"),
    ZIP: (".zip",),
    PICTURE: (
        *(
            ".jpg",
            ".jpeg",
            ".jpe",
            ".jfif",
            ".png",
            ".apng",
            ".webp",
            ".avif",
            ".gif",
            ".tif",
            ".tiff",
            ".bmp",
        ),
        *(".heic", ".heif", ".jxl", ".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".pdf"),
    ),
}
_SPLIT = re.compile(
    r"(?<![a-z])(?:train(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?|dev|eval(?:uation)?)(?![a-z])"
)
_NUMBERED = re.compile(r"(\w+)-\d{5}-of-\d{5}")  # as Hugging Face names a split's shards
_DECIDING_LEAD = 100  # of pictures over shards, after which a walk need not go on


def kind_of(name: str) -> str | None:
    lowered = name.lower()
    return next((kind for kind, endings in _ENDINGS.items() if lowered.endswith(endings)), None)


def is_hidden(name: str) -> bool:
    parts = name.split("/")
    return any(each == "__MACOSX" or (each.startswith(".") and each.strip(".")) for each in parts)


def is_url(source: str) -> bool:
    return "://" in source and not os.path.exists(source)


def is_postgres(source: str) -> bool:
    return source.startswith(("postgresql://", "postgres://"))


def is_data_set(source: str) -> bool:
    """A URL, a shard or a pattern for shards, or a folder that `has_shards`."""
    if os.path.isdir(source):
        return has_shards(_names_in(source))
    return is_url(source) or kind_of(source) in (PARQUET, TAR, ZIP)


def has_shards(names: Iterable[str]) -> bool:
    """Whether these files are a set's shards, and not pictures among which some archives lie."""
    kinds = Counter[str | None]()
    for name in names:
        kinds[kind_of(name)] += 1
        if kinds[PICTURE] > kinds[PARQUET] + kinds[TAR] + _DECIDING_LEAD:
            return False
    return kinds[PARQUET] + kinds[TAR] > kinds[PICTURE] or (kinds[ZIP] > 0 and not kinds[PICTURE])


def _names_in(folder: str) -> Iterator[str]:
    for _, folders, files in os.walk(folder):
        folders[:] = sorted(each for each in folders if not is_hidden(each))
        yield from (each for each in files if not is_hidden(each))


def is_split(name: str) -> bool:
    return bool(_SPLIT.fullmatch(name.lower()))


@lru_cache(16)
def fields_of_shard(name: str) -> Mapping[str, str]:
    """Its `split`, and a field for each folder such as `year=2024`."""
    *folders, file = name.split("/")
    numbered = found[1] if (found := _NUMBERED.match(file)) else None
    own = _split_in(file)
    split = (own and numbered) or own or next(filter(None, map(_split_in, reversed(folders))), numbered)
    return _fields(folders, split)


def fields_of_picture(name: str) -> dict[str, str]:
    """The outermost split counts, since a folder within it may be a class, such as that of trains."""
    folders = name.split("/")[:-1]
    return _fields(folders, next(filter(None, map(_split_in, folders)), None))


def _fields(folders: list[str], split: str | None) -> dict[str, str]:
    parts = (each.partition("=") for each in folders)
    return ({"split": split} if split else {}) | {key: unquote(it) for key, _, it in parts if key and it}


def _split_in(name: str) -> str | None:
    words = set(_SPLIT.findall(name.lower()))
    return words.pop() if len(words) == 1 else None


def without_secrets(text: str) -> str:
    """A URL may carry a password, or a signature in its query."""
    return re.sub(r"(?<=://)(?:[^/\s]*@)?([^?\s]*)(?:\?\S*)?", r"\1", text)
