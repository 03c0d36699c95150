"""Describe everything between the network and the user's rows, as data."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from tabddpm_onnx._file import to_json

from ..hookspecs import plugin_manager
from ..table.constraints import describe_constraint, name_of, number_limits, user_facing
from ..table.pipeline import SdvPipeline
from ..table.transformers import Route
from .decoders import describe_transformer
from .generators import describe_generator


def _from_plugin(component: Any) -> dict[str, Any] | None:
    description = plugin_manager().hook.tabddpm_describe(component=component)
    if description is not None and "plugin" not in description:
        raise ValueError(f"The plugin that describes {type(component).__name__} must give its name under 'plugin'.")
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


def describe_table(synthesizer: Any) -> dict[str, Any]:
    """What `ExportedTable` is built from. Anything that it could not reproduce is refused by name."""
    pipeline = SdvPipeline(synthesizer)
    decoders = {name: entry | {"outputs": [name]} for name, entry in pipeline.own_entries.items()}
    random_nulls: dict[str, float] = {}
    for route in pipeline.routes:
        entry, nulls = _decoder(route)
        if set(route.outputs) & set(pipeline.own_entries):
            raise ValueError(f"Cannot export column {route.columns[0]!r}: its transformer's outputs are not numbers.")
        decoders[route.columns[0]] = entry | {"outputs": route.outputs}
        random_nulls |= nulls
    formatters = synthesizer._data_processor.formatters
    limits = {name: number_limits(each) for name, each in formatters.items() if hasattr(each, "enforce_rounding")}
    columns = [asdict(column) for column in pipeline.columns.values()]
    for column in columns:
        try:
            to_json(column)
        except TypeError as error:
            raise ValueError(f"Cannot export column {column['label']!r}: {error}.") from error
    return {
        "columns": columns,
        "fields": [asdict(field) for field in pipeline.layout.fields],
        "decoders": [entry | {"column": name, "limits": limits.get(name)} for name, entry in decoders.items()],
        "generators": [_generator(route) for route in pipeline.generator_routes],
        "random_nulls": random_nulls,
        "constraints": [_constraint(each) for each in synthesizer._chained_constraints],
        "checks": [_constraint(each) for each in synthesizer._reject_sampling_constraints],
        "rewritten": pipeline.rewritten,
        "native": pipeline.native,
        "enforce_bounds": synthesizer.enforce_min_max_values,
    }
