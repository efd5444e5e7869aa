"""The spans and pages of a hit, in words and for JSON."""

from palettedb_core.results import Hit, Span

_MOST_NAMED = 3


def frame_objects(hit: Hit) -> dict[str, list[dict[str, float]]]:
    return {"spans": [span._asdict() for span in hit.spans], "pages": [pair._asdict() for pair in hit.pages]}


def frame_words(hit: Hit) -> list[str]:
    """A phrase for each of the first few spans or pages."""
    words = [*map(_span_words, hit.spans), *(f"page {page} (query's {own})" for page, own in hit.pages)]
    return (
        words if len(words) <= _MOST_NAMED else [*words[:_MOST_NAMED], f"{len(words) - _MOST_NAMED:,} more"]
    )


def _span_words(span: Span) -> str:
    """A still has no stretch to name."""
    stored, own = (f"{round(start, 3):g} to {round(end, 3):g} s" for start, end in (span[:2], span[2:]))
    if not span.query_end:
        return f"at {stored}"
    return f"at {stored} (query's {own})" if span.end else f"in the query at {own}"
