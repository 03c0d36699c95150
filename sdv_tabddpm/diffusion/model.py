"""A denoiser with its schedule, and the loss that trains it."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn

from . import gaussian, multinomial
from .denoisers import DenoiserShape
from .levels import Group, Levels
from .rows import Rows
from .schedule import Schedule
from .settings import Settings

DenoiserFactory = Callable[[DenoiserShape], nn.Module]
CATW = 1.0


class Diffusion(nn.Module):
    """`label` is the categorical column on which the paper's model is conditioned, if any."""

    is_label: Tensor
    log_frequencies: Tensor
    label_frequencies: Tensor

    def __init__(
        self,
        settings: Settings,
        numbers: int,
        level_counts: tuple[int, ...],
        label: int | None,
        build_denoiser: DenoiserFactory,
    ) -> None:
        super().__init__()
        self.settings = settings
        self.schedule = Schedule(settings)
        self.levels = Levels(level_counts)
        logits = sum(self.levels.sizes)
        self.shape = DenoiserShape(
            numbers, level_counts, numbers + logits, settings.layers, settings.timesteps, label
        )
        self.denoiser = build_denoiser(self.shape)
        is_label = torch.tensor([column == label for column in range(len(level_counts))])
        self.register_buffer("is_label", is_label, persistent=False)
        self.register_buffer("log_frequencies", torch.zeros(logits))
        self.register_buffer("label_frequencies", torch.ones(1 if label is None else level_counts[label]))

    def count_levels(self, codes: Tensor) -> None:
        """Start from each column's frequencies, so that even a short fit has the marginals right."""
        counts = [
            torch.bincount(column, minlength=levels).float()
            for column, levels in zip(codes.T, self.shape.level_counts, strict=True)
        ]
        self.log_frequencies = self.levels.flatten([(count / len(codes) + 1e-12).log() for count in counts])
        if self.shape.label is not None:
            self.label_frequencies = counts[self.shape.label] / len(codes)

    def predict(self, numbers: Tensor, is_known: Tensor, codes: Tensor, timestep: Tensor) -> tuple[Tensor, Tensor]:
        """The velocity of each number and the logits of each clean code, at (rows or 1, 1) timesteps."""
        noise_level = torch.where(is_known, 0.0, self.schedule.angle[timestep].sin())
        output = self.denoiser(numbers, noise_level, codes, timestep / self.settings.timesteps).float()
        velocity, logits = output.split([self.shape.numbers, self.shape.outputs - self.shape.numbers], dim=1)
        return velocity, logits + self.log_frequencies

    def loss(self, rows: Rows, generator: torch.Generator) -> Tensor:
        """Each row's loss: the mean over its numbers plus the mean over its categories."""

        def uniform(*shape: int) -> Tensor:
            return torch.rand(shape, generator=generator, device=generator.device)

        settings, codes = self.settings, rows.codes.long()
        timestep = 1 + (uniform(len(rows), 1) * settings.timesteps).long().clamp(max=settings.timesteps - 1)
        known_share = uniform(len(rows), 1) * (uniform(len(rows), 1) < settings.known_row_share)

        # An absent number (a null, say) stands in as independent noise, whose velocity is zero.
        is_absent = rows.low.isnan()
        low, high = rows.low.nan_to_num(-gaussian.LIMIT), rows.high.nan_to_num(gaussian.LIMIT)
        clean = gaussian.spread(low, high, uniform(*low.shape))
        noise = torch.randn(low.shape, generator=generator, device=generator.device)
        angle = self.schedule.angle[timestep]
        number_known = (uniform(*low.shape) < known_share) & ~is_absent
        noisy = torch.where(number_known, clean, gaussian.add_noise(clean, noise, angle))

        counts = self.levels.counts
        redrawn = counts if settings.prior == "mask" else (uniform(*codes.shape) * counts).long()
        noisy_codes = multinomial.add_noise(codes, redrawn, self.schedule.keep[timestep], uniform(*codes.shape))
        noisy_codes = torch.where((uniform(*codes.shape) < known_share) | self.is_label, codes, noisy_codes)

        velocity, logits = self.predict(noisy, number_known, noisy_codes, timestep)
        target = gaussian.velocity_of(clean, noise, angle) * ~is_absent
        if settings.regress_on == "noise":
            error = gaussian.noise_from(noisy, velocity, angle) - gaussian.noise_from(noisy, target, angle)
        else:
            error = velocity - target
        number_loss = (error.square() * ~number_known).mean(1)
        return number_loss + CATW * self._category_loss(logits, codes, noisy_codes, timestep)

    def _category_loss(self, logits: Tensor, clean: Tensor, noisy: Tensor, timestep: Tensor) -> Tensor:
        def cross_entropy(group: Group, logits: Tensor) -> Tensor:
            return -logits.log_softmax(-1).gather(-1, group.of(clean).unsqueeze(-1)).squeeze(-1)

        def bound(group: Group, logits: Tensor) -> Tensor:
            return multinomial.variational_bound(
                logits.softmax(-1), group.of(clean), group.of(noisy), group.prior, self.schedule.keep, timestep
            )

        if self.settings.prior == "mask":
            losses = self.levels.map(cross_entropy, logits) * (noisy == self.levels.counts)
        else:
            losses = self.levels.map(bound, logits) * ~self.is_label
        return losses.sum(1) / max(1, clean.shape[1] - (self.shape.label is not None))
