"""A command's table and its metadata."""

from __future__ import annotations

import argparse
import json
import re
import sys
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd
from sdv.metadata import Metadata

from tabddpm_onnx.core.files import replacing

from ..table.dates import guess_format
from .reading import read_table

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d{{4}}|\d\d?/\d\d?/\d\d|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}})(?:[ T]\d.*)?",
    re.IGNORECASE,
)


def read_object(path: str | Path, keys: Collection[str] | None = None) -> dict[str, Any]:
    """A JSON object, with none but `keys`."""
    try:
        content = json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(content, dict):
        raise ValueError(f"{path} must hold a JSON object, in braces.")
    if keys is not None and (unknown := [key for key in content if key not in keys]):
        raise ValueError(f"{path} has the key {unknown[0]!r}, which is not one of {', '.join(keys)}.")
    return content


def metadata_from(description: Any, path: str | Path) -> Metadata:
    try:
        metadata = Metadata.load_from_dict(description)
        metadata.validate()
    except Exception as error:  # SDV lets whatever a malformed entry causes escape
        raise ValueError(f"{path} is not valid SDV metadata: {error}") from error
    if len(metadata.tables) != 1:
        raise ValueError(f"{path} must describe one table, not {len(metadata.tables)}.")
    return metadata


def detect_metadata(frame: pd.DataFrame) -> Metadata:
    """SDV's detection. It judges dates by their first value, so their formats are checked against all."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        description = Metadata.detect_from_dataframes({"table": frame}).to_dict()
    table = description["tables"]["table"]
    for name, values in frame.items():
        text = values.dropna().drop_duplicates()
        if pd.api.types.infer_dtype(text) == "string" and all(map(_DATE.fullmatch, text)):
            try:
                table["columns"][name] = {"sdtype": "datetime", "datetime_format": guess_format(text)}
            except ValueError as error:
                raise ValueError(f"Column {name!r}: {error}. Give its datetime_format with --metadata.") from error
            if table.get("primary_key") == name:
                del table["primary_key"]
    return Metadata.load_from_dict(description)


def _print_columns(metadata: Metadata) -> None:
    table = next(iter(metadata.tables.values()))
    print(
        "Detected columns. To change them, pass --save-metadata FILE, edit it, and pass --metadata FILE.",
        file=sys.stderr,
    )
    width = max(map(len, table.columns))
    for name, entry in table.columns.items():
        is_key = name == table.primary_key
        is_fake = is_key or entry["sdtype"] == "unknown" or entry.get("pii")
        notes = [
            entry.get("datetime_format"),
            "primary key" if is_key else None,
            "made up, not learned" if is_fake else None,
        ]
        print(f"  {name:<{width}}  {', '.join([entry['sdtype'], *filter(None, notes)])}", file=sys.stderr)


def text_columns(metadata: Any) -> list[str]:
    columns = next(iter(metadata.tables.values())).columns if metadata else {}
    return [name for name, entry in columns.items() if entry["sdtype"] != "numerical"]


def read_rows(path: str, arguments: argparse.Namespace, metadata: Any) -> pd.DataFrame:
    return read_table(path, encoding=arguments.encoding, decimal=arguments.decimal, text_columns=text_columns(metadata))


def read_input(path: str, arguments: argparse.Namespace) -> tuple[pd.DataFrame, Metadata]:
    metadata = metadata_from(read_object(arguments.metadata), arguments.metadata) if arguments.metadata else None
    frame = read_rows(path, arguments, metadata)
    if frame.empty:
        raise ValueError(f"{path} has no rows.")
    if metadata is None:
        metadata = detect_metadata(frame)
        _print_columns(metadata)
    if arguments.save_metadata:
        with replacing(arguments.save_metadata) as scratch:
            scratch.write_text(json.dumps(metadata.to_dict(), indent=2, default=str), "utf-8")
    return frame, metadata
