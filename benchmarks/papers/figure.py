"""Figure 5, r1 and r2 over the generations, above a map of the fitness of every value."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.papers.searches import Landscape, PublishedSearch
from palettedb.tuning.genetic import BITS, GeneticSearch


def draw(landscapes: Mapping[str, Landscape], seed: int, path: Path) -> None:
    figure = Figure(figsize=(3.4 * len(landscapes), 5.8), layout="constrained")
    columns = figure.subplots(2, len(landscapes), squeeze=False).T
    for (kind, landscape), (curves, chart) in zip(landscapes.items(), columns, strict=True):
        accuracy = np.array([fitness[0] for fitness in landscape.everywhere().values()]).reshape(BITS + 1, -1)
        extent = (-0.025, 2.025, -0.025, 2.025)
        shown = chart.imshow(accuracy.T * 100, origin="lower", extent=extent, aspect="auto")
        figure.colorbar(shown, label="training ACC at 1, %", shrink=0.8)
        for name, search, line, mark in (
            ("ours", GeneticSearch, "-", "*"),
            ("published", PublishedSearch, ".:", "o"),
        ):
            leaders = landscape.search(search, seed).leaders
            for parameter, color in (("r1", "tab:blue"), ("r2", "tab:orange")):
                values = [weights[parameter] for weights in leaders]
                curves.plot(
                    range(1, len(values) + 1), values, line, color=color, label=f"{parameter}, {name}"
                )
            chart.plot(
                leaders[-1]["r1"],
                leaders[-1]["r2"],
                mark,
                color="red",
                mec="white",
                ms=10,
                clip_on=False,
                label=name,
            )
        curves.set(title=kind, xlabel="generation", ylim=(-0.05, 2.05))
        curves.xaxis.get_major_locator().set_params(integer=True)
        chart.set(xlabel="r1", ylabel="r2")
    figure.legend(loc="outside lower center", ncols=6, handles=[*curves.get_lines(), *chart.get_lines()])
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=80)
