"""From what generators give to finished made-up cells. For a column that has a maker, they give only seeds."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..columns.column import Column
from .luck import invented_word
from .makers import maker_of
from .people import agreeing

TRIES = 4  # for a value that is none of its column's common ones, whose shares are learned
MOST_TRIES = 30  # for a name of its own, before a word is added


class MadeUp:
    def __init__(self, columns: Iterable[Column]) -> None:
        self.columns = [column for column in columns if column.maker or column.person]
        self.makers = {column.name: maker_of(column.maker) for column in self.columns if column.maker}

    def _made(self, column: Column, rows: Any, is_given: Any, *, is_name: bool) -> NDArray[Any]:
        maker, cells = self.makers[column.name], np.array(rows[column.name], dtype=object)
        told = {name: np.asarray(rows[name], dtype=object) for name in maker.reads if name in rows}
        is_given, random = np.broadcast_to(is_given, len(cells)), Random()
        taken = {*(column.words or ()), *(cells[is_given] if is_name else ())}
        for place in np.flatnonzero(~is_given).tolist():
            random.seed(str(cells[place]))
            row = {name: values[place] for name, values in told.items()}
            for _ in range(MOST_TRIES if is_name else TRIES):
                cells[place] = maker.make(random.random, row)
                if cells[place] not in taken:
                    break
            if is_name and isinstance(cells[place], str):
                while cells[place] in taken:
                    word = invented_word(random.random)
                    cells[place] += f" {word.upper() if cells[place].isupper() else word.capitalize()}"
                taken.add(cells[place])
        return cells

    def cells(self, rows: Any, given: Mapping[str, Any], names: Collection[str] = ()) -> dict[str, NDArray[Any]]:
        """`rows` is a frame or a dict of arrays. `given` marks the user's cells: they stay, and others suit them.

        No two rows get the same value in one of the `names`.
        """
        columns = [column for column in self.columns if column.name in rows]
        made = {
            each.name: self._made(each, rows, given.get(each.name, False), is_name=each.name in names)
            for each in columns
            if each.maker
        }
        return made | agreeing(columns, {**rows, **made}, given) if columns else {}
