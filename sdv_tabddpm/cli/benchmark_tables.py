"""A benchmark table, with the optional file beside it that gives its target, split and metadata."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import pandas as pd

from ..detect.detection import as_metadata, detect
from ..evaluation.benchmark import BenchmarkTable
from ..evaluation.coding import hold_out
from ..io.reading import Reading, read_table
from .inputs import blank_words_among_dates, refuse_doubts
from .json_files import metadata_from, read_object, sdtypes_of

SPLITS = ("train", "val", "test")


def read_benchmark_table(
    path: Path, target: str | None = None, reading: Reading | None = None, day_first: bool | None = None
) -> BenchmarkTable:
    beside = path.with_suffix(".json")
    about = read_object(beside, ("target", "split", "metadata")) if beside.exists() else {}
    metadata = metadata_from(about["metadata"], beside) if "metadata" in about else None
    source = read_table(str(path), replace(reading or Reading(), sdtypes=sdtypes_of(metadata)))
    rows = source.rows
    if metadata is None:
        detected = detect(
            rows.drop(columns=about.get("split", []), errors="ignore"), {}, decimal=source.decimal, day_first=day_first
        )
        refuse_doubts(detected, f'Give its "metadata" in {beside}')
        metadata = as_metadata(detected.table)
    blank_words_among_dates(rows, next(iter(metadata.tables.values())).columns)
    if "split" in about:
        if about["split"] not in rows:
            raise ValueError(f"{path} has no column {about['split']!r}, which {beside} names as its split.")
        split = rows.pop(about["split"]).astype(str).str.lower()
        if not split.isin(SPLITS).all():
            raise ValueError(f"Column {about['split']!r} of {path} must hold only {', '.join(SPLITS)}.")
        real, test = (rows[chosen].reset_index(drop=True) for chosen in (split != "test", split == "test"))
        is_validation = split[split != "test"].eq("val").reset_index(drop=True)
    else:
        real, test = hold_out(rows)
        is_validation = pd.Series(False, real.index)
    return BenchmarkTable(path.stem, metadata, about.get("target", target), real, test, is_validation)
