"""Duplicates on two Ray nodes of one core each. It runs where loopback is the only network.

    python -m benchmarks.data_sets PICTURES WORKSPACE --only PART [--collages-from SOURCES]

agreement  beside one machine, and the last level again, in other shards and with a node killed halfway
growth     50,000 and 500,000 pictures, the latter with each worker's memory capped
crowds     10,000 copies of one picture
peers      leaks beside imagededup's hashes. No two of PICTURES may be copies
"""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "scripts"))

import isolated


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pictures", type=Path)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--only", choices=("agreement", "growth", "crowds", "peers"), required=True)
    parser.add_argument("--collages-from", type=Path)
    parser.add_argument("--level", action="append", choices=("same", "edited"))
    parser.add_argument("--peers-python", default=sys.executable, help="One that has imagededup.")
    given = parser.parse_args()
    isolated.enter(sys.executable, "-m", __package__, *sys.argv[1:])

    from benchmarks.data_sets import agreement, peers, scale

    levels = given.level or ["same", "edited"]
    if given.only == "agreement":
        agreement.run(given.pictures, given.workspace, levels)
    elif given.only == "growth":
        scale.growth(given.pictures, given.collages_from or given.pictures, given.workspace)
    elif given.only == "crowds":
        scale.crowds(given.pictures, given.workspace, levels)
    else:
        peers.run(given.pictures, given.workspace, given.peers_python)


if __name__ == "__main__":
    main()
