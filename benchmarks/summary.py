"""The tables and the plot of docs/benchmarks.md, from a grid such as the results.csv of `sdv-tabddpm benchmark`.

python benchmarks/summary.py GRID.csv [--plot FILE.png]
"""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

NAMES = {"default": "Ours", "argn": "TabularARGN", "tvae": "TVAE", "copula": "GaussianCopula", "smote": "SMOTE"}


def markdown(frame: pd.DataFrame) -> str:
    def line(cells: Iterable[object]) -> str:
        return "| " + " | ".join(map(str, cells)) + " |"

    rule = "|---|" + "--:|" * frame.shape[1]
    return "\n".join([line([frame.index.name, *frame]), rule, *map(line, frame.itertuples())])


def digits(values: pd.Series, places: int) -> pd.Series:
    return values.map(lambda value: f"{round(value, places) + 0.0:.{places}f}")


def summary(grid: pd.DataFrame) -> pd.DataFrame:
    methods = grid.groupby("method")
    columns = {
        "Detection, median": digits(methods["detection"].median(), 2),
        "Utility, % of real": digits(methods["share"].mean(), 0),
        "Copying, mean": digits(methods["copying"].mean(), 2),
    }
    return pd.DataFrame(columns).loc[list(NAMES)].rename(index=NAMES).rename_axis("Method")


def beside_argn(grid: pd.DataFrame) -> pd.DataFrame:
    ours, theirs = (grid[grid["method"] == method].set_index("table") for method in ("default", "argn"))
    measures = {"Detection": 3, "Shape": 2, "Trend": 2, "Utility": 3}
    both = {
        title: digits(ours[title.lower()], places) + " / " + digits(theirs[title.lower()], places)
        for title, places in measures.items()
    }
    seconds = digits(ours["fit_cpu_seconds"], 0) + " / " + digits(theirs["fit_cpu_seconds"], 0)
    return pd.DataFrame(both | {"Real": digits(ours["real_utility"], 3), "Fit, s": seconds}).rename_axis("Table")


def plot(grid: pd.DataFrame, path: Path) -> None:
    from matplotlib import pyplot

    tables = grid[grid["method"] == "default"].sort_values("detection", ascending=False)["table"]
    axes = {"detection": ("Detection (0.5 is best)", 0.5), "share": ("Utility, % of real", 100)}
    axes["copying"] = ("Copying (0 is best)", 0)
    figure, panels = pyplot.subplots(1, 3, figsize=(10, 4.6), sharey=True, layout="constrained")
    for panel, (measure, (label, best)) in zip(panels, axes.items(), strict=True):
        values = grid.pivot(index="table", columns="method", values=measure).loc[tables]
        for order, ((method, name), marker) in enumerate(zip(NAMES.items(), "os^vx", strict=True)):
            panel.scatter(values[method], tables, s=28, marker=marker, label=name, zorder=9 - order)
        panel.axvline(best, color="grey", linestyle=":")
        panel.grid(axis="y", alpha=0.3)
        panel.set_xlabel(label)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grid", type=Path)
    parser.add_argument("--plot", type=Path, help="needs matplotlib")
    arguments = parser.parse_args()
    cells = pd.read_csv(arguments.grid).dropna(subset="real_utility")
    cells["share"] = 100 * cells["utility"] / cells["real_utility"]
    print(markdown(summary(cells)), markdown(beside_argn(cells)), sep="\n\n")
    if arguments.plot:
        plot(cells, arguments.plot)
