"""Find the keys that tables do not declare. A wrong key does more harm than a missed one, so doubt links nothing."""

from __future__ import annotations

import math
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tabddpm_onnx.core.families.keys import ForeignKey, Key, Tables, key_text

from . import headers
from .columns import Evidence
from .headers import Header

# Words of a key's name, and of a table's, that say nothing of what it holds.
BARE = frozenset(
    {"id", "uid", "uuid", "guid", "no", "nr", "num", "number", "key", "code", "ref", "pk", "fk", "#", "name"}
)
FILLERS = frozenset({"tbl", "dim", "fact", "table", "data", "dataset", "list", "export"})
IRREGULAR = {"people": "person", "children": "child", "men": "man", "women": "woman"}
MATCHED_BY_NAME, MATCHED_BY_VALUE = 0.5, 0.95  # of a column's values, for the rest to count as orphans
DISTINCTIVE_CODES = 5  # different codes, which no two columns share by chance
BY_CHANCE = 1e-9  # that so many numbers would all be ids of a table, from which they are taken for a key
ROLES = headers.PERSON | {"boss", "creator", "approver", "reviewer", "to"}  # as in `created_by` or `reports_to`
SPANNED = 0.8  # of the people's ids, that a role's numbers must reach
Settled = Collection[tuple[str, str]]  # tables' columns that are known to be no keys


def _stem(word: str) -> str:
    """The same for a word and its plural."""
    return IRREGULAR.get(word, word).rstrip("eisy") or word


def subject_of(name: str) -> list[str]:
    """What a table holds, or what a key stands for: `customer` for `tbl_customers`, `CustomerID` or `c_customer_no`."""
    words = [word for word in Header(name).words if word not in BARE | FILLERS]
    words = words[1:] if len(words) > 1 and len(words[0]) == 1 else words
    return list(map(_stem, words))


def _ends_with(words: list[str], ending: list[str]) -> bool:
    """Also where one of them runs its words together."""
    return bool(ending) and any("".join(words[start:]) == "".join(ending) for start in range(len(words)))


@dataclass(frozen=True, eq=False)
class KeyColumn:
    table: str
    evidence: Evidence

    @property
    def name(self) -> str:
        return self.evidence.name

    @cached_property
    def says_key(self) -> bool:
        return self.evidence.header.names_an_id or self.name.casefold().endswith(("key", "_fk"))

    @cached_property
    def subject(self) -> list[str]:
        is_joined = self.name.casefold().endswith("id") and self.evidence.header.words[-1] not in BARE
        return subject_of(self.name[:-2] if is_joined else self.name)

    @cached_property
    def values(self) -> pd.Index:
        return pd.Index(key_text(self.evidence.present.drop_duplicates()).unique())

    @cached_property
    def is_unique(self) -> bool:
        return 0 < len(self.values) == len(self.evidence.values)

    @cached_property
    def is_code(self) -> bool:
        """Letters with digits. Numbers and words turn up in any table."""
        return self.values[:1000].str.contains(r"^(?=.*\d)(?=.*[A-Za-z])[\w#/-]{3,}$").mean() > 0.9

    @cached_property
    def names_its_table(self) -> bool:
        table = subject_of(self.table)
        return (self.says_key and not self.subject) or _ends_with(table, self.subject)

    def share_in(self, key: KeyColumn) -> float:
        return float((key.values.get_indexer(self.values) >= 0).mean())


def key_columns(table: str, rows: pd.DataFrame, settled: Settled) -> list[KeyColumn]:
    """Those that could be keys."""
    every = (Evidence(name, rows[name]) for name in map(str, rows) if (table, name) not in settled)
    return [KeyColumn(table, each) for each in every if len(each.present) and (each.kind == "string" or each.is_whole)]


def _is_named_after(column: KeyColumn, key: KeyColumn) -> bool:
    if column.evidence.is_whole and column.evidence.header.has(headers.MEASURE) and not column.says_key:
        return False
    if _ends_with(column.subject, key.subject) and (key.says_key or key.names_its_table):
        return column.says_key or column.subject == key.subject or not column.evidence.is_whole
    table = subject_of(key.table)
    if column.table == key.table:
        table = ["parent"] if column.subject[:1] == ["parent"] else table
    is_alone = column.subject == table and (key.says_key or not column.evidence.is_whole)
    return key.names_its_table and (is_alone or (column.says_key and _ends_with(column.subject, table)))


