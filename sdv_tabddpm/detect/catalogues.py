"""Which tables hold people, and which are catalogues: lists of things that those people share."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.families.keys import ForeignKey

from ..related.copies import find_copies
from ..related.links import parents_first
from ..related.people import Behind, people_of
from ..schema.dataset import LEARNED, Dataset
from ..table.crowd import FEW_PEOPLE, Crowd
from . import headers
from .headers import Header
from .keyless import NOT_OF_PEOPLE

LARGEST, LARGEST_BRIDGE = 1_000, 20_000  # rows
SHARED = 0.5  # of the uses of a larger catalogue go to rows that enough people have
PANEL, SMOOTH = 0.5, 0.5  # of a series: the share of dates that repeat, or the likeness of one row to the next

Entries = Mapping[str, Mapping[str, Any]]


def _is_named(table: str, vocabulary: frozenset[str]) -> bool:
    """By its last word: `customer_orders` holds no customers."""
    last = "".join(Header(table).words[-1:])
    return not vocabulary.isdisjoint([last, last.removesuffix("s"), last.removesuffix("es"), f"{last[:-3]}y"])


def tables_with_details(tables: Mapping[str, Entries]) -> list[str]:
    def is_detail(name: str, entry: Mapping[str, Any]) -> bool:
        if entry["sdtype"] in LEARNED:
            return Header(name).has(headers.OF_A_PERSON)
        return entry["sdtype"] not in (*NOT_OF_PEOPLE, "id", "uuid4") and entry.get("pii", True)

    return [name for name, entries in tables.items() if any(map(is_detail, entries, entries.values()))]


def tables_of_people(names: Collection[str]) -> list[str]:
    return [name for name in names if _is_named(name, headers.HOLDER)]


def tables_of_things(names: Collection[str]) -> list[str]:
    return [name for name in names if _is_named(name, headers.THING | headers.PLACE | headers.LIST)]


def _personal(dataset: Dataset) -> tuple[set[str], set[str]]:
    """By their names, and by their columns."""
    names = {name for name, table in dataset.schema.tables.items() if not table.is_reference}
    detailed = tables_with_details({name: dataset.schema.entries(name) for name in names})
    return set(tables_of_people(names)), set(detailed)


def people_in(dataset: Dataset) -> dict[str, Behind]:
    tables = {name: rows for name, rows in dataset.tables.items() if len(rows)}
    things = [*tables_of_things(tables), *dataset.schema.references]
    return people_of(tables, dataset.links, *_personal(dataset), things)


def _heads_a_series(dataset: Dataset, key: ForeignKey) -> bool:
    """As a shop does its daily sales. Only rows with a drawn parent are drawn in turn."""
    rows, entries = dataset.tables[key.child], dataset.schema.entries(key.child)
    parents = key.parent_rows(rows, dataset.tables[key.parent])
    for name in (name for name in entries if entries[name]["sdtype"] == "datetime"):
        moments = pd.DataFrame({"parent": parents, "moment": pd.factorize(rows[name].astype(str), sort=True)[0]})
        if moments["moment"].duplicated().mean() > PANEL and not moments.duplicated().any():
            return True
        order = moments.sort_values(["parent", "moment"]).index
        for each in (each for each in entries if entries[each]["sdtype"] == "numerical"):
            ranks = pd.to_numeric(rows[each], errors="coerce").groupby(parents).rank(pct=True).to_numpy(float)[order]
            ranks = ranks[~np.isnan(ranks)] - 0.5
            if len(ranks) > FEW_PEOPLE and ranks[1:] @ ranks[:-1] > SMOOTH * max(len(ranks) / 12, ranks @ ranks):
                return True
    return False


def _is_shared(dataset: Dataset, name: str, people: dict[str, Behind], personal: set[str]) -> bool:
    rows, entries, behind = dataset.tables[name], dataset.schema.entries(name), people[name]
    below = [key for key in dataset.links if key.parent == name]
    if behind.origin not in personal:  # its children's rows only pass for people, and its own may be the true ones
        measures = [each for each in entries if entries[each]["sdtype"] in ("numerical", "ordinal", "datetime")]
        measures = [each for each in measures if not Header(each).has(headers.BOOKKEEPING)]
        if (measures and not tables_of_things([name])) or any(_heads_a_series(dataset, key) for key in below):
            return False
    is_shared = Crowd.of(len(rows), behind.pairs).is_shared(np.arange(len(rows)))
    uses = np.concatenate([key.parent_rows(dataset.tables[key.child], rows) for key in below])
    return len(rows) < FEW_PEOPLE or bool(is_shared[uses[uses >= 0]].mean() >= SHARED)


def find_catalogues(dataset: Dataset) -> list[str]:
    """A catalogue's parents are catalogues, or else people who supply it. So is a table that only pairs them off."""
    schema, people, personal = dataset.schema, people_in(dataset), set().union(*_personal(dataset))
    kept, copies = set(schema.references), find_copies(dataset)
    for name in parents_first(people, links := dataset.links):
        table, rows, own = schema.tables[name], len(dataset.tables[name]), [key for key in links if key.child == name]
        drawn = [key for key in own if key.parent not in kept]
        if name in personal or any(each.table == name and each.path[-1].parent not in kept for each in copies):
            continue
        if any(key.parent not in personal or not schema.may_be_late(key) for key in drawn):
            continue
        has_orphans = any(
            key.is_orphan(dataset.tables[name], dataset.tables[key.parent]).any() for key in schema.keys_of(name)
        )
        if has_orphans or any(column.is_chosen for column in table.columns.values()):
            continue
        is_bridge = any(set(key) <= set(schema.pointing(name)) for key in table.unique_keys) and not drawn
        is_list = people[name].is_shared and rows <= LARGEST and _is_shared(dataset, name, people, personal)
        kept.update([name] * (is_list or (is_bridge and bool(own) and rows <= LARGEST_BRIDGE)))
    return [name for name in people if name in kept - set(schema.references)] if people.keys() - kept else []
