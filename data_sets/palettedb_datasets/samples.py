"""An archive's members as rows. As in WebDataset, a picture's metadata is in those that share its name."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

from palettedb_core import limits, strict_json
from palettedb_core.errors import InvalidArgumentError, PictureError
from palettedb_core.records import Failure
from palettedb_core.rows import Columns, plain_fields
from palettedb_core.validation import check_id
from palettedb_datasets import archives, names
from palettedb_datasets.archives import Member
from palettedb_datasets.rows import Row, Wanted, failure_at
from palettedb_datasets.shards import Shard

_SIDECARS = ("json", "cls", "txt")
_SIDECAR_BYTES = 16 * limits.METADATA_BYTES
_SAMPLE_MEMBERS = 16  # in a plain archive, thousands of names may begin alike, as `cat.1.jpg` does


def rows_of_zip(shard: Shard, file: IO[bytes], wanted: Wanted) -> Iterator[Row | Failure]:
    members = [each for each in archives.of_zip(shard, file) if not names.is_litter(each.name)]
    yield from _rows(shard, members, wanted)
    yield from _others(
        shard, Counter(_ending(it.name) for it in members if not _is_picture(it, wanted)), len(members)
    )


def rows_of_tar(shard: Shard, file: IO[bytes], wanted: Wanted) -> Iterator[Row | Failure]:
    sample: list[Member] = []
    others, count, held, last, failure = Counter[str](), 0, 0, "", None
    try:
        for member in archives.of_tar(shard, file):
            if names.is_litter(member.name):
                continue
            is_full = len(sample) >= _SAMPLE_MEMBERS and _stem(member.name) != _stem(last)
            if _key(member.name) != _key(last) or is_full or held > limits.FILE_BYTES:
                yield from _rows(shard, sample, wanted)
                sample, held = [], 0
            last, count = member.name, count + 1
            if not (is_picture := _is_picture(member, wanted)):
                others[_ending(last)] += 1
            if member.number not in wanted.known and (is_picture or _ending(last) in _SIDECARS):
                member, held = _held(member), held + member.size
            sample.append(member)
    except Exception as error:  # of the library, a decompressor or the file system
        failure = failure_at(f"{shard.name}, after {last!r}" if last else shard.name, error)
    yield from _rows(shard, sample, wanted)
    yield from [failure] if failure else _others(shard, others, count)


def _held(member: Member) -> Member:
    """Read now, for later. What is wrong with the member alone is raised then."""
    try:
        data = _content(member)
    except InvalidArgumentError:
        return member
    return member._replace(read=lambda: data)


def _content(member: Member) -> bytes:
    if member.size > (most := _SIDECAR_BYTES if _ending(member.name) in _SIDECARS else limits.FILE_BYTES):
        raise PictureError(f"it is larger than the limit of {most >> 20} MiB", "too_large")
    return member.read()


def _rows(shard: Shard, members: Iterable[Member], wanted: Wanted) -> Iterator[Row | Failure]:
    sidecars = {
        _stem(it.name) + f".{_ending(it.name)}": it for it in members if _ending(it.name) in _SIDECARS
    }
    for member in (each for each in members if _is_picture(each, wanted)):
        place, is_known = f"{shard.name}, {member.name}", member.number in wanted.known
        fields: dict[str, Any] = {}
        for sidecar in _beside(member, sidecars) if wanted.id or not is_known else ():
            try:
                fields = plain_fields({**fields, **_fields_in(sidecar)})
            except Exception as error:  # its picture is indexed without it
                yield failure_at(f"{shard.name}, {sidecar.name}", error)
        try:
            id = check_id(Columns("", wanted.id or None).id_in(fields, member.name))
            of_names = names.fields_of(shard.name, member.name.rpartition("/")[0])
            picture = None if is_known else _content(member)
            yield Row(
                member.number,
                id,
                place,
                picture,
                {**of_names, **fields},
            )
        except Exception as error:
            yield failure_at(place, error)


def _beside(picture: Member, sidecars: Mapping[str, Member]) -> Iterator[Member]:
    for start in dict.fromkeys((_key(picture.name), _stem(picture.name), picture.name)):
        yield from filter(None, (sidecars.get(f"{start}.{ending}") for ending in _SIDECARS))


def _fields_in(sidecar: Member) -> Mapping[str, Any]:
    text = io.TextIOWrapper(io.BytesIO(_content(sidecar)), "utf-8-sig").read().strip()
    if (ending := _ending(sidecar.name)) == "json":
        return fields if isinstance(fields := strict_json.loads(text, "it"), dict) else {}
    return {ending: int(text) if ending == "cls" and text.isdecimal() else text}


def _others(shard: Shard, endings: Counter[str], members: int) -> Iterator[Failure]:
    """One failure for all that were not read, which may be as many as the pictures."""
    unread = Counter({it: count for it, count in endings.items() if not names.is_note(f".{it}")})
    if endings.total() == members:
        yield failure_at(shard.name, PictureError("no member is named as a picture is", "not_read"))
    elif unread:
        kinds = ", ".join(
            f"{count:,} {f'.{it[:20]}' if it else 'with no ending'}" for it, count in unread.most_common(5)
        )
        yield failure_at(shard.name, PictureError(f"some members were not read ({kinds})", "not_read"))


def _is_picture(member: Member, wanted: Wanted) -> bool:
    """A WebDataset's columns are what follows the key, such as `jpg` and `mask.png`."""
    if wanted.picture:
        return member.name[len(_key(member.name)) + 1 :].lower() == wanted.picture.lower().lstrip(".")
    return names.kind_of(member.name) == names.PICTURE


def _key(name: str) -> str:
    folder, slash, file = name.rpartition("/")
    return folder + slash + file.partition(".")[0]


def _stem(name: str) -> str:
    return name[: len(name) - len(ending) - 1] if (ending := _ending(name)) else name


def _ending(name: str) -> str:
    _, dot, ending = name.rpartition("/")[2].rpartition(".")
    return ending.lower() if dot else ""
