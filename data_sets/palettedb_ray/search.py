"""`duplicates` on Ray: it describes the set, links its files, and has them grouped."""

import logging
from collections.abc import Callable
from dataclasses import replace

from palettedb.duplicates.leaks import no_such_field, one_value
from palettedb_core import extras, validation
from palettedb_core.api import Folders, Where
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import Failure
from palettedb_core.relations import DEFAULT_LEVEL, Relation
from palettedb_datasets.names import is_postgres
from palettedb_datasets.reading import Reading
from palettedb_ray import census, described, grouping, judging, sources, stages
from palettedb_ray.sources import Source
from palettedb_ray.stages import Dataset, Table

log = logging.getLogger("palettedb.ray")


def duplicates(
    dataset: Source,
    level: Relation = DEFAULT_LEVEL,
    *,
    across: str | None = None,
    prefer: Folders = (),
    protect: Folders = (),
    picture_column: str | None = None,
    id_column: str | None = None,
    collection: str | None = None,
    where: Where | None = None,
    on_failure: Callable[[Failure], None] = lambda failure: log.warning("left out: %r", failure.message),
) -> Dataset:
    """The groups of a Ray Data set, of a set's paths or URLs, or of a cluster's `postgresql://` address.

    It gives a materialized Ray Data set with the rows of `palettedb.table`, in order of group.
    `on_failure` hears of each row or shard that was left out. `collection` and `where` are a cluster's.
    """
    across = None if across is None else validation.check_field(across)
    options = grouping.Options(
        validation.check_verified_level(level), across, *map(validation.check_folders, (prefer, protect))
    )
    reading = Reading(picture_column, id_column)
    if isinstance(dataset, str) and is_postgres(dataset):
        with extras.required("postgres", "a cluster"):
            from palettedb_ray import cluster_records
        whole, weights = cluster_records.read(dataset, collection, where, across)
        options = replace(options, weights=weights)
    elif collection is not None or where is not None:
        raise InvalidArgumentError("a collection and a filter go only with a cluster's postgresql:// address")
    elif listing := sources.listing_of(dataset):
        for each in listing.passed_over:
            on_failure(each)
        whole = sources.over_files(listing, reading, {}, described.of_items, across)
    else:
        whole = sources.over_rows(dataset, reading, described.of_items, across)
    whole = stages.materialized(whole)
    light = stages.materialized(stages.mapped(whole, _without_entries))
    counted = census.take(light, whole.size_bytes(), on_failure)
    if not counted.rows and whole.count():
        raise InvalidArgumentError("no row of the data set has a picture that can be read")
    if across is not None and counted.values == {None}:
        raise no_such_field(across)
    if across is not None and len(counted.values) == 1:
        log.warning("%s", one_value(across, *counted.values))
    links = judging.links(whole, light, counted, options.level, options.weights)
    return grouping.groups(whole, counted, links, options)


def _without_entries(table: Table) -> Table:
    return table.drop_columns("entry")
