"""How HTTP gives labels to `tune` and `evaluate`: they name stored ids, and never a picture."""

from dataclasses import dataclass
from typing import Any

from palettedb_core.errors import InvalidArgumentError
from palettedb_core.labels import from_folders
from palettedb_core.tuning import Evaluation, Label, TuneResult
from palettedb_server.context import RequestContext


@dataclass(frozen=True, slots=True)
class StoredLabel:
    """A query by the stored picture `like`, and the ids that it should find."""

    like: str
    relevant: list[str]
    group: str = ""


def tune(
    context: RequestContext, labels: list[StoredLabel] | None = None, folders: bool = False, **options: Any
) -> TuneResult:
    """With `folders`, ids in one sub-folder are relevant to one another."""
    return context.db.tune(labels=_labels(context, labels, folders), **options)


def evaluate(
    context: RequestContext, labels: list[StoredLabel] | None = None, folders: bool = False, **options: Any
) -> Evaluation:
    """With `folders`, ids in one sub-folder are relevant to one another."""
    return context.db.evaluate(labels=_labels(context, labels, folders), **options)


def _labels(context: RequestContext, labels: list[StoredLabel] | None, folders: bool) -> list[Label] | None:
    if labels is None:
        return from_folders(context.db.ids()) if folders else None
    if folders:
        raise InvalidArgumentError("give either labels or folders")
    return [Label(it.relevant, like=it.like, group=it.group) for it in labels]
