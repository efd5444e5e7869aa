"""How well copies of videos are found, and what that costs, beside vPDQ. Linux only.

    python -m benchmarks.videos FOLDER WORKSPACE [--only copies cpu hour] [--among DB]

FOLDER has stored/NAME.mp4 and strangers/. A stranger near-NAME-1.mp4 is another moment
of that recording. WORKSPACE keeps the videos that are made of them between runs. `copies` indexes into the
database --among if there is one, and deletes what it added.
"""

import argparse
from functools import partial
from pathlib import Path

from benchmarks.videos import copies, costs

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--only", nargs="+", choices=(names := ("copies", "cpu", "hour")), default=names)
    parser.add_argument("--among", type=Path)
    parser.add_argument("--first-half", action="store_true", help="on which the thresholds were chosen")
    given = parser.parse_args()
    given.workspace.mkdir(parents=True, exist_ok=True)
    parts = {
        "copies": partial(copies.run, among=given.among, half=int(not given.first_half)),
        "cpu": costs.cpu,
        "hour": costs.hour,
    }
    for each in given.only:
        parts[each](given.folder, given.workspace)
