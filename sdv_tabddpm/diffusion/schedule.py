"""How much of the data is left at each timestep."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from .settings import Settings

POWER = 1.5  # above 1, more of the time is spent at low noise, where fine structure is decided


def cosine_alpha_bar(timesteps: int) -> Tensor:
    """The cosine schedule of Nichol and Dhariwal, with each beta capped at 0.999."""
    time = torch.linspace(0, 1, timesteps + 1, dtype=torch.float64)
    curve = torch.cos((time + 0.008) / 1.008 * math.pi / 2) ** 2
    alpha = (curve[1:] / curve[:-1]).clamp(min=0.001)
    return torch.cat([torch.ones(1, dtype=torch.float64), alpha.cumprod(0)])


class Schedule(nn.Module):
    """Tables indexed by timestep, from 0 (the data) to T (noise).

    A noisy number is `cos(angle) * clean + sin(angle) * noise`, so `alpha_bar` is `cos(angle)**2`.
    A category is left alone with probability `keep`, and redrawn from the prior otherwise.
    """

    angle: Tensor
    keep: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        if settings.schedule == "cosine":
            keep = cosine_alpha_bar(settings.timesteps)
            angle = keep.sqrt().acos()
        else:
            time = torch.linspace(0, 1, settings.timesteps + 1, dtype=torch.float64)
            angle = time**POWER * math.pi / 2
            keep = 1 - time
        self.register_buffer("angle", angle.float())
        self.register_buffer("keep", keep.float())
