"""The keys of related tables: declared, given or detected. Those that no copy could keep are refused by name."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from tabddpm_onnx.core.columns.numbers import NULL_WORDS
from tabddpm_onnx.core.io.progress import say

from ...detect.headers import Header
from ...detect.keys import find_foreign_keys, find_primary_key
from ...io.schemas import RelatedSource
from ...table.foreign_keys import ForeignKey, Key, key_text, parents_first, split_off
from ...table.repeats import is_repeat
from .metadata import Given

Path = tuple[str, str]  # a table and one of its columns
UNSET = {*NULL_WORDS, "\\n"} - {"na"}  # as dumps write a null; NA is a country's code


def listed(names: Iterable[object]) -> str:
    return ", ".join(map(repr, names))


def blank_unset_keys(source: RelatedSource) -> None:
    for rows in source.tables.values() if source.schema.engine is None else ():
        for name in (name for name in map(str, rows) if Header(name).names_an_id and rows[name].dtype == object):
            rows[name] = rows[name].mask(rows[name].map(str).str.lower().isin(UNSET), None)


class Keys:
    """A folder's schema gets these keys. A database's stays as it is declared."""

    def __init__(self, source: RelatedSource, given: Given, chosen: Mapping[Path, str]) -> None:
        self._tables, self._schema = source.tables, source.schema
        declared = list(dict.fromkeys([*source.schema.foreign_keys, *given.keys]))
        for key in declared:
            self._check_ends(key)
        settled = [path for path, sdtype in chosen.items() if sdtype.partition(":")[0] != "id"]
        self.detected = [] if given.path else find_foreign_keys(source.tables, declared, settled)
        self.foreign = [*declared, *self.detected]
        for name, column in (path for path in chosen if path[1] in self.pointing(path[0])):
            raise ValueError(f"--type names {name}.{column}, which is a foreign key and so has its parent's type.")
        self.primary, self.unique = dict[str, Key](), dict[str, list[Key]]()
        for name, table in source.schema.tables.items():
            primary = table.primary_key or given.primary_key(name)
            if not (primary or given.path):
                primary = find_primary_key(name, source.tables[name], self.foreign, settled)
            pointed_at = [key.parent_columns for key in self.foreign if key.parent == name]
            unique = dict.fromkeys(
                filter(None, [primary, *table.unique_keys, *pointed_at, *given.alternate_keys(name)])
            )
            self.primary[name], self.unique[name] = primary, list(unique)
            for columns in unique:
                self._refuse_repeats(name, columns)
            if source.schema.engine is None:
                table.primary_key, table.unique = primary, [key for key in unique if key != primary]
                table.foreign_keys = self.of(name)

    def of(self, table: str) -> list[ForeignKey]:
        return [key for key in self.foreign if key.child == table]

    def pointing(self, table: str) -> list[str]:
        """The columns whose values are a parent's."""
        return list(dict.fromkeys(column for key in self.of(table) for column in key.columns))

    def learned(self, kept: Collection[str]) -> list[ForeignKey]:
        """Not those that no row has, nor those within a table that is kept."""
        used = (key for key in self.foreign if key.is_set(self._tables[key.child]).any())
        return [key for key in used if not (key.child == key.parent and key.child in kept)]

    def _check_ends(self, key: ForeignKey) -> None:
        for name, columns in ((key.child, key.columns), (key.parent, key.parent_columns)):
            if name not in self._tables:
                raise ValueError(
                    f"The key {key.name} needs the table {name!r}, which is not one of {listed(self._tables)}."
                )
            if len(columns) != len(key.columns) or not set(columns) <= set(self._tables[name]):
                raise ValueError(f"The key {key.name} does not match the columns of {name!r}.")

    def _refuse_repeats(self, table: str, key: Key) -> None:
        if (repeats := is_repeat(self._tables[table], key)).any():
            value = listed(key_text(self._tables[table].loc[repeats, name]).iloc[0] for name in key)
            raise ValueError(f"{table}.{', '.join(key)} is a key, but several rows have {value}.")

    def empty(self, source: RelatedSource, paths: Iterable[Path]) -> None:
        for name, column in paths:
            if column not in self.pointing(name):
                raise ValueError(f"--empty-key names {name}.{column}, which is not a foreign key.")
            if self._schema.tables[name].columns[column].is_required or column in self.primary[name]:
                raise ValueError(f"--empty-key names {name}.{column}, which the schema does not let be null.")
            source.tables[name][column] = None

    def refuse_cycles(self, kept: Collection[str]) -> None:
        keys = self.learned(kept)
        try:
            parents_first(self._tables, keys)
        except ValueError as error:
            raise ValueError(f"{error} Pass --empty-key TABLE.COLUMN to leave one of them null in the copy.") from None
        for key in (key for key in keys if key.child in kept and key.parent not in kept):
            raise ValueError(f"{key.child!r} is kept as it is, so its parent needs --reference-table {key.parent} too.")

    def settle_orphans(self, *, drop: bool) -> None:
        leaving: dict[str, Any] = {}
        for key in self.foreign:
            rows = self._tables[key.child]
            if not (is_orphan := key.is_orphan(rows, self._tables[key.parent])).any():
                continue
            if not drop:
                example = listed(key_text(rows.loc[is_orphan, name]).iloc[0] for name in key.columns)
                unlink = f" If it is no key, pass --type {key.name}=categorical." * (key in self.detected)
                raise ValueError(
                    f"The key {key} has {is_orphan.sum():,} orphan(s): no parent has {example}, for one. "
                    f"Mend them, or pass --drop-orphans to learn without them.{unlink}"
                )
            leaving[key.child] = leaving.get(key.child, False) | is_orphan
        for name, is_gone in split_off(self._tables, self.foreign, leaving).items() if leaving else ():
            if is_gone.any():
                say(f"Left out {is_gone.sum():,} row(s) of {name!r} that are orphans, or descend from one.")
                self._tables[name] = self._tables[name][~is_gone].reset_index(drop=True)
