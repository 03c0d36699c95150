"""From SDV's processed table to the rows that the diffusion trains on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pandas as pd

from tabddpm_onnx._completion import companion
from tabddpm_onnx._decoders import DECODERS
from tabddpm_onnx._layout import Layout
from tabddpm_onnx._table import build

from ..diffusion.rows import Rows
from .fields import encode_rows, fit_layout
from .guards import check_levels
from .identities import find_identities, identity_columns
from .transformers import find_sources, routes_of


@dataclass(frozen=True)
class EncodedTable:
    layout: Layout
    rows: Rows
    own_decoders: dict[str, dict[str, Any]]  # for the columns that no transformer made numeric
    label: int | None  # the code slot of `target`, if it is a category


def encode_table(
    processed: pd.DataFrame,
    processor: Any,
    label_columns: set[str],
    target: str | None,
    *,
    as_paper: bool,
    layout: Layout | None,
) -> EncodedTable:
    """`layout` is a checkpoint's; without one, it is chosen here."""
    routes = routes_of(processor)
    sources, own = find_sources(processed, routes, label_columns | set(map(companion, label_columns)))
    values: dict[str, Any] = {name: processed[name] for name in map(str, processed)}
    values |= {name: build(DECODERS, entry).encode(processed[name])[name] for name, entry in own.items()}
    if layout is None:
        fields = fit_layout(values, sources, as_paper=as_paper).fields
        numbers = [field for field, source in zip(fields, sources, strict=True) if not source.is_discrete]
        layout = Layout(fields if as_paper else fields + find_identities(numbers, values))
    check_levels({field.column: field.states for field in layout.code_fields})
    values |= identity_columns(layout, values)
    label = None
    if target in label_columns:
        outputs = next((route.outputs for route in routes if route.columns == [target]), [str(target)])
        label = next((layout.code_slots.get(field.column) for field in layout.fields_in(dict.fromkeys(outputs))), None)
    return EncodedTable(layout, encode_rows(layout, values, len(processed), as_paper=as_paper), own, label)
