"""From what generators give to finished made-up cells. For a column that has a maker, they give only seeds."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from random import Random
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..columns.column import Column, object_array
from .lexicon import Lexicon
from .luck import invented_word, scramble, seeds_of, streams
from .makers import maker_of
from .people import agreeing

TRIES = 4  # for a value that is none of its column's common ones, whose shares are learned
MOST_TRIES = 30  # for a name of its own, before a word is added


def _is_new(value: Any, taken: set[Any], *, takes: bool) -> bool:
    is_new = value not in taken
    if takes and isinstance(value, str):
        taken.add(value)
    return is_new


class MadeUp:
    def __init__(self, columns: Iterable[Column], lexicon: Lexicon) -> None:
        self.columns, self.lexicon = [column for column in columns if column.maker or column.person], lexicon
        self.makers = {column.name: maker_of(column.maker, lexicon) for column in self.columns if column.maker}
        self.reads = {name for maker in self.makers.values() for name in maker.reads}

    def _made(self, column: Column, rows: Any, is_given: Any, *, is_name: bool) -> NDArray[Any]:
        maker, cells = self.makers[column.name], np.array(rows[column.name], dtype=object)
        told = {name: np.asarray(rows[name], dtype=object) for name in maker.reads if name in rows}
        is_given, seeds = np.broadcast_to(is_given, len(cells)), seeds_of(cells)
        taken = {*(column.words or ()), *(cells[is_given] if is_name else ())}
        pending = np.flatnonzero(~is_given & pd.notna(cells))
        for stream in streams(MOST_TRIES if is_name else TRIES):
            if not len(pending):
                break
            made = maker.many(scramble(seeds[pending], stream), {name: each[pending] for name, each in told.items()})
            cells[pending] = object_array(made)
            pending = pending[[not _is_new(each, taken, takes=is_name) for each in made]]
        for place in pending if is_name else ():
            luck = Random(int(seeds[place])).random
            while isinstance(cells[place], str) and not _is_new(cells[place], taken, takes=True):
                word = invented_word(luck)
                cells[place] += f" {word.upper() if cells[place].isupper() else word.capitalize()}"
        return cells

    def cells(self, rows: Any, given: Mapping[str, Any], names: Collection[str] = ()) -> dict[str, NDArray[Any]]:
        """`rows` is a frame or a dict of arrays. `given` marks the user's cells: they stay, and others suit them.

        Nulls stay too. No two rows get the same value in one of the `names`.
        """
        columns = [column for column in self.columns if column.name in rows]
        made = {
            each.name: self._made(each, rows, given.get(each.name, False), is_name=each.name in names)
            for each in columns
            if each.maker
        }
        return made | agreeing(columns, {**rows, **made}, given, self.lexicon) if columns else {}
