"""A table as the diffusion sees it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from . import gaussian


@dataclass(frozen=True)
class Rows:
    """There is always at least one number and one code; an absent one is NaN, or has one level."""

    low: Tensor  # (rows, numbers) float32: where each value's quantile interval starts; NaN if absent
    high: Tensor  # (rows, numbers) float32: where it ends
    codes: Tensor  # (rows, categorical columns) int32
    # The last so many numbers and codes are context: always given, and never learned.
    context_numbers: int = 0
    context_codes: int = 0
    families: Tensor | None = None  # (rows,) int64: the rows of one are held out together

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def family_count(self) -> int:
        return len(self) if self.families is None else len(self.families.unique())

    def take(self, index: Tensor) -> Rows:
        low, high, codes = (part.index_select(0, index) for part in (self.low, self.high, self.codes))
        return replace(self, low=low, high=high, codes=codes, families=None)

    @staticmethod
    def joined(parts: Sequence[Rows]) -> Rows:
        low, high, codes = (torch.cat([getattr(part, name) for part in parts]) for name in ("low", "high", "codes"))
        return replace(parts[0], low=low, high=high, codes=codes)

    def scores(self, generator: torch.Generator, *, fills_absent: bool = False) -> Tensor:
        """A point in each interval. An absent number (a null, say) may stand in as independent noise."""
        low, high = self.low, self.high
        if fills_absent:
            low, high = low.nan_to_num(-gaussian.LIMIT), high.nan_to_num(gaussian.LIMIT)
        return gaussian.spread(low, high, torch.rand(low.shape, generator=generator, device=generator.device))

    def to(self, device: torch.device) -> Rows:
        families = None if self.families is None else self.families.to(device)
        return replace(
            self, low=self.low.to(device), high=self.high.to(device), codes=self.codes.to(device), families=families
        )
