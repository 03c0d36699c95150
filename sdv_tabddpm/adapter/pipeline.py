"""The synthesizer's way between model and rows: RDT's transformers and SDV's constraints do the work."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.constraints import CONSTRAINTS, Constraint
from tabddpm_onnx.core.columns.decoders import DECODERS
from tabddpm_onnx.core.columns.layout import Flags, Floats, Positions
from tabddpm_onnx.core.drawing.pipeline import Pipeline, companion, is_of_family
from tabddpm_onnx.core.formats.entries import build
from tabddpm_onnx.core.values.generators import check_stock

from ..model.fitted_table import FittedTable
from .base import Synthesizer
from .constraints import describe_constraint, name_of
from .dated import with_dated_constraints
from .making_up import generators_of, make_up, stock_of
from .transformers import routes_of


@dataclass(frozen=True)
class Programmed(Constraint):
    """A constraint that only its own code understands."""

    original: Any | None  # None if it cannot judge finished rows; it has then judged them on the way

    def is_valid(self, rows: pd.DataFrame) -> Flags:
        if self.original is None or rows.empty:
            return np.ones(len(rows), dtype=bool)
        return np.asarray(self.original.is_valid(rows), dtype=bool)


def as_constraint(constraint: Any, *, sees_finished_rows: bool = True) -> Constraint:
    entry = describe_constraint(constraint)
    if entry is None:
        return Programmed(name_of(constraint), [], constraint if sees_finished_rows else None)
    built: Constraint = build(CONSTRAINTS, entry)
    return built


def plain_rows(synthesizer: Synthesizer, processed: pd.DataFrame) -> pd.DataFrame:
    """What `preprocess` made `processed` from, as far as its transformers can give that back."""
    processed, columns = processed.reset_index(drop=True), synthesizer._column_set.columns
    routes = [route for route in routes_of(synthesizer._data_processor) if route.outputs]
    plain = {str(name): values for name, values in processed.items()}
    plain |= {str(name): each for route in routes for name, each in route.backward(plain).items()}
    frame = pd.DataFrame(plain)
    for constraint in map(as_constraint, reversed(synthesizer._chained_constraints)):
        if not isinstance(constraint, Programmed):
            frame = constraint.reverse(frame)
    frame = frame.assign(**{name: frame[companion(name)] for name in columns if companion(name) in frame})
    # Real dates reach beyond the span of drawn ones.
    forms = {
        name: replace(form, span=form.span and each.bounds)
        for name, each in columns.items()
        if (form := each.date_form)
    }
    return frame.assign(**{name: form.snap(frame[name].astype("datetime64[ns]")) for name, form in forms.items()})


class SdvPipeline(Pipeline):
    def __init__(self, synthesizer: Synthesizer) -> None:
        table: FittedTable = synthesizer._model
        chained, checked = synthesizer._chained_constraints, synthesizer._reject_sampling_constraints
        super().__init__(
            list(table.column_set.columns.values()),
            table.network.layout,
            [as_constraint(each, sees_finished_rows=index == 0) for index, each in enumerate(chained)],
            [as_constraint(each) for each in checked],
            table.column_set.rewritten,
            table.native,
        )
        self.processor, self.chained = (
            synthesizer._data_processor,
            with_dated_constraints(synthesizer)._chained_constraints,
        )
        self.routes = [route for route in routes_of(self.processor) if route.outputs]
        self.generators = generators_of(self.processor)
        self.route_of = {route.columns[0]: route for route in self.routes if len(route.columns) == 1}
        self.own = {name: build(DECODERS, entry) for name, entry in table.column_set.decoders.items()}
        self.generated = pd.DataFrame()  # for the request in hand, if a programmed constraint may read them

    def encode(self, name: str, values: pd.Series) -> Mapping[str, Any]:
        frame = pd.DataFrame({name: values.reset_index(drop=True)})
        if name in self.route_of:
            frame = self.route_of[name].forward(frame)
        elif name not in self.own:
            return {}
        return self.as_numbers(frame)

    def as_numbers(self, processed: pd.DataFrame) -> dict[str, Any]:
        return {
            name: self.own[name].encode(processed[name])[name] if name in self.own else processed[name].to_numpy()
            for name in map(str, processed)
        }

    def from_numbers(self, numbers: Mapping[str, Floats]) -> dict[str, Any]:
        return dict(numbers) | {name: decoder.decode(numbers) for name, decoder in self.own.items()}

    def outputs(self, name: str) -> list[str]:
        return self.route_of[name].outputs if name in self.route_of else [name]

    def decode(self, processed: dict[str, Floats], rows: Positions) -> pd.DataFrame:
        values, kept = self.from_numbers(processed), {*self.processor.metadata.columns, *self.flags.values()}
        kept.update(filter(is_of_family, self.columns), self.words.values())
        columns = {name: pd.Series(values[name]) for name in self.own if name in kept}
        for route in self.routes:
            columns |= {str(name): column for name, column in route.backward(values).items()}
        for name, formatter in self.processor.formatters.items():
            if name in columns and columns[name].dtype.kind in "iuf" and hasattr(formatter, "enforce_rounding"):
                columns[name] = formatter.format_data(columns[name])
        columns |= {str(name): column.iloc[rows].reset_index(drop=True) for name, column in self.generated.items()}
        return pd.DataFrame(columns, index=pd.RangeIndex(len(rows)), copy=False)

    def rebuild(self, frame: pd.DataFrame) -> pd.DataFrame:
        """As SDV does, but for the constraints that are only checked: found rules may yet mend those rows."""
        for constraint in reversed(self.chained):
            frame = constraint.reverse_transform(frame)
            frame = frame[constraint.is_valid(frame)]
        return frame

    @property
    def needs_generated(self) -> bool:
        return any(isinstance(constraint, Programmed) for constraint in self.constraints + self.checks)

    def check_stocks(self, wanted: Mapping[str, int]) -> None:
        """Refuse to make up more values for a key than it has left. RDT would go on in another form."""
        for name, rows in wanted.items():
            if name in self.columns and self.columns[name].is_key and (stock := stock_of(self.generators[name])):
                check_stock(name, *stock, rows)

    def generate(self, rows: int, names: list[str]) -> pd.DataFrame:
        """Keys and fakes from SDV's own generators, which remember the keys they have given."""
        self.check_stocks(dict.fromkeys(names, rows))
        made = [make_up(self.generators[name], rows) for name in names]
        return pd.concat([pd.DataFrame(index=pd.RangeIndex(rows)), *made], axis=1)
