"""A file or a database URL, and the format of what it holds."""

from __future__ import annotations

import os
import re
from pathlib import Path
from urllib.parse import unquote

from tabddpm_onnx.core.arguments import option

from ..schema.dataset import DATABASES, Place, listed

SUFFIXES = {
    **{".csv": "csv", ".tsv": "tsv", ".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx"},
    **{".db": "sqlite", ".sqlite": "sqlite", ".sqlite3": "sqlite", ".duckdb": "duckdb", ".ddb": "duckdb"},
}
# Every workbook is "xlsx" here, since one library reads them all.
SIGNATURES = {
    "parquet": rb"PAR1[^ -~]",
    "xlsx": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "sqlite": rb"SQLite format 3\0",
    "duckdb": rb".{8}DUCK..\0",
}


def _of_url(address: str) -> Place | None:
    scheme, is_url, rest = address.partition("://")
    if not is_url:
        return None
    engine = scheme.partition("+")[0].lower()
    if engine not in ("sqlite", "duckdb"):
        return Place(address, "server")
    path = unquote(rest.partition("/")[2].partition("?")[0])
    if path in ("", ":memory:"):
        raise ValueError(f"{scheme}:// needs a file's name, as in {scheme}:///shop.db.")
    return Place(path, engine)


def format_by_content(path: str) -> str | None:
    if not os.path.isfile(path):  # a pipe can be read only once
        return None
    with open(path, "rb") as file:
        start = file.read(32)
    return next((format for format, signature in SIGNATURES.items() if re.match(signature, start, re.DOTALL)), None)


def place_to_read(address: str) -> Place:
    """By content, since exports often have the wrong suffix: an .xls may be text, and a .db either database."""
    usual = "parquet" if os.path.isdir(address) else "csv"  # Parquet may be a folder of parts
    return _of_url(address) or Place(address, format_by_content(address) or usual)


def place_to_write(address: str, format: str | None) -> Place:
    if place := _of_url(address):
        return place
    format = format or ("csv" if address == "-" else SUFFIXES.get(Path(address).suffix.lower()))
    if format is None:
        raise ValueError(
            f"Cannot tell what format {address} should have. "
            f"End it in .csv, .tsv, .parquet, .xlsx, .sqlite or .duckdb, or give {option('format')}."
        )
    if format in DATABASES and address == "-":
        raise ValueError("A database cannot go to standard output. Name a file.")
    existing = format_by_content(address) if format in DATABASES else None
    return Place(address, existing if existing in DATABASES else format)


def choose(names: list[str], wanted: str | None, kind: str) -> str:
    """The sheet or table to read. `kind` is also the keyword that chooses."""
    if wanted is None and len(names) == 1:
        return names[0]
    if not names:
        raise ValueError(f"it holds no {kind} with anything in it.")
    matches = [name for name in names if name == wanted]
    if matches := matches or [name for name in names if wanted and name.casefold() == wanted.casefold()]:
        return matches[0]
    problem = f"it has no {kind} {wanted!r}" if wanted else f"it has {len(names)} {kind}s"
    raise ValueError(f"{problem}. Pass {option(kind)} with one of {listed(names[:30])}.")
