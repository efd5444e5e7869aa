"""palettedb demo"""

import io
import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from palettedb_cli.arguments import local_folder
from palettedb_cli.commands.query import print_hits
from palettedb_cli.output import counted, say
from palettedb_core.errors import NotFoundError
from palettedb_core.records import Item

# These come inside scikit-image's wheel; it downloads its other pictures on demand.
_PHOTOS = (
    "astronaut.png",
    "brick.png",
    "camera.png",
    "chelsea.png",
    "coffee.png",
    "coins.png",
    "color.png",
    "grass.png",
    "gravel.png",
    "hubble_deep_field.jpg",
    "ihc.png",
    "moon.png",
    "motorcycle_left.png",
    "motorcycle_right.png",
    "retina.jpg",
    "rocket.jpg",
)
_SUBJECT = "chelsea.png"


def demo(
    location: Annotated[str, typer.Argument(metavar="[DB]", help="Where to keep it.")] = "demo.db",
) -> None:
    """Index some real photos, serve them, and find one from an edited copy."""
    folder = local_folder(location, "the demo starts a server of its own")
    package = find_spec("skimage")
    if package is None or package.origin is None:
        raise NotFoundError("the demo uses the photos in scikit-image: run `pip install scikit-image`")
    photos = Path(package.origin).parent / "data"

    import palettedb
    import palettedb_client
    from palettedb_cli.compile_notice import compile_notice
    from palettedb_server.server import Server
    from palettedb_server.settings import Settings

    with palettedb.open(folder) as db, compile_notice():
        report = db.index(Item(name, photos / name, {"source": "scikit-image"}, "demo") for name in _PHOTOS)
        say(f"Indexed {counted(report.indexed, 'photo')} into {location}.")
        for failure in report.failed:
            say(f"  {failure.message}")
        with (
            Server(db, Settings(port=0)) as server,
            palettedb_client.connect(server.address, timeout=None) as client,
        ):
            say(f"Serving on {server.address}.")
            say(f"Searching through the SDK for {_SUBJECT}, cropped, mirrored, brightened and compressed:")
            say()
            print_hits(client.query(_edited(photos / _SUBJECT), k=5))
    say()
    command = "palettedb" if shutil.which("palettedb") else sys.argv[0]  # `make demo` activates nothing
    say(f"Search with your own picture: {command} query {shlex.quote(location)} PICTURE")
    say(f"Open it in a browser:         {command} ui {shlex.quote(location)}")


def _edited(path: Path) -> bytes:
    from PIL import Image, ImageEnhance, ImageOps

    with Image.open(path) as photo:
        cropped = ImageOps.crop(photo.convert("RGB"), min(photo.size) // 10)
    file = io.BytesIO()
    ImageEnhance.Brightness(ImageOps.mirror(cropped)).enhance(1.15).save(file, "JPEG", quality=40)
    return file.getvalue()
