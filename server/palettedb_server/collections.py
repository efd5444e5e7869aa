"""What a server serves: one database, or many by name."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple, NoReturn

from palettedb.collection.vector_schema import model_in
from palettedb.database import Database
from palettedb_core.api import PaletteDB
from palettedb_core.errors import InvalidArgumentError, NotFoundError
from palettedb_core.validation import brief


class GaugeSource(NamedTuple):
    """A figure for the metrics page. That page has no token, so none may name a collection."""

    name: str
    meaning: str
    read: Callable[[], float]


class Collections(ABC):
    """The databases that a server serves, by name.

    Any method may be called from any thread. Names are checked already, and the empty one is "none given".
    """

    are_named: bool
    share_files = False
    """Whether to compact one collection rewrites the others' records too, and makes them wait."""

    @abstractmethod
    def use(self, name: str) -> AbstractContextManager[PaletteDB]:
        """The database, which stays open for the block."""

    @abstractmethod
    def scratch(self, name: str) -> Path | None:
        """Where to stage a backup of it, and to spool its uploads. None is the temporary folder."""

    @abstractmethod
    def names(self) -> list[str]: ...

    @abstractmethod
    def create(self, name: str, features: list[str] | None = None, thumbnails: bool = True) -> None: ...

    @abstractmethod
    def drop(self, name: str) -> None: ...

    @abstractmethod
    def gauges(self) -> list[GaugeSource]: ...

    def models(self) -> list[str]:
        """Those that whoever starts the server has chosen, by choosing what it serves."""
        return []


def unknown(name: str) -> NotFoundError:
    return NotFoundError(f"there is no collection {brief(name)}")


def name_needed() -> InvalidArgumentError:
    return InvalidArgumentError("this server has collections: name one, as in grpc://host:port/NAME")


class SingleDatabase(Collections):
    """One database, which has no name. Whoever opened it closes it."""

    are_named = False

    def __init__(self, db: PaletteDB, scratch: Path | None = None) -> None:
        self._db, self._scratch = db, scratch

    def use(self, name: str) -> AbstractContextManager[PaletteDB]:
        if name:
            raise NotFoundError(f"{unknown(name)}: this server has one database, and no --collections")
        return nullcontext(self._db)

    def scratch(self, name: str) -> Path | None:
        return self._scratch

    def names(self) -> list[str]:
        return []

    def create(self, name: str, features: list[str] | None = None, thumbnails: bool = True) -> NoReturn:
        raise InvalidArgumentError("this server has one database; start it with --collections to have more")

    def drop(self, name: str) -> NoReturn:
        raise unknown(name)

    def models(self) -> list[str]:
        model = isinstance(self._db, Database) and model_in(self._db.collection.generation().schema)
        return [model.name] if model else []

    def gauges(self) -> list[GaugeSource]:
        return [
            GaugeSource("pictures", "Stored pictures", self._db.count),
            GaugeSource("disk_bytes", "Size of the database", lambda: self._db.info().disk_bytes),
        ]


def served(source: PaletteDB | Collections) -> Collections:
    return source if isinstance(source, Collections) else SingleDatabase(source)
