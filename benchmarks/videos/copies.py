"""Every video is stored. Edits of every second one are looked for, and so are the strangers."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

import palettedb
from benchmarks.million.setting import table
from benchmarks.videos import vpdq
from benchmarks.videos.edits import EDITS, Clip, Edited
from benchmarks.videos.files import RATE, frames_of, seconds_of, written
from palettedb import Hit, Item

_OFF = 0.5  # seconds, by which each end of a span may be


class Query(NamedTuple):
    path: Path
    source: str = ""
    truth: tuple[float, ...] = ()  # as a span


def _clip(path: Path) -> Clip:
    """At RATE, whatever its own."""
    times, images = zip(*((frame.time, frame.to_image()) for frame in frames_of(path)), strict=True)
    shown = np.arange(round(RATE * seconds_of(path))) / RATE + 0.001
    return [images[number - 1] for number in np.searchsorted(times, shown)]


def _saved(edited: Edited, path: Path) -> Path:
    if len(edited.clip) == 1:
        edited.clip[0].save(still := path.with_suffix(".jpg"), quality=75)
        return still
    even = tuple(side // 2 * 2 for side in edited.clip[0].size)
    frames = (np.asarray(each.resize(even)) for each in edited.clip)
    return written(path, frames, edited.rate)


def _edited(sources: list[Path], strangers: list[Path], workspace: Path) -> Iterator[tuple[str, Query]]:
    for source in sources:
        random = Random(source.name)
        clip, stranger = _clip(source), _clip(random.choice(strangers))
        for number, (name, edit) in enumerate(EDITS.items()):
            it = edit(clip, stranger, random)
            truth = it.start, it.end, it.at, it.at + (it.end - it.start) / it.speed
            yield name, Query(_saved(it, workspace / f"edit-{number}-{source.name}"), source.name, truth)


def _is_placed(hit: Hit, query: Query) -> bool:
    spans = np.array([(it.start, it.end, it.query_start, it.query_end) for it in hit.spans])
    if query.path.suffix == ".jpg":  # a picture that is held is at all of those times
        return bool(spans[0, 0] - _OFF <= query.truth[0] <= spans[0, 1] + _OFF)
    ends = spans[:, 0].min(), spans[:, 1].max(), spans[:, 2].min(), spans[:, 3].max()
    return bool(np.allclose(ends, query.truth, rtol=0, atol=_OFF))


def _outcome(db: palettedb.Database, hashed: dict[str, np.ndarray], query: Query) -> tuple[bool, ...]:
    copies = {hit.id: hit for hit in db.query(query.path) if hit.is_copy}
    hit, ours = copies.pop(query.source, None), vpdq.hashes(query.path)
    peers = {id for id, theirs in hashed.items() if vpdq.is_copy(ours, theirs)}
    return (
        bool(hit),
        bool(hit and _is_placed(hit, query)),
        bool(hit and hit.relation == "same"),
        bool(copies),
        query.source in peers,
        bool(peers - {query.source}),
    )


def run(folder: Path, workspace: Path, among: Path | None, half: int) -> None:
    stored, strangers = (sorted((folder / name).glob("*.mp4")) for name in ("stored", "strangers"))
    far = [path for path in strangers if not path.match("near-*")]
    queries: dict[str, list[Query]] = {name: [] for name in EDITS}
    for name, query in _edited(stored[half::2], far, workspace):
        queries[name].append(query)
    queries["Another moment of a stored scene"] = [Query(path) for path in strangers if path not in far]
    queries["Another video"] = list(map(Query, far))
    hashed = {path.name: vpdq.hashes(path) for path in stored}
    with tempfile.TemporaryDirectory() as scratch, palettedb.open(among or scratch) as db:
        db.index(Item(path.name, path) for path in stored)
        outcomes = {name: [_outcome(db, hashed, it) for it in each] for name, each in queries.items()}
        db.delete(list(hashed))
    outcomes["All edits"] = [it for name in EDITS for it in outcomes[name]]
    table(
        ("Query", "Of", "Found", "Placed", "`same`", "False copy", "vPDQ: found", "False copy"),
        [(name, len(each), *np.sum(each, axis=0).tolist()) for name, each in outcomes.items()],
    )
