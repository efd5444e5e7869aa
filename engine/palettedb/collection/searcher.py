"""One search from start to end: of a collection, or of one picture that is not stored."""

from palettedb.collection.collection import Collection
from palettedb.collection.collector import Collector, Search
from palettedb.collection.schema import described, extras_of
from palettedb.collection.snapshot import Snapshot
from palettedb.collection.weights import weights_of
from palettedb.methods import colors, registry
from palettedb.methods.base import QueryFrame, view_of
from palettedb.pictures.picture import Picture
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import NotFoundError
from palettedb_core.options import QueryOptions
from palettedb_core.results import Comparison, Hits
from palettedb_core.validation import brief
from palettedb_storage import Generation


def search(collection: Collection, subject: Picture | str, options: QueryOptions) -> Hits:
    """For a picture, or for the one stored under an id."""
    checkpoint()
    with collection.snapshot(options.where) as snapshot:
        if isinstance(subject, Picture):
            query = QueryFrame(subject, snapshot.palettes)
        elif (position := snapshot.position(subject)) is not None:
            query = snapshot.query_like(position)
        else:
            raise unknown_id(subject)
        like = subject if isinstance(subject, str) else None
        return Collector(snapshot, for_query(snapshot, query, options), options, like).hits()


def for_query(snapshot: Snapshot, query: QueryFrame, options: QueryOptions) -> Search:
    method, weights = registry.METHODS[options.method], snapshot.weights(options.method)
    return lambda view, k: method.search(query, view, k, weights, options)


def for_colors(wanted: colors.Wanted, ignore_background: bool) -> Search:
    return lambda view, k: colors.search(wanted, view, k, ignore_background)


def search_colors(
    collection: Collection, wanted: colors.Wanted, ignore_background: bool, options: QueryOptions
) -> Hits:
    with collection.snapshot(options.where) as snapshot:
        return Collector(snapshot, for_colors(wanted, ignore_background), options).hits()


def compare(generation: Generation, query: Picture, other: Picture) -> Comparison:
    palettes, extras = generation.palettes, extras_of(other)
    view = view_of(
        [described(other, palettes)], registry.FEATURES, palettes, lambda _: other.thumbnail, lambda _: extras
    )
    (found,) = registry.METHODS["auto"].search(
        QueryFrame(query, palettes), view, 1, weights_of(generation, "auto")
    )
    return Comparison(float(found.score), found.is_copy, found.match, found.relation)


def unknown_id(id: str) -> NotFoundError:
    return NotFoundError(f"no picture has the id {brief(id)}")
