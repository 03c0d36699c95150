"""CPU time and peak memory as a table grows.

python benchmarks/scaling.py TABLE.parquet TIMES_THE_ROWS TIMES_THE_COLUMNS    a step, on a repeated table
python benchmarks/scaling.py preprocessing                                     from 30 to 300 generated columns
python benchmarks/scaling.py wide COLUMNS ROWS [TRAIN_STEPS]                   a default fit, and its export
"""

from __future__ import annotations

import resource
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sdv.metadata import Metadata

import sdv_tabddpm
from sdv_tabddpm.adapter.versions import as_sdv_takes
from sdv_tabddpm.cli.benchmark_tables import read_benchmark_table
from sdv_tabddpm.evaluation.methods import fitted
from tabddpm_onnx import Sampler

STEPS = 60
ROUNDS = 3
MIXES = {"numbers": ["number"], "categories": ["category"], "mixed": ["number", "category", "date", "count"]}


class Stopwatch:
    def __init__(self) -> None:
        self.marks: list[tuple[int, float]] = []

    @sdv_tabddpm.hookimpl
    def tabddpm_watch(self, report: Any) -> None:
        self.marks.append((report.step, time.process_time()))


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def peak_memory() -> str:
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"


def generated(mix: str, columns: int, rows: int) -> tuple[Any, Metadata]:
    """A table as SDV takes it, whose columns share five hidden causes, and its metadata."""
    random = np.random.default_rng(0)
    scores = random.normal(size=(columns, 5)) @ random.normal(size=(5, rows)) / 2 + random.normal(size=(columns, rows))
    kinds = {
        "number": ("numerical", lambda score: score.round(2)),
        "category": ("categorical", lambda score: np.array(list("abcde"))[np.digitize(score, [-2, -1, 0, 1])]),
        "date": ("datetime", lambda score: pd.Timestamp("2020") + pd.to_timedelta((100 * score).round(), "D")),
        "count": ("numerical", lambda score: np.where(score < -1, np.nan, np.exp(score).round())),
    }
    chosen = {f"c{place}": kinds[MIXES[mix][place % len(MIXES[mix])]] for place in range(columns)}
    frame = pd.DataFrame({name: make(score) for (name, (_, make)), score in zip(chosen.items(), scores, strict=True)})
    entries = {name: {"sdtype": sdtype} for name, (sdtype, _) in chosen.items()}
    metadata = Metadata.load_from_dict({"tables": {"table": {"columns": entries}}})
    return as_sdv_takes(frame, metadata), metadata


def preprocessing() -> None:
    for mix in MIXES:
        # Both sizes take turns, and do the same work in all, so that a busy machine slows them alike.
        totals = {30: 0.0, 300: 0.0}
        for columns in [*[30] * 5, 300, *[30] * 5] * ROUNDS:
            table, metadata = generated(mix, columns, 2000)
            totals[columns] += seconds(sdv_tabddpm.TabDDPMSynthesizer(metadata).preprocess, table)
        narrow, broad = totals[30] / (10 * ROUNDS), totals[300] / ROUNDS
        print(f"{mix}: {narrow:.2f} s for 30 columns, {broad:.2f} s for 300, {broad / narrow:.1f} times", flush=True)


def wide(columns: int, rows: int, train_steps: int | None = None) -> None:
    table, metadata = generated("mixed", columns, rows)
    synthesizer, processed = sdv_tabddpm.TabDDPMSynthesizer(metadata, train_steps=train_steps, random_state=0), []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        stages = {
            "preprocess": lambda: processed.append(synthesizer.preprocess(table)),
            "train": lambda: synthesizer.fit_processed_data(processed[0]),
            "sample 100 rows": lambda: synthesizer.sample(100),
            "export": lambda: synthesizer.export_onnx(path),
            "sample 100 rows from the export": lambda: Sampler(path).sample(100),
        }
        for stage, work in stages.items():
            print(f"{columns} columns, {stage}: {seconds(work):.1f} s, {peak_memory()}", flush=True)


def repeated(path: Path, down: int, across: int) -> None:
    table = read_benchmark_table(path)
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
        f"{peak_memory()}"
    )


if __name__ == "__main__":
    what, counts = sys.argv[1], list(map(int, sys.argv[2:]))
    {"preprocessing": preprocessing, "wide": wide}.get(what, partial(repeated, Path(what)))(*counts)
