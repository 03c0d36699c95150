"""What SDV's metadata, and the transformers that the user chose, say of each column."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tabddpm_onnx.core.columns import Kind

from ..table.columns import Declared

KINDS: dict[str, Kind] = {"numerical": "number", "datetime": "date"}
KINDS |= dict.fromkeys(("categorical", "boolean", "ordinal"), "category")


def _default_kind(entry: Mapping[str, Any], is_key: bool) -> Kind:
    """What SDV does with the column by default: model it, or generate it."""
    sdtype = entry["sdtype"]
    if is_key or entry.get("regex_format") or sdtype == "unknown":
        return "generated"
    return KINDS.get(sdtype, "category" if sdtype == "id" or not entry.get("pii", True) else "generated")


def declared_by(metadata: Any, chosen: Mapping[Any, Any]) -> dict[str, Declared]:
    table = metadata._convert_to_single_table()
    declared, keys = {}, {table.primary_key, *table.alternate_keys}
    for name, entry in table.columns.items():
        kind, transformer = _default_kind(entry, name in keys), chosen.get(name)
        if name in chosen and (kind == "generated") != bool(transformer and transformer.is_generator()):
            kind = KINDS.get(entry["sdtype"], "category") if kind == "generated" else "generated"
        date_format = entry.get("datetime_format") or getattr(transformer, "datetime_format", None)
        declared[name] = Declared(kind, entry["sdtype"], name in keys, date_format)
    return declared
