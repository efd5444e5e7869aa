"""The long routes. Each answers with lines of JSON, and hanging up stops its work."""

from palettedb_core import labels
from palettedb_core.api import OnProgress, Where
from palettedb_core.options import DEFAULT_GENERATIONS, DEFAULT_METHOD, DEFAULT_SAMPLES
from palettedb_core.relations import DEFAULT_LEVEL, Relation
from palettedb_core.results import DuplicateGroup
from palettedb_core.tuning import TuneResult
from palettedb_server.http.route import route
from palettedb_server.visit import Visit


@route("POST", "/v1/duplicates", "Duplicates", reads=True)
def duplicates(
    visit: Visit, progress: OnProgress, where: Where | None = None, level: Relation = DEFAULT_LEVEL
) -> list[DuplicateGroup]:
    """Group the stored pictures, each at `level` or closer to its group's keeper. Deletes nothing."""
    return visit.db.duplicates(where, level, progress=progress)


@route("POST", "/v1/tune", "Tune")
def tune(
    visit: Visit,
    progress: OnProgress,
    method: str = DEFAULT_METHOD,
    folders: bool = False,
    refit_palette: bool = False,
    generations: int = DEFAULT_GENERATIONS,
    samples: int = DEFAULT_SAMPLES,
    dry_run: bool = False,
) -> TuneResult:
    """Search for better parameters. With `folders`, ids in one sub-folder are relevant to one another."""
    return visit.db.tune(
        method,
        labels.from_folders(visit.db.ids()) if folders else None,
        refit_palette=refit_palette,
        generations=generations,
        samples=samples,
        dry_run=dry_run,
        progress=progress,
    )


@route("POST", "/v1/reset-tuning", "ResetTuning")
def reset_tuning(visit: Visit, progress: OnProgress, method: str | None = None) -> None:
    """Restore one method's default parameters, or all of them and the built-in palettes."""
    visit.db.reset_tuning(method, progress=progress)
