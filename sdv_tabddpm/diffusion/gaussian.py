"""Gaussian diffusion of numbers, written with the angle whose cosine is `sqrt(alpha_bar)`.

Networks output the velocity `d noisy / d angle`. It is zero for standard normal data, so an
untrained network already gives each quantile-normalised column its right distribution.
"""

from __future__ import annotations

import torch
from torch import Tensor

LIMIT = 5.2  # the normal quantile of 1 - 1e-7: no training value lies beyond it


def add_noise(clean: Tensor, noise: Tensor, angle: Tensor) -> Tensor:
    """A draw from q(x_t | x_0)."""
    return angle.cos() * clean + angle.sin() * noise


def velocity_of(clean: Tensor, noise: Tensor, angle: Tensor) -> Tensor:
    return angle.cos() * noise - angle.sin() * clean


def noise_from(noisy: Tensor, velocity: Tensor, angle: Tensor) -> Tensor:
    return angle.sin() * noisy + angle.cos() * velocity


def clean_from(noisy: Tensor, velocity: Tensor, angle: Tensor) -> Tensor:
    return angle.cos() * noisy - angle.sin() * velocity


def ancestral_step(noisy: Tensor, velocity: Tensor, angle: Tensor, next_angle: Tensor, noise: Tensor) -> Tensor:
    """The mean of q(x_{t-1} | x_t, x_0), plus noise of variance beta_t at all but the last step."""
    clean = clean_from(noisy, velocity, angle).clamp(-LIMIT, LIMIT)
    root_alpha = angle.cos() / next_angle.cos()
    # 1 - alpha_t, in a form that does not cancel at small angles.
    beta = (angle.sin() ** 2 - next_angle.sin() ** 2) / next_angle.cos() ** 2
    mean = next_angle.cos() * beta * clean + root_alpha * next_angle.sin() ** 2 * noisy
    return mean / angle.sin() ** 2 + (next_angle > 0) * beta.sqrt() * noise


def _quadrature(nodes: Tensor, start: Tensor, end: Tensor) -> Tensor:
    """The weights of values at `nodes` in the integral of the polynomial through them."""
    powers = torch.arange(1, len(nodes) + 1)
    weights: Tensor = torch.linalg.solve((nodes - start) ** (powers[:, None] - 1), (end - start) ** powers / powers)
    return weights


def multistep_weights(angles: Tensor, *, is_corrected: bool) -> Tensor:
    """(steps, 3): what each step of the probability flow adds of its own velocity, the last one and the one before.

    A step extrapolates from two velocities (Adams-Bashforth). If it `is_corrected`, it first redoes the last step with
    the velocity that it now has for that one's end (Adams-Moulton), which costs no further pass through the network.
    """
    angles, weights = angles.double().cpu(), torch.zeros(len(angles) - 1, 3, dtype=torch.float64)
    guess = weights[0, :0]
    for step in range(len(weights)):
        nodes = angles[: step + 1].flip(0)[:3]
        if is_corrected and step:
            weights[step, : len(nodes)] += _quadrature(nodes, angles[step - 1], angles[step])
            weights[step, 1 : len(nodes)] -= guess
        guess = _quadrature(nodes[:2], angles[step], angles[step + 1])
        weights[step, : len(guess)] += guess
    return weights.float()


def spread(low: Tensor, high: Tensor, uniform: Tensor) -> Tensor:
    """A standard normal draw restricted to [low, high]: tied values share out their quantile interval."""
    share = torch.lerp(torch.special.ndtr(low), torch.special.ndtr(high), uniform)
    return torch.special.ndtri(share).clamp(low, high)
