"""Find numbers that are often exactly another column, or the sum of several.

A diffusion gets such a value nearly right, and nearly is what gives a row away. So the model also
learns in which rows each identity holds, and decoding then makes it exact.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from tabddpm_onnx.core.layout import Field, Flags, Floats, Layout

from .fields import decimals_of

MAX_COLUMNS = 100  # the search grows with the fourth power of this
SEARCH_ROWS = 2_000
MIN_SHARE = 0.05  # of the rows on the column's curve, beyond chance
MIN_ROWS = 20
MAX_PER_COLUMN = 3


def _holds(values: Mapping[str, Floats], target: Field, terms: list[str]) -> Flags:
    """Rows at a spike or null already have a state that says it all."""
    own = values[target.column]
    is_equal = np.isclose(own, sum(values[name] for name in terms), rtol=1e-12, atol=0)
    return is_equal & ~np.isin(own, target.levels)


def _summands(values: Mapping[str, Floats], target: str) -> list[str]:
    """The columns to which least squares gives a weight of 1."""
    others = [name for name in values if name != target]
    columns = np.nan_to_num(np.column_stack([values[name] for name in others]))
    scales = np.abs(columns).max(axis=0) + 1e-30
    weights = np.linalg.lstsq(columns / scales, np.nan_to_num(values[target]), rcond=None)[0] / scales
    return [name for name, weight in zip(others, weights, strict=True) if abs(weight - 1) < 0.1]


def _candidates(sample: Mapping[str, Floats], target: Field, barred: set[str]) -> list[list[str]]:
    own = sample[target.column]
    on_curve = int((~np.isnan(own) & ~np.isin(own, target.levels)).sum())
    shifted = dict(sample) | {target.column: np.roll(own, len(own) // 2)}
    options = [[name] for name in sample if name != target.column]
    options += [terms] if len(terms := _summands(sample, target.column)) > 1 else []
    chosen, is_open = [], np.ones(len(own), dtype=bool)
    matches = [(terms, _holds(sample, target, terms)) for terms in options if not barred & set(terms)]
    for terms, holds in sorted(matches, key=lambda match: -match[1].sum())[:MAX_PER_COLUMN]:
        if (holds & is_open).sum() - 2 * _holds(shifted, target, terms).sum() >= max(MIN_ROWS, MIN_SHARE * on_curve):
            chosen.append(terms)
            is_open &= ~holds
    return chosen


def find_identities(fields: list[Field], processed: Mapping[str, Any]) -> list[Field]:
    """A field for each column that has identities, in decoding order."""
    if not 2 <= len(fields) <= MAX_COLUMNS:
        return []
    values = {field.column: field.read(processed) for field in fields}
    rows = np.random.default_rng(0).permutation(len(values[fields[0].column]))[:SEARCH_ROWS]
    sample = {name: column[rows] for name, column in values.items()}
    curved = [field for field in fields if field.scores]
    # Totals come first, so that a part is not tied to its total in the rows where the others are zero.
    curved.sort(key=lambda field: -max(map(len, _candidates(sample, field, set())), default=0))
    found: list[Field] = []
    for target in curved:
        # Decoding runs in the opposite order, so a column that is settled later cannot be a term.
        if sums := _candidates(sample, target, {field.identity["target"] for field in found if field.identity}):
            digits = {term: decimals_of(values[term]) for terms in sums for term in terms}
            identity = {"target": target.column, "sums": sums, "digits": digits}
            levels = np.unique(_choices(values, target, sums)).tolist()
            found.append(Field(f"{target.column}#identity", False, levels, [], [], identity=identity))
    return found[::-1]


def _choices(values: Mapping[str, Floats], target: Field, sums: list[list[str]]) -> Floats:
    return np.select([_holds(values, target, terms) for terms in sums], range(1, len(sums) + 1), 0).astype(float)


def identity_columns(layout: Layout, processed: Mapping[str, Any]) -> dict[str, Floats]:
    """For each identity field, which of its sums holds in each row: the first, counted from 1, or 0."""
    fields, columns = {field.column: field for field in layout.fields}, {}
    for field in layout.fields:
        if field.identity:
            target, sums = field.identity["target"], field.identity["sums"]
            values = {name: fields[name].read(processed) for name in {target}.union(*sums)}
            columns[field.column] = _choices(values, fields[target], sums)
    return columns
