"""Groups of copies, and what became of their spares, as a table, as JSON or as CSV."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from palettedb_cli.csv_output import write_csv
from palettedb_cli.output import counted, note, print_json, print_table, say
from palettedb_core.api import PaletteDB
from palettedb_core.files import as_text, on_disk
from palettedb_core.reasons import REASONS
from palettedb_core.results import DuplicateGroup, Member, field_column, roles

if TYPE_CHECKING:
    from palettedb.duplicates.review import Listed, Review
    from palettedb_cli.aside.quarantine import Outcome

_COLUMNS = ("id", "relation", "path", "width", "height", "file_size", "format", "reason")
_AFTER_MOVE = ("moved_to", "problem")
_WORDS = {name: f"the keeper {words}" for name, words in REASONS.items()} | {"chosen": "you chose the keeper"}


def write(
    review: "Review",
    outcomes: "Sequence[Outcome] | None",
    across: str | None,
    as_json: bool,
    csv: Path | None,
) -> None:
    """Print or save the groups. `outcomes` is None unless there was a move."""
    fates = {each.spare.id: (each.to, each.problem) for each in outcomes or ()}

    def fate(member: Member) -> dict[str, str]:
        to, problem = fates.get(member.id, ("", member.stays_because))
        return {} if outcomes is None else {"moved_to": to, "problem": problem}

    def described(members: Sequence[Member]) -> list[dict[str, object]]:
        return [asdict(it) | {"companions": review.companions.get(it.id, [])} | fate(it) for it in members]

    if as_json:
        print_json(
            [
                {"keeper": group.keeper, "ids": group.ids, "reasons": group.reasons}
                | {"members": described(group.members), "staying": described(group.staying)}
                for group in review.groups
            ]
        )
    elif csv:
        rows: Iterator[Sequence[Any]] = (
            (
                number,
                role,
                *(getattr(each, name) for name in _COLUMNS),
                *fate(each).values(),
                each.stays_because,
                *_value(each, across),
            )
            for number, role, each in roles(review.groups)
        )
        headings = ("group", "role", *_COLUMNS, *(() if outcomes is None else _AFTER_MOVE), "stays_because")
        fields = (field_column(each, (*headings, *_AFTER_MOVE)) for each in _heading(across))
        write_csv(csv, (*headings, *fields), rows)
    else:
        _print(review.groups, across)


def _heading(across: str | None) -> list[str]:
    return [] if across is None else [across]


def _value(member: Member, across: str | None) -> list[str]:
    from palettedb.duplicates import leaks

    return [leaks.value_text(member.metadata.get(field)) or "" for field in _heading(across)]


def _print(groups: Sequence[DuplicateGroup], across: str | None) -> None:
    rows = [
        (
            str(number),
            each.relation if role == "spare" else role,
            each.id,
            *_value(each, across),
            f"{each.width} x {each.height}",
            f"{each.format} {-(-each.file_size // 1000):,} kB" if each.file_size else "",
            each.stays_because or _WORDS.get(each.reason, each.reason),
        )
        for number, role, each in roles(groups)
    ]
    if rows:
        print_table(("Group", "", "Id", *_heading(across), "Pixels", "File", "Why"), rows)
    say(f"{counted(len(groups), 'group')} of copies.")


def note_left_out(review: "Review") -> None:
    if review.is_elsewhere:
        note("None of the files is on this machine, so the groups go by the records alone.")
    if review.left_out:
        counts = Counter(review.left_out.values()).most_common()
        causes = ", ".join(f"{count:,} {cause}" for cause, count in counts)
        note(f"Left out {counted(len(review.left_out), 'file')} ({causes}). Run `index --prune` to catch up.")


def note_one_value(db: PaletteDB, field: str) -> None:
    from palettedb.duplicates import leaks

    value = first.metadata.get(field) if (first := next(db.records(), None)) else None
    if isinstance(value, str | int) and db.count({field: value}) == db.count():
        note(leaks.one_value(field, value))


def print_dropped(review: "Review", listed: "Sequence[Listed]", is_data: bool) -> None:
    """Name the spares of an earlier list that are none now."""
    changed = "stays, since the files, the records or the choices have changed"
    for path in sorted({each.path for each in listed} - {spare.path for _, spare in review.pairs()}):
        fate = changed if os.path.lexists(on_disk(path)) else "is no longer there"
        (note if is_data else say)(f"The reviewed list has {path}, which {fate}.")


def print_summary(
    review: "Review", outcomes: "Sequence[Outcome]", folder: Path, dry_run: bool, is_data: bool
) -> None:
    tell = note if is_data else say
    moved = [each for each in outcomes if each.to]
    for each in moved if dry_run and not is_data else ():
        tell(f"Would move {each.spare.path} to {each.to}{''.join(f', with {it}' for it in each.companions)}")
    left = [(each, each.stays_because) for group in review.groups for each in group.staying]
    left += [(each.spare, each.problem) for each in outcomes if each.problem]
    for member, problem in left:
        tell(f"Left {member.path or member.id}: {problem}.")
    companions = sum(len(each.companions) for each in moved)
    what = counted(len(moved), "spare") + (f" and {counted(companions, 'companion')}" if companions else "")
    tell(f"{'Would move' if dry_run else 'Moved'} {what} to {as_text(folder)}; left {len(left):,}.")
    if moved and not dry_run:
        tell("`palettedb restore` on that folder puts them back. `index --prune` drops their records.")
