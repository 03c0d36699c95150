"""Keys that no database can declare: one whose table a second column names, and an id that has no table at all."""

from __future__ import annotations

import re
from collections import defaultdict

from tabddpm_onnx.core.families.keys import ForeignKey, Tables

from ..schema.dataset import ColumnPath
from . import headers
from .columns import MANY_LABELS
from .headers import Header
from .keys import MATCHED_BY_NAME, KeyColumn, Settled, key_columns, subject_of

KINDS = frozenset({"type", "kind", "class", "model", "table", "entity"})
MOST_KINDS = 50


def _named_key(label: object, keys: list[KeyColumn]) -> KeyColumn | None:
    """A label may be a class with its module, as in `App\\Models\\Post`."""
    wanted = "".join(subject_of(str(label))), "".join(subject_of(re.split(r"[\\:./]", str(label))[-1]))
    return next((key for each in wanted for key in keys if each and "".join(subject_of(key.table)) == each), None)


def find_polymorphic_keys(tables: Tables, settled: Settled) -> list[ForeignKey]:
    """One for each table that `target_type` names for `target_id`."""
    columns = [column for name, rows in tables.items() for column in key_columns(name, rows, settled)]
    keys, found = [each for each in columns if each.is_unique and each.names_its_table], list[ForeignKey]()
    for column in (each for each in columns if each.says_key and each.subject):
        rows = tables[column.table]
        for name in map(str, rows):
            words = Header(name).words
            if not words or words[-1] not in KINDS or subject_of(" ".join(words[:-1])) != column.subject:
                continue
            labels = rows[name][rows[column.name].notna()].dropna().unique()[: MOST_KINDS + 1]
            parents = {label: _named_key(label, keys) for label in labels if isinstance(label, str)}
            own = [
                ForeignKey(column.table, (column.name,), key.table, (key.name,), is_declared=False, when=(name, label))
                for label, key in parents.items()
                if key
            ]
            matched = [(key.parent_rows(rows, tables[key.parent]) >= 0).sum() / key.is_set(rows).sum() for key in own]
            found += own if len(own) == len(labels) and min(matched, default=0) >= MATCHED_BY_NAME else []
    return found


def find_shared_ids(tables: Tables, settled: Settled) -> list[list[ColumnPath]]:
    """Columns of one id that repeats: in several tables, or in one if it is a person's."""
    groups = defaultdict[str, list[KeyColumn]](list)
    for column in (column for name, rows in tables.items() for column in key_columns(name, rows, settled)):
        if column.says_key and column.subject and len(column.values) > MANY_LABELS and not column.is_unique:
            groups["".join(column.subject)].append(column)
    found = []
    for columns in groups.values():
        widest = max(columns, key=lambda each: len(each.values))
        sharing = [each for each in columns if each.share_in(widest) >= MATCHED_BY_NAME]
        if len(sharing) > 1 or widest.evidence.header.has(headers.HOLDER):
            found.append([(each.table, each.name) for each in sharing])
    return found
