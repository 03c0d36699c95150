"""Read a user's table. DuckDB finds a CSV's dialect; this module checks the result."""

from __future__ import annotations

import csv
import io
import re
import sys
import tempfile
from collections.abc import Collection
from pathlib import Path

import duckdb
import pandas as pd

from .cells import NUMBER, typed

TITLE_LINES = 10
TOTAL = r"(?:grand )?(?:totals?|sum):?"

_SNIFF = """SELECT Delimiter, len(Columns) FROM sniff_csv($file, header = true, all_varchar = true, sample_size = -1,
    quote = '"', escape = '"', comment = '', max_line_size = 100000000{})"""


def read_table(
    path: str, *, encoding: str = "utf-8", decimal: str = ".", text_columns: Collection[str] = ()
) -> pd.DataFrame:
    """`text_columns` are known not to be numbers, however much they look like them."""
    try:
        if Path(path).suffix.lower() in (".parquet", ".pq"):
            return pd.read_parquet(path).reset_index(drop=True)
        cells = _below_header(_read_lines(Path(path).read_text(encoding), decimal), path)
        return pd.DataFrame({name: typed(values, decimal, name in text_columns) for name, values in cells.items()})
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding} text. Name its encoding with --encoding, such as cp1252 or utf-16."
        ) from error
    except (duckdb.Error, csv.Error) as error:
        raise ValueError(f"Cannot read {path} as CSV: look for a stray quote, or one that is never closed.") from error
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from error


def _separator(text: str, decimal: str) -> str:
    if decimal == ",":
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)  # or these would count as separators
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        # A copy, because DuckDB reads few encodings, and takes a name with * or [ as a pattern.
        file = Path(folder, "table.csv")
        file.write_text(text, "utf-8", newline="\n")
        options = {"file": str(file)}
        [(separator, columns)] = database.sql(_SNIFF.format(""), params=options).fetchall()
        if columns == 1:
            # One odd row makes DuckDB see a single column. Ask again below any title, so that the row can be named.
            lenient = f", ignore_errors = true, skip = {min(TITLE_LINES, text.strip().count(chr(10)) // 2)}"
            [(separator, _)] = database.sql(_SNIFF.format(lenient), params=options).fetchall()
    return "\t" if decimal == "," and separator not in text else str(separator)


def _read_lines(text: str, decimal: str) -> pd.DataFrame:
    """Every line that is not empty, title and header included, as stripped text; null past a line's end.

    DuckDB's own reader would skip titles unseen, and turn Yes into True.
    """
    text = text.removeprefix("\ufeff")
    if "\0" in text:
        raise ValueError("it holds NUL bytes, so it is damaged, not text, or needs --encoding utf-16.")
    if not text.strip():
        raise ValueError("it is empty.")
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    reader = csv.reader(io.StringIO(text), delimiter=_separator(text, decimal), strict=True)
    lines = ([cell.strip() for cell in line] for line in reader)
    return pd.DataFrame([line for line in lines if any(line)], dtype=pd.StringDtype("pyarrow"))


def _shown(line: pd.Series) -> str:
    return repr(", ".join(cell for cell in line.dropna() if cell)[:60])


def _below_header(lines: pd.DataFrame, path: str) -> pd.DataFrame:
    if len(lines) < 2:
        raise ValueError("it needs a header and at least one row.")
    is_filled, lengths = lines.fillna("") != "", lines.notna().sum(axis=1)
    width, filled = int(lengths.mode().max()), is_filled.sum(axis=1)
    used = int(is_filled.iloc[:, :width].any().sum())
    # A title fills few cells, and starts in the first. A header may leave the first one empty, for an index.
    is_header = (lengths >= used) & ((2 * filled > used) | ((filled == used - 1) & ~is_filled.iloc[:, 0]))
    first = int(is_header.to_numpy().argmax())
    titles, header, rows = lines.iloc[:first], lines.iloc[first], lines.iloc[first + 1 :]

    if used == 1 and (lines.iloc[:, 0].str.count("[;\t|]").mean() > 0.9 or lines.iloc[:, 0].str.contains(",").all()):
        raise ValueError("its rows cannot be split into columns. Look for a stray quote.")
    if first and ";" in titles.iloc[-1, 0] and header.str.contains(";").any():  # type: ignore[operator]
        raise ValueError("it has both commas and semicolons. If the commas are decimal marks, pass --decimal ,")
    if first and (filled.iloc[first - 1] == max(2, used - 1) or header.dropna().str.fullmatch(NUMBER).all()):
        raise ValueError(
            f"{_shown(titles.iloc[-1])} has fewer cells than the lines below it. If it is the header, name every "
            "column, or pass --decimal , for numbers like 1,5. If it is a title, delete it."
        )
    is_ragged = (lengths < width) | is_filled.iloc[:, width:].any(axis=1)
    if is_ragged.iloc[first + 1 :].any():
        position = first + 1 + int(is_ragged.iloc[first + 1 :].to_numpy().argmax())
        raise ValueError(f"the row {_shown(lines.iloc[position])} has {lengths.iloc[position]} cells, not {width}.")

    kept = lines.columns[is_filled.iloc[first:].any()]
    names = header[kept].fillna("")
    if names.str.fullmatch(NUMBER).all() and names.str.contains(".", regex=False).any():
        raise ValueError(f"it has no header: its first line is {_shown(header)}.")
    rows = rows[kept].fillna("")
    if len(kept) > 1 and rows.eq(names).all(axis=1).any():
        raise ValueError("its header appears again among the rows.")
    totals = rows.loc[:, rows.iloc[-1].str.fullmatch(TOTAL, case=False).to_numpy(dtype=bool)] if len(rows) else rows
    if len(rows) > 1 and totals.eq(totals.iloc[-1]).sum().eq(1).any():
        raise ValueError(f"its last row, {_shown(rows.iloc[-1])}, looks like a total. Delete it.")
    rows.columns = pd.Index([name or f"column {place}" for place, name in enumerate(names, 1)], dtype=object)
    if not rows.columns.is_unique:
        raise ValueError(f"column {rows.columns[rows.columns.duplicated()][0]!r} appears twice in its header.")
    if first:
        print(f"Skipped {first} line(s) above the header of {path}, from {_shown(titles.iloc[0])}.", file=sys.stderr)
    return rows.reset_index(drop=True)
