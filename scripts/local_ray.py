"""Two Ray nodes on loopback, in a temporary folder. Run, it finds the leaks in a small Parquet set."""

import io
import logging
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import isolated
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image, ImageOps

_TRAIN = ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "camera.png", "coins.png", "retina.jpg")
_TEST = ("hubble_deep_field.jpg", "ihc.png", "page.png")


@contextmanager
def two_nodes(store_bytes: int = 2**29, **options: Any) -> Iterator[Any]:
    """Gives Ray's `Cluster`, with this process as its driver. Each node has one core."""
    assert isolated.is_inside()
    # Or Ray would leave one in the home folder.
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    import ray.data
    from ray.cluster_utils import Cluster

    from palettedb_ray.stages import NODE_VARIABLES

    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        os.environ |= NODE_VARIABLES | {"RAY_TMPDIR": folder}
        node = {"num_cpus": 1, "object_store_memory": store_bytes}
        cluster = Cluster(True, head_node_args=node | {"include_dashboard": False})
        try:
            cluster.add_node(**node)
            ray.init(cluster.address, logging_level=logging.ERROR, log_to_driver=False, **options)
            logging.getLogger("ray.data").setLevel(logging.CRITICAL)
            ray.data.DataContext.get_current().enable_progress_bars = False
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()


def _photo(name: str) -> Image.Image:
    return Image.open(Path(find_spec("skimage").origin).parent / "data" / name).convert("RGB")


def _write(path: Path, pictures: dict[str, Image.Image], quality: int) -> None:
    def value(image: Image.Image) -> dict[str, Any]:
        image.save(file := io.BytesIO(), "JPEG", quality=quality)
        return {"bytes": file.getvalue(), "path": None}

    pq.write_table(pa.table({"id": list(pictures), "image": list(map(value, pictures.values()))}), path)


def main() -> None:
    isolated.enter(sys.executable, __file__)
    leaks = {
        "chelsea, saved again": _photo("chelsea.png"),
        "coffee, at 224 x 224": _photo("coffee.png").resize((224, 224)),
        "astronaut, cropped and mirrored": ImageOps.mirror(ImageOps.crop(_photo("astronaut.png"), 40)),
    }
    with tempfile.TemporaryDirectory() as folder, two_nodes() as cluster:
        data, out = Path(folder, "data"), Path(folder, "leaks.parquet")
        data.mkdir()
        _write(data / "train-00000-of-00001.parquet", {Path(it).stem: _photo(it) for it in _TRAIN}, 92)
        _write(data / "test-00000-of-00001.parquet", {Path(it).stem: _photo(it) for it in _TEST} | leaks, 80)
        arguments = ["duplicates", data, "--level", "edited", "--across", "split", "--ray", cluster.address]
        print("$ palettedb", *arguments, "--parquet", out, flush=True)
        subprocess.run([sys.executable, "-m", "palettedb_cli", *arguments, "--parquet", out], check=True)
        rows = pq.read_table(out).to_pylist()
    for row in rows:
        print(f"{row['group']}  {row['split']:5}  {row['role']:5}  {row['relation']:9}  {row['id']}")
    if missed := leaks.keys() - {row["id"] for row in rows}:
        sys.exit(f"not found: {', '.join(missed)}")


if __name__ == "__main__":
    main()
