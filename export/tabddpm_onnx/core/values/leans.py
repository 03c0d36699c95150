"""How much likelier some tokens are under each label of a column, or in each band of its numbers."""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

Row = Mapping[str, Any]
States = tuple[int, ...]  # of a row, for each lean


def of_parent(key: str, column: str) -> str:
    """The name under which a row sees a column of the parent that its `key` points at."""
    return f"{column}#of {key}"


@dataclass(frozen=True)
class Lean:
    column: str
    labels: list[Any]
    edges: list[float]
    lifts: list[list[list[Any]]]  # for each of those, and then for null: tokens, and their factors
    lengths: list[list[float] | None] = field(default_factory=list)  # likewise, if the column tells them
    is_clear: bool = False  # whether a real text mostly tells the column

    def state(self, row: Row) -> int:
        """-1 for a label that few people have."""
        if pd.isna(value := row.get(self.column)):
            return len(self.lifts) - 1
        if self.edges:
            return bisect(self.edges, value)
        return self.labels.index(value) if value in self.labels else -1

    @cached_property
    def _evidence(self) -> dict[int, dict[int, float]]:
        lifted = ((state, tokens, lifts) for state, (tokens, lifts) in enumerate(self.lifts) if tokens)
        return {state: dict(zip(tokens, map(math.log, lifts), strict=True)) for state, tokens, lifts in lifted}

    def is_belied(self, state: int, tokens: Sequence[int]) -> bool:
        """Whether a reader of those tokens would take the row for one of another state."""
        if not self.is_clear or state not in self._evidence:
            return False
        told = {each: sum(logs.get(token, 0) for token in tokens) for each, logs in self._evidence.items()}
        return told[state] < max(told.values())
