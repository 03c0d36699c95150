"""From a synthesizer to written rows, in chunks."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from tabddpm_onnx.core.drawing.condition_text import read_conditions
from tabddpm_onnx.core.drawing.predicates import as_predicate, is_predicate
from tabddpm_onnx.core.io.output import counted

from .. import TabDDPMSynthesizer
from ..adapter.access import check_enough_keys, learned_columns, sample_quietly
from ..io.writing import Destination

ROWS_PER_CHUNK = 20_000
Conditions = Mapping[Hashable, Any]


def checked_conditions(synthesizer: TabDDPMSynthesizer, texts: Sequence[str]) -> Conditions:
    """Values that no row could have are refused here, which needs no trained model."""
    columns = learned_columns(synthesizer)
    conditions = read_conditions(texts, columns)
    for header, asked in conditions.items():
        column, enforce_bounds = columns[str(header)], synthesizer.enforce_min_max_values
        if is_predicate(column, asked):
            as_predicate(column, asked, enforce_bounds=enforce_bounds)
        else:
            column.check_condition(column.to_plain(pd.Series([asked])), enforce_bounds=enforce_bounds)
    return conditions


def draw_into(
    destination: Destination,
    synthesizer: TabDDPMSynthesizer,
    rows: int,
    conditions: Conditions,
    *,
    quiet: bool,
    keep: int = 0,
) -> list[pd.DataFrame]:
    """Returns the first chunks, enough to hold `keep` rows."""
    check_enough_keys(synthesizer, rows)
    kept: list[pd.DataFrame] = []

    def chunk(size: int) -> pd.DataFrame:
        frame = sample_quietly(synthesizer, size, conditions)
        if len(frame) < size:
            raise ValueError("Too few rows met the constraints and conditions, so nothing was written.")
        if len(kept) * ROWS_PER_CHUNK < keep:
            kept.append(frame)
        return frame

    frames = (chunk(min(ROWS_PER_CHUNK, rows - first)) for first in range(0, max(rows, 1), ROWS_PER_CHUNK))
    destination.write(counted(frames, rows, quiet=quiet))
    return kept
