"""What the names of a data set's files tell. This needs no extra."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from urllib.parse import unquote

from palettedb_core.signatures import HEAD_BYTES, signature_of

PARQUET, TAR, ZIP, PICTURE = "Parquet", "tar", "zip", "picture"
_PICTURES = """.jpg .jpeg .jpe .jfif .png .apng .webp .avif .gif .tif .tiff .bmp .heic .heif .jxl
    .mp4 .m4v .mov .webm .mkv .avi .pdf"""
_ENDINGS = {
    PARQUET: (".parquet", ".parq", ".pq"),
    TAR: (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz"),
    ZIP: (".zip",),
    PICTURE: tuple(_PICTURES.split()),
}
_SPLIT = re.compile(
    r"(?<![a-z])(?:train(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?|dev|eval(?:uation)?)(?![a-z])"
)
_NUMBERED = re.compile(r"(\w+)-\d{5}-of-\d{5}")  # as Hugging Face names a split's shards
_NOTE = re.compile(
    r"(?i)\.(?:md|txt|jsonl?|ya?ml|[ct]sv|py|cff|crc|idx|cls)$|(?:^|/)(?:readme|licen[cs]e|_success)$"
)
_DECIDING_LEAD = 100  # of pictures over shards, after which a walk need not go on


def kind_of(name: str) -> str | None:
    lowered = name.lower()
    return next((kind for kind, endings in _ENDINGS.items() if lowered.endswith(endings)), None)


def is_note(name: str) -> bool:
    """Whether a file is of a kind that sets have beside their pictures."""
    return bool(_NOTE.search(name))


def is_hidden(name: str) -> bool:
    return any(each.startswith(".") and each.strip(".") for each in name.split("/")) or is_litter(name)


def is_litter(name: str) -> bool:
    """What macOS adds to an archive."""
    return bool(re.search(r"(?:^|/)(?:__MACOSX(?:/|$)|\._|\.DS_Store$)", name))


def is_url(source: str) -> bool:
    return "://" in source and not os.path.exists(source)


def is_postgres(source: str) -> bool:
    return source.startswith(("postgresql://", "postgres://"))


def is_data_set(source: str) -> bool:
    """A URL, a shard, a pattern, or a folder that `has_shards`."""
    if os.path.isdir(source):
        return has_shards(_kinds_in(source))
    is_pattern = "*" in source and not os.path.lexists(source)
    return is_url(source) or is_pattern or kind_of(source) in (PARQUET, TAR, ZIP)


def has_shards(kinds: Iterable[str | None]) -> bool:
    """Whether files of these kinds are a set's shards, and not pictures among which some archives lie."""
    seen = Counter[str | None]()
    for kind in kinds:
        seen[kind] += 1
        if seen[PICTURE] > seen[PARQUET] + seen[TAR] + _DECIDING_LEAD:
            return False
    return seen[PARQUET] + seen[TAR] > seen[PICTURE] or (seen[ZIP] > 0 and not seen[PICTURE])


def _kinds_in(folder: str) -> Iterator[str | None]:
    """A folder's pictures are known by their content, whatever they are called."""
    for above, folders, files in os.walk(folder):
        folders[:] = sorted(each for each in folders if not is_hidden(each))
        for name in (each for each in files if not is_hidden(each)):
            yield kind_of(name) or (PICTURE if _has_signature(os.path.join(above, name)) else None)


def _has_signature(path: str) -> bool:
    # To open and close a database's lock file would drop this process's locks on it.
    if is_note(path) or os.path.realpath(path).endswith((".mdb", ".mdb-lock")) or not os.path.isfile(path):
        return False
    with suppress(OSError), open(path, "rb") as file:
        return signature_of(file.read(HEAD_BYTES)) is not None
    return False


def is_split(name: str) -> bool:
    return bool(_SPLIT.fullmatch(name.lower()))


@lru_cache(256)
def fields_of(shard: str, folder: str = "") -> Mapping[str, str]:
    """A row's `split`, and a field for each folder such as `year=2024`. A picture may be in a `folder`.

    A name that begins with a split counts before one that has such a word in it. Of a picture's folders the
    outermost counts, since one within it may be a class, such as that of trains.
    """
    *above, file = shard.split("/")
    within, numbered = folder.split("/"), found[1] if (found := _NUMBERED.match(file)) else None
    parts = [each.lower() for each in (file, *reversed(above), *within)]
    words = [(each, min(told)) for each in parts if len(told := set(_SPLIT.findall(each))) == 1]
    clear = [word for each, word in words if re.fullmatch(rf"{word}(?:[-_.\d].*)?", each)]
    split = next(iter(clear or [word for _, word in words]), numbered)
    if numbered and _SPLIT.search(numbered.lower()):
        split = numbered
    given = (each.partition("=") for each in (*above, *within))
    return ({"split": split} if split else {}) | {key: unquote(it) for key, _, it in given if key and it}


def without_secrets(text: str) -> str:
    """A URL may carry a password, which may have a slash, or a signature in its query."""
    return re.sub(r"(?<=://)(?:(?:[^/\s:]*:(?!\d+/)\S*|[^/\s]*)@)?([^?\s]*)(?:\?\S*)?", r"\1", text)
