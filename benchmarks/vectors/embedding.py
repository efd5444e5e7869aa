"""The time of `add_model` on a stored collection, and of a plain loop over the same thumbnails."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import palettedb
from benchmarks.vectors.plain_loop import PlainLoop

_ROUNDS = 2


def run(paths: Sequence[Path], model: str) -> None:
    """Neither counts the loading of the model. Both use bfloat16, and all cores."""
    loop, ours, theirs = PlainLoop(model), [], []
    with TemporaryDirectory() as scratch, palettedb.open(scratch) as db:
        db.add_model(model)
        db.drop_feature("model")
        db.index(palettedb.Item(str(path), path) for path in paths)
        thumbnails = list(map(db.thumbnail, db.ids()))
        loop.embed(thumbnails[:16])
        for _ in range(_ROUNDS):
            started = perf_counter()
            db.add_model(model)
            ours.append(perf_counter() - started)
            db.drop_feature("model")
            started = perf_counter()
            loop.embed(thumbnails)
            theirs.append(perf_counter() - started)
    each, plain = (1000 * min(it) / len(thumbnails) for it in (ours, theirs))
    print(f"{model}: {each:.1f} ms a picture, and the plain loop {plain:.1f}: {each / plain:.2f} times")
