"""Text that a plugin's model writes. See docs/plugins.md."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any

from .leans import Row
from .luck import Bits
from .maker import Maker, Rows, each_row


@dataclass(frozen=True)
class TextCell:
    """One text that is to be written."""

    seed: int
    row: Row  # its categories and numbers
    draft: Callable[[], str]  # each call gives another built-in text for this row


@dataclass(frozen=True)
class Modelled(Maker):
    parts: list[Maker]  # of the drafts
    column: str
    columns: list[str]  # that the model is shown
    model: Any

    @property
    def reads(self) -> list[str]:
        return [*self.columns, *self.parts[0].reads]

    def many(self, seeds: Bits, rows: Rows) -> list[Any]:
        cells = [
            TextCell(seed, row, partial(self.parts[0].make, Random(seed).random, row))
            for seed, row in each_row(seeds, rows)
        ]
        texts = list(self.model.write(cells))
        if len(texts) != len(cells) or not all(isinstance(text, str) for text in texts):
            raise ValueError(f"The text model of column {self.column!r} must write one text for each of its cells.")
        return texts
