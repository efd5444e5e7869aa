"""Sends what a tune finds to the ledger, and waits until the servers have taken it up."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from palettedb.collection.collection import Collection
from palettedb.collection.weights import to_store
from palettedb.methods.base import Palettes, Weights
from palettedb.progress import reporter
from palettedb_cluster.ledger import bases
from palettedb_cluster.ledger.writing import committing
from palettedb_cluster.node import Node
from palettedb_cluster.questions import IsTuned
from palettedb_core.api import OnProgress
from palettedb_storage import Store

_POLL_SECONDS = 0.2


class Publisher:
    def __init__(self, node: Node, name: str) -> None:
        self._node, self._name = node, name

    def store_weights(self, method: str, weights: Weights | None, tuned_from: Weights | None = None) -> None:
        self._publish({}, {method: weights}, tuned_from)

    def refit(
        self,
        palettes: Palettes | None,
        weights: Mapping[str, Weights | None],
        progress: OnProgress | None = None,
        tuned_from: Weights | None = None,
    ) -> None:
        chosen = bases.built_in().palettes if palettes is None else palettes
        self._publish({"palettes": chosen, "fitted": palettes is not None}, weights, tuned_from)
        report = reporter("rebuilding", progress)
        while True:
            answers = self._node.ask_everyone(self._node.ledger.head(self._name), IsTuned()).values()
            report(done := sum(each is not False for each in answers), len(answers))
            if done == len(answers):  # one that cannot answer takes it up when it can
                return
            time.sleep(_POLL_SECONDS)

    def _publish(
        self, basis: Mapping[str, Any], weights: Mapping[str, Weights | None], tuned_from: Weights | None
    ) -> None:
        with committing(self._node.ledger, self._name) as commit:
            old = commit.generation
            merged = {**old.weights, **to_store(weights, old, tuned_from)}
            kept = {method: each for method, each in merged.items() if each is not None}
            commit.begin_generation(replace(old, weights=kept, **basis))
        self._node.follower.wake()


class Tuned(Publisher, Collection):
    """Reads a store, and never changes it."""

    def __init__(self, node: Node, name: str, store: Store) -> None:
        Publisher.__init__(self, node, name)
        Collection.__init__(self, store)
