"""The built-in palettes, which let the first picture be indexed at once."""

from functools import cache
from pathlib import Path

import numpy as np

from palettedb.methods.base import Palettes

DATA = Path(__file__).parent / "data"


@cache
def built_in() -> Palettes:
    """One array per file in `data`, as `scripts/fit_palettes.py` wrote them."""
    return {path.stem: np.load(path) for path in sorted(DATA.glob("*.npy"))}
