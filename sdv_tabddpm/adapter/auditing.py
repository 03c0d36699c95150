"""What the audit needs of a synthesizer: each of its networks, with real and held-out rows as that would learn them."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sdv.single_table.base import BaseSingleTableSynthesizer

from tabddpm_onnx.core.columns.layout import Layout
from tabddpm_onnx.core.drawing.described import DescribedPipeline
from tabddpm_onnx.core.drawing.pipeline import Pipeline, null_flag
from tabddpm_onnx.core.families.choosing import trait, traits
from tabddpm_onnx.core.families.database import NO_PARENT, Database, LinkedRows, Parents, floats_of
from tabddpm_onnx.core.families.keys import Tables
from tabddpm_onnx.core.families.plan import TablePlan
from tabddpm_onnx.core.formats.records import COLUMN
from tabddpm_onnx.core.rules.expressions import Values

from ..model.fitted_table import FittedTable
from ..related.planning import Replay
from ..related.sides import Ownership, Sides
from ..schema.entities import NOBODY
from ..storage.distilled import Distilled
from .field_values import field_origins, field_values, plain_cells
from .inner_tables import of_flat_table, of_sequences
from .pipeline import SdvPipeline
from .related import TabDDPMMultiTableSynthesizer
from .sequences import TabDDPMSequenceSynthesizer
from .synthesizer import TabDDPMSynthesizer
from .versions import TAKES_DICTS, as_sdv_takes, only_frame

MANY_CHILDREN = 20


@dataclass(frozen=True)
class Target:
    """One network, with the rows of both sides."""

    table: FittedTable
    values: pd.DataFrame  # a column for each field
    origins: dict[str, str]  # see `field_origins`
    ownership: Ownership
    speed_model: Distilled | None = None


def _wishes(table: TablePlan, layout: Layout, parents: Parents, told: Values) -> pd.DataFrame:
    """What the network that chooses further parents would draw."""
    inherited = {alias: told[alias] for alias in table.inherited}
    wished = {name: values for link in table.others for name, values in traits(table, link, layout, inherited).items()}
    nulls = {trait(null_flag(link.column)): (parents[link.column] == NO_PARENT) * 1.0 for link in table.others}
    return pd.DataFrame(wished | nulls)


def _count_as_fitted(database: Database, ownership: Mapping[str, Ownership]) -> None:
    """A shared parent of many children counts only the real ones. Among few, that would give a suspect's side away."""
    for name, link in ((name, link) for name, table in database.plan.items() for link in table.links):
        floats, parents = database.tables[link.parent].floats, database.tables[name].parents[link.column]
        real = np.bincount(parents[ownership[name].is_real] + 1, minlength=len(floats[link.count]) + 1)[1:]
        is_large = (ownership[link.parent].owners == NOBODY) & (floats[link.count] >= MANY_CHILDREN)
        floats[link.count] = np.where(is_large, real, floats[link.count])


def related_targets(related: Any, sides: Sides) -> Iterator[Target]:
    """Under the fitted plan and layouts. A synthesizer of another class has none."""
    if not isinstance(related, TabDDPMMultiTableSynthesizer):
        return
    if related.constraints:
        raise ValueError("Cannot attack a model with a constraint across tables: it is code.")
    fitted = related._learned()
    pipelines: dict[str, Pipeline] = {name: SdvPipeline(related._table_synthesizers[name]) for name in fitted.tables}
    for name, kept in fitted.kept.items():
        pipelines[name] = Pipeline(list(map(COLUMN.read, kept["columns"])), Layout([]), [], [], [], None)
    linked = {}
    for name, pipeline in pipelines.items():
        plain = plain_cells(pipeline, sides.tables[name])
        parents = {key.columns[0]: sides.parents[key] for key in related._keys() if key.child == name}
        linked[name] = LinkedRows(plain, floats_of(plain, pipeline.columns), parents)
    replay = Replay(fitted.plan, linked, {name: each.columns for name, each in pipelines.items()})
    _count_as_fitted(replay.database, sides.ownership)
    for name, table in fitted.tables.items():
        plan, rows, told, owned = fitted.plan[name], linked[name], replay.told(name), sides.ownership[name]
        values, origins = field_values(pipelines[name], rows.plain, rows.floats | told), field_origins(pipelines[name])
        # The moments of a series show only where blocks were cut out of it.
        moments = [field for field, column in origins.items() if column == plan.moment]
        yield Target(table, values.assign(**dict.fromkeys(moments, float("nan"))), origins, owned)
        if chooser := fitted.choosers.get(name):
            pipeline = DescribedPipeline(chooser.describe())
            wishes = plain_cells(pipeline, _wishes(plan, table.network.layout, rows.parents, told))
            yield Target(replace(chooser, options=table.options), field_values(pipeline, wishes, told), {}, owned)


def targets_of(synthesizer: Any, sides: list[pd.DataFrame], owned: Ownership, person: str | None) -> list[Target]:
    """Of a synthesizer of one table, whose real and held-out rows are `sides`. One of another class has none."""
    if isinstance(synthesizer, TabDDPMSequenceSynthesizer):
        return list(related_targets(synthesizer._related, of_sequences(synthesizer, sides, owned)))
    if not isinstance(synthesizer, TabDDPMSynthesizer):
        return []
    synthesizer._validate_fit_before_sample()
    if synthesizer._flat:
        return list(related_targets(synthesizer._related, of_flat_table(synthesizer, sides, owned, person)))
    pipeline = SdvPipeline(synthesizer)
    values = field_values(pipeline, pd.concat([plain_cells(pipeline, each) for each in sides], ignore_index=True), {})
    return [Target(synthesizer._table(), values, field_origins(pipeline), owned, synthesizer._distilled)]


def catalogues_of(synthesizer: Any) -> Mapping[str, Any]:
    """The real things that a flat table's files list."""
    flat = getattr(synthesizer, "_flat", None)
    return flat.catalogues if flat else {}


def decimal_of(synthesizer: Any, table: str) -> str | None:
    parameters = getattr(synthesizer, "_table_parameters", {}).get(table, {})
    mark: str | None = parameters.get("decimal", getattr(synthesizer, "decimal", None))
    return mark


def refitted(synthesizer: Any, rows: pd.DataFrame) -> Any:
    """A copy of one of SDV's synthesizers of single rows, fitted on those; None for any other."""
    if not isinstance(synthesizer, BaseSingleTableSynthesizer):
        return None
    twin = copy.deepcopy(synthesizer)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that it was fitted before, and whatever that fit has said
        twin.fit(as_sdv_takes(rows, twin.get_metadata()))
    return twin


def spare_rows(synthesizer: Any, rows: int, sequences: int = 1) -> pd.DataFrame:
    """From a copy, so that the user's next rows and keys are those that they would have been."""
    twin = copy.deepcopy(synthesizer)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The regex for .* can only generate")  # no attack reads these keys
        is_of_sequences = isinstance(twin, TabDDPMSequenceSynthesizer)
        return only_frame(twin.sample_sequences(sequences) if is_of_sequences else twin.sample(rows))


def spare_tables(synthesizer: Any, scale: float) -> Tables:
    """As `spare_rows`, of related tables."""
    twin = copy.deepcopy(synthesizer)
    twin.verbose = False
    tables: Tables = twin.sample_scale(scale) if TAKES_DICTS else twin.sample(scale)
    return tables
