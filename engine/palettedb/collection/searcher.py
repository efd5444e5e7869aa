"""One search from start to end: of a collection, or of records in memory."""

from dataclasses import replace
from functools import partial

from palettedb.collection.collector import Collector
from palettedb.collection.frame_verdict import pages_of
from palettedb.collection.lookalikes import lookalikes_of, verified_first, with_colors
from palettedb.collection.query import Query
from palettedb.collection.ranking import rank, rank_colors, require_answerable
from palettedb.collection.record_search import RecordSearch, Search
from palettedb.collection.snapshot import EntrySet, Searchable, Snapshot
from palettedb.collection.videos.clips import Clip
from palettedb.methods import registry
from palettedb.methods.auto import AUTO
from palettedb.methods.base import USUAL, Weights
from palettedb.methods.copies import COPIES
from palettedb.methods.meaning import MEANING
from palettedb.pictures.video.strip import EXTRA as STRIP
from palettedb_core.errors import NotFoundError
from palettedb_core.options import QueryOptions
from palettedb_core.relations import EDITED, IDENTICAL, LOOKALIKE, admits
from palettedb_core.results import Comparison, Hits
from palettedb_core.validation import brief
from palettedb_storage import Entry, Generation


def search(snapshot: Snapshot, query: Query, options: QueryOptions) -> Hits:
    """A query `like` a stored id takes its pictures from this very snapshot."""
    if (like := query.like) is not None:
        if (position := snapshot.position(like)) is None:
            raise unknown_id(like)
        query = query.with_pictures(snapshot.query_like(position))
    return Collector(snapshot, search_for(snapshot, query, options), options, like).hits()


def search_for(
    records: Searchable, query: Query, options: QueryOptions, weights: Weights | None = None
) -> Search:
    """It gives one find a record, at its head. The weights are the stored ones, unless others are given."""
    method = registry.METHODS[options.method]
    require_answerable(records.generation.schema, method, query, options)
    weights = records.weights(method.name) if weights is None else weights
    may_have_them = method in (AUTO, MEANING) and admits(options.level, LOOKALIKE)
    lookalikes = lookalikes_of(records, query, weights, options) if may_have_them else None
    if lookalikes and (method is MEANING or not query.has_picture):
        return lookalikes
    if query.colors is not None and not query.has_picture:
        by_colors = partial(rank_colors, query.colors, query.ignore_background)
        return RecordSearch(records, [by_colors], query.timeline, None)
    search = _by_frames(records, query, options, weights)
    return partial(verified_first, search, lookalikes) if lookalikes else search


def _by_frames(records: Searchable, query: Query, options: QueryOptions, weights: Weights) -> Search:
    method = registry.METHODS[options.method]
    level = method.furthest if admits(options.level, method.furthest) else options.level
    clip = _clip_of(query, records) if method.verifies else None
    if clip and (admits(level, EDITED) or (clip.is_video and level != IDENTICAL)):
        # A video's copy may have no frame that is more than a lookalike of a key frame.
        method, options = AUTO if method is COPIES else method, replace(options, level=None)
        weights = {**records.weights(method.name), **weights}
    frames = query.frames(records.generation)
    searches: list[Search] = [partial(rank, method, frame, weights, options) for frame in frames]
    if not method.verifies:
        searches = [with_colors(each, query, options) for each in searches]
    filler = partial(AUTO.lookalikes, frames[-1], weights) if clip and method is AUTO else None
    return RecordSearch(records, searches, query.timeline, level, options.exact, clip, filler)


def _clip_of(query: Query, records: Searchable) -> Clip | None:
    """If there are strips to compare it with, or it has one itself."""
    if not (records.has_videos or STRIP in query.pictures[0].extras):
        return None
    clip, can_be_seen = (
        Clip.of_query(query),
        query.pictures[0].source and records.generation.schema.thumbnails,
    )
    return clip if can_be_seen and clip.is_timed_or_still else None


def compare(query: Query, other: Entry, generation: Generation, options: QueryOptions = USUAL) -> Comparison:
    """What a query would say of one record."""
    records = EntrySet([other], generation)
    for found in search_for(records, query, options)(records.view, 1):
        return Comparison(
            float(found.score),
            found.is_copy,
            found.match,
            found.relation,
            found.spans,
            pages_of(found, other.record),
        )
    return Comparison(0.0, False)


def unknown_id(id: str) -> NotFoundError:
    return NotFoundError(f"no picture has the id {brief(id)}")
