"""Checks on arguments, shared by both APIs so that they refuse the same things in the same words."""

import json
import math
import os
import re
import reprlib
from collections.abc import Iterable, Mapping
from decimal import Decimal
from itertools import islice
from numbers import Integral, Real
from typing import Any, cast

from palettedb_core import limits
from palettedb_core.errors import InvalidArgumentError, LimitError
from palettedb_core.files import File, Move, as_text
from palettedb_core.methods import ABOUT
from palettedb_core.records import GivenMetadata, Metadata, Scalar, Value
from palettedb_core.relations import DEFAULT_LEVEL, RELATED, RELATIONS, Relation, admits
from palettedb_core.scalars import is_list, plain

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 80


def brief(value: object) -> str:
    """A user's value as a short, printable part of a message."""
    if isinstance(value, int) and value.bit_length() > 256:
        return "a huge integer"
    return _brief.repr(value)


def check_text(text: object, what: str, limit: int) -> str:
    """A plain string of at most `limit` bytes of UTF-8."""
    if not isinstance(text, str):
        raise InvalidArgumentError(f"{what} must be a string, not {type(text).__name__}")
    try:
        encoded = text[: limit + 1].encode()
    except UnicodeEncodeError:
        raise InvalidArgumentError(f"{what} is not valid Unicode: {brief(text)}") from None
    if len(encoded) > limit:
        raise LimitError(f"{what} is longer than the limit of {limit} bytes")
    return text if type(text) is str else encoded.decode()


def check_id(id: object) -> str:
    if not (checked := check_text(id, "an id", limits.ID_BYTES)):
        raise InvalidArgumentError("an id must not be empty")
    return checked


def check_ids(ids: object) -> list[str]:
    """One id or many, as a list."""
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        return [check_id(ids)]
    return [check_id(id) for id in ids]


def is_collection_name(name: object) -> bool:
    """It is a folder's name, so it has no separator, and is neither hidden nor `..`."""
    return isinstance(name, str) and re.fullmatch(r"\w[\w.-]{0,127}", name, re.ASCII) is not None


def check_collection(name: object) -> str:
    if not is_collection_name(name):
        raise InvalidArgumentError(
            f"{brief(name)} cannot name a collection: use 1 to 128 ASCII letters, digits, underscores, "
            "dots and hyphens, and begin with neither of the last two"
        )
    return str(name)


def check_origin(origin: object) -> str:
    return check_text(origin, "an origin", limits.ID_BYTES)


def check_field(field: object) -> str:
    name = check_text(field, "a metadata field's name", limits.METADATA_BYTES)
    if not name or name.startswith("$"):
        raise InvalidArgumentError(
            f"a metadata field's name must not be empty or start with $: {brief(name)}"
        )
    return name


