"""The constants of the probes and the votes, which `scripts/fit_retrieval.py` fits."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

from palettedb.indexes.multiprobe import ProbeWeights
from palettedb.methods.copies.retrieval.votes import VoteWeights

WEIGHTS_FILE = Path(__file__).with_name("weights.json")


class RetrievalWeights(NamedTuple):
    probes: ProbeWeights
    votes: VoteWeights


@cache
def fitted() -> RetrievalWeights:
    stated = json.loads(WEIGHTS_FILE.read_bytes(), parse_int=float)
    return RetrievalWeights(ProbeWeights(**stated["probes"]), VoteWeights(**stated["votes"]))
