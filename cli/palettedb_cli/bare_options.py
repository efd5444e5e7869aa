"""`--model [NAME]` and `--ray [ADDRESS]`, whose values may be left out. Typer has no such options."""

import os
import re
from typing import Any

from typer.core import TyperCommand


class WithBareOptions(TyperCommand):
    """A bare option gets an empty value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        may_follow = {"--model": _may_be_model, "--ray": _may_be_ray}
        pairs = zip(args, [*args[1:], "-"], strict=False)
        given = [f"{it}=" if it in may_follow and not may_follow[it](after) else it for it, after in pairs]
        return super().parse_args(ctx, given)


def _may_be_model(argument: str) -> bool:
    """Unlike another option, an address, or another folder. A name on Hugging Face has a slash."""
    if os.path.exists(argument):
        return os.path.isfile(os.path.join(argument, "config.json"))
    return "/" in argument and not argument.startswith("-") and "://" not in argument


def _may_be_ray(argument: str) -> bool:
    return bool(re.fullmatch(r"auto|local|ray://.*|[^/]+:\d+", argument))
