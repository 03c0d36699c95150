"""Write frames as CSV or Parquet, one after another, in flat memory."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from tqdm import tqdm

from .files import replacing

STANDARD_OUTPUT = "-"
SUFFIXES = {".csv": "csv", ".tsv": "tsv", ".parquet": "parquet", ".pq": "parquet"}

# A spreadsheet runs what starts with one of these signs, unless it is only signs or a plain number.
_FORMULA = re.compile(r"\s*(?![-+=@\s]*\Z|[-+]\d*[.,]?\d+(?:[eE][-+]?\d+)?%?\s*\Z)[-+=@]")


def format_of(path: str, chosen: str | None) -> str:
    format = chosen or ("csv" if path == STANDARD_OUTPUT else SUFFIXES.get(Path(path).suffix.lower()))
    if format is None:
        raise ValueError(f"Cannot tell what format {path} should have. End it in .csv or .parquet, or give --format.")
    return format


def _is_formula(value: Any) -> bool:
    return isinstance(value, str) and _FORMULA.match(value) is not None


def escape_formulas(frame: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """The frame with an apostrophe before each cell and name that a spreadsheet would run, and their count."""
    count, columns = sum(map(_is_formula, frame.columns)), {}
    for header, values in frame.items():
        if values.dtype.kind in "OU":
            formulas = [value for value in values.unique() if _is_formula(value)]
            if formulas:
                is_formula = values.isin(formulas).to_numpy()
                cells = values.to_numpy(dtype=object, copy=True)
                cells[is_formula] = np.array(["'" + cell for cell in cells[is_formula]], dtype=object)
                values, count = pd.Series(cells, index=values.index, dtype=object), count + int(is_formula.sum())
        columns[f"'{header}" if _is_formula(header) else header] = values
    return pd.DataFrame(columns, copy=False), count


def _write_csv(frames: Iterable[pd.DataFrame], file: BinaryIO, separator: str, raw: bool) -> None:
    escaped = 0
    for index, frame in enumerate(frames):
        if not raw:
            frame, count = escape_formulas(frame)
            escaped += count
        frame.to_csv(file, sep=separator, header=index == 0, index=False, lineterminator="\n")
    if escaped:
        notice = (
            "Cells that a spreadsheet would run as formulas got a leading apostrophe. --raw writes them as they are."
        )
        tqdm.write(notice, file=sys.stderr)


def _write_parquet(frames: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError as error:
        raise ImportError("Parquet needs pyarrow: pip install pyarrow") from error

    remaining = (frame.rename(columns=str) for frame in frames)
    first = pyarrow.Table.from_pandas(next(remaining), preserve_index=False)
    # A column with no value in the first frame may have text in a later one.
    fields = [field.with_type(pyarrow.string()) if field.type == pyarrow.null() else field for field in first.schema]
    schema = pyarrow.schema(fields, first.schema.metadata)
    with parquet.ParquetWriter(file, schema) as writer:
        writer.write_table(first.cast(schema))
        for frame in remaining:
            writer.write_table(pyarrow.Table.from_pandas(frame, schema, preserve_index=False))


@contextmanager
def _opened(path: str) -> Iterator[BinaryIO]:
    if path == STANDARD_OUTPUT:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with replacing(path) as scratch, scratch.open("wb") as file:
            yield file


def write_rows(frames: Iterable[pd.DataFrame], total: int, path: str, format: str, *, raw: bool, quiet: bool) -> None:
    """`frames` holds at least one frame, which may be empty."""

    def counted() -> Iterator[pd.DataFrame]:
        with tqdm(total=total, desc="Sampling", unit=" rows", unit_scale=True, disable=quiet or None) as bar:
            for frame in frames:
                yield frame
                bar.update(len(frame))

    with _opened(path) as file:
        if format == "parquet":
            _write_parquet(counted(), file)
        else:
            _write_csv(counted(), file, "\t" if format == "tsv" else ",", raw)
