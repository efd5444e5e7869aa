"""How often the original is the keeper among its worse versions, under random names."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random

import palettedb
from benchmarks.library.versions import family


def keepers(jpegs: Sequence[bytes], scratch: Path, seed: int) -> dict[tuple[str, bool], Counter[str]]:
    """By level and whether the originals have EXIF: the kind of keeper in each original's group."""
    random, kinds, items = Random(seed), {}, []
    for number, jpeg in enumerate(jpegs):
        for kind, file in family(jpeg, random, has_exif := number % 2 == 0).items():
            kinds[id := random.randbytes(random.randint(4, 8)).hex()] = kind
            items.append(palettedb.Item(id, file, {"exif": has_exif}))
    counts = {}
    with palettedb.open(scratch) as db:
        db.index(items)
        for level in ("same", "edited"):
            for has_exif in (True, False):
                groups = db.duplicates({"exif": has_exif}, level)
                # One that stays under another keeper may head a group of its own too, and counts as beaten.
                found = {group.keeper: "original" for group in groups if kinds[group.keeper] == "original"}
                for group in groups:
                    beaten = (each.id for each in (*group.members[1:], *group.staying))
                    found |= {id: kinds[group.keeper] for id in beaten if kinds[id] == "original"}
                counts[level, has_exif] = Counter(found.values())
    return counts
