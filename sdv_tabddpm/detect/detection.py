"""The metadata of a whole table."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..table.guards import with_text_names
from .columns import ColumnEntry, Doubt, Evidence, complete_entry, detect_column

if TYPE_CHECKING:
    from sdv.metadata import Metadata

REMEDIES = {"day_first": "Pass day_first=True or day_first=False", "decimal": "Convert it to numbers"}


@dataclass
class Detected:
    table: dict[str, Any]  # one table of SDV's metadata
    doubts: dict[str, Doubt] = field(default_factory=dict)


def shared_order(entries: Mapping[str, ColumnEntry]) -> bool | None:
    """Whether the day is first, if the columns that show it agree."""
    formats = [entry.get("datetime_format", "") for entry in entries.values()]
    orders = {format.startswith("%d") for format in formats if format[:2] + format[3:5] in ("%d%m", "%m%d")}
    return orders.pop() if len(orders) == 1 else None


def _entry(column: Evidence, chosen: str | None) -> ColumnEntry:
    if chosen is None:
        return detect_column(column)
    sdtype, has_format, format = chosen.partition(":")
    return complete_entry(column, sdtype, format if has_format else None)


def detect(
    frame: pd.DataFrame,
    chosen: Mapping[str, str],
    *,
    decimal: str | None = None,
    day_first: bool | None = None,
    rows: int | None = None,
    given: dict[str, Any] | None = None,
) -> Detected:
    """`chosen` sdtypes win over a `given` table of metadata, and that over detection. Ids get room for `rows`."""
    frame = with_text_names(frame)
    if unknown := [name for name in chosen if name not in frame]:
        raise ValueError(f"The table has no column {unknown[0]!r} to give an sdtype to.")
    columns = {name: Evidence(name, frame[name], decimal, day_first, rows) for name in map(str, frame)}
    entries: dict[str, ColumnEntry] = dict(given["columns"]) if given else {name: {} for name in columns}
    doubts: dict[str, Doubt] = {}

    def judge(names: list[str], day_first: bool | None) -> None:
        for name in names:
            try:
                entries[name] = _entry(replace(columns[name], day_first=day_first), chosen.get(name))
                doubts.pop(name, None)
            except Doubt as doubt:
                entries[name], doubts[name] = doubt.entry, doubt

    judge(list(chosen if given else columns), day_first)
    if (order := shared_order({name: entries[name] for name in entries if name not in doubts})) is not None:
        judge(list(doubts), order)

    table = {**(given or {}), "columns": entries}
    if table.get("primary_key") in chosen and entries[table["primary_key"]]["sdtype"] != "id":
        del table["primary_key"]
    keys = [name for name in entries if not given and entries[name]["sdtype"] == "id" and columns[name].is_unique]
    if keys:
        table["primary_key"] = max(keys, key=lambda name: columns[name].header.names_an_id)
    return Detected(table, doubts)


def _without_ordinals(table: dict[str, Any]) -> dict[str, Any]:
    ordinals = [column for column, entry in table["columns"].items() if entry["sdtype"] == "ordinal"]
    return table | {"columns": table["columns"] | {column: {"sdtype": "categorical"} for column in ordinals}}


def load_metadata(description: dict[str, Any]) -> Metadata:
    from sdv.metadata import Metadata

    from ..adapter.versions import TAKES_DICTS

    if not TAKES_DICTS:  # SDV 1 has no ordinals
        tables = {name: _without_ordinals(table) for name, table in description["tables"].items()}
        description = description | {"tables": tables}
    metadata = Metadata.load_from_dict(description)
    metadata.validate()
    return metadata


def as_metadata(table: dict[str, Any], name: str = "table") -> Metadata:
    return load_metadata({"tables": {name: table}})


def detect_metadata(
    data: pd.DataFrame,
    *,
    table_name: str = "table",
    sdtypes: Mapping[Hashable, str] | None = None,
    day_first: bool | None = None,
) -> Metadata:
    """SDV's metadata for one table, as the commands detect it: by the values as well as the names.

    People's names and addresses, ids, free text and near-unique labels are made up. The rest is learned.

    Args:
        sdtypes: Columns whose sdtype you choose. "datetime" and "id" may be followed by a colon and a format.
        day_first: Settles dates such as 01/02/2024. Without it, and for other doubts, a ValueError names the column.
    """
    chosen = {str(name): sdtype for name, sdtype in (sdtypes or {}).items()}
    detected = detect(data, chosen, day_first=day_first)
    for name, doubt in detected.doubts.items():
        raise ValueError(f"Column {name!r}: {doubt}. {REMEDIES.get(doubt.settled_by or '', 'Name it in `sdtypes`')}.")
    return as_metadata(detected.table, table_name)
