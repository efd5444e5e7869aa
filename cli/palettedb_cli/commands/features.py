"""palettedb add-feature and drop-feature"""

from typing import Annotated

import typer

from palettedb_cli.arguments import Location, open_database
from palettedb_cli.output import counted, progress_bar, say

Name = Annotated[
    str,
    typer.Argument(
        metavar="FEATURE",
        help="copies, similar, colors, gmrf, csd or pdq. To drop, also model or vector:NAME.",
    ),
]


def add_feature(location: Location, name: Name) -> None:
    """Give a database a feature, and fill it in from the thumbnails while searches go on."""
    with open_database(location) as db, progress_bar() as show:
        db.add_feature(name, progress=show)
        facts = db.info()
    say(f"Features: {', '.join(facts.features)}")
    if lacking := facts.lacking.get(name):
        say(f"Still without {name}: {counted(lacking, 'record')}. Index their pictures to add it.")


def drop_feature(location: Location, name: Name) -> None:
    """Take a feature out of every record, while searches go on."""
    with open_database(location) as db, progress_bar() as show:
        db.drop_feature(name, progress=show)
        facts = db.info()
    say(f"Features: {', '.join(facts.features)}")
