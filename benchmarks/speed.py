"""Time sampling beside SDV's own synthesizers, from the models that `sdv-tabddpm benchmark` saved in RESULTS.

python benchmarks/speed.py RESULTS TABLE.parquet... [--threads N]

It needs the methods default, export and speed-export.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from sdv.utils import load_synthesizer

from sdv_tabddpm.cli.benchmark_tables import read_benchmark_table
from sdv_tabddpm.evaluation.benchmark import BenchmarkTable
from sdv_tabddpm.evaluation.methods import base_settings, fitted
from tabddpm_onnx import Sampler

FAST_ROWS, FULL_MODEL_ROWS, PAPER_ROWS = 200_000, 20_000, 1_000
PAPER_ADULT_NETWORK = [256, 1024, 1024, 1024, 1024, 256]


def timed(sample: Callable[[int], Any], rows: int) -> float:
    """The seconds of the best of as many runs as fit in three seconds, after a warm-up."""
    sample(10)
    times: list[float] = []
    while sum(times) < 3:
        started = time.perf_counter()
        sample(rows)
        times.append(time.perf_counter() - started)
    return min(times)


def of_sdv(method: str, table: BenchmarkTable, folder: Path) -> Any:
    """Its speed does not depend on how long it trained, so one epoch stands in where there is no full fit."""
    full, short = folder / f"{method}.pkl", folder / f"{method}-1.pkl"
    if not full.exists() and not short.exists():
        fitted(method, {"epochs": 1}, table.real, table.metadata).save(short)
    return load_synthesizer(full if full.exists() else short)


def measure(table: BenchmarkTable, folder: Path, threads: int) -> Iterator[dict[str, Any]]:
    fast = load_synthesizer(folder / "speed-export.pkl")
    fast.optimize = "speed"
    untrained = base_settings("paper", table.target) | {"layers": PAPER_ADULT_NETWORK, "train_steps": 1}
    samplers = {
        "speed export": (Sampler(folder / "speed-export.onnx", threads=threads), FAST_ROWS),
        "synthesizer, for speed": (fast, FAST_ROWS),
        "TVAE": (of_sdv("tvae", table, folder), FAST_ROWS),
        "CTGAN": (of_sdv("ctgan", table, folder), FAST_ROWS),
        "default export": (Sampler(folder / "export.onnx", threads=threads), FULL_MODEL_ROWS),
        "synthesizer": (load_synthesizer(folder / "default.pkl"), FULL_MODEL_ROWS),
        "paper recipe": (fitted("paper", untrained, table.real, table.metadata), PAPER_ROWS),
    }
    for method, (model, rows) in samplers.items():
        rate, one_row = rows / timed(model.sample, rows), timed(model.sample, 1)
        yield {"table": table.name, "method": method, "rows_per_second": rate, "one_row_ms": 1000 * one_row}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.set_flush_denormal(True)
    for path in arguments.tables:
        cells = measure(read_benchmark_table(path), arguments.results / path.stem, arguments.threads)
        print(pd.DataFrame(cells).round(1).to_string(index=False), flush=True)
