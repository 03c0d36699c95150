"""The rules of a related table, as its user reads them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..drawing.pipeline import OF_COPY, Pipeline, readable
from ..rules.expressions import Expression, names_in
from .copies import Copy
from .plan import Plan


def _in_words(term: Expression) -> str:
    if isinstance(term, list) and term[0] == "*":
        return " * ".join(map(_in_words, term[1:]))
    name = readable(names_in(term)[0])
    return f"(1 - {name})" if isinstance(term, list) and term[0] == "+" else name


def shown_rules(plan: Plan, name: str, pipeline: Pipeline, copies: Iterable[Copy]) -> list[dict[str, Any]]:
    """Not those of a number of children that is only a wish: a further parent gets about as many as it drew."""
    unseen = [OF_COPY, *(readable(link.count) for table in plan.values() for link in table.others)]
    found: list[dict[str, Any]] = [
        each | {"columns": list(map(readable, columns))}
        for each in pipeline.rulebook.describe()
        for columns in [list(map(str, each["columns"]))]  # type: ignore[call-overload]
        if not any(readable(column).endswith(part) for column in columns for part in unseen)
    ]
    for table in (each for each in plan.values() if each.main and each.main.parent == name and each.has_open_totals):
        for total, term in ((table.inherited[alias][1], term) for alias, term, label in table.totals if label is None):
            rule = f"{total} is the sum of {_in_words(term)} over its {table.name}"
            found.append({"rule": rule, "columns": [total], "share": 1.0})
    return found + [
        {"rule": str(each), "columns": [each.column], "share": each.share} for each in copies if each.table == name
    ]
