"""Real rows as a fitted synthesizer's network and files would hold them."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.layout import Floats

from ..model.fitted_table import FittedTable
from ..table.columns import to_plain, to_words
from ..table.guards import with_text_names
from .pipeline import SdvPipeline
from .synthesizer import TabDDPMSynthesizer


def fitted_table(synthesizer: Any) -> FittedTable | None:
    """None for a synthesizer of another class, and for one that split a flat table."""
    if not isinstance(synthesizer, TabDDPMSynthesizer):
        return None
    synthesizer._validate_fit_before_sample()
    return synthesizer._model


def flat_contents(synthesizer: Any) -> tuple[list[FittedTable], Any] | None:
    """If it split a flat table: the inner tables, and the catalogues of real things."""
    if not isinstance(synthesizer, TabDDPMSynthesizer) or not synthesizer._flat:
        return None
    return list(synthesizer._related._learned().tables.values()), synthesizer._flat.catalogues


def field_origins(synthesizer: TabDDPMSynthesizer) -> dict[str, str]:
    """The fields that hold one of the user's columns, each with that column's name."""
    pipeline = SdvPipeline(synthesizer)
    outputs = {name: dict.fromkeys(pipeline.outputs(pipeline.held_as(name))) for name in pipeline.columns}
    return {field.column: name for name in outputs for field in pipeline.layout.fields_in(outputs[name])}


def field_values(synthesizer: TabDDPMSynthesizer, rows: pd.DataFrame) -> pd.DataFrame:
    """A column for each field. What the rows do not decide is NaN, as is a category that the model lacks."""
    pipeline, named = SdvPipeline(synthesizer), with_text_names(rows).reset_index(drop=True)
    learned = {name: column for name, column in pipeline.columns.items() if column.kind != "generated"}
    plain = to_plain(named[list(learned)], learned)
    for name, flag in pipeline.flags.items():
        plain[flag] = named[name].isna() if name in named else False
    words = to_words(named, plain, learned)
    flags = {flag: words[flag].dropna() for flag in pipeline.words.values()}
    held, derived = pipeline.as_held({name: plain[name] for name in map(str, plain)} | flags)
    processed: dict[str, Floats] = pipeline.rulebook.with_residuals(pipeline.rulebook.floats(plain))
    processed = {field: processed[field] for field in pipeline.rulebook.rewrites}
    for name, values in (held | derived).items():
        for output, numbers in pipeline.encode(name, values).items() if len(values) else ():
            processed[output] = np.full(len(plain), np.nan)
            processed[output][values.index] = numbers
    fields = pipeline.layout.fields
    read = {field.column: field.read(processed) for field in pipeline.layout.fields_in(processed)}
    return pd.DataFrame(read, plain.index, [field.column for field in fields], dtype=float)
