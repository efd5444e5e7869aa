"""Shows that a change to the code changed no answer, and slowed no query.

    python -m benchmarks.answers record before.json FOLDER... --source CHECKOUT
    python -m benchmarks.answers record after.json FOLDER...
    python -m benchmarks.answers compare before.json after.json
    python -m benchmarks.answers time CHECKOUT FOLDER...

The folders hold still pictures, one kind in each. Only the public API is called, and the edits are this
file's own, so that every checkout is asked the same questions.
"""

import argparse
import io
import json
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import is_dataclass
from functools import cache
from itertools import chain, cycle, zip_longest
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from benchmarks.folders import files_in
from benchmarks.million.releases import Release

HERE = Path(__file__).parents[1]
BATCH = 64  # a full tail, so that the segments are the same even where the clock cuts a commit short
GROUPS = 40  # the first is deleted, which leaves dead rows in the segments
METHODS = ("auto", "copies", "similar", "region", "gmrf", "csd1", "csd2", "csd3")
COLORS = ("red", "navy", "gold", "white", "black", "green", "#c8322b", "#2a4f9e", "pink", "brown")
# Named, so that a field which a later release adds is no difference.
FIELDS = (
    *("id", "score", "is_copy", "relation", "metadata", "match", "color", "share", "copy_of", "skipped"),
    *("identical", "mirrored", "angle", "box", "query_box", "corners", "differences", "indexed"),
    *("ids", "members", "staying", "reason", "stays_because"),
)

Stored = tuple[str, bytes, dict[str, Any]]


class Question(NamedTuple):
    """A call of the database's method `verb`. Answers are counted and timed by `topic`."""

    topic: str
    subject: str
    verb: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]


def _part(image: Image.Image, random: Random, share: float) -> Image.Image:
    width, height = (max(1, round(side * share)) for side in image.size)
    left, top = random.randint(0, image.width - width), random.randint(0, image.height - height)
    return image.crop((left, top, left + width, top + height))


