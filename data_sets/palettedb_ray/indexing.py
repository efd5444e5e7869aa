"""Describes a data set on Ray's workers, and stores it from the driver.

A collection has one writer at a time anyway, and a server's token then stays off the workers.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import chain, groupby

import palettedb
import palettedb_client
from palettedb.methods.vectors.feature import is_vector
from palettedb_core.api import PaletteDB
from palettedb_core.records import Failure, IndexReport, Item
from palettedb_datasets.reading import Reading, Tally
from palettedb_datasets.stored import StoredRows
from palettedb_ray import sources, stages
from palettedb_ray.sources import Source
from palettedb_ray.stages import Table


def index(
    dataset: Source,
    target: str | os.PathLike[str] | PaletteDB,
    *,
    picture_column: str | None = None,
    id_column: str | None = None,
    prefix: str = "",
    progress: Callable[[IndexReport], None] | None = None,
) -> IndexReport:
    """Add a data set's pictures to a folder, to a server or a cluster at `grpc://`, or to an open database.

    A bad row fails alone. Of a set that is given by its paths, a rerun skips what is stored.
    """
    listing, reading, tally = sources.listing_of(dataset), Reading(picture_column, id_column, prefix), Tally()
    with _opened(target) as db:
        info = db.info()
        schema = [it for it in info.features if not is_vector(it)], info.thumbnails
        if listing:
            rows = sources.over_files(listing, reading, StoredRows(db, listing).known, _described, *schema)
        else:
            rows = sources.over_rows(dataset, reading, _described, *schema)
        rows.context.execution_options.preserve_order = True  # which of two rows with one id comes first
        items = chain.from_iterable(map(sources.unpickled, stages.tables_of(rows)))
        items = chain(listing.passed_over if listing else (), items)
        report = db.index(tally.fresh(items), merge_metadata=True, progress=progress)
    return replace(report, indexed=report.indexed + tally.known, unchanged=report.unchanged + tally.known)


def _opened(target: str | os.PathLike[str] | PaletteDB) -> AbstractContextManager[PaletteDB]:
    if not isinstance(target, str | os.PathLike):
        return nullcontext(target)
    return palettedb_client.connect(str(target)) if "://" in str(target) else palettedb.open(target)


def _described(items: Iterable[Item | Failure], features: Sequence[str], thumbnails: bool) -> Iterator[Table]:
    # A row that is already stored comes without its picture, which `describe` would refuse.
    runs = groupby(items, lambda item: isinstance(item, Item) and item.image is not None)
    made = (palettedb.describe(run, features, thumbnails) if is_new else run for is_new, run in runs)
    return sources.pickled(chain.from_iterable(made))
