"""The rows that a checkpoint of format 1 or 2 was learning, if it had a `min_count`. It resumes on no others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.column import Column
from tabddpm_onnx.core.columns.layout import Flags

from ..schema.entities import NOBODY, codes_of, combined
from ..table.min_count import Ties
from ..table.preparation import Prepared


def _is_rare(values: pd.DataFrame, min_count: int) -> Flags:
    groups = combined([codes_of(column) for _, column in values.items()])
    return (np.bincount(groups + 1)[groups + 1] < min_count) & (groups != NOBODY)


def _clipped(values: pd.Series, column: Column, min_count: int) -> pd.Series:
    is_marker = column.is_marker(values)
    if len(ordered := values[~is_marker].dropna().sort_values()) < min_count:
        return values
    is_shared = is_marker & ~_is_rare(values.to_frame(), min_count)
    return values.clip(ordered.iloc[min_count - 1], ordered.iloc[-min_count]).mask(is_shared, values)


def _without_rare(plain: pd.DataFrame, groups: Sequence[Sequence[str]], min_count: int) -> pd.DataFrame:
    is_rare = np.any([_is_rare(plain[list(group)], min_count) for group in groups if group and len(plain)], axis=0)
    return _without_rare(plain[~is_rare], groups, min_count) if is_rare.any() else plain


def as_version_2_hid(read: Prepared, ties: Ties, min_count: int) -> Prepared:
    """It counted rows. It clipped numbers and replaced labels, and dropped the row where a constraint tied the cell."""
    plain = read.plain
    present = {name: each for name, each in read.columns.items() if each.kind != "generated" and plain[name].count()}
    groups = [*ties.groups, *([name] for name in present if ties.is_whole_row)]
    labels = [name for name, column in present.items() if column.kind == "category"]
    tied = {name for group in groups for name in group if name in present}
    is_extreme = [
        (_clipped(plain[name], present[name], min_count) != plain[name]) & plain[name].notna()
        for name in tied - {*labels}
    ]
    plain = plain.iloc[
        np.flatnonzero(~np.any([np.zeros(len(plain), dtype=bool), *map(np.asarray, is_extreme)], axis=0))
    ]
    plain = _without_rare(plain, [[name for name in group if name in labels] for group in groups], min_count)
    kept, plain = plain.index.to_numpy(), plain.reset_index(drop=True)
    for name in present.keys() - tied:
        if name not in labels:
            plain[name] = _clipped(plain[name], present[name], min_count)
        elif len(donors := np.flatnonzero(~(is_rare := _is_rare(plain[[name]], min_count)) & plain[name].notna())):
            sources = np.arange(len(plain))
            sources[is_rare] = np.random.default_rng(0).choice(donors, is_rare.sum())
            plain[name] = plain[name].take(sources).set_axis(plain.index)
    return replace(read, plain=plain, words=read.words.take(kept).set_axis(plain.index), crowd=read.crowd[kept])
