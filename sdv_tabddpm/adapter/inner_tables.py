"""The real and held-out rows of a flat table or of sequences, as the related tables that learned in their place."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.layout import Positions
from tabddpm_onnx.core.families.database import floats_of
from tabddpm_onnx.core.families.keys import key_index, key_text
from tabddpm_onnx.core.families.plan import Link
from tabddpm_onnx.core.flat.plan import LISTED, FlatPlan, prefix_of

from ..model.families import FittedFamilies
from ..related.flat import SERIES, Splitter
from ..related.pointers import ROW_ENTRY
from ..related.sides import Ownership, Sides
from ..schema.entities import NOBODY, Entities, Entity, combined
from ..table.columns import to_plain
from .constraints import columns_of
from .sequences import TabDDPMSequenceSynthesizer
from .synthesizer import TabDDPMSynthesizer

PLACE, IS_REAL = "#place", "#is real"  # columns that follow each row through the split


def of_sequences(synthesizer: TabDDPMSequenceSynthesizer, sides: list[pd.DataFrame], owned: Ownership) -> Sides:
    rows, key = pd.concat(sides, ignore_index=True), synthesizer._key
    rows[key] = key_text(rows[key])
    if sides[0][key].nunique() > 1:  # the held-out ones may count their keys anew
        rows[key] += np.where(owned.is_real, " real", " held out")
    return Sides.of_one_table(synthesizer._split(rows), synthesizer._related._keys(), synthesizer._table_name, owned)


class _OnTwoSides(Entities):
    """A person, and all within one, is on one side only: the held-out rows may count their ids anew."""

    def numbers(self, frame: pd.DataFrame, name: str) -> Positions:
        numbers = super().numbers(frame, name)
        sides = np.where(numbers == NOBODY, NOBODY, frame[IS_REAL])
        return combined([numbers, sides]) if self.person in (name, *self.outer(name)) else numbers


def _fitted_entities(flat: FlatPlan, fitted: FittedFamilies, person: str | None) -> Entities:
    """A synthesizer keeps only the tables that it made of them, and another search might find others."""
    columns = {name: table.column_set.columns for name, table in fitted.tables.items()}
    links, found = [link for table in fitted.plan.values() for link in table.links], dict[str, Entity]()
    for name in (name for name in fitted.plan if name not in (flat.rows, SERIES)):
        own = [column for column, home in flat.homes.items() if home == name]
        parents, id_ = [link.parent for link in fitted.plan[name].links], flat.ids.get(name)
        prefix = columns[name].get(prefix_of(id_ or ""))
        found[name] = Entity(
            name,
            (name,) if name in flat.homes else tuple(name.split(" + ")),
            own,
            parents,
            is_optional=any(columns[link.child][link.column].nullable for link in links if link.parent == name),
            id=id_,
            prefixes=[each for each in (prefix and prefix.categories) or () if isinstance(each, str)],
            usual=[column for column in flat.homes if f"usual {column}" in columns[name]],
        )
    return _OnTwoSides(list(found.values()), person if person in found else None, {}, flat.order, flat.clock)


class _SplitterAsFitted(Splitter):
    def __init__(self, main: Link | None, *arguments: Any) -> None:
        self.main = main.parent if main else None
        super().__init__(*arguments)

    def _main(self) -> str | None:
        return self.main


def of_flat_table(
    synthesizer: TabDDPMSynthesizer, sides: list[pd.DataFrame], owned: Ownership, person: str | None
) -> Sides:
    """`person` is the entity by which the sides were held apart."""
    flat, fitted = synthesizer._flat, synthesizer._related._learned()
    assert flat
    rows = pd.concat(sides, ignore_index=True).reindex(columns=list(flat.homes))
    rows = rows.assign(**{PLACE: np.arange(len(rows)), IS_REAL: owned.is_real})
    entries = synthesizer._original_metadata.tables[synthesizer._table_name].columns
    measures = {name: column for name, column in synthesizer._columns().items() if column.kind in ("number", "date")}
    splitter = _SplitterAsFitted(
        fitted.plan[flat.rows].main,
        rows,
        entries | dict.fromkeys((PLACE, IS_REAL), ROW_ENTRY),
        [],
        _fitted_entities(flat, fitted, person),
        floats_of(to_plain(rows[list(measures)], measures), measures),
        [columns_of(each) or list(entries) for each in synthesizer._all_constraints()],
    )
    tables = splitter.split(min_count=1, closed=[]).tables
    for name in flat.catalogues.keys() & tables:
        names, catalogue = tuple(flat.names[name]), flat.catalogues[name]
        tables[name][LISTED] = key_index(tables[name], names).isin(key_index(pd.DataFrame(catalogue), names))
    owned = owned.take(tables[flat.rows][PLACE].to_numpy())
    return Sides.of_one_table(tables, synthesizer._related._keys(), flat.rows, owned)