def _is_told_by_numbers(column: KeyColumn, key: KeyColumn) -> bool:
    """Scattered ids are not met by chance. Those that count up are, so they need a role and a table of people."""
    if not (column.evidence.is_whole and key.evidence.is_whole and key.names_its_table):
        return False
    if column.is_unique or len(column.values) < DISTINCTIVE_CODES or column.evidence.header.has(headers.MEASURE):
        return False
    ids, numbers = (each.evidence.present.astype(float) for each in (key, column))
    near = ids[ids.between(numbers.min(), numbers.max())]
    if len(near) and len(column.values) * math.log(len(near) / (np.ptp(numbers) + 1)) < math.log(BY_CHANCE):
        return True
    words = column.evidence.header.words
    is_role = column.evidence.header.has(ROLES) and (column.says_key or words[-1] in ("by", "to"))
    is_of_people = not set(map(_stem, headers.PERSON)).isdisjoint(subject_of(key.table)[-1:])
    is_above = column.table == key.table and bool({"boss", "manager", "supervisor", "reports"} & set(words))
    return is_role and (is_above or (is_of_people and column.table != key.table and len(near) >= SPANNED * len(ids)))


def _rank(key: KeyColumn) -> tuple[bool, bool, int]:
    """Of two columns that each hold every value once, the higher is the parent's."""
    return key.names_its_table and bool(key.subject), key.names_its_table, len(key.values)


def _candidates(column: KeyColumn, keys: list[KeyColumn]) -> Iterator[KeyColumn]:
    """A column that holds every value once may be a parent's own key. It points only at a likelier one."""
    if not column.is_unique:
        yield from keys
    elif column.subject or not column.says_key:  # a bare `id` is its table's own
        place = keys.index(column) if column in keys else len(keys)
        for other, key in enumerate(keys):
            if key.table != column.table and (_rank(key), -other) > (_rank(column), -place):
                yield key


def _parent(column: KeyColumn, keys: list[KeyColumn], *, is_strict: bool) -> KeyColumn | None:
    merits, missed = {}, []
    for key in _candidates(column, keys):
        is_named = _is_named_after(column, key)
        is_told = not is_strict and column.is_code and key.is_code and len(column.values) >= DISTINCTIVE_CODES
        if is_named or is_told or _is_told_by_numbers(column, key):
            share = column.share_in(key)
            if share >= (MATCHED_BY_NAME if is_named and key.says_key else MATCHED_BY_VALUE):
                merits[key] = (is_named, key.names_its_table, len(key.subject or subject_of(key.table)), share)
            elif is_named and column.says_key and key.names_its_table and not is_strict:
                missed.append(f"{key.table}.{key.name}, but only {share:.0%} of its values are there")
    if missed and not merits:
        message = f"{column.table}.{column.name} looks like a key to {missed[0]}. The tables are not linked by it."
        warnings.warn(message, stacklevel=2)
    return max(merits, key=lambda key: (merits[key], _rank(key)), default=None)


def find_foreign_keys(tables: Tables, declared: list[ForeignKey], settled: Settled = ()) -> list[ForeignKey]:
    """Where some keys are `declared`, codes alone do not show a further one."""
    columns = [column for name, rows in tables.items() for column in key_columns(name, rows, settled)]
    keys = [each for each in columns if each.is_unique and (each.says_key or each.names_its_table or each.is_code)]
    taken = {(key.child, name) for key in declared for name in key.columns}
    return [
        ForeignKey(column.table, (column.name,), parent.table, (parent.name,))
        for column in columns
        if (column.table, column.name) not in taken and (parent := _parent(column, keys, is_strict=bool(declared)))
    ]


def find_primary_key(table: str, rows: pd.DataFrame, keys: list[ForeignKey], settled: Settled = ()) -> Key:
    """What other tables point at, or else a column that says that it is an id, and has one for each row."""
    if pointed_at := [key.parent_columns for key in keys if key.parent == table]:
        return max(pointed_at, key=pointed_at.count)
    pointing = {column for key in keys if key.child == table for column in key.columns}
    parts = {column for key in keys if key.child == table and len(key.columns) > 1 for column in key.columns}
    columns = key_columns(table, rows.drop(columns=list(parts)), settled)
    columns = [each for each in columns if each.says_key and each.is_unique]
    best = max(columns, key=lambda each: (each.names_its_table, each.name not in pointing), default=None)
    return (best.name,) if best else ()
