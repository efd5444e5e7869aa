"""Gathers the `METHODS` and the `FEATURES` that the modules beside it declare."""

from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from palettedb.methods.base import Feature, Method
from palettedb_core.methods import ABOUT

_MODULES = [
    import_module(f"{__package__}.{module.name}") for module in iter_modules([str(Path(__file__).parent)])
]
_DECLARED = {method.name: method for module in _MODULES for method in getattr(module, "METHODS", ())}

FEATURES: tuple[Feature, ...] = tuple(each for module in _MODULES for each in getattr(module, "FEATURES", ()))
METHODS: dict[str, Method] = {name: _DECLARED[name] for name in ABOUT}
