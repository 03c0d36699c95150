"""What each column of a table is, by its values and by what the schema lets it hold."""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping
from dataclasses import replace

from tabddpm_onnx.core.arguments import option

from ..schema.dataset import LEARNED, WHOLE, WRITTEN, ColumnEntry, ColumnPath, Dataset
from . import headers
from .columns import UUID, Doubt, Evidence, as_id, complete_entry, detect_column, made_up, stand_in
from .headers import Header
from .keys import FILLERS
from .personal import name_sdtype
from .secrets import spells_names

POINT = r"\(-?[\d.]+,-?[\d.]+\)"
OWN_KINDS = ("other", "shape")  # of one engine, which takes no made-up text for them


def _as_its_type_allows(column: Evidence, entry: ColumnEntry, kind: str, *, is_key: bool) -> ColumnEntry:
    sdtype = entry["sdtype"]
    if kind == "enum" or column.text.empty:
        return {"sdtype": "categorical"}
    if (
        kind in ("json", "nested", "documents", "bytes", *OWN_KINDS)
        and column.kind == "string"
        and sdtype != "ipv4_address"
    ):
        return made_up("word") if column.is_near_unique else {"sdtype": "categorical"}
    if kind == "interval" and column.is_number and not is_key and sdtype not in ("numerical", "ordinal"):
        return {"sdtype": "numerical"}  # seconds, whatever the header suggests
    if (is_key or sdtype not in LEARNED) and column.share_like(re.compile(UUID, re.IGNORECASE)) == 1:
        return made_up("uuid4")
    is_measure = column.is_number and (not column.is_whole or column.header.has(headers.MEASURE | headers.DATE))
    is_code = sdtype in (*LEARNED, *WRITTEN) or (sdtype.endswith("name") and column.header.names_an_id)
    if is_key and sdtype != "datetime" and not is_measure and is_code:
        return as_id(column)
    return as_id(column) if kind in (*WHOLE, "decimal", "float") and sdtype not in LEARNED else entry


def _as_a_things_name(column: Evidence, entry: ColumnEntry, table: str) -> ColumnEntry:
    """The `name` of a product is no person's."""
    subject = Header(re.sub("(?<![su])s$", "", re.sub("ies$", "y", table)))
    if column.header.words != ["name"] or entry["sdtype"] != "name" or subject.has(headers.PERSON):
        return entry
    if set(subject.words) <= FILLERS or name_sdtype(Header(""), column.text, is_near_unique=False):
        return entry
    return made_up("word")


def _entry(dataset: Dataset, table: str, column: Evidence, chosen: str | None) -> ColumnEntry:
    if chosen is not None:
        sdtype, has_format, format = chosen.partition(":")
        return complete_entry(column, sdtype, format if has_format else None)
    schema = dataset.schema
    keys = [
        schema.tables[table].primary_key,
        *(key.parent_columns for key in schema.foreign_keys if key.parent == table),
    ]
    kind, is_key = schema.column(table, column.name).type.kind, (column.name,) in keys
    try:
        entry = detect_column(column)
    except Doubt as doubt:
        if (entry := _as_its_type_allows(column, doubt.entry, kind, is_key=is_key)) == doubt.entry:
            raise
    return _as_its_type_allows(
        column, entry if schema.lone_name else _as_a_things_name(column, entry, table), kind, is_key=is_key
    )


def _shared_order(entries: list[ColumnEntry]) -> bool | None:
    """Whether the day is first, if the columns that show it agree."""
    formats = [entry.get("datetime_format", "") for entry in entries]
    orders = {format.startswith("%d") for format in formats if format[:2] + format[3:5] in ("%d%m", "%m%d")}
    return orders.pop() if len(orders) == 1 else None


def describe_columns(
    dataset: Dataset, chosen: Mapping[ColumnPath, str], day_first: bool | None, wanted: Mapping[str, int]
) -> dict[ColumnPath, Doubt]:
    """Give an entry to each column that has none, or is `chosen`. Ids get room for the `wanted` rows."""
    schema, doubts = dataset.schema, dict[ColumnPath, Doubt]()
    columns = {
        (name, each): Evidence(each, dataset.tables[name][each], table.decimal, day_first, wanted.get(name))
        for name, table in schema.tables.items()
        for each in table.columns
        if each not in schema.pointing(name)
    }

    def judge(path: ColumnPath, column: Evidence) -> None:
        try:
            schema.column(*path).entry = _entry(dataset, path[0], column, chosen.get(path))
            doubts.pop(path, None)
        except Doubt as doubt:
            schema.column(*path).entry, doubts[path] = doubt.entry, doubt

    detected = [path for path in columns if path not in chosen and not schema.column(*path).entry]
    for path, column in columns.items():
        schema.column(*path).is_chosen |= path in chosen
        if path in chosen or path in detected:
            judge(path, column)
    for path in (path for path in detected if schema.column(*path).entry["sdtype"] == "categorical"):
        entries, rows = schema.entries(path[0]), dataset.tables[path[0]]
        if spells_names(rows[path[1]], [rows[each] for each in entries if entries[each]["sdtype"].endswith("name")]):
            schema.column(*path).entry = stand_in(columns[path])
    # Dates that show their order settle the others: first those of their own table.
    for scope in [*([name] for name in schema.tables), list(schema.tables)]:
        sure = [schema.column(*path).entry for path in columns if path[0] in scope and path not in doubts]
        for path in [path for path in doubts if path[0] in scope and _shared_order(sure) is not None]:
            judge(path, replace(columns[path], day_first=_shared_order(sure)))
    for path in [path for path in doubts if path[0] in schema.references]:  # its cells stay as they are
        schema.column(*path).entry = {"sdtype": "categorical"}
        del doubts[path]
    return doubts


def empty_what_cannot_be_made_up(dataset: Dataset, name: str) -> None:
    """A server's own type, such as a polygon, would refuse made-up text after the fit."""
    for each, column in dataset.schema.tables[name].columns.items():
        if column.type.kind in OWN_KINDS and column.entry.get("sdtype") == "word" and not column.is_chosen:
            if (
                column.type.kind == "other"
                and dataset.tables[name][each].dropna().astype(str).str.fullmatch(POINT).all()
            ):
                continue
            problem = f"no value of the type of {name}.{each} can be made up"
            text, real = (option("type", {f"{name}.{each}": sdtype}) for sdtype in ("unknown", "categorical"))
            remedy = f"Pass {text} if it takes any text, or {real} to copy real values."
            if column.is_required:
                raise ValueError(f"It may not be null, and {problem}. {remedy}")
            warnings.warn(f"{problem}, so it is left null. {remedy}", stacklevel=2)
            dataset.tables[name][each], column.entry = None, {"sdtype": "categorical"}
