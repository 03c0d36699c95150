"""From a processed table to the numbers and codes that the diffusion trains on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tabddpm_onnx.core.columns.column import distinct_categories
from tabddpm_onnx.core.columns.decoders import DECODERS
from tabddpm_onnx.core.columns.layout import Floats, Layout
from tabddpm_onnx.core.drawing.pipeline import companion, context_columns, flag_column, null_flag
from tabddpm_onnx.core.formats.entries import Entry, build
from tabddpm_onnx.core.rules.rulebook import Rulebook

from .crowd import Crowd, crowd_of
from .fields import FieldSource, fit_layout, tie_at_the_middle
from .guards import check_levels
from .preparation import ColumnSet, Processed
from .rules import find_rules, order_rules


@dataclass(frozen=True)
class Encoded:
    column_set: ColumnSet
    layout: Layout
    low: NDArray[np.float32]  # (rows, numbers): where each value's interval of scores starts; NaN if it has none
    high: NDArray[np.float32]  # where it ends
    codes: NDArray[np.int32]  # (rows, codes)
    label: int | None  # the code slot of the paper's class label
    ordered: tuple[str, ...]  # the fields whose levels are numbers


def _all_sources(table: Processed) -> tuple[list[FieldSource], dict[str, Entry]]:
    """The table's sources and decoders, with one of each for every column that no transformer made numeric."""
    frame, sources, decoders = table.frame, table.sources, {}
    transformed = {name for source in sources for name in source.columns}
    if missing := transformed - set(frame):
        raise ValueError(f"The processed data lacks column {min(missing)!r}. Pass what `preprocess` returned.")
    categorical = {name for name, column in table.column_set.columns.items() if column.kind == "category"}
    categorical |= set(map(companion, categorical))
    for name in sorted(map(str, frame)):
        kind = frame[name].dtype.kind
        if name in transformed and kind in "iufb":
            continue
        parameters: dict[str, Any] = {"source": name}
        if is_category := name in categorical or kind not in "iufM":
            parameters["categories"] = distinct_categories(frame[name].dropna())
        entry = {"kind": "categories" if is_category else "timestamp" if kind == "M" else "number"}
        decoders[name] = table.column_set.decoders.get(name, entry | {"parameters": parameters})
        sources = [*(source for source in sources if source.column != name), FieldSource(name, name, is_category)]
    return sources, decoders


def residuals_of(rulebook: Rulebook, plain: pd.DataFrame, crowd: Crowd) -> dict[str, Floats]:
    """Null marks an exception. Where a rule does not apply, another row's residual stands in, and is never used."""
    values, residuals = rulebook.with_residuals(crowd.own(rulebook.floats(plain))), {}
    for field, rule in rulebook.rewrites.items():
        residuals[field], is_idle = values[field].copy(), np.isnan(rule.residual(values))
        residuals[field][is_idle] = np.random.default_rng(0).choice(values[field][~is_idle], is_idle.sum())
    return residuals


def _identities(layout: Layout, values: dict[str, Any]) -> dict[str, Floats]:
    """For a checkpoint of format version 1: which of a field's sums holds in each row, counted from 1, or 0."""
    fields, columns = {field.column: field for field in layout.fields}, {}
    for field in layout.fields:
        if field.identity:
            target = fields[field.identity["target"]]
            totals = (sum(fields[name].read(values) for name in terms) for terms in field.identity["sums"])
            own = np.where(np.isin(target.read(values), target.levels), np.nan, target.read(values))
            holds = [np.isclose(own, total, rtol=1e-12, atol=0) for total in totals]
            columns[field.column] = np.select(holds, range(1, len(holds) + 1), 0).astype(float)
    return columns


def intervals_and_codes(
    layout: Layout, values: Mapping[str, Floats], rows: int, *, as_paper: bool
) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.int32]]:
    """The `low`, `high` and `codes` of `Encoded`, from each field's values."""
    low, high = np.full((2, rows, layout.numbers), np.nan, dtype=np.float32)
    codes = np.zeros((rows, len(layout.level_counts)), dtype=np.int32)
    for slot, field in enumerate(layout.number_fields):
        low[:, slot], high[:, slot] = field.interval_of(values[field.column])
    for slot, field in enumerate(layout.code_fields):
        codes[:, slot] = field.codes_of(values[field.column])
    if as_paper:
        low = high = tie_at_the_middle(low, high).astype(np.float32)
    return low, high, codes


def encode_table(
    table: Processed,
    label: str | None,
    layout: Layout | None,
    *,
    as_paper: bool,
    wants_rules: bool,
) -> Encoded:
    """`layout` is a checkpoint's; without one, it is chosen here."""
    if layout is not None:  # one from format version 1 has no flags
        absent = set(map(null_flag, table.column_set.columns)) - layout.code_slots.keys()
        table = replace(table, frame=table.frame.drop(columns=list(absent), errors="ignore"))
    (sources, decoders), frame = _all_sources(table), table.frame
    values: dict[str, Any] = {name: frame[name] for name in map(str, frame)}
    values |= {name: build(DECODERS, entry).encode(frame[name])[name] for name, entry in decoders.items()}
    columns = table.column_set.columns | {
        null_flag(name): flag_column(name) for name in table.column_set.columns if null_flag(name) in frame
    }
    crowd = crowd_of(frame, table.crowd)
    context, find = table.context, find_rules if wants_rules else order_rules
    plain = table.plain() if table.plain and (layout.rules if layout else wants_rules or context) else frame
    rules = layout.rules if layout else find(plain, columns, crowd, is_rounded=table.is_rounded, context=context)
    if context:
        values |= context.values
        plain = plain.assign(**{name: context.values[name] for name in context_columns(rules)})
    values |= (residuals := residuals_of(Rulebook(rules, columns | context_columns(rules)), plain, crowd))
    if layout is None:
        sources += [FieldSource(name, name, is_discrete=False) for name in residuals]
        layout = Layout(
            fit_layout(values, sources, crowd, as_paper=as_paper).fields + (context.fields() if context else []), rules
        )
    check_levels({field.column: field.states for field in layout.code_fields})
    values |= _identities(layout, values)

    of_fields = {field.column: field.read(values) for field in layout.number_fields + layout.code_fields}
    low, high, codes = intervals_and_codes(layout, of_fields, len(frame), as_paper=as_paper)
    slot_of_label = None
    if label is not None and table.column_set.columns[label].kind == "category":
        slot_of_label = next((layout.code_slots.get(each.column) for each in sources if each.origin == label), None)
    discrete = {source.column for source in sources if source.is_discrete}
    ordered = tuple(field.column for field in layout.code_fields if field.column not in discrete)
    return Encoded(replace(table.column_set, decoders=decoders), layout, low, high, codes, slot_of_label, ordered)
