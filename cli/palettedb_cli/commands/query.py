"""palettedb query and colors"""

import json
import math
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from palettedb_cli import folder_query
from palettedb_cli.arguments import AsJson, Count, Filter, Location, Method, json_object, open_database
from palettedb_cli.csv_output import CsvFile, check_target
from palettedb_cli.data_sets import (
    DataSet,
    IdColumn,
    ParquetFile,
    PictureColumn,
    are_data_sets,
    check_parquet,
    write_hits,
)
from palettedb_cli.frame_output import frame_objects, frame_words
from palettedb_cli.output import counted, file_bars, print_json, print_table, say
from palettedb_core import strict_json
from palettedb_core.errors import InvalidArgumentError, NotFoundError, PictureError
from palettedb_core.files import as_text
from palettedb_core.methods import ABOUT
from palettedb_core.options import DEFAULT_K, DEFAULT_METHOD, QueryKeywords
from palettedb_core.relations import EDITED, Relation
from palettedb_core.results import Hit, Hits

IgnoreBackground = Annotated[
    bool, typer.Option("--ignore-background", help="Measure shares of colours without a plain background.")
]

_WHOLE = 0.9  # a box with this share of the picture is not worth a mention
_UPSIDE_DOWN = 135  # a mirror and a half turn are one flip


def query(
    location: Location,
    image: Annotated[
        str | None, typer.Argument(metavar="[IMAGE]", help="A file, a folder, a data set, or - for stdin.")
    ] = None,
    k: Count = DEFAULT_K,
    method: Method = DEFAULT_METHOD,
    like: Annotated[str | None, typer.Option(metavar="ID", help="Search by a stored picture.")] = None,
    pdq: Annotated[str | None, typer.Option(metavar="HASH", help="Search by a PDQ hash.")] = None,
    text: Annotated[str | None, typer.Option(metavar="WORDS", help="Search by words, with a model.")] = None,
    vector: Annotated[str | None, typer.Option(metavar="JSON", help="Search by a list of numbers.")] = None,
    using: Annotated[str | None, typer.Option(metavar="NAME", help="The vectors to compare with.")] = None,
    color: Annotated[
        list[str] | None, typer.Option(metavar="COLOR[=SHARE]", help="Prefer lookalikes with this colour.")
    ] = None,
    ignore_background: IgnoreBackground = False,
    where: Filter = None,
    min_score: Annotated[float | None, typer.Option(help="Leave out hits that score less.")] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Skip whatever is approximate.")] = False,
    level: Annotated[
        Relation | None, typer.Option(help="Keep hits with this relation or a closer one.")
    ] = None,
    group_by: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Keep the best hit for each value.")
    ] = None,
    offset: Annotated[int, typer.Option(help="Pass over this many hits.")] = 0,
    picture_column: PictureColumn = None,
    id_column: IdColumn = None,
    parquet: ParquetFile = None,
    csv: CsvFile = None,
    as_json: AsJson = False,
) -> None:
    """Find the stored pictures that are copies of a picture, or look like it.

    For a folder or a data set, find the copies of each picture in it.
    """
    check_target(csv, as_json)
    check_parquet(parquet, bool(csv or as_json))
    has_picture, has_more = (
        image is not None or pdq is not None,
        any(it is not None for it in (text, vector, color)),
    )
    if (has_picture and like is not None) or not (has_picture or like is not None or has_more):
        raise InvalidArgumentError(
            "give either IMAGE or --like ID or --pdq HASH; a hash may go with IMAGE. "
            "--text, --vector and --color go with any of those, or alone"
        )
    if image == "-" and sys.stdin is None:
        raise InvalidArgumentError("stdin is closed: pipe a picture in, or give its path in place of -")
    sources = [image] if image and image != "-" else []
    is_data_set = are_data_sets(sources, picture_column, id_column)
    is_many = is_data_set or any(map(os.path.isdir, sources))
    if is_many and pdq is not None:
        raise InvalidArgumentError("--pdq goes with one picture, not with a folder")
    if is_many and (has_more or using is not None):
        raise InvalidArgumentError("--text, --vector, --using and --color do not go with a folder")
    if is_many and method in ABOUT and ABOUT[method].verifies:
        level = level or EDITED  # every picture has lookalikes, which would bury the copies
    asked = k, method, json_object(where, "--where"), min_score
    options = QueryKeywords(exact=exact, level=level, group_by=group_by, offset=offset)
    with open_database(location, readonly=True) as db:

        def search(images: list[Any]) -> list[Hits | PictureError]:
            return db.query_batch(images, *asked, **options)

        if is_data_set:
            answers = folder_query.search_data_set(DataSet(sources, picture_column, id_column), search)
        elif is_many:
            answers = folder_query.search_folder(Path(sources[0]), location, search)
        else:
            subject = sys.stdin.buffer if image == "-" else image
            with file_bars():
                hits = db.query(
                    subject,
                    *asked,
                    like=like and as_text(like),
                    pdq=pdq,
                    vector=None if vector is None else strict_json.loads(vector, "--vector"),
                    using=using,
                    text=text,
                    colors=dict(map(_color_and_share, color)) if color else None,
                    ignore_background=ignore_background,
                    **options,
                )
            answers = {as_text(image or like or pdq or text or ""): hits}
    if parquet:
        write_hits(parquet, answers)
    elif csv:
        folder_query.write_answers(csv, answers)
    elif is_many:
        folder_query.print_answers(answers, _as_object if as_json else None)
    else:
        print_hits(hits, as_json)


