"""Counts the vector arithmetic in the hot kernels' assembly, and fails if one has none. For x86-64.

    python -m benchmarks.assembly

It compiles afresh, since numba cannot show code that it has loaded. For another processor's code, set
NUMBA_CPU_NAME and NUMBA_CPU_FEATURES.
"""

import gc
import os
import re
import sys
from collections import Counter
from tempfile import TemporaryDirectory

from palettedb.collection.warm_up import WarmUp
from palettedb.kernels.dispatcher import Dispatcher

HOT = (
    *("_mix_bytes", "_mix_floats", "blur", "interpolate", "_hessian", "_add_peaks", "_directions"),
    *("gradient_histograms", "embed", "rank_cells", "read_cells", "_scan", "_lower_to_nearest"),
    *("_add_products", "agreement", "residual", "part_distances", "summed_by_coefficient"),
)
_PACKED = re.compile(
    r"^\s*(v(?:p(?:add|mul|madd|dp|opcnt|sad|min)\w+|(?:add|mul|max|fn?madd\d+)ps))\s.*%([xyz]mm)", re.M
)


def main() -> None:
    with TemporaryDirectory() as folder:
        os.environ.update(NUMBA_CACHE_DIR=folder, PALETTEDB_CORES="1")
        for steps in WarmUp().stages()[:-1]:
            for step in steps:
                step()
    found: dict[str, Counter] = {name: Counter() for name in HOT}
    for kernel in (each for each in gc.get_objects() if isinstance(each, Dispatcher)):
        for code in kernel.inspect_asm().values() if kernel.__name__ in found else ():
            found[kernel.__name__].update(f"{name} {width}" for name, width in _PACKED.findall(code))
    for name, counts in found.items():
        print(f"{name}: {', '.join(f'{count} {what}' for what, count in counts.most_common(3)) or 'none'}")
    sys.exit(not all(found.values()))


main()