def _captioned(image: Image.Image, random: Random) -> Image.Image:
    image, place = image.copy(), (image.width * 0.1, image.height * random.uniform(0.1, 0.8))
    ImageDraw.Draw(image).text(place, "SALE 1234", "red", font_size=max(8, image.height // 9))
    return image


def _inset(image: Image.Image, random: Random) -> Image.Image:
    backdrop = Image.linear_gradient("L").convert("RGB").resize((image.width * 3, image.height * 2))
    backdrop.paste(image, (random.randint(0, image.width * 2), random.randint(0, image.height)))
    return backdrop


EDITS = {
    "saved again": lambda image, random: image,
    "shrunk": lambda image, random: ImageOps.scale(image, random.uniform(0.5, 0.9)),
    "cropped": lambda image, random: _part(image, random, random.uniform(0.6, 0.95)),
    "detail": lambda image, random: _part(image, random, 0.4),
    "mirrored": lambda image, random: ImageOps.mirror(image),
    "rotated": lambda image, random: image.rotate(random.uniform(-40, 40), Image.Resampling.BICUBIC),
    "brightened": lambda image, random: ImageEnhance.Brightness(image).enhance(random.uniform(0.6, 1.4)),
    "grey": lambda image, random: ImageOps.grayscale(image),
    "blurred": lambda image, random: image.filter(ImageFilter.GaussianBlur(random.uniform(0.5, 2))),
    "framed": lambda image, random: ImageOps.expand(image, image.width // 8, random.choice(COLORS)),
    "captioned": _captioned,
    "inset": _inset,
}


def edited(file: bytes, edit: str, random: Random) -> bytes:
    image, saved = Image.open(io.BytesIO(file)).convert("RGBA").convert("RGB"), io.BytesIO()
    EDITS[edit](image, random).save(saved, "JPEG", quality=random.randint(60, 92))
    return saved.getvalue()


def pictures_in(folders: list[Path], count: int) -> list[Stored]:
    """A seeded sample that takes from each folder in turn."""
    kinds = [[(folder.name, *each) for each in files_in(folder).items()] for folder in folders]
    for files in kinds:
        Random(0).shuffle(files)
    taken = list(filter(None, chain(*zip_longest(*kinds))))[:count]
    return [
        (f"{kind}/{name}", path.read_bytes(), {"kind": kind, "number": number, "group": number % GROUPS})
        for number, (kind, name, path) in enumerate(taken)
    ]


def questions_about(id: str, file: bytes, metadata: dict[str, Any], edit: str) -> Iterator[Question]:
    random, subject = Random(id), f"{id}, {edit}"
    copy, method = edited(file, edit, random), random.choice(METHODS)
    for each in METHODS:
        yield Question(each, subject, "query", (copy,), {"method": each})
    yield Question("compare", subject, "compare", (copy, file), {})
    where = {"kind": metadata["kind"], "number": {"gte": metadata["number"] // 2}}
    colors = dict(zip(random.sample(COLORS, 2), (0.4, None), strict=True))
    others = [
        Question("same file", subject, "query", (file,), {}),
        Question("like", subject, "query", (), {"like": id, "method": method}),
        Question("where", subject, "query", (copy,), {"where": where, "method": method}),
        Question("group_by", subject, "query", (copy,), {"group_by": "group", "method": method}),
        Question("level", subject, "query", (copy,), {"level": "related", "offset": random.randint(0, 1)}),
        Question("exact", subject, "query", (copy,), {"exact": True, "where": where, "method": method}),
        Question("colors", subject, "colors", (copy,), {}),
        Question(
            "query_colors", subject, "query_colors", (colors,), {"ignore_background": random.random() < 0.5}
        ),
    ]
    yield from random.sample(others, 3)


def workload(given: argparse.Namespace) -> tuple[list[Stored], list[Question], list[Question]]:
    """What to store, the questions that change nothing, and those that follow them."""
    pictures = pictures_in(given.folders, given.pictures + given.queries // 10)
    stored, strangers = pictures[: given.pictures], pictures[given.pictures :]
    live = [each for each in stored if each[2]["group"]]
    asked = Random(0).sample(live, min(given.queries, len(live)))
    reads = [each for it, edit in zip(asked, cycle(EDITS)) for each in questions_about(*it, edit)]
    reads += [Question("stranger", id, "query", (file,), {}) for id, file, _ in strangers]
    copies = [
        (f"{id}, {edit}", edited(file, edit, Random(id)), {**metadata, "number": 0})
        for (id, file, metadata), edit in zip(
            sorted(asked, key=lambda it: it[2]["number"])[:96], cycle(EDITS)
        )
    ]
    where = {"number": {"lte": len(stored) // 3}}
    writes = [
        Question("skip_copies", level, "index", (copies + strangers,), {"skip_copies": level})
        for level in ("edited", "same")
    ]
    writes.append(Question("index", "copies", "index", (copies,), {}))
    writes += [
        Question("duplicates", level, "duplicates", (where, level), {}) for level in ("same", "edited")
    ]
    return stored, reads, writes


@cache
def _opened(path: str) -> Any:
    import palettedb  # in the worker, which has chosen its checkout by now

    return palettedb.open(path)


def _call(path: str, question: Question) -> Any:
    from palettedb import Item

    arguments = question.arguments
    if question.verb == "index":
        arguments = ([Item(*each) for each in arguments[0]],)
    return getattr(_opened(path), question.verb)(*arguments, **question.options)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {name: _plain(getattr(value, name)) for name in FIELDS if hasattr(value, name)}
    return [_plain(each) for each in value] if isinstance(value, list | tuple) else value


def build(path: str, stored: list[Stored]) -> None:
    for start in range(0, len(stored), BATCH):
        if failed := _call(path, Question("", "", "index", (stored[start : start + BATCH],), {})).failed:
            raise ValueError(f"cannot index {failed[0]}")
    _opened(path).delete(where={"group": 0})


def answer(path: str, questions: list[Question]) -> list[Any]:
    return [_plain(_call(path, question)) for question in questions]


def seconds(path: str, questions: list[Question]) -> float:
    started = time.perf_counter()
    for question in questions:
        _call(path, question)
    return time.perf_counter() - started


def record(given: argparse.Namespace) -> None:
    stored, reads, writes = workload(given)
    recording: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    with TemporaryDirectory() as path, closing(Release(given.source)) as release:
        release.run(build, path, stored)
        for question, said in zip(reads + writes, release.run(answer, path, reads + writes), strict=True):
            recording[question.topic][question.subject] = said
    given.recording.write_text(json.dumps(recording))
    print(f"Recorded {len(reads + writes):,} answers about {len(stored):,} pictures.")


def differences(before: Any, after: Any, place: tuple[Any, ...] = ()) -> Iterator[tuple[Any, Any, Any]]:
    """Each value that differs, as its keys and indexes, what it was and what it is."""
    if isinstance(before, list) and isinstance(after, list):
        before, after = dict(enumerate(before)), dict(enumerate(after))
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from differences(before.get(key), after.get(key), (*place, key))
    elif before != after:
        yield place, before, after


def compare(given: argparse.Namespace) -> None:
    before, after = (json.loads(file.read_text()) for file in (given.before, given.after))
    first: dict[tuple[str, ...], str] = {}
    for place, old, new in differences(before, after):
        if not (isinstance(old, float) and isinstance(new, float) and abs(old - new) <= given.tolerance):
            first.setdefault(place[:2], f"{place}: {old!r:.100} became {new!r:.100}")
    changed = Counter(place[0] for place in first)
    print(*list(first.values())[:20], "| Topic | Answers | Changed |", "|---|---|---|", sep="\n")
    for topic, answers in (after | before).items():
        print(f"| {topic} | {len(answers)} | {changed[topic]} |")
    sys.exit(bool(changed))


def time_both(given: argparse.Namespace) -> None:
    """Each checkout builds a database of its own. They then take turns, a few questions at a time."""
    stored, reads, _ = workload(given)
    with (
        TemporaryDirectory() as scratch,
        closing(Release(given.earlier)) as earlier,
        closing(Release(HERE)) as this,
    ):
        sides = [(earlier, f"{scratch}/earlier"), (this, f"{scratch}/this")]
        for release, path in sides:
            release.run(build, path, stored)
            release.run(seconds, path, reads)  # loads the kernels and the pages
        print("| Topic | Earlier, ms | Now, ms | Ratio | Median ratio of a turn |\n|---|---|---|---|---|")
        for topic in dict.fromkeys(question.topic for question in reads):
            asked, turns = [question for question in reads if question.topic == topic], []
            for turn, start in enumerate(range(0, len(asked), 5)):
                order = -1 if turn % 2 else 1
                times = [side.run(seconds, path, asked[start : start + 5]) for side, path in sides[::order]]
                turns.append(times[::order])
            old, new = (1000 * sum(each) / len(asked) for each in zip(*turns, strict=True))
            usual = median(b / a for a, b in turns)
            print(f"| {topic} | {old:.2f} | {new:.2f} | {new / old:.2f} | {usual:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    recorder, comparer, timer = map(commands.add_parser, ("record", "compare", "time"))
    recorder.add_argument("recording", type=Path)
    recorder.add_argument("--source", type=Path, default=HERE, help="the checkout to ask")
    comparer.add_argument("before", type=Path)
    comparer.add_argument("after", type=Path)
    comparer.add_argument("--tolerance", type=float, default=0, help="of scores and places")
    timer.add_argument("earlier", type=Path, help="the checkout to time beside this one")
    for command in (recorder, timer):
        command.add_argument("folders", type=Path, nargs="+")
        command.add_argument("--pictures", type=int, default=4900, help="past 4,096, segments merge")
        command.add_argument("--queries", type=int, default=300, help="how many of them to edit and ask for")
    for command, run in ((recorder, record), (comparer, compare), (timer, time_both)):
        command.set_defaults(run=run)
    given = parser.parse_args()
    given.run(given)


if __name__ == "__main__":
    main()
