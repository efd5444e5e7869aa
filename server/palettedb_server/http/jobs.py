"""The long routes. Each answers with lines of JSON, and hanging up stops its work."""

from dataclasses import dataclass

from palettedb_core.api import OnProgress, Where
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.labels import from_folders
from palettedb_core.options import DEFAULT_GENERATIONS, DEFAULT_METHOD, DEFAULT_SAMPLES
from palettedb_core.relations import DEFAULT_LEVEL, Relation
from palettedb_core.results import DuplicateGroup
from palettedb_core.tuning import Label, TuneResult
from palettedb_server.context import RequestContext
from palettedb_server.http.route import Strings, route


@dataclass(frozen=True, slots=True)
class StoredLabel:
    """A query by the stored picture `like`, and the ids that it should find."""

    like: str
    relevant: list[str]
    group: str = ""


@route("POST", "/v1/duplicates", "Duplicates", reads=True)
def duplicates(
    context: RequestContext,
    progress: OnProgress,
    where: Where | None = None,
    level: Relation = DEFAULT_LEVEL,
    prefer: Strings = (),
    protect: Strings = (),
    exclude: Strings = (),
    only: Strings = (),
    overruled: bool = False,
    as_indexed: bool = True,
) -> list[DuplicateGroup]:
    """Group the stored pictures, each at `level` or closer to its group's keeper. Deletes nothing.

    A server opens no file, so this is always `as_indexed`.
    """
    options = {"prefer": prefer, "protect": protect, "exclude": exclude, "only": only, "overruled": overruled}
    return context.duplicates(where=where, level=level, progress=progress, **options)


@route("POST", "/v1/tune", "Tune")
def tune(
    context: RequestContext,
    progress: OnProgress,
    method: str = DEFAULT_METHOD,
    labels: list[StoredLabel] | None = None,
    folders: bool = False,
    refit_palette: bool = False,
    generations: int = DEFAULT_GENERATIONS,
    samples: int = DEFAULT_SAMPLES,
    seed: int = 0,
    dry_run: bool = False,
) -> TuneResult:
    """Search for better parameters. With `folders`, ids in one sub-folder are relevant to one another."""
    if folders and labels is not None:
        raise InvalidArgumentError("give either labels or folders")
    given = None if labels is None else [Label(it.relevant, like=it.like, group=it.group) for it in labels]
    return context.db.tune(
        method,
        from_folders(context.db.ids()) if folders else given,
        refit_palette=refit_palette,
        generations=generations,
        samples=samples,
        seed=seed,
        dry_run=dry_run,
        progress=progress,
    )


@route("POST", "/v1/reset-tuning", "ResetTuning")
def reset_tuning(context: RequestContext, progress: OnProgress, method: str | None = None) -> None:
    """Restore one method's default parameters, or all of them and the built-in palettes."""
    context.db.reset_tuning(method, progress=progress)
