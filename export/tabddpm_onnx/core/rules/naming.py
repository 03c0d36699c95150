"""Hidden columns in the user's words. Each says what stands in the column whose header it has: a null, or a word."""

from __future__ import annotations

from collections.abc import Iterable

from ..columns.column import Column


def is_hidden(column: Column) -> bool:
    return column.kind == "category" and column.name != str(column.header)


def is_null_flag(column: Column) -> bool:
    return is_hidden(column) and column.categories == [False, True]


def in_users_words(text: str, columns: Iterable[Column]) -> str:
    """A rule's text, which names those columns as the model does."""
    for column in sorted(filter(is_hidden, columns), key=lambda each: -len(each.name)):  # one may end another
        name, header = column.name, column.header
        if is_null_flag(column):
            text = text.replace(f"{name} is True", f"{header} is null").replace(
                f"{name} is False", f"{header} is given"
            )
        text = text.replace(name, f"whether {header} is null" if is_null_flag(column) else f"the word in {header}")
    return text
