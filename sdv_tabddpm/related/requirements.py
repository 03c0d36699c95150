"""What a table's schema, and the habits of its real keys, ask of synthetic rows."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from tabddpm_onnx.core.families.keys import Key, is_repeat, key_text
from tabddpm_onnx.core.values.ids import Look
from tabddpm_onnx.core.values.mending import Requirements, siblings

from ..schema.dataset import LEARNED, ColumnSchema, Dataset
from ..table.columns import Declared
from ..table.id_looks import look_of
from ..table.preparation import read_plain
from .odd_keys import tree_of

WIDEST_GAP = 100  # of a serial in a database, whose type it must not outgrow
RISING, MANY_STEPS = 0.9, 10  # the rank correlation of an id with a column of so many values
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


def _dates(dataset: Dataset, name: str, rows: pd.DataFrame) -> pd.DataFrame:
    entries = {each: entry for each, entry in dataset.schema.entries(name).items() if entry["sdtype"] == "datetime"}
    dates = {each: Declared("date", date_format=entry.get("datetime_format")) for each, entry in entries.items()}
    return read_plain(rows[list(dates)], dates).plain if dates and len(rows) else pd.DataFrame()


def _spacing(column: ColumnSchema, real: pd.Series, *, is_typed: bool) -> tuple[int, list[Any]] | None:
    """If the ids rise from row to row, behind one prefix: a round first number, and their `spacings`."""
    if column.entry["sdtype"] != "id" or column.is_chosen or real.hasnans or len(real) < MANY_STEPS:
        return None
    parts = key_text(real).str.extract(r"\A(\D*)(\d{1,15})\Z")
    if parts[1].hasnans or parts[0].nunique() > 1 or not (numbers := parts[1].astype("int64")).is_monotonic_increasing:
        return None
    step = float(f"{(numbers.max() - numbers.min()) / (len(real) - 1):.2g}")
    first = int(str(numbers.min())[:2].ljust(len(str(numbers.min())), "0"))
    if step < 1 or (is_typed and step > WIDEST_GAP):
        return None
    return first, [step] if pd.api.types.is_numeric_dtype(real) else [
        step,
        parts[0].iloc[0],
        int(parts[1].str.len().min()),
    ]


def _looks(dataset: Dataset, name: str, columns: Collection[str]) -> dict[str, Look]:
    """The prefixes of an entity's id are learned with its row."""
    real, schema = dataset.tables[name].reset_index(drop=True), dataset.schema
    ids = [
        each
        for each in columns
        if schema.column(name, each).entry["sdtype"] == "id" and not schema.column(name, each).is_chosen
    ]
    dates, prefixed = (
        _dates(dataset, name, real if ids else real[:0]),
        [each.id for each in (dataset.entities.found if dataset.entities else ()) if each.prefixes],
    )
    looks = {each: look_of(key_text(real[each].dropna()), dates) for each in ids}
    looks = {each: replace(look, prefixes=[], weights=[]) if each in prefixed else look for each, look in looks.items()}
    return {each: look for each, look in looks.items() if look != Look()}


def _rising(dataset: Dataset, name: str) -> list[str]:
    """An id, and the date or else the parent's id that it follows most closely."""
    schema, real, entries = dataset.schema, dataset.tables[name], dataset.schema.entries(name)
    key, steps = schema.tables[name].primary_key, {}
    if len(key) != 1 or entries.get(key[0], {}).get("sdtype") != "id" or real[key[0]].hasnans:
        return []
    ordered = real.sort_values(key[0], ignore_index=True)
    dates = _dates(dataset, name, ordered)
    candidates = dict(dates.items())
    linked = [each.columns[0] for each in dataset.links if each.child == name and len(each.columns) == 1]
    candidates |= {each: ordered[each] for each in linked if pd.api.types.is_numeric_dtype(ordered[each])}
    for each, values in candidates.items():
        ranks = values.rank().dropna()
        if ranks.nunique() >= MANY_STEPS and ranks.corr(pd.Series(ranks.index, ranks.index)) >= RISING:
            steps[str(each)] = each in dates, (ranks.diff() >= 0).sum()
    return [key[0], max(steps, key=steps.__getitem__)] if steps else []


def requirements_of(dataset: Dataset, name: str, copied: Collection[str] = ()) -> Requirements:
    """The `copied` columns are an ancestor's."""
    schema, real = dataset.schema, dataset.tables[name]
    own = {each: schema.column(name, each) for each in schema.entries(name)}
    sdtypes = {each: column.entry["sdtype"] for each, column in own.items()}
    keys, own_keys = schema.tables[name].unique_keys, [each for each in own if each not in copied]
    if schema.engine or dataset.is_related:
        keys += [(each,) for each in own_keys if sdtypes[each] in ONE_EACH and not is_repeat(real, (each,)).any()]
    keys = [key for key in dict.fromkeys(keys) if "uuid4" not in map(sdtypes.get, key)]
    serials, counters, spacings, looks = {}, {}, {}, _looks(dataset, name, own_keys)
    for key, column in ((each, part) for each in keys for part in each if part in own_keys):
        first = counts_from(real, key, column)
        is_plain = len(key) == 1 and column not in looks
        if is_plain and first is None and (spaced := _spacing(own[column], real[column], is_typed=bool(schema.engine))):
            serials[column], spacings[column] = spaced
        elif is_plain and _is_serial(own[column], real[column]):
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
        [*schema.pointing(name), *copied],
        serials,
        counters,
        {each: length for each in texts if (length := own[each].type.size)},
        [each for each in texts if own[each].is_required],
        [tree_of(dataset, key) for key in trees if key.is_set(real).any()],
        _rising(dataset, name) if dataset.is_related else [],
        spacings,
        looks,
    )