def check_scalar(given: object, field: str) -> Scalar | None:
    """A plain bool, 64-bit int, finite float or str, or None for a missing value. A date becomes ISO text."""
    value = plain(given)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return check_text(value, f"the value of {brief(field)}", limits.METADATA_BYTES)
    if isinstance(value, int):
        if not -(2**63) <= value < 2**63:
            raise InvalidArgumentError(f"the value of {brief(field)} does not fit a 64-bit integer")
        return int(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise InvalidArgumentError(f"the value of {brief(field)} must be a finite number, not {value}")
        return float(value)
    if isinstance(value, Decimal):
        raise InvalidArgumentError(
            f"the value of {brief(field)} would lose digits as a float: {brief(value)}"
        )
    raise InvalidArgumentError(
        f"the value of {brief(field)} must be a string, number, boolean or date, not {type(value).__name__}"
    )


def check_metadata(metadata: object) -> dict[str, Value]:
    """A clean copy, with plain scalars and lists of them. None is empty, and a missing value is left out."""
    return {field: value for field, value in check_changes(metadata).items() if value is not None}


def merge_metadata(stored: Metadata, changes: GivenMetadata) -> dict[str, Value]:
    """None removes a field. The result is checked, since it may pass the limit."""
    return check_metadata({**stored, **changes})


def check_changes(metadata: object) -> dict[str, Value | None]:
    """`check_metadata`, with None for each missing value. A list loses its missing elements."""
    if metadata is None:
        return {}
    if not isinstance(metadata, Mapping):
        raise InvalidArgumentError(f"metadata must be a mapping, not {type(metadata).__name__}")
    too_large = f"metadata is larger than the limit of {limits.METADATA_BYTES} bytes as JSON"
    clean: dict[str, Value | None] = {}
    least = 0  # a lower bound on the size, so that a huge value is refused before it is all read
    for key, value in metadata.items():
        field = check_field(key)
        is_many = is_list(value)
        elements: list[Scalar] = []
        least += len(field)
        for given in value if is_many else (value,):
            if (element := check_scalar(given, field)) is not None:
                elements.append(element)
                least += 1 + (len(element) if isinstance(element, str) else 0)
            if least > limits.METADATA_BYTES:
                raise LimitError(too_large)
        clean[field] = elements if is_many else next(iter(elements), None)
    if len(json.dumps(clean, ensure_ascii=False, separators=(",", ":")).encode()) > limits.METADATA_BYTES:
        raise LimitError(too_large)
    return clean


def check_pdq(pdq: object) -> str:
    """A PDQ hash as 64 hex digits in lower case."""
    if not isinstance(pdq, str) or not re.fullmatch("[0-9a-fA-F]{64}", digits := pdq[:1000].strip()):
        raise InvalidArgumentError(f"a PDQ hash is a string of 64 hex digits, unlike {brief(pdq)}")
    return digits.lower()


def check_file(file: object) -> File:
    if not isinstance(file, File):
        raise InvalidArgumentError(f"a file is described by a File, not by {brief(file)}")
    path = check_text(file.path, "a file's path", limits.PATH_BYTES)
    is_of_a_row = file != File("") and file in (File("", file.stamp), File("", is_missing=True))
    if not (path or is_of_a_row) or "\0" in path:
        raise InvalidArgumentError(f"a file's path cannot be {brief(path)}")
    if not re.fullmatch(r"[\w:.-]*", stamp := check_text(file.stamp, "a file's stamp", 100), re.ASCII):
        raise InvalidArgumentError(f"a stamp has only letters, digits and :.-_, unlike {brief(stamp)}")
    numbers = (file.device, file.inode, file.folder_inode)
    device, inode, folder_inode = (
        check_count(each, "a device or an inode", 2**64 - 1, 0) for each in numbers
    )
    if not isinstance(file.companions, tuple | list) or len(file.companions) > limits.COMPANIONS:
        raise InvalidArgumentError(f"a file's companions are a list of at most {limits.COMPANIONS} strings")
    marks = tuple(check_text(each, "a companion's mark", 100) for each in file.companions)
    return File(path, stamp, device, inode, folder_inode, bool(file.is_link), bool(file.is_missing), marks)


def check_moves(moves: object) -> list[Move]:
    given = list(islice(moves, limits.MOVES + 1)) if isinstance(moves, Iterable) else [None]
    if len(given) > limits.MOVES:
        raise LimitError(f"there are more moves than the limit of {limits.MOVES:,}")
    checked = []
    for move in given:
        if not isinstance(move, Move):
            raise InvalidArgumentError(f"move takes a list of Move objects, not {brief(moves)}")
        ids, digest = (check_id(move.id), check_id(move.new_id)), check_text(move.digest, "a digest", 64)
        checked.append(Move(ids[0], digest, ids[1], check_origin(move.origin), check_file(move.file)))
    return checked


def check_choices(
    keep: object, apart: object, forget: object, unkeep: object
) -> tuple[list[str], list[str], list[str], list[str]]:
    checked = check_ids(keep), check_ids(apart), check_ids(forget), check_ids(unkeep)
    if len(set(checked[1])) == 1:
        raise InvalidArgumentError("it takes two or more ids to say that they are not duplicates")
    if max(map(len, checked)) > limits.BATCH_ITEMS:
        raise LimitError(f"a choice names more ids than the limit of {limits.BATCH_ITEMS}")
    return checked


def check_folders(folders: object) -> list[str]:
    """One or many, each the start of some paths or ids."""
    is_one = isinstance(folders, str | bytes) or not isinstance(folders, Iterable)
    given = [folders] if is_one else list(cast(Iterable[object], folders))
    names = [as_text(os.path.realpath(each)) if isinstance(each, os.PathLike) else each for each in given]
    if "" in (checked := [check_text(name, "a folder", limits.PATH_BYTES) for name in names]):
        raise InvalidArgumentError("a folder's name must not be empty")
    return checked


def check_count(value: object, what: str, limit: int, least: int = 1) -> int:
    """A whole number from `least` to `limit`."""
    if isinstance(value, bool) or not isinstance(value, int | Integral) or int(value) < least:
        raise InvalidArgumentError(f"{what} must be a whole number of at least {least}, not {brief(value)}")
    if int(value) > limit:
        raise LimitError(f"{what} is {brief(value)}, past the limit of {limit}")
    return int(value)


def check_min_score(min_score: Any) -> float | None:
    if min_score is None:
        return None
    if isinstance(min_score, bool) or not isinstance(min_score, Real) or min_score < 0 or not min_score <= 1:
        raise InvalidArgumentError(f"min_score must be a number from 0 to 1, not {brief(min_score)}")
    return float(min_score)


def check_method(method: object, known: Iterable[str] = ABOUT) -> str:
    if not isinstance(method, str) or method not in known:
        raise InvalidArgumentError(f"unknown method {brief(method)}; the methods are {', '.join(known)}")
    return method


def check_method_name(method: object) -> str:
    """Any name that a server might know."""
    if not isinstance(method, str) or not method:
        return check_method(method)
    return check_text(method, "a method's name", limits.ID_BYTES)


def check_level(level: object, furthest: Relation | None = None) -> Relation:
    levels = [relation for relation in RELATIONS if admits(furthest, relation)]
    if not isinstance(level, str) or level not in levels:
        raise InvalidArgumentError(f"the level must be one of {', '.join(levels)}, not {brief(level)}")
    return levels[levels.index(level)]


def check_verified_level(level: object) -> Relation:
    """A level to act on. Every picture is a lookalike of every other."""
    return check_level(level, RELATED)


def check_skip_copies(skip_copies: object, among: object = None) -> Relation | None:
    """The level at which `index` leaves pictures out, if it does."""
    if among is not None and not skip_copies:
        raise InvalidArgumentError("among says what skip_copies compares with, so it needs skip_copies")
    if isinstance(skip_copies, str):
        return check_verified_level(skip_copies)
    return DEFAULT_LEVEL if skip_copies else None


def check_images(images: object) -> None:
    """One picture may be iterable too, and its bytes, lines or rows must not pass for a batch."""
    shape = getattr(images, "shape", None)
    is_one_array = shape is not None and (len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4))
    is_one_file = isinstance(images, str | bytes | bytearray | memoryview) or hasattr(images, "read")
    is_one_file = is_one_file or isinstance(images, Mapping)
    if is_one_array or is_one_file or not isinstance(images, Iterable):
        raise InvalidArgumentError("query_batch takes a list of pictures; for one picture, use query")


def check_feature(name: object) -> str:
    """Any name that a server might know."""
    return check_text(name, "a feature's name", limits.ID_BYTES)


def check_thumbnails(thumbnails: object) -> bool:
    if thumbnails not in (True, False):  # "false" would keep them
        raise InvalidArgumentError(f"thumbnails must be True or False, not {brief(thumbnails)}")
    return bool(thumbnails)


def check_features(names: object) -> list[str] | None:
    """One name or many, as a list. None stands for the default ones."""
    if names is None:
        return None
    is_one = isinstance(names, str | bytes) or not isinstance(names, Iterable)
    return list(map(check_feature, [names] if is_one else cast(Iterable[object], names)))


def check_at(at: object) -> float | None:
    """A time in seconds, or a page."""
    if at is None:
        return None
    if isinstance(at, bool) or not isinstance(at, Real) or at < 0 or not at < 2**53:
        raise InvalidArgumentError(f"at is a time in seconds or a page, from 0 up, not {brief(at)}")
    return float(at)
