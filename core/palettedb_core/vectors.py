"""Named vectors, words and models as callers give them, and their checks."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from palettedb_core import limits
from palettedb_core.errors import InvalidArgumentError, LimitError
from palettedb_core.validation import brief, check_text

DEFAULT_MODEL = "google/siglip2-base-patch16-224"


def check_vector_name(name: object) -> str:
    """It becomes a part of the names of arrays, in which a dot has a meaning."""
    if not isinstance(name, str) or not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
        raise InvalidArgumentError(
            f"{brief(name)} cannot name a vector: use 1 to 64 ASCII letters, digits, underscores and hyphens"
        )
    return name


def check_vector(vector: Any, what: str = "the vector") -> list[float]:
    """A list of finite numbers that has a direction."""
    is_array = len(getattr(vector, "shape", ())) == 1 and hasattr(vector, "tolist")
    if not is_array and (not isinstance(vector, Sequence) or isinstance(vector, str | bytes | bytearray)):
        given = f"an array of shape {tuple(vector.shape)}" if hasattr(vector, "shape") else brief(vector)
        raise InvalidArgumentError(f"{what} must be a flat list or array of numbers, not {given}")
    if len(vector) > limits.VECTOR_LENGTH:
        raise LimitError(f"{what} has {len(vector):,} numbers, past the limit of {limits.VECTOR_LENGTH:,}")
    values: list[float] = vector.tolist() if is_array else list(vector)
    try:
        norm = math.hypot(*values)
    except (TypeError, OverflowError):
        raise InvalidArgumentError(f"{what} must hold only real numbers, unlike {brief(vector)}") from None
    if not math.isfinite(norm):
        raise InvalidArgumentError(f"{what} has a NaN or an infinite number")
    if not norm:
        raise InvalidArgumentError(f"{what} is {'all zeros' if values else 'empty'}, and so has no direction")
    return values


def check_vectors(vectors: object) -> dict[str, list[float] | None]:
    """By name. None stands for a vector to remove."""
    if not isinstance(vectors, Mapping):
        raise InvalidArgumentError(
            f'vectors are a mapping such as {{"name": [0.1, 0.7]}}, not {brief(vectors)}'
        )
    if len(vectors) > limits.VECTOR_NAMES:
        raise LimitError(f"there are more vectors than the limit of {limits.VECTOR_NAMES}")
    return {
        check_vector_name(name): None if each is None else check_vector(each, f"the vector {name!r}")
        for name, each in vectors.items()
    }


def check_words(text: object) -> str:
    if not (words := " ".join(check_text(text, "the text", limits.TEXT_BYTES).split())):
        raise InvalidArgumentError("the text is empty")
    return words


def check_model(name: object) -> str:
    """A model's name on Hugging Face, or the path of its folder."""
    given = os.path.abspath(name) if isinstance(name, os.PathLike) else name
    if not (checked := check_text(given, "a model's name", limits.ID_BYTES)).strip() or "\0" in checked:
        raise InvalidArgumentError(f"a model's name cannot be {brief(name)}")
    return checked


def check_using(name: object) -> str:
    """A vector's name, or a model's."""
    return check_text(name, "using", limits.ID_BYTES)
