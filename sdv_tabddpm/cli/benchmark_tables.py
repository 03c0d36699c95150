"""A benchmark table, with the optional file beside it that gives its target, split and metadata."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from ..evaluation.benchmark import Table
from ..evaluation.coding import hold_out
from .inputs import detect_metadata, metadata_from, read_object, text_columns
from .reading import read_table

SPLITS = ("train", "val", "test")


def read_benchmark_table(path: Path, target: str | None = None, encoding: str = "utf-8", decimal: str = ".") -> Table:
    beside = path.with_suffix(".json")
    about = read_object(beside, ("target", "split", "metadata")) if beside.exists() else {}
    metadata = metadata_from(about["metadata"], beside) if "metadata" in about else None
    rows = read_table(str(path), encoding=encoding, decimal=decimal, text_columns=text_columns(metadata))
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
    return Table(path.stem, metadata or detect_metadata(rows), about.get("target", target), real, test, is_validation)
