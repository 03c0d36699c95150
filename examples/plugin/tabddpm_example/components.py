"""A custom transformer, constraint and network."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import torch
from rdt.transformers import BaseTransformer
from sdv.cag import SingleTableProgrammableConstraint
from torch import Tensor, nn


class SquareRoot(BaseTransformer):
    INPUT_SDTYPE = "numerical"

    def _fit(self, data: pd.Series) -> None:
        pass

    def _transform(self, data: pd.Series) -> Any:
        return np.sqrt(data)

    def _reverse_transform(self, data: pd.Series) -> pd.Series:
        return data**2


class SumAtMost(SingleTableProgrammableConstraint):
    """Rows in which `columns` add up to more than `limit` are drawn again."""

    def __init__(self, columns: list[str], limit: float) -> None:
        self.columns, self.limit = columns, limit

    def get_updated_metadata(self, metadata: Any) -> Any:
        return metadata

    def transform(self, data: pd.DataFrame) -> pd.DataFrame:
        return data

    def reverse_transform(self, transformed_data: pd.DataFrame) -> pd.DataFrame:
        return transformed_data

    def is_valid(self, synthetic_data: pd.DataFrame) -> pd.Series:
        return synthetic_data[self.columns].sum(axis=1) <= self.limit


class OneLayer(nn.Module):
    def __init__(self, shape: Any) -> None:
        super().__init__()
        inputs = 2 * shape.numbers + len(shape.level_counts)
        self.layers = nn.Sequential(nn.Linear(inputs, 32), nn.Tanh(), nn.Linear(32, shape.outputs))

    def forward(self, numbers: Tensor, noise_level: Tensor, codes: Tensor, time: Tensor) -> Tensor:
        return self.layers(torch.cat([numbers, noise_level, codes.float()], dim=1))
