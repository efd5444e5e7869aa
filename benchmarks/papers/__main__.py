"""Rerun Tables 1 to 3 and Figure 5 of Tsai et al. (2009), and print them as Markdown.

python -m benchmarks.papers --objects FOLDER --drawings FOLDER [--figure FILE.png]
"""

import argparse
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from random import Random
from statistics import fmean

from benchmarks.papers import figure
from benchmarks.papers.pairs import VARIATIONS, Pair, cartoon_pairs, edited, natural_pairs
from benchmarks.papers.searches import Landscape, PublishedSearch, UnstoppedSearch
from benchmarks.papers.systems import TUNED, Fitted, Search, systems
from palettedb.evaluation.metrics import Outcome, summarise
from palettedb.methods.base import Weights
from palettedb.tuning.genetic import GeneticSearch
from palettedb_core.tuning import Metrics

SEEDS = 20


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def measure(search: Search, queries: Sequence[bytes], rows: range) -> Metrics:
    """Query i should find every row whose number is i, modulo the number of queries."""
    relevant, outcomes = len(rows) // len(queries), []
    for i, query in enumerate(queries):
        found = search(query, rows, max(10, 2 * relevant))
        outcomes.append(
            Outcome([rank for rank, row in enumerate(found, 1) if row % len(queries) == i], relevant)
        )
    return summarise(outcomes)


def cells(metrics: Metrics) -> tuple[str, str, str]:
    return f"{metrics.acc_at_1 * 100:.1f}", f"{metrics.acc_at_10 * 100:.1f}", f"{metrics.anmrr:.3f}"


def compare_searches(landscapes: Mapping[str, Landscape]) -> None:
    rows = []
    for kind, landscape in landscapes.items():
        steps, fitness = max(landscape.everywhere().items(), key=lambda entry: entry[1])
        row = [kind, "{:.1f} at {r1:.2f}, {r2:.2f}".format(fitness[0] * 100, **landscape.grid.weights(steps))]
        for search in (PublishedSearch, UnstoppedSearch, GeneticSearch):
            runs = [landscape.search(search, seed) for seed in range(SEEDS)]
            reached = sum(run.accuracy == fitness[0] for run in runs)
            accuracy, tried = fmean(run.accuracy for run in runs) * 100, fmean(run.tried for run in runs)
            row.append(f"{accuracy:.1f}, {reached} of {SEEDS}, {tried:.0f}")
        rows.append(row)
    title = "Searches for r1 and r2: mean training ACC at 1, seeds that reach the best, values tried"
    print_table(title, ("Pairs", "Best of 41 x 41", "Published", "Published, never stopped", "Ours"), rows)


def compare_on_pairs(
    tests: Mapping[str, Sequence[Pair]], tuned: Mapping[str, Mapping[str, Weights]], seed: int
) -> None:
    results: dict[str, dict[str, Metrics]] = {}
    for kind, pairs in tests.items():
        with systems([pair.stored for pair in pairs], tuned[kind], seed) as searches:
            for name, search in searches.items():
                results.setdefault(name, {})[kind] = measure(
                    search, [p.query for p in pairs], range(len(pairs))
                )
    print_table(
        "Table 1: gmrf",
        ("Pairs", "Tested", "r1", "r2", "ACC at 1", "ACC at 10", "ANMRR"),
        [
            (kind, m.queries, *(f"{value:.2f}" for value in tuned[kind]["gmrf"].values()), *cells(m))
            for kind, m in results["`gmrf`, tuned"].items()
        ],
    )
    print_table(
        "Table 2: ACC at 1 / ACC at 10 / ANMRR",
        ("Method", *tests),
        [(name, *(" / ".join(cells(m)) for m in by_kind.values())) for name, by_kind in results.items()],
    )


def compare_on_variations(originals: Sequence[bytes], tuned: Mapping[str, Weights], seed: int) -> None:
    random, count = Random(seed), len(originals)
    files = [edited(file, random, kind) for kind in VARIATIONS for file in originals]
    parts = [range(len(files)), *(range(start, start + count) for start in range(0, len(files), count))]
    with systems(files, tuned, seed) as searches:
        print_table(
            f"Table 3: ANMRR of {count} originals among their variations",
            ("Method", "all", *VARIATIONS),
            (
                (name, *(f"{measure(search, originals, part).anmrr:.2f}" for part in parts))
                for name, search in searches.items()
            ),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--objects", type=Path, required=True, help="a sub-folder of photos for each object")
    parser.add_argument("--drawings", type=Path, required=True, help="a folder of drawings")
    parser.add_argument("--pairs", type=int, default=500, help="the most pairs of each kind")
    parser.add_argument("--training", type=int, default=100, help="how many of them to tune on")
    parser.add_argument("--figure", type=Path, default=Path("figure5.png"))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    seed, cut = arguments.seed, arguments.training

    cartoon = cartoon_pairs(arguments.drawings, arguments.pairs, Random(seed))
    natural = natural_pairs(arguments.objects, arguments.pairs, Random(seed))
    if min(len(cartoon), len(natural)) <= cut:
        parser.error(f"found {len(cartoon)} drawings and {len(natural)} objects; each must be over {cut}")
    training = {"cartoon": cartoon[:cut], "natural": natural[:cut], "both": cartoon[:cut] + natural[:cut]}
    tests = {"cartoon": cartoon[cut:], "natural": natural[cut:], "both": cartoon[cut:] + natural[cut:]}

    landscapes, tuned = {}, {}
    for kind, pairs in training.items():
        fitted = Fitted([pair.stored for pair in pairs], seed)
        by_method = {name: Landscape(name, fitted, pairs) for name in TUNED}
        tuned[kind] = {name: each.search(GeneticSearch, seed).leaders[-1] for name, each in by_method.items()}
        landscapes[kind] = by_method["gmrf"]
    print_table(
        "Tuned parameters: r1, r2 and weight",
        ("Method", *tuned),
        [(name, *(", ".join(f"{v:.2f}" for v in tuned[k][name].values()) for k in tuned)) for name in TUNED],
    )
    compare_searches(landscapes)
    figure.draw(landscapes, seed, arguments.figure)
    compare_on_pairs(tests, tuned, seed)
    originals = [pair.stored for pair in tests["cartoon"][:50] + tests["natural"][:50]]
    compare_on_variations(originals, tuned["both"], seed)


if __name__ == "__main__":
    main()
