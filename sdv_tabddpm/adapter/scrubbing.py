"""Take out of SDV's and RDT's objects what they note of the real rows, and what sampling never needs."""

from __future__ import annotations

import copy
import zlib
from typing import Any

from ..schema.metadata import without_ranges


def without_detected(part: Any, copies: dict[int, Any]) -> Any:
    """A copy of SDV's objects, and of the containers around them, in which no metadata lists ranges or categories."""
    if type(part) is list:
        return [without_detected(each, copies) for each in part]
    if type(part) is dict:
        cleaned = without_ranges(part) if isinstance(part.get("sdtype"), str) else part
        return {key: without_detected(each, copies) for key, each in cleaned.items()}
    if not any(kind.__module__.startswith("sdv.") for kind in type(part).__mro__) or hasattr(part, "save"):
        return part  # an inner synthesizer cleans its own state
    if id(part) not in copies:
        copies[id(part)] = copied = copy.copy(part)
        vars(copied).update(without_detected(vars(part), copies))
    return copies[id(part)]


def forget_seeds_and_means(processor: Any, table: str) -> None:
    """RDT's seeds are hashes of a column's first values, which guessing undoes. Its means fill cells marked as null."""
    for transformer in processor._hyper_transformer._transformers_sequence:
        transformer.random_seed = zlib.crc32(ascii([table, *transformer.columns]).encode()) // 2
        if hasattr(transformer, "_faker_random_seed"):
            transformer._faker_random_seed = transformer.random_seed
        transformer.reset_randomization()
        nulls = getattr(transformer, "null_transformer", None)
        if nulls and (nulls.models_missing_values() or not nulls.nulls):
            nulls._missing_value_replacement, nulls._min_value, nulls._max_value = 0, None, None
