"""Write frames as CSV or Parquet, one after another, in flat memory."""

from __future__ import annotations

import datetime
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from tqdm import tqdm

from ..arguments import option
from .files import STANDARD_OUTPUT, replacing_all
from .progress import say

SUFFIXES = {".csv": "csv", ".tsv": "tsv", ".parquet": "parquet", ".pq": "parquet"}
DECIMAL_DIGITS = 38  # the most that Parquet's readers share

# A spreadsheet runs what starts with - + = or @, unless it is only signs or an amount, which names no cell or function.
_CURRENCY = "[$\xa2-\xa5\u0e3f\u20a0-\u20c0\uffe5\u5143\u5186]"
_UNIT_BEFORE = rf"{_CURRENCY} ?|[A-Z]{{1,3}}{_CURRENCY}(?!\d+\Z) ?|[A-Za-z]{{2,3}}\.? "  # A$5 is a cell
_UNIT_AFTER = rf" ?(?:[%\u2030]|\xb0[CF]?|{_CURRENCY})| [^\W\d_]{{1,3}}\.?"
_DIGITS = r"[.,]?\d(?:[\d.,'\u2019 ]*\d)?(?:[eE][-+]?\d+)?"
_AMOUNT = rf"[-+](?:{_UNIT_BEFORE})?{_DIGITS}(?:{_UNIT_AFTER})?"
_FORMULA = re.compile(rf"\s*(?=[-+=@])(?![-+=@\s]*\Z|{_AMOUNT}\s*\Z)")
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


def as_written(value: Any) -> str:
    """A duration is in hours, as spreadsheets and databases take it: 26:03:00, not `1 days 02:03:00`."""
    if not isinstance(value, datetime.timedelta):
        return str(value)
    hours, rest = divmod(abs(value), datetime.timedelta(hours=1))
    sign = "-" if value < datetime.timedelta() else ""
    minutes, seconds = divmod(rest.total_seconds(), 60)
    return f"{sign}{hours:02}:{minutes:02.0f}:{seconds:09.6f}".rstrip("0").rstrip(".")


@dataclass(frozen=True)
class CsvStyle:
    separator: str = ","
    null_words: Mapping[str, str] = field(default_factory=dict)
    spellings: Mapping[str, tuple[str, int]] = field(
        default_factory=dict
    )  # of numbers: a mark, and the fewest decimals


PLAIN = CsvStyle()


class _CsvWriter:
    def __init__(self, separator: str, raw: bool, style: CsvStyle) -> None:
        self.separator, self.raw, self.style, self.has_escaped = separator, raw, style, False

    def number(self, text: str, mark: str, decimals: int) -> str:
        whole, has_mark, fraction = text.partition(".")
        fraction = fraction if "e" in fraction or not has_mark else fraction.rstrip("0").ljust(decimals, "0")
        text = whole + mark + fraction if fraction else whole
        return f'"{text}"' if self.separator in text else text

    def field(self, value: Any) -> str:
        text = as_written(value)
        if not self.raw and isinstance(value, str) and is_formula(text):
            text, self.has_escaped = "'" + text, True
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

    def fields(self, values: pd.Series) -> list[str]:
        null = self.style.null_words.get(str(values.name), "")
        if values.dtype.kind == "f" and (spelling := self.style.spellings.get(str(values.name))):
            return np.where(
                values.isna(), null, [self.number(str(each), *spelling) for each in values.tolist()]
            ).tolist()
        if values.dtype.kind in "iufbM":
            return np.where(values.isna(), null, values.astype(str).to_numpy(dtype=object)).tolist()
        if pd.api.types.infer_dtype(values) not in ("string", "categorical"):  # factorize takes 1 for True
            return [
                null if is_null else self.field(value) for value, is_null in zip(values, values.isna(), strict=True)
            ]
        written = {value: self.field(value) for value in set(values.dropna().tolist())}
        return [written.get(value, null) for value in values.tolist()]

    def lines(self, rows: Iterable[Iterable[str]]) -> bytes:
        # A lone null is quoted, or its row would be an empty line, which readers skip.
        return "".join([(self.separator.join(row) or '""') + "\n" for row in rows]).encode()


@contextmanager
def _csv(first: pd.DataFrame, file: BinaryIO, writer: _CsvWriter) -> Iterator[Write]:
    file.write(writer.lines([map(writer.field, first.columns)]))
    yield lambda frame: file.write(writer.lines(zip(*(writer.fields(each) for _, each in frame.items()), strict=True)))
    if writer.has_escaped:
        remedy = f"{option('raw', True)} writes them as they are"
        say(f"Cells that a spreadsheet would run as formulas got a leading apostrophe. {remedy}.")


