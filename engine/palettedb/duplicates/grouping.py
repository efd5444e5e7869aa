"""From linked pairs to groups.

The file with the most copies becomes a *centre*, and so on among those left. A file joins a centre if it
is a copy of that centre, and also lines up with the group's first few members. So A and C are not put
together only because each matches B. Ties go by digest, which makes the order of indexing irrelevant.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator

from palettedb.duplicates.pairs import Link, Pairs

WITNESSES = 8  # the members that a newcomer must line up with
_RELATED = -7.0  # a margin: two different edits of one picture can be far from a verdict of "copy"


def groups(pairs: Pairs, links: Iterable[Link], progress: Callable[[int, int], None]) -> Iterator[list[int]]:
    """Each group's files, its centre first. A lone file is a group if it is stored more than once."""
    linked: dict[int, set[int]] = defaultdict(set)
    for file, copy in links:
        linked[file].add(copy)
        linked[copy].add(file)

    def popularity(file: int) -> tuple[int, int]:
        return -len(linked[file]), file

    def passes(file: int, other: int, least: float) -> bool:
        relations = (pairs.relation(*pair) for pair in ((file, other), (other, file)))
        return other in linked[file] or any(relation and relation.margin > least for relation in relations)

    def gathered(centre: int) -> list[int]:
        """One search finds a dozen copies at most, so a large group is reached through its members."""
        members, seen, waiting = [centre], {centre}, deque(sorted(linked[centre], key=popularity))
        while waiting:
            if (file := waiting.popleft()) not in seen and file not in grouped:
                seen.add(file)
                witnesses = members[1 : WITNESSES + 1]
                if passes(centre, file, 0.0) and all(passes(file, other, _RELATED) for other in witnesses):
                    members.append(file)
                    waiting += sorted(linked[file], key=popularity)
            if not waiting and len(members) > WITNESSES:
                waiting += pairs.copies_beyond(centre, seen | grouped)
        return members

    centres, grouped = sorted(linked, key=popularity), set[int]()
    for done, centre in enumerate(centres, 1):
        members = [] if centre in grouped else gathered(centre)
        progress(done, len(centres))
        if len(members) > 1:
            grouped.update(members)
            yield members
    yield from ([file] for file in pairs.repeated() if file not in grouped)