def colors(
    location: Location,
    picture: Annotated[
        str | None, typer.Argument(metavar="[IMAGE]", help="A file, or else a stored id.")
    ] = None,
    find: Annotated[
        list[str] | None,
        typer.Option(metavar="COLOR[=SHARE]", help="Search for a colour, such as blue or '#c03020=0.3'."),
    ] = None,
    k: Count = DEFAULT_K,
    where: Filter = None,
    ignore_background: IgnoreBackground = False,
    as_json: AsJson = False,
) -> None:
    """Show a picture's main colours, or find pictures by colour."""
    if (picture is None) == (not find):
        raise InvalidArgumentError("give either a file or a stored id, or --find COLOR")
    if picture is not None and (where or ignore_background):
        raise InvalidArgumentError("--where and --ignore-background go with --find")
    with open_database(location, readonly=True) as db:
        if picture is None:
            wanted = dict(map(_color_and_share, find or ()))
            hits = db.query_colors(
                wanted, k, json_object(where, "--where"), ignore_background=ignore_background
            )
            return print_hits(hits, as_json)
        if os.path.isfile(picture):
            shares = db.colors(picture)
        elif record := db.get(as_text(picture)):
            if not (shares := record.colors):
                raise NotFoundError(
                    f"the record {picture!r} has no colours: they need a picture and the feature colors"
                )
        else:
            raise NotFoundError(f"{picture!r} is neither a file nor a stored id")
    if as_json:
        return print_json([asdict(share) for share in shares])
    print_table(("Colour", "Share"), ((share.color, f"{share.share:.0%}") for share in shares))


def _color_and_share(text: str) -> tuple[str, float | None]:
    color, has_share, share = text.partition("=")
    if not has_share:
        return color, None
    try:
        return color, float(share[:-1]) / 100 if share.endswith("%") else float(share)
    except ValueError:
        raise InvalidArgumentError(f"the share in {text!r} is not a number, such as 0.3 or 30%") from None


def print_hits(hits: Hits, as_json: bool = False) -> None:
    if as_json:
        return print_json([_as_object(hit) for hit in hits])
    if not hits:
        return say("No hits.")
    rows = (
        (
            f"{hit.score:.3f}",
            hit.id,
            hit.relation,
            _how(hit),
            json.dumps(hit.metadata, ensure_ascii=False) if hit.metadata else "",
        )
        for hit in hits
    )
    print_table(("Score", "Id", "Relation", "Match", "Metadata"), rows)


def _as_object(hit: Hit) -> dict[str, Any]:
    return {**asdict(hit), "box": hit.box, **frame_objects(hit)}


def _how(hit: Hit) -> str:
    """Where and how a hit matches, in words."""
    words = frame_words(hit)
    if match := hit.match:
        is_flipped = match.mirrored and abs(match.angle) > _UPSIDE_DOWN
        turn = round(match.angle - is_flipped * math.copysign(180, match.angle))
        words += ["flipped top to bottom" if is_flipped else "mirrored"] if match.mirrored else []
        words += [f"turned {turn} degrees"] if turn else []
        for name, (left, top, right, bottom) in (("part", match.box), ("in the query at", match.query_box)):
            if (right - left) * (bottom - top) < _WHOLE:
                words.append(f"{name} ({left:.2f}, {top:.2f}) to ({right:.2f}, {bottom:.2f})")
        words += [f"differs in {counted(len(match.differences), 'place')}"] if match.differences else []
    return ", ".join(words)
