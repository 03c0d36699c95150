"""`min_count`: take rare categories and extreme numbers out of the table before anything learns it."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.column import NO_WORD, Column
from tabddpm_onnx.core.columns.layout import Flags
from tabddpm_onnx.core.drawing.pipeline import word_flag

from .ranges import COMMON


def _is_rare(values: pd.DataFrame, min_count: int) -> Flags:
    """Rows whose combination of values fewer than `min_count` rows have. Null alone is no secret."""
    codes = pd.DataFrame({name: pd.factorize(column)[0] for name, column in values.items()})
    groups = codes.groupby(list(codes)).ngroup().to_numpy()
    return np.asarray((np.bincount(groups)[groups] < min_count) & values.notna().any(axis=1))


def _too_few(column: Column, min_count: int) -> ValueError:
    return ValueError(
        f"Column {column.header!r} has nothing left under min_count={min_count}: all its values are rare or extreme. "
        "Lower `min_count`, drop the column, or give it a PII sdtype."
    )


def _clipped(values: pd.Series, column: Column, min_count: int) -> pd.Series:
    """Between the `min_count`-th lowest and highest value. A marker that enough rows share is no extreme."""
    is_marker = column.is_marker(values)
    is_shared = is_marker & ~_is_rare(values.to_frame(), min_count) if is_marker.any() else is_marker
    ordered = values[~is_shared].dropna().sort_values()
    if ordered.empty:
        return values
    ordered = ordered[~column.is_marker(ordered)]
    if len(ordered) < min_count or ordered.iloc[min_count - 1] > ordered.iloc[-min_count]:
        raise _too_few(column, min_count)
    return values.clip(ordered.iloc[min_count - 1], ordered.iloc[-min_count]).mask(is_shared, values)


def _is_outside(values: pd.Series, column: Column, min_count: int) -> Flags:
    return np.asarray((_clipped(values, column, min_count) != values) & values.notna())


def _has_rare_word(plain: pd.DataFrame, name: str, min_count: int) -> Flags:
    words = plain.get(word_flag(name), pd.Series(NO_WORD, plain.index))
    return _is_rare(words.mask(words == NO_WORD).to_frame(), min_count)


def _replaced(cells: pd.DataFrame, is_rare: Flags, column: Column, min_count: int) -> pd.DataFrame:
    """Rare rows take the cells of others, which are not null."""
    donors = np.flatnonzero(~is_rare & cells.iloc[:, 0].notna())
    if not len(donors):
        raise _too_few(column, min_count)
    sources = np.arange(len(cells))
    sources[is_rare] = np.random.default_rng(0).choice(donors, is_rare.sum())
    return cells.iloc[sources].reset_index(drop=True)


def lone_columns(plain: pd.DataFrame, columns: Mapping[str, Column]) -> list[str]:
    """Those that are null but for one number or date, which too few rows have. No curve can stand in for it."""
    names = [name for name, column in columns.items() if column.kind in ("number", "date")]
    return [name for name in names if plain[name].count() < min(COMMON, len(plain)) and plain[name].nunique() == 1]


def hide_rare(
    plain: pd.DataFrame, columns: Mapping[str, Column], min_count: int, constrained: list[list[str]]
) -> pd.DataFrame:
    """Editing a constrained cell could break its constraint, so those rows are dropped instead."""
    present = {
        name: column for name, column in columns.items() if column.kind != "generated" and plain[name].notna().any()
    }
    tied = [name for name in present if any(name in group for group in constrained)]
    extremes = [_is_outside(plain[name], present[name], min_count) for name in tied if present[name].kind != "category"]
    plain = plain[~np.any([np.zeros(len(plain), dtype=bool), *extremes], axis=0)]
    groups = [[name for name in group if name in present and present[name].kind == "category"] for group in constrained]
    groups = [group for group in groups if group]
    worded = [name for name in tied if present[name].words]
    # Dropping rows can make another combination rare.
    while (
        is_rare := np.any(
            [_is_rare(plain[group], min_count) for group in groups]
            + [_has_rare_word(plain, name, min_count) for name in worded],
            axis=0,
        )
    ).any():
        plain = plain[~is_rare]
        if plain.empty:
            raise _too_few(present[groups[0][0] if groups else worded[0]], min_count)

    plain = plain.reset_index(drop=True)
    for name, column in present.items():
        if name in tied:
            continue
        if column.kind == "category":
            plain[name] = _replaced(plain[[name]], _is_rare(plain[[name]], min_count), column, min_count)[name]
            continue
        plain[name] = _clipped(plain[name], column, min_count)
        if column.words:
            pair = [name, word_flag(name)]
            plain[pair] = _replaced(plain[pair], _has_rare_word(plain, name, min_count), column, min_count)
    return plain
