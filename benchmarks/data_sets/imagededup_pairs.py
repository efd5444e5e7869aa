"""Prints as JSON the pairs that one of imagededup's hashes finds, with its defaults. It needs no palettedb.

python imagededup_pairs.py HASH FOLDER
"""

import json
import sys
import time
from unittest.mock import Mock

HASHES = ("PHash", "DHash", "WHash", "AHash")


def main(name: str, folder: str) -> None:
    for module in ("methods.cnn", "utils.models"):  # which need torchvision, and the hashes do not
        sys.modules[f"imagededup.{module}"] = Mock()
    from imagededup import methods

    started = time.perf_counter()
    found = getattr(methods, name)(verbose=False).find_duplicates(image_dir=folder)
    pairs = [(first, second) for first, others in found.items() for second in others]
    print(json.dumps({"pairs": pairs, "seconds": time.perf_counter() - started}))


if __name__ == "__main__":
    main(*sys.argv[1:])
