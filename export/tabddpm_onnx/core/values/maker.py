"""What makes up a column's cells. A maker is plain data, and a cell follows from its seed and its row alone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from random import Random
from typing import Any

from numpy.typing import NDArray

from .leans import Row
from .luck import Bits, Luck

Rows = Mapping[str, NDArray[Any]]  # by column


def each_row(seeds: Bits, rows: Rows) -> Iterator[tuple[int, Row]]:
    for place, seed in enumerate(seeds.tolist()):
        yield seed, {name: values[place] for name, values in rows.items()}


class Maker:
    @property
    def reads(self) -> list[str]:
        """The columns of its row."""
        return []

    def make(self, luck: Luck, row: Row) -> Any:
        raise NotImplementedError

    def many(self, seeds: Bits, rows: Rows) -> list[Any]:
        """A cell for each seed."""
        return [self.make(Random(seed).random, row) for seed, row in each_row(seeds, rows)]
