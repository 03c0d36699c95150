"""Describe everything between the network and the user's rows, as data."""

from __future__ import annotations

from typing import Any

from tabddpm_onnx.core.formats.envelope import to_json
from tabddpm_onnx.core.formats.records import REQUIREMENTS

from ..hookspecs import of_plugin, plugin_manager
from .base import Synthesizer
from .constraints import describe_constraint, name_of, number_limits, user_facing
from .decoders import describe_transformer
from .generators import describe_generator
from .transformers import Route, routes_of


def _from_plugin(component: Any) -> dict[str, Any] | None:
    description = of_plugin(plugin_manager().hook.tabddpm_describe(component=component), type(component).__name__)
    return None if description is None else {"kind": "plugin", "parameters": description}


def _constraint(constraint: Any) -> dict[str, Any]:
    entry = describe_constraint(constraint) or _from_plugin(user_facing(constraint))
    if entry is None:
        raise ValueError(
            f"Cannot export the constraint {name_of(constraint)}: it is code, and no installed plugin describes it."
        )
    return entry | {"name": name_of(constraint)}


def _decoder(route: Route) -> tuple[dict[str, Any], dict[str, float]]:
    transformer, described = route.transformers[0], None
    if len(route.transformers) == len(route.columns) == 1:
        described = describe_transformer(transformer)
    if described is None and len(route.columns) == 1 and (entry := _from_plugin(transformer)):
        described = entry, {}
    if described is None:
        raise ValueError(
            f"Cannot export column {', '.join(map(repr, route.columns))}: no installed plugin describes its "
            f"transformer, {type(transformer).__name__}."
        )
    return described


def _generator(route: Route) -> dict[str, Any]:
    try:
        return describe_generator(route.transformers[0])
    except NotImplementedError as error:
        raise ValueError(f"Cannot export column {route.columns[0]!r}: {error}.") from None


def describe_table(synthesizer: Synthesizer) -> dict[str, Any]:
    """What `DescribedPipeline` is built from. Anything that it could not reproduce is refused by name."""
    table, processor = synthesizer._model.describe(), synthesizer._data_processor
    for column in table["columns"]:
        try:
            to_json(column)
        except TypeError as error:
            raise ValueError(f"Cannot export column {column['header']!r}: {error}.") from error
    for route in routes_of(processor):
        if not route.outputs:
            table["generators"].append(_generator(route))
            continue
        entry, nulls = _decoder(route)
        if set(route.outputs) & set(synthesizer._model.column_set.decoders):
            raise ValueError(f"Cannot export column {route.columns[0]!r}: its transformer's outputs are not numbers.")
        table["decoders"].append(entry | {"column": route.columns[0], "outputs": route.outputs})
        table["random_nulls"] |= nulls
    for entry in table["decoders"]:
        formatter = processor.formatters.get(entry["column"])
        entry["limits"] = number_limits(formatter) if hasattr(formatter, "enforce_rounding") else None
    return table | {
        "constraints": [_constraint(each) for each in synthesizer._chained_constraints],
        "checks": [_constraint(each) for each in synthesizer._reject_sampling_constraints],
        "enforce_bounds": synthesizer.enforce_min_max_values,
        "requirements": synthesizer._requirements and REQUIREMENTS.write(synthesizer._requirements),
    }
