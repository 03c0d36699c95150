"""What a table's schema, and the habits of its real keys, ask of synthetic rows."""

from __future__ import annotations

from collections.abc import Mapping

import pandas as pd

from tabddpm_onnx.core.families.keys import Key, is_repeat
from tabddpm_onnx.core.values.mending import Requirements, siblings

from ..schema.dataset import LEARNED, ColumnSchema, Dataset

ONE_EACH = ("email", "user_name")  # where real rows have their own, an index on lower(email) may demand it


def _is_whole(values: pd.Series) -> bool:
    return pd.api.types.is_integer_dtype(values) and not values.hasnans


def counts_from(rows: pd.DataFrame, key: Key, column: str) -> int | None:
    """If `column` numbers the rows that share the rest of `key`, as an order's lines are numbered: its first number."""
    if not _is_whole(rows[column]):
        return None
    first, groups = int(rows[column].min()), siblings(rows, key, column)
    return first if first in (0, 1) and (groups.max() - groups.size() == first - 1).all() else None


def _is_serial(column: ColumnSchema, real: pd.Series) -> bool:
    """Ids of several lengths have no pattern to keep, and one as long as the longest might overflow."""
    is_id = column.entry["sdtype"] == "id" and not column.is_chosen
    return is_id and _is_whole(real) and (real.min() <= 1 or len(str(real.min())) < len(str(real.max())))


def _has_siblings(key: Key, column: str, sdtypes: Mapping[str, str]) -> bool:
    """Made-up values differ in every row, so a counter beside one would never pass its first number."""
    return all(sdtypes[each] in LEARNED for each in key if each != column and each in sdtypes)


def requirements_of(dataset: Dataset, name: str) -> Requirements:
    schema, real = dataset.schema, dataset.tables[name]
    own = {each: schema.column(name, each) for each in schema.entries(name)}
    sdtypes = {each: column.entry["sdtype"] for each, column in own.items()}
    keys = schema.tables[name].unique_keys
    if schema.engine or dataset.is_related:
        keys += [(each,) for each in own if sdtypes[each] in ONE_EACH and not is_repeat(real, (each,)).any()]
    keys = [key for key in dict.fromkeys(keys) if "uuid4" not in map(sdtypes.get, key)]
    serials, counters = {}, {}
    for key, column in ((each, part) for each in keys for part in each if part in own):
        first = counts_from(real, key, column)
        if len(key) == 1 and _is_serial(own[column], real[column]):
            serials[column] = 1 if first is None else first
        elif first is not None and (
            _has_siblings(key, column, sdtypes) if sdtypes[column] in LEARNED else len(key) > 1
        ):
            counters[column] = first
    texts = [each for each, column in own.items() if column.type.kind == "text"]
    texts = [each for each in texts if pd.api.types.infer_dtype(real[each]) in ("string", "empty")]
    trees = [key for key in schema.keys_of(name) if schema.is_tree(key)]
    return Requirements(
        list(map(list, keys)),
        schema.pointing(name),
        serials,
        counters,
        {each: length for each in texts if (length := own[each].type.size)},
        [each for each in texts if own[each].is_required],
        [[key.columns[0], key.parent_columns[0], bool(real[key.columns[0]].hasnans)] for key in trees],
    )
