"""palettedb tune and eval"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from palettedb_cli.arguments import AsJson, Location, Method, open_database
from palettedb_cli.output import counted, print_json, print_table, progress_bar, say
from palettedb_core.api import PaletteDB
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.methods import METHODS
from palettedb_core.options import DEFAULT_GENERATIONS, DEFAULT_METHOD, DEFAULT_SAMPLES
from palettedb_core.records import Failure
from palettedb_core.relations import RELATIONS
from palettedb_core.tuning import Evaluation, Label, Metrics

LabelFile = Annotated[
    Path | None, typer.Option("--labels", metavar="CSV", help="Columns: query, relevant, optionally group.")
]
ByFolders = Annotated[
    bool, typer.Option("--folders", help="Take stored pictures in one sub-folder as relevant to one another.")
]
Samples = Annotated[
    int,
    typer.Option(
        help="Without labels, how many edited copies to make. For tune, also the most labels to use."
    ),
]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]

_EXAMPLES = 5


def tune(
    location: Location,
    method: Annotated[
        str | None,
        typer.Option("--method", "-m", help=f"One of {', '.join(METHODS)}.  [default: {DEFAULT_METHOD}]"),
    ] = None,
    label_file: LabelFile = None,
    by_folders: ByFolders = False,
    refit_palette: Annotated[bool, typer.Option("--refit-palette", help="Also refit the palettes.")] = False,
    generations: Annotated[
        int, typer.Option(help="The most generations to search for.")
    ] = DEFAULT_GENERATIONS,
    samples: Samples = DEFAULT_SAMPLES,
    seed: Seed = 0,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report, but store nothing.")] = False,
    reset: Annotated[
        bool, typer.Option("--reset", help="Restore the defaults of --method, or else of everything.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Search for better parameters, and keep them if they win on held-out labels."""
    if reset:
        if dry_run or refit_palette or label_file or by_folders:
            raise InvalidArgumentError("--reset goes with --method alone")
        with open_database(location) as db, progress_bar() as show:
            db.reset_tuning(method, progress=show)
        if as_json:
            return print_json({"reset": method or "all"})
        return say(f"Restored the defaults of {method or 'every method, and the built-in palettes'}.")
    with open_database(location, readonly=dry_run) as db, progress_bar() as show:
        result = db.tune(
            method or DEFAULT_METHOD,
            _labels(db, label_file, by_folders),
            refit_palette=refit_palette,
            generations=generations,
            samples=samples,
            seed=seed,
            dry_run=dry_run,
            progress=show,
        )
    if as_json:
        return print_json(asdict(result))
    _print_metrics("Held out", [("before", result.before), ("after", result.after)])
    say("Parameters: " + ", ".join(f"{name} = {value:g}" for name, value in result.parameters.items()))
    if result.applied:
        say(f"Stored for {result.method}.")
    else:
        say(
            "Not stored: this was a dry run."
            if dry_run
            else "Not stored: they are no better than the present ones."
        )
    if result.method == "auto" and not (label_file or by_folders):
        say("Without labels, lookalikes are not tuned: give --labels or --folders for that.")
    if result.palette_refitted:
        say("The palettes were refitted.")
    elif refit_palette and not dry_run:
        say("The palettes were kept: refitted ones found fewer held-out pictures first.")
    _print_failures(result.failed)


def eval(
    location: Location,
    method: Method = DEFAULT_METHOD,
    label_file: LabelFile = None,
    by_folders: ByFolders = False,
    samples: Samples = DEFAULT_SAMPLES,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Measure how well a method finds labelled pictures, or edited copies of the stored ones."""
    with open_database(location, readonly=True) as db, progress_bar() as show:
        labels = _labels(db, label_file, by_folders)
        result = db.evaluate(method, labels, samples=samples, seed=seed, progress=show)
    if as_json:
        return print_json(asdict(result))
    heading = "Edit" if labels is None else "Group"
    _print_metrics(heading, [*result.groups.items(), ("all", result.overall)])
    _print_relations(heading, result)
    _print_failures(result.failed)


def _labels(db: PaletteDB, label_file: Path | None, by_folders: bool) -> list[Label] | None:
    from palettedb_core import labels

    if label_file and by_folders:
        raise InvalidArgumentError("give either --labels or --folders")
    if label_file:
        return labels.from_csv(label_file)
    return labels.from_folders(db.ids()) if by_folders else None


def _print_metrics(heading: str, named: Iterable[tuple[str, Metrics]]) -> None:
    rows = (
        (
            name,
            f"{metrics.queries:,}",
            f"{metrics.acc_at_1:.1%}",
            f"{metrics.acc_at_10:.1%}",
            f"{metrics.anmrr:.3f}",
            f"{metrics.mean_average_precision:.3f}",
        )
        for name, metrics in named
    )
    print_table((heading, "Queries", "ACC@1", "ACC@10", "ANMRR", "mAP"), rows)


def _print_relations(heading: str, result: Evaluation) -> None:
    if result.relations:
        say()
        say("Queries that found their picture, by its relation:")
        rows = (
            (name or "ungrouped", *(f"{counts.get(relation, 0):,}" for relation in RELATIONS))
            for name, counts in result.relations.items()
        )
        print_table((heading, *RELATIONS), rows)
    if result.sampled:
        say()
        say(f"Of {counted(result.sampled, 'stored picture')}, those that have another at each level:")
        shares = ((level, f"{n:,}", f"{n / result.sampled:.1%}") for level, n in result.levels.items())
        print_table(("Level", "Pictures", "Share"), shares)


def _print_failures(failures: Sequence[Failure]) -> None:
    if failures:
        say(f"{counted(len(failures), 'label')} could not be used (--json lists them all):")
    for failure in failures[:_EXAMPLES]:
        say(f"  {failure.message}")
