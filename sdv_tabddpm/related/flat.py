"""Undo the join that made a flat table: a table for each entity, and one for what is left of its rows."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.layout import Floats, Positions
from tabddpm_onnx.core.families.keys import ForeignKey, key_text
from tabddpm_onnx.core.families.plan import KeyPath
from tabddpm_onnx.core.flat.plan import LISTED, PREFIX_AND_NUMBER, FlatPlan, prefix_of

from ..schema.dataset import LEARNED, ColumnEntry, unused
from ..schema.entities import NOBODY, Entities, Entity, codes_of, combined
from ..schema.metadata import as_description, type_alone
from ..table.columns import describe_dtype
from ..table.crowd import Crowd, Pairs
from .planning import Joined
from .pointers import ROW, ROW_ENTRY, cells_of

ROWS, SERIES = "rows", "the series"
LABEL = {"sdtype": "categorical"}


@dataclass(frozen=True)
class Split:
    tables: dict[str, pd.DataFrame]
    description: dict[str, Any]  # SDV's metadata
    plan: FlatPlan
    joined: dict[str, Joined]
    constrained: list[str]  # the table of each constraint


def _typical(values: pd.Series, numbers: Positions, floats: Floats | None = None) -> Positions:
    """For each entity, a row that has its commonest value or, given `floats`, its middle one."""
    rows = np.flatnonzero(numbers != NOBODY)
    pairs = combined([numbers[rows], codes_of(values)[rows] + 1])
    rows = rows[np.lexsort((-np.bincount(pairs)[pairs] if floats is None else floats[rows], numbers[rows]))]
    sizes = np.bincount(numbers[rows])
    return np.asarray(rows[sizes.cumsum() - sizes + (0 if floats is None else (sizes - 1) // 2)])


def _stand_ins(ids: pd.Series) -> pd.Series:
    """SDV wants a key to be unique and never null. Nothing is learned of its values."""
    if not ids.hasnans and ids.is_unique:
        return ids
    numbers = pd.Series(np.arange(1, len(ids) + 1))
    return numbers.astype(ids.dtype) if ids.dtype.kind in "iuf" else numbers.map(str).astype(object)


def _open(dtype: dict[str, Any]) -> dict[str, Any]:
    """Without the real ids, which a `category` dtype lists."""
    return dtype | {"categories": []} if "categories" in dtype else dtype


class Splitter:
    """`floats` are the numbers and dates of `frame`. `keys` are the unique columns that SDV's metadata names.

    `constrained` are the columns of each constraint. Its table gets a copy of those that an outer one has.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        entries: Mapping[str, ColumnEntry],
        keys: Collection[str],
        entities: Entities,
        floats: Mapping[str, Floats],
        constrained: Sequence[Sequence[str]],
    ) -> None:
        step = -1 if entities.order.is_reversed else 1
        self.headers: list[Hashable] = [each.item() if isinstance(each, np.generic) else each for each in frame]
        self.frame = frame.rename(columns=str).iloc[::step].reset_index(drop=True)
        self.floats = {column: values[::step] for column, values in floats.items()}
        if entities.clock:
            order = np.argsort(self.floats[entities.clock.column], kind="stable")
            self.frame = self.frame.take(order).reset_index(drop=True)
            self.floats = {column: values[order] for column, values in self.floats.items()}
        self.entities, self.keys, self.entries = entities, keys, {**entries, **entities.entries}
        self.numbers = {each.name: entities.numbers(self.frame, each.name) for each in entities.found}
        self.parents = {each.name: list(each.parents) for each in entities.found}
        if entities.clock:
            self.numbers[SERIES], self.parents[SERIES] = np.zeros(len(frame), np.int64), []
        self.rows, self.row_key = unused(ROWS, self.numbers), unused(ROW, self.entries)
        self.constrained, self.copied = constrained, {column for columns in constrained for column in columns}
        self.homes = dict.fromkeys(map(str, self.frame), self.rows)
        self.homes |= {column: each.name for each in entities.found for column in each.columns}
        self.main = self._main()
        inner = {parent for each in entities.found if not each.is_optional for parent in each.parents}
        self.parents[self.rows] = [each for each in self.numbers if each not in inner or each == self.main]
        for each in (
            each for each in entities.found if each.name in self.parents[self.rows] and each.name != self.main
        ):
            # A row chooses it from those of its own family, which no real row may contradict.
            own, shared = (
                self.numbers[each.name],
                set(entities.outer(each.name)) & {self.main, *(entities.outer(self.main) if self.main else ())},
            )
            self.numbers[each.name] = combined(
                [own, *(np.where(own == NOBODY, NOBODY, self.numbers[name]) for name in sorted(shared))]
            )
        self.numbers[self.rows] = np.arange(len(frame))

    def _main(self) -> str | None:
        """The innermost entity of a person, whose rows are drawn in turn. A thing with a name is chosen instead."""
        entities, person = self.entities, self.entities.person
        options = [
            each.name
            for each in entities.found
            if not each.is_optional
            and (person in (each.name, *entities.outer(each.name)) if person else not each.names)
        ]
        options = options if entities.found else list(self.numbers)
        return max(options, key=lambda name: self.numbers[name].max(), default=None)

    def _things(self) -> list[str]:
        """Without a person, the main entity grows with the rows, and so do those around it."""
        growing = [] if self.entities.person or not self.entities.found or not self.main else [self.main]
        growing += [each for name in growing for each in self.entities.outer(name)]
        things: list[str] = []
        for each in self.entities.found:
            things += [each.name] * (each.is_thing and each.name not in growing and set(each.parents) <= set(things))
        return things

    def _mains(self, name: str) -> list[str]:
        if name == self.rows:
            return [self.main] if self.main else []
        person, things = self.entities.person, self._things()
        options = [each for each in self.parents[name] if (each in things) == (name in things)]
        return [each for each in options if person in (each, *self.entities.outer(each))][:1] or options[:1]

    def _pointer(self, parent: str) -> str:
        return unused(parent, self.copied)

    def _paths(self, name: str) -> dict[str, KeyPath]:
        """To each entity around that table, through its main parent if that leads there."""
        paths: dict[str, KeyPath] = {}
        for parent in dict.fromkeys([*self._mains(name), *self.parents[name]]):
            onward = {parent: [], **self._paths(parent)}
            paths |= {each: [self._pointer(parent), *path] for each, path in onward.items() if each not in paths}
        return paths

    def _cells(self, column: str, name: str, floats: Floats | None = None) -> pd.Series:
        values = self.frame[column]
        rows = self.numbers[name] if name == self.rows else _typical(values, self.numbers[name], floats)
        return values.take(rows).reset_index(drop=True)

    def _hidden(self, entity: Entity, ids: pd.Series | None) -> dict[str, tuple[pd.Series, ColumnEntry]]:
        hidden = {
            f"usual {each}": (self._cells(each, entity.name, self.floats.get(each)), type_alone(self.entries[each]))
            for each in entity.usual
        }
        if entity.id and ids is not None and (entity.prefixes or ids.hasnans):
            starts = key_text(ids).str.extract(PREFIX_AND_NUMBER)[0].astype(object)
            starts = starts.where(starts.isin(entity.prefixes), [*entity.prefixes, ""][0])
            hidden[prefix_of(entity.id)] = starts.where(ids.notna()), LABEL
        return hidden

    def _people(self, name: str) -> Pairs:
        """An entity that shows a person is one, also beside the table's own people."""
        is_personal = any(each.is_personal for each in self.entities.found if each.name == name)
        return self.numbers[name], self.numbers[name] if is_personal else self.entities.people(self.frame)

    def _catalogue(self, entity: Entity, table: pd.DataFrame, min_count: int) -> pd.DataFrame:
        """The things that enough people have, under their real names. A usual price must have enough of its own."""
        numbers, crowd = self.numbers[entity.name], Crowd.of(len(self.frame), self._people(self.rows), min_count)
        listed = table[[each for each in table if each not in (entity.id, self.row_key)]].copy()
        for column in entity.usual:
            is_usual = self.frame[column].to_numpy() == listed[f"usual {column}"].to_numpy()[numbers]
            is_shared = crowd.is_shared(np.where(is_usual, numbers, NOBODY), len(table))
            listed[f"usual {column}"] = listed[f"usual {column}"].astype(object).where(is_shared)
        made_up = [each for each in entity.columns if self.entries[each]["sdtype"] not in LEARNED]
        listed = listed.drop(columns=list({*made_up} - {*entity.names, entity.id}))
        is_listed = crowd.is_shared(numbers) & ~listed.duplicated(entity.names)
        return listed[is_listed].sort_values(entity.names, key=lambda names: names.astype(str))

    def _table(self, name: str, copied: Collection[str]) -> tuple[pd.DataFrame, dict[str, Any]]:
        """Its rows, and SDV's metadata for them."""
        entity = next((each for each in self.entities.found if each.name == name), None)
        own = [column for column, home in self.homes.items() if home == name or column in copied]
        columns = {column: (self._cells(column, name), self.entries[column]) for column in own}
        keys = [column for column in own if column in self.keys]
        if entity:
            columns |= self._hidden(entity, ids := columns[entity.id][0] if entity.id else None)
        if entity and entity.id and ids is not None:
            texts = pd.Series(None, ids.index, object)  # which a prefix can be joined to
            columns[entity.id] = _stand_ins(texts if entity.prefixes else ids), self.entries[entity.id]
            keys.append(entity.id)
        for parent in self.parents[name]:
            positions = pd.Series(self.numbers[parent])
            positions = positions if name == self.rows else positions.take(_typical(positions, self.numbers[name]))
            columns[self._pointer(parent)] = positions.mask(positions == NOBODY).reset_index(drop=True), ROW_ENTRY
        if name != self.rows:
            columns[self.row_key] = pd.Series(np.arange(self.numbers[name].max() + 1)), ROW_ENTRY
            keys.insert(0, self.row_key)
        table = {"columns": {column: entry for column, (_, entry) in columns.items()}}
        table |= {"primary_key": keys[0], "alternate_keys": keys[1:]} if keys else {}  # type: ignore[dict-item]
        return pd.DataFrame({column: values for column, (values, _) in columns.items()}), table

    def _home_of(self, columns: Sequence[str]) -> str:
        """The outermost table from which all these columns can be reached."""
        homes = {self.homes[column] for column in columns if column in self.homes}
        return next(
            name for name in self.numbers if homes <= {name, *self._paths(name)} and (homes or name == self.rows)
        )

    def split(self, min_count: int, closed: Collection[str]) -> Split:
        """The `closed` columns may have no label but real ones."""
        constraints, copies = list(map(self._home_of, self.constrained)), {name: list[str]() for name in self.numbers}
        for name, columns in zip(constraints, self.constrained, strict=True):
            copies[name] += [column for column in columns if self.homes.get(column, name) != name]
        tables, described, joined, catalogues = {}, {}, {}, {}
        together = self.entities.held_out_together(self.frame)
        for name, numbers in self.numbers.items():
            tables[name], described[name] = self._table(name, copies[name])
            learned = [column for column in copies[name] if self.entries[column]["sdtype"] in LEARNED]
            joined[name] = Joined(
                self._mains(name),
                pd.factorize(together[np.unique(numbers, return_index=True)[1][int(numbers.min() == NOBODY) :]])[0],
                self._people(name),
                {column: self._paths(name)[self.homes[column]] for column in learned},
                clock.column if (clock := self.entities.clock) and name == self.rows else None,
            )
        for entity in (each for each in self.entities.found if each.name in self._things()):
            if (
                entity.names
                and not entity.parents
                and len(listed := self._catalogue(entity, tables[entity.name], min_count))
            ):
                catalogues[entity.name] = dict(zip(map(str, listed), cells_of(listed), strict=True))
                if set(entity.names).isdisjoint(closed):
                    tables[entity.name][LISTED] = tables[entity.name].index.isin(listed.index)
                    described[entity.name]["columns"][LISTED] = {"sdtype": "boolean"}
        links = [
            ForeignKey(name, (self._pointer(parent),), parent, (self.row_key,))
            for name, parents in self.parents.items()
            for parent in parents
        ]
        prefixed = [each.id for each in self.entities.found if each.id and each.prefixes]
        plan = FlatPlan(
            self.rows,
            self.headers,
            self.homes,
            self._paths(self.rows),
            {each.name: each.id for each in self.entities.found if each.id},
            {column: _open(describe_dtype(self.frame[column].dtype)) for column in prefixed},
            self._things(),
            catalogues,
            {each.name: each.names for each in self.entities.found if each.names},
            self.entities.order,
            self.entities.clock,
        )
        return Split(tables, as_description(described, links), plan, joined, constraints)
