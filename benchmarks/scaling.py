"""Time for a training step, and peak memory, when a table is repeated down or across.

python benchmarks/scaling.py TABLE.parquet TIMES_THE_ROWS TIMES_THE_COLUMNS
"""

from __future__ import annotations

import resource
import sys
import time
from pathlib import Path
from typing import Any

import pandas as pd
from sdv.metadata import Metadata

import sdv_tabddpm
from sdv_tabddpm.cli.benchmark_tables import read_benchmark_table
from sdv_tabddpm.evaluation.methods import fitted

STEPS = 60


class Stopwatch:
    def __init__(self) -> None:
        self.marks: list[tuple[int, float]] = []

    @sdv_tabddpm.hookimpl
    def tabddpm_watch(self, report: Any) -> None:
        self.marks.append((report.step, time.process_time()))


if __name__ == "__main__":
    table, down, across = read_benchmark_table(Path(sys.argv[1])), int(sys.argv[2]), int(sys.argv[3])
    tall = pd.concat([table.real] * down)
    copies = [
        tall.sample(frac=1, random_state=copy, ignore_index=True).add_suffix(f" {copy}") for copy in range(across)
    ]
    columns = {f"{name} {copy}": entry for copy in range(across) for name, entry in table.coding.entries.items()}
    large, metadata = pd.concat(copies, axis=1), Metadata.load_from_dict({"tables": {"table": {"columns": columns}}})
    sdv_tabddpm.plugin_manager().register(stopwatch := Stopwatch())
    started = time.process_time()
    fitted("default", {"train_steps": STEPS}, large, metadata)
    (first, begun), (last, ended) = stopwatch.marks[0], stopwatch.marks[-1]
    step = (ended - begun) / (last - first)
    print(
        f"{large.shape}: {begun - started - first * step:.1f} s to prepare, {1000 * step:.0f} ms a step, "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"
    )
