"""The teacher that is itself a diffusion. Beside its rows it gives its velocities, which are far less noisy."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch

from ...diffusion.rows import Rows
from ..network import Network, known_context
from .trees import TreeTeacher


@dataclass(frozen=True)
class NetworkTeacher:
    network: Network
    device: torch.device
    contexts: TreeTeacher  # a real context would show the student a real parent

    @property
    def cost_of_a_row(self) -> float:
        return self.network.cost_of_a_row

    def draw(self, count: int, random: np.random.Generator) -> Rows:
        layout, told = self.network.layout, self.contexts.draw(count, random)
        numbers, codes = self.network.draw_raw(known_context(layout, told), self.device, random, is_rough=True)
        for slot, field in enumerate(layout.number_fields):
            if field.states > 1:
                numbers[codes[:, layout.code_slots[field.column]] != field.states - 1, slot] = np.nan
        own = len(layout.number_fields) - told.context_numbers
        numbers[:, own:] = told.low[:, own:]  # some are absent
        scores = torch.from_numpy(numbers)
        return replace(told, low=scores, high=scores, codes=torch.from_numpy(codes).int())
