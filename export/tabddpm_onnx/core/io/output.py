"""Write frames as CSV or Parquet, one after another, in flat memory."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from tqdm import tqdm

from ..arguments import option
from .files import STANDARD_OUTPUT, replacing
from .progress import say

SUFFIXES = {".csv": "csv", ".tsv": "tsv", ".parquet": "parquet", ".pq": "parquet"}

# A spreadsheet runs what starts with - + = or @, unless it is only signs or an amount, which names no cell or function.
_CURRENCY = "[$\xa2-\xa5\u0e3f\u20a0-\u20c0\uffe5\u5143\u5186]"
_UNIT_BEFORE = rf"{_CURRENCY} ?|[A-Z]{{1,3}}{_CURRENCY}(?!\d+\Z) ?|[A-Za-z]{{2,3}}\.? "  # A$5 is a cell
_UNIT_AFTER = rf" ?(?:[%\u2030]|\xb0[CF]?|{_CURRENCY})| [^\W\d_]{{1,3}}\.?"
_DIGITS = r"[.,]?\d(?:[\d.,'\u2019 ]*\d)?(?:[eE][-+]?\d+)?"
_AMOUNT = rf"[-+](?:{_UNIT_BEFORE})?{_DIGITS}(?:{_UNIT_AFTER})?"
_FORMULA = re.compile(rf"\s*(?![-+=@\s]*\Z|{_AMOUNT}\s*\Z)[-+=@]")
# What any reader might split at, strip or skip. Python's own writer leaves most of these bare.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|\A[\s\ufeff]|\s\Z|\A\Z')
_UNSAFE_IN_NAME = re.compile(r'[\x00-\x1f<>:"/\\|?*%]')

Write = Callable[[pd.DataFrame], object]


def format_of(path: str, chosen: str | None) -> str:
    format = chosen or ("csv" if path == STANDARD_OUTPUT else SUFFIXES.get(Path(path).suffix.lower()))
    if format is None:
        raise ValueError(
            f"Cannot tell what format {path} should have. End it in .csv or .parquet, or give {option('format')}."
        )
    return format


def is_formula(text: str) -> bool:
    return _FORMULA.match(text.replace("\xa0", " ").replace("\u202f", " ")) is not None


class _CsvWriter:
    def __init__(self, separator: str, raw: bool) -> None:
        self.separator, self.raw, self.has_escaped = separator, raw, False

    def field(self, value: Any) -> str:
        text = str(value)
        if not self.raw and isinstance(value, str) and is_formula(text):
            text, self.has_escaped = "'" + text, True
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

    def fields(self, values: pd.Series) -> list[str]:
        if values.dtype.kind in "iufbmM":
            return np.where(values.isna(), "", values.astype(str).to_numpy(dtype=object)).tolist()
        if pd.api.types.infer_dtype(values) not in ("string", "categorical"):  # factorize takes 1 for True
            return ["" if is_null else self.field(value) for value, is_null in zip(values, values.isna(), strict=True)]
        written = {value: self.field(value) for value in set(values.dropna().tolist())}
        return [written.get(value, "") for value in values.tolist()]

    def lines(self, rows: Iterable[Iterable[str]]) -> bytes:
        # A lone null is quoted, or its row would be an empty line, which readers skip.
        return "".join([(self.separator.join(row) or '""') + "\n" for row in rows]).encode()


@contextmanager
def _csv(first: pd.DataFrame, file: BinaryIO, separator: str, raw: bool) -> Iterator[Write]:
    writer = _CsvWriter(separator, raw)
    file.write(writer.lines([map(writer.field, first.columns)]))
    yield lambda frame: file.write(writer.lines(zip(*(writer.fields(each) for _, each in frame.items()), strict=True)))
    if writer.has_escaped:
        remedy = f"{option('raw', True)} writes them as they are"
        say(f"Cells that a spreadsheet would run as formulas got a leading apostrophe. {remedy}.")


def _is_mixed(values: pd.Series) -> bool:
    return values.dtype == object and len({isinstance(cell, str) for cell in values.dropna()}) > 1


@contextmanager
def _parquet(first: pd.DataFrame, file: BinaryIO) -> Iterator[Write]:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError as error:
        raise ImportError("Parquet needs pyarrow: pip install pyarrow") from error

    # A column has one type, so numbers or dates that stand beside words become text.
    text = {str(header): pd.StringDtype() for header, values in first.items() if _is_mixed(values)}
    found = pyarrow.Schema.from_pandas(first.rename(columns=str).astype(text), preserve_index=False)
    # A column with no value in the first frame may have text in a later one.
    fields = [field.with_type(pyarrow.string()) if field.type == pyarrow.null() else field for field in found]
    schema = pyarrow.schema(fields, found.metadata)
    with parquet.ParquetWriter(file, schema) as writer:
        yield lambda frame: writer.write_table(
            pyarrow.Table.from_pandas(frame.rename(columns=str).astype(text), schema, preserve_index=False)
        )


@contextmanager
def opened(path: str) -> Iterator[BinaryIO]:
    if path == STANDARD_OUTPUT:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with replacing(path) as scratch, scratch.open("wb") as file:
            yield file


def counted(
    frames: Iterable[Any], total: int | None, *, quiet: bool, size: Callable[[Any], int] = len
) -> Iterator[Any]:
    with tqdm(total=total, desc="Sampling", unit=" rows", unit_scale=True, disable=quiet or None) as bar:
        for frame in frames:
            yield frame
            bar.update(size(frame))


def write_tables(chunks: Iterable[Mapping[str, pd.DataFrame]], format: str, *, raw: bool) -> None:
    """Each chunk has a frame, which may be empty, for each path. No file is replaced until all rows are written."""
    with ExitStack() as files, ExitStack() as writers:
        writes: dict[str, Write] = {}
        chunk: Mapping[str, pd.DataFrame] = {}

        def write(path: str, frame: pd.DataFrame) -> None:
            if path not in writes:
                file, separator = files.enter_context(opened(path)), "\t" if format == "tsv" else ","
                writer = _parquet(frame, file) if format == "parquet" else _csv(frame, file, separator, raw)
                writes[path] = writers.enter_context(writer)
            writes[path](frame)

        for chunk in chunks:
            for path in (path for path in chunk if len(chunk[path])):
                write(path, chunk[path])
        for path in chunk.keys() - writes.keys():
            write(path, chunk[path])


def write_rows(frames: Iterable[pd.DataFrame], path: str, format: str, *, raw: bool) -> None:
    """`frames` holds at least one frame, which may be empty."""
    write_tables(({path: frame} for frame in frames), format, raw=raw)


def paths_in(folder: str, names: Iterable[str], format: str) -> dict[str, str]:
    """A file for each table. Its name cannot lead out of the folder, or be another's on a disk that ignores case."""
    if folder == STANDARD_OUTPUT or Path(folder).suffix.lower() in SUFFIXES:
        raise ValueError(
            f"Related tables are written to a folder, with a file for each. Name one in place of {folder}."
        )
    stems = {name: _UNSAFE_IN_NAME.sub(lambda match: f"%{ord(match[0]):02X}", name) for name in names}
    if twins := [name for name in stems if sum(name.casefold() == other.casefold() for other in stems) > 1]:
        raise ValueError(f"The tables {twins[0]!r} and {twins[1]!r} would share a file on some disks.")
    Path(folder).mkdir(exist_ok=True)
    return {name: str(Path(folder) / f"{stem}.{format}") for name, stem in stems.items()}
