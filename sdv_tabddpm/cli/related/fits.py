"""A command's fit of related tables."""

from __future__ import annotations

import argparse
import warnings
from typing import Any

from tabddpm_onnx.core.io.progress import say

from ... import TabDDPMMultiTableSynthesizer
from ...adapter.access import sample_tables, set_sizes
from ...detect.detection import load_metadata
from ...table.foreign_keys import Tables
from ..json_files import add_constraints
from .rows import Learnable

SHORT = 0.9


def fit(
    learnable: Learnable, tables: Tables, options: dict[str, Any], arguments: argparse.Namespace
) -> TabDDPMMultiTableSynthesizer:
    synthesizer = TabDDPMMultiTableSynthesizer(
        load_metadata(learnable.description),
        verbose=not arguments.quiet,
        reference_tables=learnable.kept,
        random_state=arguments.seed,
        **options,
    )
    add_constraints(synthesizer, arguments.constraints, is_related=True)
    with warnings.catch_warnings():
        # Of a database's dates, SDV warns both with a format and without one.
        warnings.filterwarnings("ignore", "The datetime format for column .* could not be verified")
        synthesizer.fit(learnable.frames(tables))
    if rules := [f"{each.table}: {each.rule}" for each in synthesizer.get_rules().itertuples()]:
        say("\n  ".join(["Rules found in the real rows, which synthetic rows keep too:", *rules]))
    return synthesizer


def draw(synthesizer: TabDDPMMultiTableSynthesizer, real: Tables, scale: float, seed: int | None) -> Tables:
    """`scale` is of the `real` tables, also if some of their rows were held out."""
    set_sizes(synthesizer, {name: len(rows) for name, rows in real.items()})
    drawn = sample_tables(synthesizer, scale, seed)
    for name, rows in drawn.items():
        wanted = round(scale * len(real[name]))
        if name not in synthesizer.reference_tables and len(rows) < SHORT * wanted:
            message = f"{name!r} has {len(rows):,} rows of the {wanted:,} asked for: the model found no place for more."
            warnings.warn(message, stacklevel=2)
    return drawn
