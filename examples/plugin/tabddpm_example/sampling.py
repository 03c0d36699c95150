"""The light sampler's hook. It imports neither torch nor SDV."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx import hookimpl


@dataclass
class SquareRoot:
    source: str

    def decode(self, processed: dict[str, Any]) -> Any:
        return processed[self.source] ** 2

    def encode(self, values: pd.Series) -> dict[str, Any]:
        return {self.source: np.sqrt(values)}


@dataclass
class SumAtMost:
    columns: list[str]
    limit: float

    def reverse(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows

    def is_valid(self, rows: pd.DataFrame) -> pd.Series:
        return rows[self.columns].sum(axis=1) <= self.limit


@dataclass
class Tagged:
    """Each text starts with its row's label."""

    tag: str

    def write(self, cells: list[Any]) -> list[str]:
        return [f"[{cell.row[self.tag]}] {cell.draft()}" for cell in cells]


@hookimpl
def tabddpm_decoder(description: dict[str, Any]) -> SquareRoot | SumAtMost | Tagged | None:
    if description["plugin"] != "tabddpm-example-plugin":
        return None
    if description["kind"] == "square_root":
        return SquareRoot(description["source"])
    if description["kind"] == "tagged":
        return Tagged(description["tag"])
    return SumAtMost(description["columns"], description["limit"])
