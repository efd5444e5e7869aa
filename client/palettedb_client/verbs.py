"""Declares a call once, as steps, and makes it a plain method of one client and a coroutine of the other."""

from collections.abc import Callable, Coroutine
from functools import cache
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from palettedb_client.settings import Settings
from palettedb_client.steps import Steps

if TYPE_CHECKING:
    from palettedb_client.aio import AsyncClient
    from palettedb_client.blocking import Client

P = ParamSpec("P")
T = TypeVar("T")


class Verbs:
    """The base of the classes that declare calls."""

    _settings: Settings


class verb(Generic[P, T]):
    """A client's `_method` turns the steps into a method of its own kind."""

    def __init__(self, steps: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        self._method_of = cache(lambda owner: getattr(owner, "_method", lambda steps: steps)(steps))

    @overload
    def __get__(self, client: "Client", owner: type) -> Callable[P, T]: ...

    @overload
    def __get__(self, client: "AsyncClient", owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...

    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...

    def __get__(self, client: object, owner: type) -> Any:
        return self._method_of(owner).__get__(client, owner)
