"""Where a method's weights are kept. One made of others has none of its own: it shares theirs."""

from collections.abc import Mapping

from palettedb.methods import registry
from palettedb.methods.base import Method, Weights
from palettedb.methods.meaning import MEANING
from palettedb.methods.similar import SIMILAR
from palettedb.methods.vectors import MODEL
from palettedb_core.errors import BusyError
from palettedb_storage import Generation


def _owners(method: str, generation: Generation) -> list[Method]:
    """Without a model, there is no meaning to weigh."""
    parts = [
        it
        for it in registry.METHODS[method].parts
        if it is not MEANING or MODEL in generation.schema.features
    ]
    return parts or [registry.METHODS[method]]


def weights_of(generation: Generation, method: str) -> dict[str, float]:
    """The stored weights by name, and the defaults for the rest."""
    weights = weights_of(generation, SIMILAR.name) if method == MEANING.name else {}
    for owner in _owners(method, generation):
        stored = generation.weights.get(owner.name, {})
        for parameter in owner.parameters:
            weights[parameter.name] = stored.get(parameter.name, parameter.default)
    return weights


def to_store(
    weights: Mapping[str, Weights | None], generation: Generation, tuned_from: Weights | None = None
) -> dict[str, Weights | None]:
    """By owner, and only what differs from its defaults, so that a later release can improve those.

    A tune began from the weights `tuned_from`, and must not undo what `generation` has gained since.
    """
    stored: dict[str, Weights | None] = {}
    for method, given in weights.items():
        for owner in _owners(method, generation):
            values = {name: float((given or {}).get(name, value)) for name, value in owner.defaults().items()}
            if tuned_from is not None:
                start = {name: tuned_from.get(name, value) for name, value in values.items()}
                if values == start:
                    continue
                if not start.items() <= weights_of(generation, owner.name).items():
                    raise BusyError(
                        f"the weights of {owner.name} were changed during this tune; run it again"
                    )
            stored[owner.name] = None if values == owner.defaults() else values
    return stored
