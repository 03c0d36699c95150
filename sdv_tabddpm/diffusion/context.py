"""Context numbers in training: the network may read them only smoothly."""

from __future__ import annotations

import torch
from torch import Tensor

from .denoisers import ResidualMLP
from .model import Diffusion

TOP_FREQUENCY = 1.0


def frozen_waves(model: Diffusion, context_numbers: int) -> list[tuple[Tensor, Tensor]]:
    """As `slowed_weights`: a matrix, with a pace of zero for the weights that must stay zero.

    Context is free of noise at every timestep. Through its short waves it would serve as a row's name, and the rows
    would be memorised long before the table is learned.
    """
    network, numbers = model.denoiser, model.shape.numbers
    if not context_numbers or not isinstance(network, ResidualMLP):
        return []
    is_own = torch.arange(numbers, device=network.frequencies.device) < numbers - context_numbers
    waves = (is_own | (network.frequencies <= TOP_FREQUENCY)).flatten().float()
    return [(network.project.weight.data, torch.cat([waves.new_ones(2 * numbers), waves, waves]))]
