"""`--model [NAME]`, whose value may be left out. Typer has no such options."""

import os
from typing import Any

from typer.core import TyperCommand

OPTION = "--model"


class WithModelOption(TyperCommand):
    """A bare option gets an empty value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        pairs = zip(args, [*args[1:], "-"], strict=False)
        given = [f"{OPTION}=" if it == OPTION and not _may_be_model(after) else it for it, after in pairs]
        return super().parse_args(ctx, given)


def _may_be_model(argument: str) -> bool:
    """Unlike another option, an address, or another folder. A name on Hugging Face has a slash."""
    if os.path.exists(argument):
        return os.path.isfile(os.path.join(argument, "config.json"))
    return "/" in argument and not argument.startswith("-") and "://" not in argument
