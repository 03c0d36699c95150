"""Fit one method on one table, and keep its rows and timings."""

from __future__ import annotations

import json
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from tabddpm_onnx._atomic import replacing

from .._sdv_versions import as_sdv_takes, only_frame


def timed_fit(synthesizer: Any, train: pd.DataFrame) -> float:
    started = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        synthesizer.fit(as_sdv_takes(train, synthesizer.get_metadata()))
    return time.perf_counter() - started


def keep_draw(cell: Path, sample: Callable[[int], Any], rows: int, fit_seconds: float) -> None:
    """Write `<cell>.parquet`, then `<cell>.json`, whose presence marks the draw as finished."""
    started = time.perf_counter()
    synthetic = only_frame(sample(rows))
    timings = {"fit_seconds": fit_seconds, "rows_per_second": rows / (time.perf_counter() - started)}
    cell.parent.mkdir(parents=True, exist_ok=True)
    with replacing(cell.with_suffix(".parquet")) as scratch:
        synthetic.to_parquet(scratch)
    with replacing(cell.with_suffix(".json")) as scratch:
        scratch.write_text(json.dumps(timings))
