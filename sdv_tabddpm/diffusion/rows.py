"""A table as the diffusion sees it."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Rows:
    """There is always at least one number and one code; an absent one is NaN, or has one level."""

    low: Tensor  # (rows, numbers) float32: where each value's quantile interval starts; NaN if absent
    high: Tensor  # (rows, numbers) float32: where it ends
    codes: Tensor  # (rows, categorical columns) int32

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, index: Tensor) -> Rows:
        return Rows(*(part.index_select(0, index) for part in (self.low, self.high, self.codes)))

    def to(self, device: torch.device) -> Rows:
        return Rows(self.low.to(device), self.high.to(device), self.codes.to(device))