@contextmanager
def _parquet(first: pd.DataFrame, file: BinaryIO) -> Iterator[Write]:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError as error:
        raise ImportError("Parquet needs pyarrow: pip install pyarrow") from error

    def type_of(values: pd.Series) -> Any:
        """It must suit later frames too. What fits no one type, or has no value yet, is text."""
        try:
            type = pyarrow.Array.from_pandas(values).type
        except (pyarrow.ArrowInvalid, pyarrow.ArrowTypeError, OverflowError):
            return pyarrow.string()
        if "pandas.interval" in str(type):  # which only pandas reads
            return pyarrow.string()
        if pyarrow.types.is_decimal128(type):
            return pyarrow.decimal128(DECIMAL_DIGITS, type.scale)
        return pyarrow.string() if type == pyarrow.null() else type

    schema = pyarrow.schema({str(name): type_of(values) for name, values in first.items()})

    def as_table(frame: pd.DataFrame) -> Any:
        frame = frame.rename(columns=str)
        for name in (each.name for each in schema if each.type == pyarrow.string()):
            if pd.api.types.infer_dtype(frame[name]) != "string":
                frame[name] = frame[name].astype(object).map(as_written, na_action="ignore").astype(object)
        return pyarrow.Table.from_pandas(frame, schema, preserve_index=False)

    with parquet.ParquetWriter(file, as_table(first[:1]).schema) as writer:
        yield lambda frame: writer.write_table(as_table(frame))


@contextmanager
def opened(paths: list[str]) -> Iterator[list[BinaryIO]]:
    if paths == [STANDARD_OUTPUT]:
        yield [sys.stdout.buffer]
        sys.stdout.buffer.flush()
    else:
        with replacing_all(paths) as scratches, ExitStack() as files:
            yield [files.enter_context(scratch.open("wb")) for scratch in scratches]


def counted(
    frames: Iterable[Any], total: int | None, *, quiet: bool, size: Callable[[Any], int] = len
) -> Iterator[Any]:
    with tqdm(total=total, desc="Sampling", unit=" rows", unit_scale=True, disable=quiet or None) as bar:
        for frame in frames:
            yield frame
            bar.update(size(frame))


def write_tables(
    chunks: Iterable[Mapping[str, pd.DataFrame]],
    paths: Mapping[str, str],
    format: str,
    *,
    raw: bool,
    style: CsvStyle = PLAIN,
) -> None:
    """Each chunk has a frame, which may be empty, for each table. No file is replaced until all rows are written."""
    with opened(list(paths.values())) as open_files, ExitStack() as writers:
        files, separator = dict(zip(paths, open_files, strict=True)), "\t" if format == "tsv" else style.separator
        writes: dict[str, Write] = {}
        chunk: Mapping[str, pd.DataFrame] = {}

        def write(name: str, frame: pd.DataFrame) -> None:
            if name not in writes:
                file, text = files[name], _CsvWriter(separator, raw, style)
                writer = _parquet(frame, file) if format == "parquet" else _csv(frame, file, text)
                writes[name] = writers.enter_context(writer)
            writes[name](frame)

        for chunk in chunks:
            for name in (name for name in paths if len(chunk[name])):
                write(name, chunk[name])
        for name in paths.keys() - writes.keys():
            write(name, chunk[name])


def write_rows(frames: Iterable[pd.DataFrame], path: str, format: str, *, raw: bool, style: CsvStyle = PLAIN) -> None:
    """`frames` holds at least one frame, which may be empty."""
    write_tables(({path: frame} for frame in frames), {path: path}, format, raw=raw, style=style)


def paths_in(folder: str, names: Iterable[str], format: str) -> dict[str, str]:
    """A file for each table. Its name cannot lead out of the folder, or be another's on a disk that ignores case."""
    if folder == STANDARD_OUTPUT or Path(folder).suffix.lower() in SUFFIXES:
        raise ValueError(
            f"Related tables are written to a folder, with a file for each. Name one in place of {folder}."
        )
    stems = {name: _UNSAFE_IN_NAME.sub(lambda match: f"%{ord(match[0]):02X}", name) for name in names}
    if twins := [name for name in stems if sum(name.casefold() == other.casefold() for other in stems) > 1]:
        raise ValueError(f"The tables {twins[0]!r} and {twins[1]!r} would share a file on some disks.")
    return {name: str(Path(folder) / f"{stem}.{format}") for name, stem in stems.items()}
