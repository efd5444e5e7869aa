"""Fit the constants of the keypoints' probes and votes, and write them to `retrieval/weights.json`.

    python scripts/fit_retrieval.py DB --photographed COVERS --photos PHOTOS --scenes SCENES

DB is a large collection with real distractors, such as `large.db` of `benchmarks.million`, which holds
COVERS' pictures and PHOTOS. SCENES are photos that it lacks. The queries are the first half of COVERS' phone
photos, and made-up photos and pastes of the first half of PHOTOS.

A search of one constant at a time, from the present ones, lowers the mean log of the rank that the closer
look's shortlist gives the right picture. More matches would always help, so they are charged for.
"""

import argparse
import json
import math
from collections.abc import Iterator, Sequence
from csv import DictReader
from pathlib import Path
from random import Random
from statistics import mean
from typing import NamedTuple

import insets
import numpy as np
from verdict_queries import first_half, opened, saved

import palettedb
from palettedb.collection.snapshot import Snapshot
from palettedb.indexes.multiprobe import ProbeWeights
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods.copies.features.columns import DescribedQuery
from palettedb.methods.copies.query_picture import QueryPicture
from palettedb.methods.copies.retrieval import shortlist
from palettedb.methods.copies.retrieval.votes import VoteWeights
from palettedb.methods.copies.retrieval.weights import WEIGHTS_FILE, RetrievalWeights, fitted
from palettedb.methods.identity import rows_of_file
from palettedb.pictures.decoding import decode

WORST_RANK = 300
MATCHES_COST = 0.03  # in the loss, for each unit of the log of their number
LEAST_GAIN = 0.002  # smaller ones are noise
STEPS = (1.5, 1.2)  # factors, a round each
CONSTANTS = [("votes", it) for it in VoteWeights._fields] + [("probes", it) for it in ProbeWeights._fields]


class Case(NamedTuple):
    query: DescribedQuery
    position: int


def cases(snapshot: Snapshot, covers: Path, photos: Path, scenes: Path, made_up: int) -> Iterator[Case]:
    def case(query: bytes, original: Path) -> Case:
        if not (rows := rows_of_file(snapshot.view, decode(original.read_bytes()).digest)):
            raise SystemExit(f"the database does not hold {original}")
        return Case(QueryPicture(decode(query)).closely[0], rows[0])

    truth = [row for row in DictReader((covers / "truth.csv").read_text().splitlines()) if row["relevant"]]
    for row in truth[: len(truth) // 2]:
        yield case((covers / "queries" / row["query"]).read_bytes(), covers / "stored" / row["relevant"])
    random, grounds = Random(0), first_half(scenes)
    for number, path in enumerate(random.sample(first_half(photos), made_up)):
        make = insets.pasted if number % 2 else insets.photographed
        picture = make(opened(path.read_bytes()), opened(random.choice(grounds).read_bytes()), random)
        yield case(saved(picture, "JPEG", quality=85), path)


class Trial:
    """The matches under some constants of the probes, on which many of the votes can be tried."""

    def __init__(self, view: View, given: Sequence[Case], probes: ProbeWeights) -> None:
        self.cases, limits = given, shortlist.close_limits(view)
        self.matches: list[Array] = [shortlist.matches_of(each.query, view, limits, probes) for each in given]

    def ranks(self, votes: VoteWeights) -> Array:
        def rank(case: Case, matches: Array) -> int:
            found = shortlist.voted(case.query, matches, WORST_RANK, votes).tolist()
            return found.index(case.position) + 1 if case.position in found else WORST_RANK

        return np.array(list(map(rank, self.cases, self.matches)))

    def loss(self, votes: VoteWeights) -> float:
        """The first few ranks are all as good."""
        return np.log(self.ranks(votes) + 5).mean() + MATCHES_COST * math.log(mean(map(len, self.matches)))


def fit(view: View, given: Sequence[Case], weights: RetrievalWeights) -> RetrievalWeights:
    trial = Trial(view, given, weights.probes)
    best = trial.loss(weights.votes)
    for step in STEPS:
        for part, name in CONSTANTS:
            for factor in (step, 1 / step):
                start = best
                while True:
                    own = getattr(weights, part)
                    moved = own._replace(**{name: float(f"{getattr(own, name) * factor:.3g}")})
                    new = weights._replace(**{part: moved})
                    attempt = trial if part == "votes" else Trial(view, given, new.probes)
                    if (loss := attempt.loss(new.votes)) > best - LEAST_GAIN:
                        break
                    weights, trial, best = new, attempt, loss
                    print(f"{name} = {getattr(moved, name)}: {best:.3f}", flush=True)
                if best < start:
                    break
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("db", type=Path)
    for name in ("--photographed", "--photos", "--scenes"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--made-up", type=int, default=300)
    parser.add_argument("--output", type=Path, default=WEIGHTS_FILE)
    given = parser.parse_args()
    with palettedb.open(given.db, readonly=True) as db, db.collection.snapshot() as snapshot:
        made = list(cases(snapshot, given.photographed, given.photos, given.scenes, given.made_up))
        weights = fit(snapshot.view, made, fitted())
        for name, each in (("before", fitted()), ("after", weights)):
            ranks = Trial(snapshot.view, made, each.probes).ranks(each.votes)
            print(f"{name}: {np.mean(ranks <= shortlist.CLOSE_ROWS):.1%} of these queries are shortlisted")
    stated = {part: each._asdict() for part, each in weights._asdict().items()}
    given.output.write_text(json.dumps(stated, indent=2) + "\n")


if __name__ == "__main__":
    main()
