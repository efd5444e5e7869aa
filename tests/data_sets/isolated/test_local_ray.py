"""The Ray that the command starts for itself."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from pictures import jpeg
from shards import parquet


def listening():
    """The addresses of this network's servers, in the kernel's hex."""
    rows = (
        line.split() for name in ("tcp", "tcp6") for line in Path("/proc/net", name).read_text().splitlines()
    )
    return {row[1].partition(":")[0] for row in rows if row[3] == "0A"}


def test_it_listens_on_loopback_alone_and_leaves_nothing(tmp_path):
    parquet(tmp_path / "train.parquet", [jpeg(1), jpeg(2), b"junk"], id=["a", "b", "c"])
    parquet(tmp_path / "test.parquet", [jpeg(1)], id=["a"])
    command = [
        sys.executable,
        "-m",
        "palettedb_cli",
        "duplicates",
        "--ray",
        tmp_path,
        "--across",
        "split",
        "--json",
    ]
    variables = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    with tempfile.TemporaryDirectory() as scratch, (tmp_path / "err.txt").open("w") as err:
        variables |= {"TMPDIR": scratch, "HOME": scratch}
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=err) as process:
            seen = set()
            while process.poll() is None:
                seen |= listening()
                try:
                    process.wait(0.2)
                except subprocess.TimeoutExpired:
                    continue
            rows = json.load(process.stdout)
        assert [each for each in Path(scratch).rglob("*") if each.is_file()] == []
    assert [(row["id"], row["split"], row["role"]) for row in rows] == [
        ("a", "test", "keep"),
        ("a", "train", "spare"),
    ]
    assert seen and all(each.endswith("0100007F") for each in seen)
    left_out, summary = (tmp_path / "err.txt").read_text().splitlines()
    assert left_out.startswith("Left out: 'train.parquet, row 2'") and summary.startswith(
        "1 group of copies, without the 1 place"
    )
