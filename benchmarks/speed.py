"""Time sampling beside SDV's own synthesizers, from the models that `sdv-tabddpm benchmark` saved in RESULTS.

python benchmarks/speed.py RESULTS TABLE.parquet... [--plot FILE.png]
"""

from __future__ import annotations

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from sdv.utils import load_synthesizer

from sdv_tabddpm.adapter.versions import only_frame
from sdv_tabddpm.cli.benchmark_tables import read_benchmark_table
from sdv_tabddpm.evaluation.benchmark import Table
from sdv_tabddpm.evaluation.methods import base_settings, fitted
from tabddpm_onnx import Sampler

ROWS = 200_000
PAPER_ROWS = 2_000
CELLS = {
    "speed export": "speed-export",
    "default export": "export",
    "synthesizer": "default",
    "TVAE": "tvae",
    "CTGAN": "ctgan",
}
PAPER_ADULT_NETWORK = [256, 1024, 1024, 1024, 1024, 256]


def timed(sample: Callable[[int], Any], rows: int) -> tuple[pd.DataFrame, float]:
    """Rows, and rows a second: the best of as many runs as fit in three seconds, after a warm-up."""
    sample(10)
    times: list[float] = []
    while sum(times) < 3:
        started = time.perf_counter()
        frame = only_frame(sample(rows))
        times.append(time.perf_counter() - started)
    return frame, rows / min(times)


def ctgan(table: Table, folder: Path) -> Any:
    """Its speed does not depend on how long it trained, so one epoch stands in where there is no full fit."""
    if (folder / "ctgan.pkl").exists():
        return load_synthesizer(folder / "ctgan.pkl")
    if not (folder / "ctgan-1.pkl").exists():
        fitted("ctgan", {"epochs": 1}, table.real, table.metadata).save(folder / "ctgan-1.pkl")
    return load_synthesizer(folder / "ctgan-1.pkl")


def measure(table: Table, folder: Path) -> list[dict[str, Any]]:
    ours = load_synthesizer(folder / "default.pkl")
    samplers = {
        "speed export": partial(Sampler(folder / "speed-export.onnx").sample, seed=0),
        "default export": partial(Sampler(folder / "export.onnx").sample, seed=0),
        "synthesizer": ours.sample,
        "TVAE": load_synthesizer(folder / "tvae.pkl").sample,
        "CTGAN": ctgan(table, folder).sample,
    }
    results = []
    for method, sample in samplers.items():
        rows, rate = timed(sample, ROWS)
        rows.head(len(table.real)).to_parquet(folder / f"timed {method}.parquet")
        cell = folder / f"{CELLS[method]}.json"
        score = json.loads(cell.read_bytes())["detection"] if cell.exists() else None
        results.append({"table": folder.name, "method": method, "rows_per_second": rate, "detection": score})
    untrained = base_settings("paper", table.target) | {"layers": PAPER_ADULT_NETWORK, "train_steps": 1}
    paper = fitted("paper", untrained, table.real, table.metadata)
    return [*results, {"table": folder.name, "method": "paper", "rows_per_second": timed(paper.sample, PAPER_ROWS)[1]}]


def plot(results: pd.DataFrame, path: Path) -> None:
    from matplotlib import pyplot

    tables = results[results["method"] != "paper"].groupby("table")
    figure, panels = pyplot.subplots(1, len(tables), figsize=(10, 3.2), sharex=True, sharey=True, squeeze=False)
    for panel, (name, rows) in zip(panels[0], tables, strict=True):
        for (_, row), marker in zip(rows.iterrows(), "*osv^", strict=True):
            if pd.isna(row["detection"]):
                panel.axvline(row["rows_per_second"], color="C4", label=f"{row['method']}, speed only")
            else:
                panel.scatter(row["rows_per_second"], row["detection"], s=90, marker=marker, label=row["method"])
        panel.axhline(0.5, color="grey", linestyle=":")
        panel.set(title=name, xscale="log", xlabel="rows a second")
    panels[0, 0].set_ylabel("detection (0.5 is best)")
    panels[0, 0].legend(loc="center left", frameon=False, fontsize=9)
    figure.savefig(path, dpi=110, bbox_inches="tight")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("--plot", type=Path, help="needs matplotlib")
    arguments = parser.parse_args()
    cells = [
        cell for path in arguments.tables for cell in measure(read_benchmark_table(path), arguments.results / path.stem)
    ]
    (arguments.results / "speed.json").write_text(json.dumps(cells))
    print(pd.DataFrame(cells).round(3).to_string(index=False))
    if arguments.plot:
        plot(pd.DataFrame(cells), arguments.plot)
