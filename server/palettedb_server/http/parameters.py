"""Reads the parameters in a request's address, strictly and by their type hints."""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from types import GenericAlias
from typing import Annotated, Any, Literal, get_args, get_origin
from urllib.parse import parse_qsl

from pydantic import TypeAdapter, ValidationError

from palettedb_core import strict_json, validation
from palettedb_core.arguments import check_of
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.validation import brief

COLLECTION = "collection"
REQUIRED = inspect.Parameter.empty

_LISTS = (validation.check_ids, validation.check_folders, validation.check_features)
_CHOICES = (Annotated, get_origin(int | None), get_origin(Literal[0] | None))


class Parameter:
    """One name in the query string. A string is given as it is, and anything else as JSON.

    A list of strings `repeats`, once for each. Where it `takes_lists`, a value may be a JSON list of them.
    """

    def __init__(self, declared: inspect.Parameter, takes_lists: bool) -> None:
        self.name, self.default, hint = declared.name, declared.default, declared.annotation
        self.check = check_of(hint)
        self.repeats, self._takes_lists = self.check in _LISTS, takes_lists
        if self.repeats:
            hint = list[str]
        elif get_origin(unannotated(hint)) is Iterable:  # which pydantic would check only as it is read
            hint = GenericAlias(list, get_args(unannotated(hint)))
        self.adapter: TypeAdapter[Any] = TypeAdapter(hint)
        self.takes_text = _takes_text(hint)

    def read(self, given: list[str]) -> Any:
        if self.repeats:
            return [each for text in given for each in self._listed(text)]
        if len(given) > 1:
            raise InvalidArgumentError(f"{self.name} is given more than once")
        return self._value(given[0], self.takes_text)

    def _listed(self, text: str) -> list[str]:
        is_list = self._takes_lists and re.match(r"""\s*\[\s*["'\]]""", text)
        return list(self._value(text, may_be_text=False)) if is_list else [text]

    def _value(self, text: str, may_be_text: bool) -> Any:
        readers: list[Callable[..., Any]] = [self.adapter.validate_python] if may_be_text else []
        mistakes: list[Any] = []
        for reader in (*readers, self._from_json):
            try:
                return reader(text, strict=True)
            except ValidationError as error:
                last = error.errors()[-1]
                mistakes.append(f"it lacks {last['loc'][-1]}" if last["type"] == "missing" else last["msg"])
        raise InvalidArgumentError(f"{self.name} cannot be {brief(text)}: {mistakes[0]}")

    def _from_json(self, text: str, *, strict: bool) -> Any:
        value = self.adapter.validate_json(text, strict=strict, extra="forbid")
        strict_json.loads(text, self.name)  # pydantic keeps the last of a repeated key
        return value


def unannotated(hint: Any) -> Any:
    return get_args(hint)[0] if get_origin(hint) is Annotated else hint


def _takes_text(hint: Any) -> bool:
    if hint is str or get_origin(hint) is Literal:
        return True
    return get_origin(hint) in _CHOICES and any(map(_takes_text, get_args(hint)))


def split_query(query: bytes) -> dict[str, list[str]]:
    values = defaultdict(list)
    try:
        for name, value in parse_qsl(query.decode(), keep_blank_values=True, errors="strict"):
            values[name].append(value)
    except UnicodeDecodeError:
        raise InvalidArgumentError("the address is not valid UTF-8") from None
    if len(values.get(COLLECTION, ())) > 1:
        raise InvalidArgumentError(f"{COLLECTION} is given more than once")
    return dict(values)
