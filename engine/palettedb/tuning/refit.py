"""Fitting palettes to a collection's thumbnails, and trying them on a sample before anything is rebuilt."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from palettedb.collection.collection import Collection
from palettedb.collection.rows import moved, stored_picture
from palettedb.collection.snapshot import EntrySet
from palettedb.evaluation.cases import Case, sampled_ids
from palettedb.methods.base import Palettes
from palettedb.methods.registry import FEATURES
from palettedb.progress import tell
from palettedb.threads import ordered_map
from palettedb.tuning.excerpt import first_frames
from palettedb_core.api import OnProgress
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import Progress

FITTED_PICTURES = 1000
TRIAL_ROWS = 2000
_KEPT_RELEVANT = 4


def fitted_palettes(collection: Collection, seed: int = 0, progress: OnProgress | None = None) -> Palettes:
    """Every feature's palettes, fitted to a sample of the thumbnails. `Collection.refit` installs them."""
    ids = sampled_ids(collection, FITTED_PICTURES, seed)
    with collection.snapshot() as snapshot:
        positions, palettes = snapshot.positions(ids), dict(snapshot.palettes)
        if not len(positions):
            raise InvalidArgumentError("the database is empty, so there are no colours to fit a palette to")
        pictures = list(map(stored_picture, first_frames(snapshot, positions)))
    for done, feature in enumerate(FEATURES):
        tell(progress, Progress("fitting palettes", done, len(FEATURES)))
        palettes |= feature.fit(pictures, seed % 2**31)
    return palettes


def trial_collections(
    collection: Collection,
    palettes: Palettes,
    cases: Sequence[Case],
    seed: int,
    progress: OnProgress | None,
) -> tuple[EntrySet, EntrySet]:
    """The same rows as they are, and as a refit would leave them: the cases' own among random others.

    The others are not picked for resembling a query, which would favour the palette that did not pick them.
    """
    ids = set(sampled_ids(collection, TRIAL_ROWS, seed + 1))
    for case in cases:
        ids.update(islice(sorted(case.relevant - case.hidden), _KEPT_RELEVANT))
        ids.update(() if case.like is None else [case.like])
    with collection.snapshot() as snapshot:
        entries, old = first_frames(snapshot, snapshot.positions(sorted(ids))), snapshot.generation
    new, rebuilt = replace(old, palettes=palettes), []
    for entry in ordered_map(lambda entry: moved(entry, old, new), entries):
        rebuilt.append(entry)
        tell(progress, Progress("trying palettes", len(rebuilt), len(entries)))
    return EntrySet(entries, old), EntrySet(rebuilt, new)
