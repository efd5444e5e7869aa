"""Builds a wheel that carries its compiled kernels, for this Python and this kind of machine.

python scripts/build_wheel.py [--family NAME]... [--into FOLDER]
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.wheel import WheelBuilder

from palettedb.kernels import cache, targets
from palettedb.kernels.numba_version import TESTED, is_tested
from palettedb.precompile import compile_for
from palettedb_cli.output import progress_bar
from palettedb_core.errors import PaletteDBError

ROOT = Path(__file__).resolve().parents[1]


def require_buildable(families: list[targets.Target]) -> None:
    if not cache.SHIPPED.resolve().is_relative_to(ROOT / "engine"):
        raise PaletteDBError(f"palettedb is not imported from {ROOT}; install it with --editable")
    if not is_tested():
        raise PaletteDBError(f"kernels for a family of processors need numba {TESTED}")
    if lacking := [each.processor for each in families if each not in targets.families(targets.own())]:
        raise PaletteDBError(
            f"kernels are compiled by running them, and this processor is not of {' or '.join(lacking)}; "
            "build on one that is, or name the other families with --family"
        )


def packed(kernels: Path, into: Path) -> Path:
    """The usual wheel with a folder's kernels, under the tags of this Python and this machine."""
    (kernels / cache.REQUIREMENTS).write_text(cache.requirements().replace(" ", "\n") + "\n")
    place = cache.SHIPPED.resolve().relative_to(ROOT / "engine")
    files = {
        str(each): str(place / each.name) for each in (*kernels.glob("*.nbc"), kernels / cache.REQUIREMENTS)
    }

    class Builder(WheelBuilder):
        def get_default_build_data(self) -> dict[str, Any]:
            own = {"infer_tag": True, "pure_python": False, "force_include": files}
            return super().get_default_build_data() | own

    (wheel,) = Builder(str(ROOT)).build(directory=str(into), versions=["standard"])
    return Path(wheel)


def build(families: list[targets.Target], into: Path) -> Path:
    require_buildable(families)
    # An empty folder, since the usual one holds the kernels of earlier sources too.
    with TemporaryDirectory() as folder, progress_bar() as show:
        compile_for([each.variables() | {"NUMBA_CACHE_DIR": folder} for each in families], show)
        return packed(Path(folder, "palettedb"), into)


def main() -> None:
    known = {each.processor: each for each in targets.known_families()}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--family", action="append", choices=known, help="by default, all of them")
    parser.add_argument("--into", type=Path, default=ROOT / "dist")
    given = parser.parse_args()
    names = given.family or list(known)
    try:
        wheel = build([known[name] for name in names], given.into.resolve())
    except PaletteDBError as error:
        sys.exit(f"No wheel was built: {error}.")
    print(f"Built {wheel}, with kernels for {' and '.join(names)} under {cache.requirements()}.")


if __name__ == "__main__":
    main()
