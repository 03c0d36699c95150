"""A table under `epsilon`. Nothing is detected, because one row could change how all the others are read."""

from __future__ import annotations

from typing import Any

import pandas as pd

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.io.files import write_json

from ..schema.dataset import LEARNED, ColumnEntry, Dataset, Schema, listed
from ..schema.metadata import to_metadata, type_alone
from .cells import SWAP_MARKS
from .columns import made_up
from .datasets import Choices

ID_PATTERN = "[1-9][0-9]{8}"


def _entry(chosen: str) -> ColumnEntry:
    sdtype, _, format = chosen.partition(":")
    if sdtype == "id":
        return {"sdtype": sdtype, "regex_format": format or ID_PATTERN}
    if format:
        return {"sdtype": sdtype, "datetime_format": format}
    return {"sdtype": sdtype} if sdtype in LEARNED else made_up(sdtype)


def person_entry(declared: ColumnEntry) -> ColumnEntry:
    """Made up, whatever was declared."""
    if (sdtype := declared.get("sdtype", "id")) in ("id", *LEARNED):
        return _entry(f"id:{declared.get('regex_format', '')}")
    return made_up(sdtype)


def _with_decimal_points(cells: pd.Series) -> pd.Series:
    return pd.Series([cell.translate(SWAP_MARKS) if isinstance(cell, str) else cell for cell in cells], dtype=object)


def declare(dataset: Dataset, choices: Choices, given: Schema | None, public: dict[Any, Any] | None) -> None:
    """Give the schema what the user declares, and nothing that the rows show. `public` is put in the cells' terms."""
    name, rows, read = dataset.only_name, dataset.only_table, dataset.schema
    if read.tables[name].separator == ";" and not choices.decimal:
        marks = " or ".join(option("decimal", mark) for mark in ".,")
        raise ValueError(
            f"The semicolons of {dataset.place} leave the decimal mark open. With {option('epsilon')}, pass {marks}"
        )
    told = given.tables[name] if given else None
    entries = {each: type_alone(column.entry) for each, column in told.columns.items()} if told else {}
    entries |= {column: _entry(chosen) for (_, column), chosen in choices.sdtypes(dataset).items()}
    if choices.person is not None and choices.person is not False:
        if (person := str(choices.person)) not in rows:
            raise ValueError(f"The header of {dataset.place} has no column {person!r} for {option('person')}.")
        entries[person] = person_entry(entries.get(person, {}))
    if unknown := [column for column in entries if column not in rows]:
        raise ValueError(f"The first line or the header of {dataset.place} has no column {unknown[0]!r}.")
    if untyped := [column for column in rows if column not in entries]:
        raise ValueError(
            f"With {option('epsilon')} no type is detected from the rows. Give {option('metadata')}, or "
            f"{option('type', {'COLUMN': 'SDTYPE'})} for {listed(untyped)}."
        )
    dataset.schema = Schema.of(dataset.tables, read.lone_name)
    table = dataset.schema.tables[name]
    if told:
        table.primary_key, table.metadata = told.primary_key, told.metadata
    for column, entry in entries.items():
        table.columns[column].entry, is_number = entry, entry["sdtype"] == "numerical"
        if is_number and choices.decimal == ",":
            rows[column] = _with_decimal_points(rows[column])
        if read.tables[name].separator and not is_number and public and isinstance(public.get(column), list):
            public[column] = [cell if cell is None else str(cell) for cell in public[column]]
    if choices.save_metadata:
        write_json(to_metadata(dataset.schema), choices.save_metadata)
