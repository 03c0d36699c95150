"""Times a benchmark's work. Run as a script, it fits and samples one rival: `python timing.py FOLDER`.

The script runs in the rival's environment, so this file imports nothing of ours.
"""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

JOB, REAL, SAMPLE, FIGURES = "job.json", "real.parquet", "sample.parquet", "figures.json"  # in FOLDER


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Weights that decay towards zero otherwise slow each epoch of a long fit on a CPU."""
    try:
        from torch import set_flush_denormal
    except ModuleNotFoundError:
        yield
        return
    set_flush_denormal(True)
    try:
        yield
    finally:
        set_flush_denormal(False)


def _cpu_seconds() -> float:
    used = os.times()
    return time.process_time() + used.children_user + used.children_system


def timed(stage: str, work: Callable[[], Any]) -> tuple[Any, dict[str, float]]:
    with _denormals_flushed():
        wall, cpu = time.perf_counter(), _cpu_seconds()
        result = work()
        return result, {f"{stage}_seconds": time.perf_counter() - wall, f"{stage}_cpu_seconds": _cpu_seconds() - cpu}


def timed_sample(draw: Callable[[int], pd.DataFrame], count: int) -> tuple[pd.DataFrame, dict[str, float]]:
    with _denormals_flushed():
        draw(10)  # a first call pays for set-up
    rows, figures = timed("sample", lambda: draw(count))
    return rows, figures | {"rows_per_second": len(rows) / figures["sample_seconds"]}


def write_parquet(rows: pd.DataFrame, path: Path) -> None:
    """A column that mixes types, as a spreadsheet's may, becomes text: parquet cannot hold it otherwise."""
    rows = rows.rename(columns=str)
    mixed = [name for name in rows if pd.api.types.infer_dtype(rows[name]) in ("mixed", "mixed-integer")]
    rows.astype(dict.fromkeys(mixed, "string")).to_parquet(path, index=False)


def _run_rival(folder: Path) -> None:
    job, real = json.loads((folder / JOB).read_bytes()), pd.read_parquet(folder / REAL)
    file = Path(job["file"])
    sys.path.insert(0, str(file.parent))
    fit = import_module(file.stem).fit
    model, fitting = timed("fit", lambda: fit(real, **job["arguments"]))
    rows, sampling = timed_sample(model.sample, len(real))
    write_parquet(rows, folder / SAMPLE)
    notes = dict(getattr(model, "notes", {}))
    (folder / FIGURES).write_text(json.dumps(fitting | sampling | {"notes": notes}, default=str), "utf-8")


if __name__ == "__main__":
    sys.path = [path for path in sys.path if Path(path) != Path(__file__).resolve().parent]  # ours would shadow theirs
    _run_rival(Path(sys.argv[1]))
