"""palettedb compile"""

from typing import Annotated

import typer

from palettedb_cli.output import progress_bar, say


def compile(
    native: Annotated[
        bool, typer.Option("--native", help="For this very processor, not its family.")
    ] = False,
) -> None:
    """Compile every kernel now, as for a container image, so that no later run waits."""
    from palettedb.kernels import targets
    from palettedb.precompile import compile_for

    chosen = ([] if native else targets.families(targets.own())) or [targets.own()]
    with progress_bar() as show:
        compile_for([each.variables() for each in chosen], show)
    say(f"Compiled the kernels for {' and '.join(each.processor for each in chosen)}.")
