"""Queries with known answers: the caller's labels, checked, or edited copies of stored thumbnails."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from math import lcm
from os import PathLike, fsdecode
from random import Random

import numpy as np
from PIL import Image

from palettedb.collection.collection import Collection
from palettedb.collection.embedding import with_meaning
from palettedb.collection.query import Query
from palettedb.collection.searcher import search_for
from palettedb.collection.snapshot import Searchable, Snapshots
from palettedb.evaluation.edits import EDITS
from palettedb.methods.base import Method
from palettedb.methods.copies import COPIES
from palettedb.methods.identity import IDENTITY
from palettedb.methods.meaning import MEANING
from palettedb.pictures.decoding import decode
from palettedb.pictures.sources import Source
from palettedb.threads import ordered_map
from palettedb_core import limits
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import InvalidArgumentError, LimitError, PictureError
from palettedb_core.options import QueryOptions
from palettedb_core.records import Failure, ImageInput
from palettedb_core.relations import IDENTICAL
from palettedb_core.tuning import Label

_MOST_TWINS = 100


@dataclass(frozen=True, slots=True)
class Case:
    """A query by `picture` or by the stored id `like`. The `hidden` ids are left out of its results.

    `made` marks an edit of the relevant picture, which is therefore known to be a copy.
    """

    name: str
    group: str
    relevant: frozenset[str]
    picture: Query | None = None
    like: str | None = None
    hidden: frozenset[str] = frozenset()
    made: bool = False

    def query(self, reader: Searchable) -> Query | None:
        """None if the stored query has been deleted meanwhile."""
        if self.picture is not None:
            return self.picture
        position = None if self.like is None else reader.position(self.like)
        return None if position is None else reader.query_like(position)

    def without_original(self) -> "Case":
        """The same edit where its original is not stored, so that nothing is a copy."""
        return replace(self, relevant=frozenset(), hidden=self.hidden | self.relevant)


def listed(labels: Iterable[Label]) -> list[Label]:
    """The labels as a list, if they are well formed and within the limit."""
    if isinstance(labels, str | bytes | PathLike) or not isinstance(labels, Iterable):
        raise InvalidArgumentError("labels must be a list of Label; labels.from_csv reads them from a file")
    found = list(islice(labels, limits.LABELS + 1))
    if len(found) > limits.LABELS:
        raise LimitError(f"there are more than {limits.LABELS:,} labels")
    if not found:
        raise InvalidArgumentError("the list of labels is empty; leave it out to use edited thumbnails")
    checked: set[int] = set()
    for number, label in enumerate(found, 1):
        if not isinstance(label, Label):
            raise InvalidArgumentError(f"label {number} is a {type(label).__name__}, not a Label")
        if (label.image is None) == (label.like is None):
            raise InvalidArgumentError(f"label {number} needs either an image or a stored id as its query")
        if not isinstance(label.like, str | None) or not isinstance(label.group, str):
            raise InvalidArgumentError(f"label {number}: `like` and `group` must be strings")
        ids = label.relevant
        if id(ids) not in checked and (
            isinstance(ids, str)
            or not isinstance(ids, Sequence | set | frozenset)
            or not all(isinstance(one, str) for one in ids)
        ):
            raise InvalidArgumentError(f"label {number}: `relevant` must be a list of ids")
        checked.add(id(ids))
    return found


def labelled_cases(collection: Collection, labels: Sequence[Label], failed: list[Failure]) -> Iterator[Case]:
    """A case for each usable label, decoded as it is needed. What cannot be used is added to `failed`."""
    known: dict[str, bool] = {}
    resolved: dict[int, frozenset[str]] = {}  # by identity, since a whole group shares one list

    def stored(ids: Iterable[str], role: str) -> frozenset[str]:
        if unseen := sorted(one for one in set(ids) if one not in known):
            with collection.snapshot() as reader:
                known.update((one, reader.position(one) is not None) for one in unseen)
            failed.extend(Failure(one, "not_found", f"{one!r} {role}") for one in unseen if not known[one])
        return frozenset(one for one in ids if known[one])

    def read(numbered: tuple[int, Label]) -> tuple[Label, str, Query | Failure | None]:
        number, label = numbered
        if label.image is None:
            return label, label.like or "", None
        name = _name(label.image, number)
        try:
            return label, name, Query.of_source(Source.of(label.image, repr(name)))
        except PictureError as error:
            return label, name, Failure(name, error.reason, error.message)

    for label, name, picture in ordered_map(read, enumerate(labels, 1)):
        checkpoint()
        if isinstance(picture, Failure):
            failed.append(picture)
            continue
        own = frozenset(() if label.like is None else [label.like])
        if stored(own, "is a query, but neither a stored id nor a picture that was found") != own:
            continue
        if id(label.relevant) not in resolved:
            resolved[id(label.relevant)] = stored(label.relevant, "is labelled relevant, but is not stored")
        relevant = resolved[id(label.relevant)]
        if relevant <= own:
            failed.append(Failure(name, "no_relevant", f"the query {name!r} has no stored picture to find"))
        else:
            yield Case(name, label.group, relevant, picture, label.like, hidden=own)


def embedded_cases(collection: Collection, method: Method, cases: Iterable[Case]) -> Iterable[Case]:
    """Each picture goes through the model once, however often it is then searched for."""
    schema = collection.generation().schema
    if MEANING not in (method, *method.parts):
        return cases
    return (replace(it, picture=with_meaning(it.picture, schema)) if it.picture else it for it in cases)


def _name(image: ImageInput, number: int) -> str:
    name = image if isinstance(image, str | PathLike) else getattr(image, "name", None)
    return fsdecode(name) if isinstance(name, str | PathLike) else f"label {number}"


def sampled_ids(source: Snapshots, count: int, seed: int) -> list[str]:
    """Up to `count` ids of stored pictures, in random order."""
    with source.snapshot() as reader:
        pictures = reader.view.heads().having(IDENTITY.name)
        live = np.flatnonzero(pictures.allowed) if pictures else np.empty(0)
        chosen = Random(seed).sample(range(len(live)), min(count, len(live)))
        return [reader.id(int(live[index])) for index in chosen]


def made_cases(collection: Collection, samples: int, seed: int) -> tuple[int, Iterator[Case]]:
    """How many edited copies there will be, and the copies: each kind of edit in turn, on random pictures."""
    if not collection.generation().schema.thumbnails:
        raise InvalidArgumentError("this collection keeps no thumbnails to make edits of, so it needs labels")
    ids, kinds = sampled_ids(collection, samples, seed), list(EDITS)
    # Where pictures must be used again, each meets a kind of edit at most once.
    period = lcm(len(ids), len(kinds))
    steps = range(min(samples, len(ids) * len(kinds)))
    plan = [(ids[(step + step // period) % len(ids)], kinds[step % len(kinds)]) for step in steps]

    def make(step: tuple[str, str]) -> Case | None:
        id, kind = step
        with collection.snapshot() as reader:
            if (position := reader.position(id)) is None:
                return None
            original = reader.query_like(position)
            twins = _twins(reader, original) - {id}
        edited = EDITS[kind](Image.fromarray(original.pictures[0].pixels), Random(f"{seed} {kind} {id}"))
        return Case(id, kind, frozenset([id]), Query((decode(edited),)), hidden=twins, made=True)

    return len(plan), (case for case in ordered_map(make, plan) if case)


def _twins(reader: Searchable, original: Query) -> frozenset[str]:
    """Stored copies of a picture. To find one of them in its place is neither right nor wrong."""
    is_able = any(name in reader.generation.schema.features for name in COPIES.needs)
    options = QueryOptions(method=COPIES.name, level=None if is_able else IDENTICAL)
    found = search_for(reader, original, options, COPIES.defaults())(reader.view, _MOST_TWINS)
    return frozenset(reader.id(hit.position) for hit in found if hit.is_copy)


def nothing_usable(failed: Sequence[Failure]) -> InvalidArgumentError:
    causes = "; ".join(failure.message for failure in failed[:3]) or "the pictures were deleted meanwhile"
    return InvalidArgumentError(f"too few labels can be used: {causes}")
