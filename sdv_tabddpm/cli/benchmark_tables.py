"""A benchmark table, with the optional file beside it that gives its target, split and metadata."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pandas as pd

from ..adapter.detection import metadata_of
from ..api import describe_real, read_real
from ..evaluation.benchmark import BenchmarkTable
from ..evaluation.coding import hold_out
from ..evaluation.reporter import measured
from ..io.json_files import read_object
from ..job import Job

SPLITS = ("train", "val", "test")


def read_benchmark_table(path: Path, target: str | None = None, **options: Any) -> BenchmarkTable:
    """`options` say how it is read."""
    beside = path.with_suffix(".json")
    about = read_object(beside, ("target", "split", "metadata")) if beside.exists() else {}
    job = Job.of(options | {"metadata": about.get("metadata"), "quiet": True})
    dataset, given = read_real(path, job)
    name = dataset.only_name
    if "split" in about:
        if about["split"] not in dataset.only_table:
            raise ValueError(f"{path} has no column {about['split']!r}, which {beside} names as its split.")
        split = dataset.only_table.pop(about["split"]).astype(str).str.lower()
        del dataset.schema.tables[name].columns[about["split"]]
    describe_real(dataset, given, job)
    rows, metadata = measured(dataset)[name], metadata_of(dataset)
    if "split" in about:
        if not split.isin(SPLITS).all():
            raise ValueError(f"Column {about['split']!r} of {path} must hold only {', '.join(SPLITS)}.")
        real, test = (rows[chosen].reset_index(drop=True) for chosen in (split != "test", split == "test"))
        is_validation = split[split != "test"].eq("val").reset_index(drop=True)
    else:
        real, test = hold_out(rows)
        is_validation = pd.Series(False, real.index)
    return BenchmarkTable(path.stem, metadata, about.get("target", target), real, test, is_validation)
