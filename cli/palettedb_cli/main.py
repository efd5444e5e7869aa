"""The list of commands, and the one line that any mistake ends in."""

import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence

import typer

from palettedb_cli.allocator import return_large_blocks
from palettedb_cli.bare_options import WithBareOptions
from palettedb_cli.commands import (
    collections,
    compile,
    copy,
    demo,
    duplicates,
    export,
    features,
    index,
    maintenance,
    query,
    serve,
    tune,
    ui,
    vectors,
)
from palettedb_cli.output import note
from palettedb_core.errors import PaletteDBError

app = typer.Typer(
    help="Reverse image search in one folder on disk. DB is that folder, or grpc://host:port.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    index.index,
    query.query,
    query.colors,
    duplicates.duplicates,
    duplicates.choose,
    duplicates.restore,
    tune.tune,
    tune.eval,
    maintenance.info,
    features.add_feature,
    features.drop_feature,
    vectors.add_vectors,
    export.export,
    maintenance.delete,
    maintenance.backup,
    copy.copy,
    maintenance.compact,
    maintenance.check,
    maintenance.upgrade,
    serve.serve,
    collections.collections,
    ui.ui,
    demo.demo,
    compile.compile,
):
    app.command(cls=WithBareOptions)(command)


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and give its exit status."""
    try:
        return int(app(arguments or ["--help"], prog_name="palettedb", standalone_mode=False) or 0)
    except typer.TyperException as error:
        note(
            "palettedb: " + re.sub(r"://.*[@?]\S*", "://...", error.format_message())
        )  # a password may be there
        return 2
    except PaletteDBError as error:
        note(f"palettedb: {error}")
        return 1
    except OSError as error:
        note(f"palettedb: {error.filename}: {error.strerror}" if error.filename else f"palettedb: {error}")
        return 1


def main() -> None:
    return_large_blocks()
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its C core would add lines to a message or a JSON log
    warnings.filterwarnings("ignore", module=r"PIL\.")  # they name no file, and a bad one is reported anyway
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # A query's time is mostly imports, and the collector would walk what they make again and again.
    if sys.argv[1:2] == ["query"]:
        gc.disable()
    status = run(sys.argv[1:])
    gc.freeze()  # and once more on the way out
    sys.exit(status)
