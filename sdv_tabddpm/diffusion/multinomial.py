"""Multinomial diffusion of categories, held as integer codes.

Probabilities have the shape (rows, columns, levels) and are zero past a column's last level.
"""

from __future__ import annotations

import torch
from torch import Tensor

TINY = 1e-30
HIGHEST = 1 - 1e-6  # of a draw, so that rounding cannot step past the last level that has weight
LONG_SUM = 512  # past this, onnxruntime's float32 running sum drifts far enough to pick a neighbouring level


def add_noise(clean: Tensor, redrawn: Tensor, keep: Tensor, uniform: Tensor) -> Tensor:
    """A draw from q(x_t | x_0): the clean code with probability `keep`, else one from the prior."""
    return torch.where(uniform < keep, clean, redrawn)


def one_hot(codes: Tensor, like: Tensor) -> Tensor:
    return (codes.unsqueeze(-1) == torch.arange(like.shape[-1], device=like.device)).to(like.dtype)


def posterior(clean: Tensor, noisy: Tensor, prior: Tensor, keep: Tensor, next_keep: Tensor) -> Tensor:
    """q(x_{t-1} | x_t, x_0) under a uniform prior; `clean` is one-hot or the network's estimate."""
    alpha = keep / next_keep
    likelihood = alpha * one_hot(noisy, clean) + (1 - alpha) * prior
    joint = likelihood * (next_keep * clean + (1 - next_keep) * prior)
    return joint / joint.sum(-1, keepdim=True).clamp(min=TINY)


def divergence(truth: Tensor, estimate: Tensor) -> Tensor:
    """KL(truth || estimate) for each row and column."""
    return (truth * (truth.clamp(min=TINY).log() - estimate.clamp(min=TINY).log())).sum(-1)


def variational_bound(
    estimate: Tensor, clean: Tensor, noisy: Tensor, prior: Tensor, keep: Tensor, timestep: Tensor
) -> Tensor:
    """The paper's categorical loss: T times one timestep's KL, plus the prior's KL.

    At timestep 1 the true posterior is one-hot, so the KL is the negative log-likelihood there.
    """
    truth = one_hot(clean, estimate)
    now, before = keep[timestep].view(-1, 1, 1), keep[timestep - 1].view(-1, 1, 1)
    step = divergence(posterior(truth, noisy, prior, now, before), posterior(estimate, noisy, prior, now, before))
    return (len(keep) - 1) * step + divergence(keep[-1] * truth + (1 - keep[-1]) * prior, prior)


def draw(weights: Tensor, uniform: Tensor) -> Tensor:
    """One code for each row and column, by inverting the running sum of `weights` at `uniform`."""
    running = weights.double().cumsum(-1).float() if weights.shape[-1] > LONG_SUM else weights.cumsum(-1)
    threshold = uniform.clamp(max=HIGHEST).unsqueeze(-1) * running[..., -1:]
    return (running <= threshold).to(weights.dtype).sum(-1).long()
