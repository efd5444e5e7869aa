"""Hits as HTML, for a notebook."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from html import escape
from typing import Protocol

from palettedb_core.errors import NotFoundError, PaletteDBError
from palettedb_core.records import Metadata
from palettedb_core.relations import LOOKALIKE, Relation, is_copy

SHOWN = 60  # the thumbnails are saved in the notebook's file
_LONGEST_TEXT = 200
_GRID = "display:flex;flex-wrap:wrap;gap:14px;font:12px/1.4 system-ui,sans-serif"
_FRAME = "height:160px;display:flex;align-items:center;justify-content:center;background:#8882"
_BADGE = "color:#fff;border-radius:4px;padding:0 5px"
_COPY, _NO_COPY = "#0f766e", "#57534e"


class Shown(Protocol):
    """What a card shows of a hit."""

    @property
    def id(self) -> str: ...
    @property
    def score(self) -> float: ...
    @property
    def relation(self) -> Relation: ...
    @property
    def metadata(self) -> Metadata: ...
    @property
    def box(self) -> tuple[float, float, float, float] | None: ...


def hits_as_html(hits: Sequence[Shown], thumbnail: Callable[[str], bytes] | None) -> str:
    cards = []
    for hit in hits[:SHOWN]:
        jpeg = None
        try:
            jpeg = thumbnail(hit.id) if thumbnail else None
        except NotFoundError:
            pass
        except PaletteDBError:
            thumbnail = None  # closed or out of reach, so do not wait for it again
        cards.append(_card(hit, jpeg))
    if len(hits) > SHOWN:
        cards.append(f"<div>and {len(hits) - SHOWN:,} more</div>")
    # The classes keep Jupyter from reading what lies between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{_GRID}">{"".join(cards) or "No hits"}</div>'


def _card(hit: Shown, jpeg: bytes | None) -> str:
    picture = "no thumbnail" if jpeg is None else _picture(jpeg, hit.box)
    color, verified = _COPY if is_copy(hit.relation) else _NO_COPY, hit.relation != LOOKALIKE
    badge = f' <span style="{_BADGE};background:{color}">{_text(hit.relation)}</span>' if verified else ""
    metadata = ", ".join(f"{field}: {value}" for field, value in hit.metadata.items())
    return (
        f'<div style="width:160px;overflow-wrap:anywhere"><div style="{_FRAME}">{picture}</div>'
        f"<div><b>{hit.score:.3f}</b>{badge}</div><div>{_text(hit.id)}</div>"
        f'<div style="opacity:.7">{_text(metadata)}</div></div>'
    )


def _picture(jpeg: bytes, box: tuple[float, float, float, float] | None) -> str:
    image = f'<img alt="" style="display:block" src="data:image/jpeg;base64,{b64encode(jpeg).decode()}">'
    if box is None:
        return image
    left, top, right, bottom = box
    inset = f"{top:.1%} {1 - right:.1%} {1 - bottom:.1%} {left:.1%}"
    outline = f'<div style="position:absolute;inset:{inset};border:2px solid #fc0"></div>'
    return f'<div style="position:relative">{image}{outline}</div>'


def _text(words: str) -> str:
    return escape(words if len(words) <= _LONGEST_TEXT else words[:_LONGEST_TEXT] + "…")
