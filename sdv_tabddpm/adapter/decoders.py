"""Describe fitted RDT transformers, for the light package's decoders."""

from __future__ import annotations

from typing import Any

import pandas as pd
from rdt import transformers as rdt
from rdt.transformers.numerical import INTEGER_BOUNDS

from ..table.encoder import CategoryEncoder


def _categories(values: Any) -> list[Any]:
    return [None if pd.isna(value) is True else value for value in values]


def _bounds(transformer: Any) -> list[float] | None:
    if transformer.enforce_min_max_values and pd.notna(transformer._min_value):
        return [float(transformer._min_value), float(transformer._max_value)]
    bounds = INTEGER_BOUNDS.get(getattr(transformer, "computer_representation", "Float"))
    return [float(bound) for bound in bounds] if bounds else None


def describe_transformer(transformer: Any) -> tuple[dict[str, Any], dict[str, float]] | None:
    """An entry for `DECODERS`, and the share of nulls that it scatters at random; None if it is unknown.

    Types match exactly, since a subclass changes the maths.
    """
    kind, outputs = type(transformer), transformer.get_output_columns()
    parameters: dict[str, Any] = {"source": outputs[0]}
    random_nulls = {}
    if (nulls := getattr(transformer, "null_transformer", None)) and nulls.nulls:
        parameters["null_column"] = outputs[1] if len(outputs) > 1 else f"{outputs[0]}#null"
        if len(outputs) == 1:
            random_nulls[parameters["null_column"]] = float(nulls._null_percentage)

    name = "categories"
    if kind is rdt.FloatFormatter:
        name, digits = "number", transformer._rounding_digits
        digits = 0 if digits is None and transformer._dtype.kind in "iu" else digits
        parameters |= {"bounds": _bounds(transformer), "digits": digits}
    elif kind is rdt.UnixTimestampEncoder:
        name, parameters["bounds"] = "timestamp", _bounds(transformer)
    elif kind is CategoryEncoder:
        parameters["categories"] = transformer.labels
    elif kind is rdt.BinaryEncoder:
        parameters["categories"] = [False, True]
    elif kind is rdt.OneHotEncoder:
        parameters |= {"categories": _categories(transformer.dummies), "one_hot_columns": outputs}
    elif kind in (rdt.LabelEncoder, rdt.OrderedLabelEncoder):
        parameters["categories"] = categories = _categories(transformer.values_to_categories.values())
        if transformer.add_noise:
            parameters["edges"] = [float(position + 1) for position in range(len(categories))]
    elif kind in (rdt.UniformEncoder, rdt.OrderedUniformEncoder):
        parameters["categories"] = _categories(transformer.intervals)
        parameters["edges"] = [float(end) for _, end in transformer.intervals.values()]
    else:
        return None
    return {"kind": name, "parameters": parameters}, random_nulls
