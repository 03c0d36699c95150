"""What the commands need of a synthesizer, and SDV does not offer in public."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.column import Column
from tabddpm_onnx.core.drawing.completion import ATTEMPTS
from tabddpm_onnx.core.drawing.requests import as_conditions

from .making_up import seed_generators
from .related import TabDDPMMultiTableSynthesizer
from .synthesizer import TabDDPMSynthesizer
from .versions import TAKES_DICTS


@contextmanager
def keeping_checkpoint(synthesizer: TabDDPMSynthesizer) -> Iterator[None]:
    """A fit in the block leaves its checkpoint, for the caller to remove once the result is stored."""
    synthesizer._keeps_checkpoint = True
    try:
        yield
    finally:
        del synthesizer._keeps_checkpoint  # or it would be saved with the model


def learned_columns(synthesizer: TabDDPMSynthesizer) -> dict[str, Column]:
    """Known once the table is preprocessed."""
    assert synthesizer._column_set is not None
    return dict(synthesizer._column_set.columns)


def start_sampling(synthesizer: TabDDPMSynthesizer, seed: int | None) -> None:
    synthesizer._validate_fit_before_sample()
    if seed is not None:
        synthesizer._set_random_state(seed)
        keys = [name for name, each in synthesizer._declared().items() if each.is_key and synthesizer._keeps_its_keys]
        seed_generators(synthesizer._data_processor, seed, synthesizer.random_state, apart_from=keys)


def check_enough_keys(synthesizer: TabDDPMSynthesizer, rows: int) -> None:
    """For a caller that samples in several calls."""
    synthesizer._check_keys([pd.DataFrame(index=pd.RangeIndex(rows))])


def sample_quietly(synthesizer: TabDDPMSynthesizer, rows: int, conditions: Mapping[Hashable, Any]) -> pd.DataFrame:
    if not (conditions and rows):
        return synthesizer._sample_with_progress_bar(rows, show_progress_bar=False)
    known = as_conditions(conditions, rows)
    synthesizer._validate_conditions([known])
    return synthesizer._sample_with_conditions(known, ATTEMPTS, None)


def sample_tables(
    synthesizer: TabDDPMMultiTableSynthesizer, scale: float = 1.0, seed: int | None = None
) -> dict[str, pd.DataFrame]:
    """On either SDV. A seed also decides keys and PII."""
    if seed is not None:
        synthesizer._numpy_seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
        for member in synthesizer._table_synthesizers.values():
            seed_generators(member._data_processor, seed, member.random_state)
    return synthesizer.sample_scale(scale) if TAKES_DICTS else synthesizer.sample(scale)


def set_sizes(synthesizer: TabDDPMMultiTableSynthesizer, rows: Mapping[str, int]) -> None:
    """The rows that a scale of 1 gives. One scale for all tables will not do after a fit on a part of some."""
    assert synthesizer._families is not None
    plan = {name: replace(table, rows=rows[name]) for name, table in synthesizer._families.plan.items()}
    synthesizer._families = replace(synthesizer._families, plan=plan)
