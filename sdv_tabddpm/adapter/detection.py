"""SDV's `Metadata` for a dataset."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, Literal

import pandas as pd
from sdv.metadata import Metadata

from ..detect.datasets import Choices, detect, refuse_doubts
from ..related.pointers import sdv_table
from ..schema.dataset import Dataset, Place, Schema
from ..table.guards import with_text_names
from .versions import TAKES_DICTS


def _without_ordinals(table: dict[str, Any]) -> dict[str, Any]:
    ordinals = [column for column, entry in table["columns"].items() if entry["sdtype"] == "ordinal"]
    return table | {"columns": table["columns"] | {column: {"sdtype": "categorical"} for column in ordinals}}


def load_metadata(description: dict[str, Any]) -> Metadata:
    if not TAKES_DICTS:  # SDV 1 has no ordinals
        tables = {name: _without_ordinals(table) for name, table in description["tables"].items()}
        description = description | {"tables": tables}
    try:
        metadata = Metadata.load_from_dict(description)
        metadata.validate()
    except Exception as error:  # SDV lets whatever a malformed entry causes escape
        raise ValueError(f"This is not valid SDV metadata: {error}") from error
    return metadata


def as_metadata(table: dict[str, Any], name: str = "table") -> Metadata:
    return load_metadata({"tables": {name: table}})


def metadata_of(dataset: Dataset) -> Metadata:
    """Of a single table."""
    return as_metadata(sdv_table(dataset, dataset.only_name), dataset.only_name)


def detect_metadata(
    data: pd.DataFrame,
    *,
    table_name: str = "table",
    sdtypes: Mapping[Hashable, str] | None = None,
    day_first: bool | None = None,
    decimal: Literal[".", ","] | None = None,
) -> Metadata:
    """SDV's metadata for one table, as `synthesize` detects it: by the values as well as the names.

    People's names and addresses, ids, free text and near-unique labels are made up. The rest is learned.

    Args:
        sdtypes: Columns whose sdtype you choose. "datetime" and "id" may be followed by a colon and a format.
        day_first: Settles dates such as 01/02/2024. Without it, and for other doubts, a ValueError names the column.
        decimal: Settles numbers such as 1,234. Give the synthesizer the same.
    """
    tables = {table_name: with_text_names(data)}
    dataset = Dataset(tables, Schema.of(tables, table_name), Place("the frame", "frame"))
    dataset.schema.tables[table_name].decimal = decimal
    refuse_doubts(dataset, detect(dataset, Choices(day_first=day_first, type=sdtypes or {})), "Name it in `sdtypes`")
    return metadata_of(dataset)
