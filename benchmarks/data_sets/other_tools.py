"""Prints as JSON the pairs that another tool calls duplicates, with its own defaults. It needs no palettedb.

python other_tools.py TOOL FOLDER
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from unittest.mock import Mock

Pairs = list[tuple[str, str]]


def imagededup(name: str) -> Callable[[str], Pairs]:
    sys.modules["imagededup.methods.cnn"] = Mock()  # which would need torchvision
    from imagededup import methods

    def pairs(folder: str) -> Pairs:
        found = getattr(methods, name)(verbose=False).find_duplicates(image_dir=folder)
        return [(first, second) for first, others in found.items() for second in others]

    return pairs


def fastdup() -> Callable[[str], Pairs]:
    os.environ["SENTRY_OPT_OUT"] = "1"
    from fastdup import create

    def pairs(folder: str) -> Pairs:
        with tempfile.TemporaryDirectory() as scratch:
            (job := create(work_dir=scratch, input_dir=folder)).run(verbose=False, print_summary=False)
            found = job.similarity()
        found = found[found["distance"] >= 0.96]  # by which it forms its own groups
        return list(
            zip(*(map(os.path.basename, found[it]) for it in ("filename_from", "filename_to")), strict=True)
        )

    return pairs


TOOLS = {name: partial(imagededup, name) for name in ("PHash", "DHash", "WHash", "AHash")} | {
    "fastdup": fastdup
}

if __name__ == "__main__":
    tool = TOOLS[sys.argv[1]]()
    started = time.perf_counter()
    pairs = tool(sys.argv[2])
    print(f"\n{json.dumps({'pairs': pairs, 'seconds': time.perf_counter() - started})}")
