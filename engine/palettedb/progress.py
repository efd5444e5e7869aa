"""Tells a caller how far long work has come."""

from collections.abc import Callable

from palettedb_core.api import OnProgress
from palettedb_core.cancellation import checkpoint
from palettedb_core.records import Progress


def tell(progress: OnProgress | None, news: Progress) -> None:
    """Report progress. Either this or the caller's cancellation may stop the work here."""
    checkpoint()
    if progress:
        progress(news)


def reporter(stage: str, progress: OnProgress | None) -> Callable[[int, int], None]:
    return lambda done, total: tell(progress, Progress(stage, done, total))
