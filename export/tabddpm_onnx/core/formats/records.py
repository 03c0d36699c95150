"""How columns and fields are stored, in every kind of file. A change here needs new format versions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from ..columns.column import Column
from ..columns.layout import Field, Layout
from ..rules.kinds import Cycle, Exclusion, Formula, Rule
from ..values.ids import Look
from ..values.mending import Requirements
from ..values.trees import Tree
from .entries import Entry

Data = dict[str, Any]
Stored = TypeVar("Stored")


def _each(convert: Callable[[Any], Any], value: Any, *, is_named: bool) -> Any:
    """Through any lists, and through a dict if its keys are the user's names."""
    if isinstance(value, list):
        return [_each(convert, each, is_named=False) for each in value]
    if is_named:
        return {name: _each(convert, each, is_named=False) for name, each in value.items()}
    return None if value is None else convert(value)


class Record(Generic[Stored]):
    """The keys of one class's stored form, so that a new or renamed attribute cannot change a format unnoticed.

    `key:attribute` is a key whose attribute has another name. `parts` are the keys that hold records, alone or in
    lists; `{"*": record}` stands for a dict of those.
    """

    def __init__(self, kind: Callable[..., Stored], keys: str, optional: str = "", /, **parts: Any) -> None:
        self.kind, self.optional, self.parts = kind, optional.split(), parts
        self.names = {each.split(":")[0]: each.split(":")[-1] for each in keys.split() + self.optional}

    def _converted(self, way: str, key: str, value: Any) -> Any:
        is_named = isinstance(part := self.parts.get(key), dict)
        return (
            _each(getattr(part["*"] if isinstance(part, dict) else part, way), value, is_named=is_named)
            if part
            else value
        )

    def write(self, value: Stored) -> Data:
        return {key: self._converted("write", key, getattr(value, name)) for key, name in self.names.items()}

    def read(self, data: Mapping[str, Any], **others: Any) -> Stored:
        given = (key for key in self.names if key in data or key not in self.optional)
        return self.kind(**{self.names[key]: self._converted("read", key, data[key]) for key in given} | others)


COLUMN = Record(
    Column,
    "name header kind dtype nullable is_key bounds categories dates numbers booleans person",
    "ends digits words min_count maker",
)
FIELD = Record(Field, "column nullable levels scores quantiles null_column one_hot_columns drawn_scores identity")
_TREE = Record(Tree, "column key may_be_null levels inner within is_unique")
REQUIREMENTS = Record(
    Requirements,
    "keys foreign serials counters lengths required trees rising spacings looks",
    trees=_TREE,
    looks={"*": Record(Look, "prefixes weights date check")},
)
_REWRITE = "text columns share target step field levels low high"
RULES: dict[str, Record[Any]] = {
    "formula": Record(Formula, f"{_REWRITE} expression by grain knobs:adjustable is_dated", "unless weak"),
    "cycle": Record(Cycle, f"{_REWRITE} tick period", "unless"),
    "exclusion": Record(Exclusion, "text columns share names ranks levels nulls shares forbidden", "unless"),
}


def _write_rule(rule: Rule) -> Data:
    return next({"kind": kind, **record.write(rule)} for kind, record in RULES.items() if record.kind is type(rule))


def write_layout(layout: Layout) -> Data:
    return {"fields": [FIELD.write(field) for field in layout.fields], "rules": list(map(_write_rule, layout.rules))}


def read_layout(data: Mapping[str, Any]) -> Layout:
    return Layout(
        [FIELD.read(field) for field in data["fields"]], [RULES[each["kind"]].read(each) for each in data["rules"]]
    )


def renamed(data: Mapping[str, Any], **new_names: str) -> Data:
    return {new_names.get(key, key): value for key, value in data.items()}


def column_from_version_1(column: Data) -> Data:
    kind = "category" if column["kind"] == "label" else column["kind"]
    added = dict.fromkeys(("numbers", "booleans", "person"))
    return renamed(column, label="header", labels="categories") | {"kind": kind} | added


def decoder_from_version_1(entry: Entry) -> Entry:
    if entry["kind"] != "labels":
        return entry
    return entry | {"kind": "categories", "parameters": renamed(entry["parameters"], labels="categories")}


def layout_from_version_1(fields: list[Data]) -> Data:
    return {"fields": fields, "rules": []}
