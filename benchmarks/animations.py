"""How animations made from real videos are judged: their resaves, their edits, and what is no copy.

    python -m benchmarks.animations FOLDER [--videos 24] [--skip 0] [--hashes]

FOLDER has stored/NAME.mp4 and strangers/. A stranger near-NAME-1.mp4 is another moment of that recording.
Each stored video gives a GIF of its first frames, and one more moment.
"""

import argparse
import io
import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from PIL import Image, ImageOps

import palettedb
from benchmarks.videos.files import frames_of
from palettedb import Item
from palettedb.evaluation.edits import EDITS

FRAMES, STEP, MILLISECONDS = 12, 3, 200  # every third frame of 15 a second
Clip = list[Image.Image]


def read(path: Path, part: int = 0) -> Clip:
    """The frames of a video's first animation, or of a later `part` as long."""
    start, stop = STEP * FRAMES * part, STEP * FRAMES * (part + 1)
    return [frame.to_image() for frame in islice(frames_of(path), start, stop, STEP)]


def saved(clip: Clip, format: str = "GIF", **options: object) -> bytes:
    if format == "GIF":
        clip = [frame.quantize(method=Image.Quantize.FASTOCTREE) for frame in clip]
    first, *rest = (frame.copy() for frame in clip)
    first.save(
        file := io.BytesIO(), format, save_all=True, append_images=rest, duration=MILLISECONDS, **options
    )
    return file.getvalue()


def still_of(clip: Clip) -> bytes:
    clip[len(clip) // 2].save(file := io.BytesIO(), "JPEG", quality=80)
    return file.getvalue()


def shown(gif: bytes) -> Clip:
    """A GIF's frames at even times, since its writer joins equal ones."""
    image, clip = Image.open(io.BytesIO(gif)), []
    for number in range(image.n_frames):
        image.seek(number)
        clip += [image.convert("RGB")] * (image.info["duration"] // MILLISECONDS)
    return clip


def queries(source: Clip, stranger: Clip, moments: list[Clip], seed: str) -> Iterator[tuple[str, bytes]]:
    clip, (width, height) = shown(saved(source)), source[0].size
    stranger = [ImageOps.fit(frame, (width, height)) for frame in stranger]
    yield "same: lossless WebP of it", saved(clip, "WEBP", lossless=True, method=0)
    yield "same: lossy WebP of it", saved(clip, "WEBP", quality=75)
    yield "same: smaller GIF of it", saved([ImageOps.scale(frame, 0.75) for frame in clip])
    yield "same: WebP of its video", saved(source, "WEBP", quality=75)
    yield "edited: excerpt", saved(clip[3:9], "WEBP", quality=75)
    yield "edited: crop", saved([frame.crop((width // 8, height // 8, width, height)) for frame in clip])
    yield "edited: reversed", saved(clip[::-1], "WEBP", quality=75)
    captioned = [EDITS["caption"](frame, random.Random(seed)) for frame in clip[len(clip) // 2 :]]
    yield "edited: caption on half", saved(clip[: len(clip) // 2] + captioned)
    yield "edited: still", still_of(clip)
    for name in random.Random(seed).sample(sorted(EDITS), 3):
        yield "edited: edited still", still_of([EDITS[name](clip[len(clip) // 2], random.Random(seed))])
    yield "no copy: same first frame", saved([clip[0], *stranger[1:]], "WEBP", quality=75)
    yield "no copy: stranger", saved(stranger)
    for moment in moments:
        yield "no copy: another moment", saved(moment)
        yield "no copy: still of a moment", still_of(moment)
        yield "no copy: same start, moment", saved([clip[0], *moment[1:]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--videos", type=int, default=24)
    parser.add_argument(
        "--skip", type=int, default=0, help="videos to pass over, so that two runs share none"
    )
    parser.add_argument("--hashes", action="store_true", help="in a collection without thumbnails")
    arguments, rng = parser.parse_args(), random.Random(0)
    stored, others = (sorted((arguments.folder / name).glob("*.mp4")) for name in ("stored", "strangers"))
    strangers = [path for path in others if not path.match("near-*")]
    rng.shuffle(stored)
    clips = {path.stem: read(path) for path in stored[arguments.skip :][: arguments.videos]}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    with (
        tempfile.TemporaryDirectory() as folder,
        palettedb.open(Path(folder, "db"), thumbnails=not arguments.hashes) as db,
    ):
        db.index(Item(name, saved(clip)) for name, clip in clips.items())
        for name, clip in clips.items():
            moments = [read(path) for path in others if path.match(f"near-{name}-*")]
            moments += filter(None, [read(arguments.folder / "stored" / f"{name}.mp4", part=2)])
            for kind, file in queries(clip, read(rng.choice(strangers)), moments, name):
                relations = {hit.id: hit.relation for hit in db.query(file, level="related")}
                counts[kind][relation := relations.pop(name, "none")] += 1
                counts[kind]["copy of another"] += any(each != "related" for each in relations.values())
                if kind.startswith("no copy") == (relation in ("same", "edited")):
                    print(f"{name}: {kind} is {relation}")
    columns = ("same", "edited", "related", "none", "copy of another")
    print(f"{'':28}", *(f"{each:>8}" for each in columns))
    for kind, count in counts.items():
        print(f"{kind:28}", *(f"{count[each]:8}" for each in columns))


if __name__ == "__main__":
    main()
