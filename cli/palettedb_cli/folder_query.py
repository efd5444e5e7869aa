"""Searches for every picture in a folder or a data set, as when one may have leaked into another."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from palettedb_cli import folders, picture_files
from palettedb_cli.csv_output import write_csv
from palettedb_cli.data_sets import DataSet
from palettedb_cli.frame_output import frame_words
from palettedb_cli.output import counted, note, print_json, print_table, progress_bar, say
from palettedb_core.batches import batched
from palettedb_core.errors import InvalidArgumentError, PictureError
from palettedb_core.records import Failure, Item, Progress
from palettedb_core.results import Hit, Hits, parts_as_json

_COLUMNS = ("id", "relation", "score", "path", "file_size", "format", "spans", "pages")
_NO_PICTURES = ("hidden", "not_a_picture")
_AT_ONCE = 64


def search_folder(
    folder: Path, location: str, search: Callable[[list[str]], list[Hits | PictureError]]
) -> dict[str, Hits]:
    """Each picture's hits, by its path in the folder. What was not searched is named, as a likely leak."""
    failed: list[Failure] = []
    files = list(
        picture_files.pictures(
            folders.walk(folders.Source(folder, ""), location, failed.append), failed, location
        )
    )
    answers: dict[str, Hits] = {}
    with progress_bar() as show:
        for batch in batched(files, most=_AT_ONCE):
            for file, answer in zip(batch, search([file.path for file in batch]), strict=True):
                if isinstance(answer, PictureError):
                    failed.append(Failure(file.id, answer.reason, answer.message))
                else:
                    answers[file.id] = answer
            show(Progress("searching", len(answers), len(files)))
    for failure in failed:
        if failure.reason not in _NO_PICTURES and not picture_files.how_to_install(failure):
            note(f"Not searched: {failure.message}")
    for advice, count in Counter(filter(None, map(picture_files.how_to_install, failed))).items():
        note(f"Not searched: {counted(count, 'file')}. {advice}")
    if not answers:
        raise InvalidArgumentError(f"{folder} has no picture that can be read")
    return answers


def search_data_set(
    data_set: DataSet, search: Callable[[list[Any]], list[Hits | PictureError]]
) -> dict[str, Hits]:
    """Each row's hits, by its id."""
    answers: dict[str, Hits] = {}

    def pictures(items: Iterable[Item | Failure]) -> Iterator[Item]:
        for item in items:
            if isinstance(item, Failure):
                note(f"Not searched: {item.message}")
            else:
                yield item

    with progress_bar() as show:
        for batch in batched(pictures(data_set.items(show, {})), most=_AT_ONCE):
            for item, answer in zip(batch, search([item.image for item in batch]), strict=True):
                if isinstance(answer, PictureError):
                    note(f"Not searched: {answer.message}")
                else:
                    answers[item.id] = answer
    data_set.note_repeats()
    if not answers:
        raise InvalidArgumentError("no row of the data set has a picture that can be read")
    return answers


def print_answers(answers: dict[str, Hits], as_object: Callable[[Hit], dict[str, Any]] | None) -> None:
    if as_object:
        return print_json(
            [{"query": name, "hits": list(map(as_object, hits))} for name, hits in answers.items()]
        )
    rows = [
        (name, hit.id, hit.relation, f"{hit.score:.3f}", ", ".join(frame_words(hit)))
        for name, hits in answers.items()
        for hit in hits
    ]
    if rows:
        print_table(("File", "Stored id", "Relation", "Score", "Frames" * any(row[-1] for row in rows)), rows)
    say(f"{sum(map(bool, answers.values())):,} of {counted(len(answers), 'picture')} had a hit.")


def write_answers(file: Path, answers: dict[str, Hits]) -> None:
    def row(name: str, hit: Hit) -> Sequence[str | float]:
        frames = {column: parts_as_json(getattr(hit, column)) or "" for column in ("spans", "pages")}
        fields = asdict(hit) | {"score": round(hit.score, 4)} | frames
        return name, *(fields[column] for column in _COLUMNS)

    write_csv(file, ("query", *_COLUMNS), (row(name, hit) for name, hits in answers.items() for hit in hits))
