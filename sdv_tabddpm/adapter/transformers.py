"""The fitted RDT transformers, column by column, and what each means for the model."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from rdt import transformers as rdt

from ..table.encoder import CategoryEncoder
from ..table.fields import FieldSource
from .shortcuts import overriding


@dataclass
class Route:
    """The transformers that one column (rarely several) passes through on its way to the model.

    RDT copies the whole frame for each transformer; running each on its own columns is linear in width.
    """

    columns: list[str]
    transformers: list[Any] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)

    def forward(self, frame: pd.DataFrame) -> pd.DataFrame:
        for transformer in self.transformers:
            frame = transformer.transform(frame)
        return frame

    def backward(self, processed: Mapping[str, Any]) -> Mapping[Hashable, pd.Series]:
        if [type(each) for each in self.transformers] == [CategoryEncoder]:  # ours needs none of RDT's slow wrapping
            return {self.columns[0]: self.transformers[0]._reverse_transform(processed[self.outputs[0]])}
        frame = pd.DataFrame({name: processed[name] for name in self.outputs})
        for transformer in reversed(self.transformers):
            frame = transformer.reverse_transform(frame)
        return dict(frame.items())


def routes_of(processor: Any) -> list[Route]:
    routes: list[Route] = []
    producers: dict[str, Route] = {}
    for transformer in processor._hyper_transformer._transformers_sequence:
        route = producers.get(transformer.columns[0])
        if route is None:
            routes.append(route := Route(list(transformer.columns)))
        route.transformers.append(transformer)
        route.outputs = [name for name in route.outputs if name not in transformer.columns]
        route.outputs += transformer.get_output_columns()
        producers |= dict.fromkeys(route.outputs, route)
    # RDT's own order varies from process to process, and a resumed fit must see the same table.
    position = {name: index for index, name in enumerate(processor.metadata.columns)}
    return sorted(routes, key=lambda route: position[route.columns[0]])


def set_default_transformers(processor: Any, *, enforce_rounding: bool, enforce_bounds: bool) -> None:
    """SDV's defaults scatter nulls at random and blur categories into numbers; these let the model learn both."""
    defaults = {
        "numerical": rdt.FloatFormatter(
            missing_value_generation="from_column",
            learn_rounding_scheme=enforce_rounding,
            enforce_min_max_values=enforce_bounds,
        ),
        "datetime": rdt.UnixTimestampEncoder(missing_value_generation="from_column"),
        **{sdtype: CategoryEncoder() for sdtype in ("categorical", "boolean", "ordinal")},
    }
    for sdtype, transformer in defaults.items():
        processor._update_transformers_by_sdtypes(sdtype, transformer)


def _set_date_formats(processor: Any, format: str | None) -> None:
    """Dates reach RDT as timestamps. Given the text's format, it would truncate where we round."""
    for transformer in processor._hyper_transformer.field_transformers.values():
        if isinstance(transformer, rdt.UnixTimestampEncoder):
            transformer.datetime_format = format


def fit_and_transform(processor: Any, frame: pd.DataFrame) -> pd.DataFrame:
    """As SDV's processor does, but in a time that is linear in the columns: each transformer gets only its own."""
    hyper = processor._hyper_transformer
    fit_field = hyper._fit_field_transformer

    def fit_alone(data: pd.DataFrame, field: Any, transformer: Any) -> pd.DataFrame:
        fit_field(data[list(field) if isinstance(field, tuple) else [field]], field, transformer)
        return data

    _set_date_formats(processor, "%Y-%m-%d %H:%M:%S.%f")
    with overriding(hyper, _fit_field_transformer=fit_alone):
        processor.fit(frame)
    columns = dict(frame.items())
    for route in routes_of(processor):
        columns |= route.forward(frame[route.columns]).items()
    _set_date_formats(processor, None)
    processed = pd.DataFrame({name: columns[name] for name in hyper._output_columns}, frame.index)
    return processed.set_axis(pd.Index(frame[processor._primary_key])) if processor._primary_key else processed


def _sources(route: Route) -> list[FieldSource]:
    last, outputs, origin = route.transformers[-1], route.outputs, route.columns[0]
    if isinstance(last, rdt.OneHotEncoder) and len(route.transformers) == 1:
        return [FieldSource(f"{origin}#level", origin, True, one_hot_columns=outputs)]
    is_noisy = getattr(last, "add_noise", False)
    is_discrete = isinstance(last, CategoryEncoder | rdt.BinaryEncoder | rdt.LabelEncoder) and not is_noisy
    if len(outputs) == 2 and outputs[1].endswith(".is_null"):
        return [FieldSource(outputs[0], origin, is_discrete, null_column=outputs[1])]
    declared = {name: sdtype for step in route.transformers for name, sdtype in step.get_output_sdtypes().items()}
    coded = [name for name in outputs if declared[name] in ("categorical", "boolean")]
    coded += [name for name in outputs if name.endswith((".is_null", ".component"))]
    return [FieldSource(name, origin, is_discrete or name in coded) for name in outputs]


def sources_of(processor: Any) -> list[FieldSource]:
    return [source for route in routes_of(processor) if route.outputs for source in _sources(route)]
