"""What SDV's metadata, and the transformers that the user chose, say of each column; and what SDV may check."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
from sdv.metadata import Metadata

from tabddpm_onnx.core.columns.column import Column, Kind
from tabddpm_onnx.core.columns.dates import unboxed

from ..schema.metadata import type_alone
from ..table.columns import Declared
from ..table.preparation import Prepared

KINDS: dict[str, Kind] = {"numerical": "number", "datetime": "date"}
KINDS |= dict.fromkeys(("categorical", "boolean", "ordinal"), "category")


def without_contents(metadata: Any) -> Any:
    """A copy with only the columns' types."""
    description = metadata.to_dict()
    for table in description.get("tables", {"": description}).values():
        columns = table.get("columns", {}).items()
        table["columns"] = {name: type_alone(entry) for name, entry in columns}
    return Metadata.load_from_dict(description)


def _default_kind(entry: Mapping[str, Any], is_key: bool) -> Kind:
    """What SDV does with the column by default: model it, or generate it."""
    sdtype = entry["sdtype"]
    if is_key or entry.get("regex_format") or sdtype == "unknown":
        return "generated"
    return KINDS.get(sdtype, "category" if sdtype == "id" or not entry.get("pii", True) else "generated")


def declared_by(metadata: Any, chosen: Mapping[Any, Any], decimal: str | None) -> dict[str, Declared]:
    table = metadata._convert_to_single_table()
    declared, keys = {}, {table.primary_key, *table.alternate_keys}
    for name, entry in table.columns.items():
        kind, transformer = _default_kind(entry, name in keys), chosen.get(name)
        if name in chosen and (kind == "generated") != bool(transformer and transformer.is_generator()):
            kind = KINDS.get(entry["sdtype"], "category") if kind == "generated" else "generated"
        date_format = entry.get("datetime_format") or getattr(transformer, "datetime_format", None)
        declared[name] = Declared(kind, entry["sdtype"], name in keys, date_format, decimal)
    return declared


def _for_validation(values: pd.Series, plain: pd.Series, column: Column) -> pd.Series:
    has_text = plain.count() < values.count()
    if form := column.date_form:
        is_irregular = form.is_uneven or "unpadded_digits" in form.spellings
        if form.markers or has_text or is_irregular or form.style not in ("text", "timestamp", "date"):
            ordinary = plain.mask(form.is_marker(plain), pd.Timestamp(form.span[0] if form.span else 0))
            return replace(form, style="text" if form.format else "timestamp", spellings=[]).render(ordinary)
        return unboxed(values)
    is_spelled = has_text or column.numbers or column.booleans or "holds" in column.dtype
    if is_spelled or (column.kind == "number" and (values.dtype.kind == "m" or "arrow" in column.dtype)):
        return plain
    return plain if "schema" in column.dtype else values


def for_validation(frame: pd.DataFrame, read: Prepared) -> pd.DataFrame:
    """The frame for SDV to check against the metadata, with what only we can read put in its terms."""
    frame = frame.reset_index(drop=True)
    checked = {name: _for_validation(frame[name], read.plain[name], each) for name, each in read.columns.items()}
    return pd.DataFrame(checked, copy=False)
