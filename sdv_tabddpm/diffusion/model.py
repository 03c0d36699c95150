"""A denoiser with its schedule, and the loss that trains it."""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from . import gaussian, multinomial
from .denoisers import DenoiserShape
from .levels import Group, Levels
from .precision import has_native_bfloat16
from .rows import Rows
from .schedule import Schedule
from .settings import Settings

DenoiserFactory = Callable[[DenoiserShape], nn.Module]

# Half of a category's pull on the numbers acts in the noisiest quarter of the chain, where training mostly masks it.
GIVEN_TIME_POWER = 0.25
NEVER = 1e-12  # the frequency of a level that no row has


def _last(count: int, columns: Tensor) -> Tensor:
    return torch.arange(columns.shape[1], device=columns.device) >= columns.shape[1] - count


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
        self.shape = DenoiserShape(numbers, level_counts, numbers + logits, settings.layers, settings.timesteps, label)
        self.denoiser = build_denoiser(self.shape)
        is_label = torch.tensor([column == label for column in range(len(level_counts))])
        self.register_buffer("is_label", is_label, persistent=False)
        self.register_buffer("log_frequencies", torch.zeros(logits))
        self.register_buffer("label_frequencies", torch.ones(1 if label is None else level_counts[label]))

    def suits_bfloat16(self, device: torch.device) -> bool:
        """The paper's inputs of -69 would leave bfloat16 no digits for the numbers."""
        return self.settings.denoiser != "mlp" and has_native_bfloat16(device)

    def count_levels(self, codes: Tensor, is_possible: Tensor | None = None) -> None:
        """Start from each column's frequencies, so that even a short fit has the marginals right.

        A level that `is_possible` gets a chance even if these rows lack it.
        """
        counts = [
            torch.bincount(column, minlength=levels).float()
            for column, levels in zip(codes.T, self.shape.level_counts, strict=True)
        ]
        self.log_frequencies = self.levels.flatten([(count / len(codes) + NEVER).log() for count in counts])
        if is_possible is not None:
            least = torch.where(is_possible.to(codes.device), -math.log(2 * len(codes)), -math.inf)
            self.log_frequencies = torch.maximum(self.log_frequencies, least)
        if self.shape.label is not None:
            self.label_frequencies = counts[self.shape.label] / len(codes)

    @property
    def has_level(self) -> Tensor:
        """For each, whether any of the counted rows had it."""
        return self.log_frequencies > math.log(2 * NEVER)

    def predict(
        self, numbers: Tensor, is_known: Tensor, codes: Tensor, timestep: Tensor, column: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The velocity of each number and the logits of each clean code, at (rows or 1, 1) timesteps.

        If `column` names a categorical column for each row, the logits are only that one's.
        """
        noise_level = torch.where(is_known, 0.0, self.schedule.angle[timestep].sin())
        output = self.denoiser(numbers, noise_level, codes, timestep / self.settings.timesteps).float()
        first = self.shape.numbers
        if column is None:
            velocity, logits = output.split([first, self.shape.outputs - first], dim=1)
            return velocity, logits + self.log_frequencies
        places, padding = self.levels.windows()
        logits = output.gather(1, (first + places).index_select(0, column))
        return output[:, :first], logits + (self.log_frequencies[places] + padding).index_select(0, column)

    @torch.no_grad()
    def recentre(self, rows: Rows, generator: torch.Generator) -> None:
        """Shift the logits so that, told nothing but the context of those rows, it gives each level its frequency."""
        numbers, codes = rows.scores(generator, fills_absent=True), rows.codes.long()
        is_known = _last(rows.context_numbers, numbers) & ~rows.low.isnan()
        noise = torch.randn(numbers.shape, generator=generator, device=generator.device)
        masked = torch.where(_last(rows.context_codes, codes), codes, self.levels.counts)
        start = torch.full_like(codes[:1, :1], self.settings.timesteps)
        logits = self.predict(torch.where(is_known, numbers, noise), is_known, masked, start)[1]
        wanted, drawn = (
            (self.levels.shares(each).mean(0) + NEVER).log() for each in (self.log_frequencies[None], logits)
        )
        self.log_frequencies = self.log_frequencies + (wanted - drawn) * self.has_level

    def loss(
        self,
        rows: Rows,
        generator: torch.Generator,
        given: Tensor | None = None,
        timestep: Tensor | None = None,
        guide: Diffusion | None = None,
    ) -> Tensor:
        """Each row's loss: the mean over its columns, or in the paper the sum of one mean for each kind.

        `given` holds, for each row, a categorical column to leave free of noise, or -1. Those rows get high noise.
        A `guide` drew the rows, and its velocities stand in for theirs. What it would say of a category, or beside a
        known number, is not asked: that is where it remembers single rows.
        """

        def uniform(*shape: int) -> Tensor:
            return torch.rand(shape, generator=generator, device=generator.device)

        settings, codes = self.settings, rows.codes.long()
        if timestep is None:
            time = uniform(len(rows), 1)
            if given is not None:
                time = torch.where(given.unsqueeze(1) >= 0, time**GIVEN_TIME_POWER, time)
            timestep = 1 + (time * settings.timesteps).long().clamp(max=settings.timesteps - 1)
        known_share = uniform(len(rows), 1) * (uniform(len(rows), 1) < settings.known_row_share)

        is_absent, low = rows.low.isnan(), rows.low  # noise stands in, whose velocity is zero
        clean = rows.scores(generator, fills_absent=True)
        noise = torch.randn(low.shape, generator=generator, device=generator.device)
        angle = self.schedule.angle[timestep]
        is_context = _last(rows.context_numbers, low)
        number_known = ((uniform(*low.shape) < known_share) | is_context) & ~is_absent
        noisy = torch.where(number_known, clean, gaussian.add_noise(clean, noise, angle))

        counts = self.levels.counts
        redrawn = counts if settings.prior == "mask" else (uniform(*codes.shape) * counts).long()
        noisy_codes = multinomial.add_noise(codes, redrawn, self.schedule.keep[timestep], uniform(*codes.shape))
        code_known = (uniform(*codes.shape) < known_share) | self.is_label | _last(rows.context_codes, codes)
        if given is not None:
            code_known |= given.unsqueeze(1) == torch.arange(len(counts), device=given.device)
        noisy_codes = torch.where(code_known, codes, noisy_codes)

        velocity, logits = self.predict(noisy, number_known, noisy_codes, timestep)
        target = gaussian.velocity_of(clean, noise, angle) * ~is_absent
        if guide is not None and not is_absent.all():
            free = (~(number_known & ~is_context).any(1)).nonzero()[:, 0]
            with torch.no_grad():
                target[free] = guide.predict(noisy[free], number_known[free], noisy_codes[free], timestep[free])[0]
        if settings.regress_on == "noise":
            error = gaussian.noise_from(noisy, velocity, angle) - gaussian.noise_from(noisy, target, angle)
        else:
            error = velocity - target
        number_losses = error.square() * ~(number_known | is_context)
        category_losses = self._category_losses(logits, codes, noisy_codes, timestep)
        if settings.regress_on == "noise":
            features = max(1, codes.shape[1] - (self.shape.label is not None))
            return number_losses.mean(1) + category_losses.sum(1) / features
        return torch.cat([number_losses, category_losses], dim=1).mean(1)

    def _category_losses(self, logits: Tensor, clean: Tensor, noisy: Tensor, timestep: Tensor) -> Tensor:
        def cross_entropy(group: Group, logits: Tensor) -> Tensor:
            return -logits.log_softmax(-1).gather(-1, group.of(clean).unsqueeze(-1)).squeeze(-1)

        def bound(group: Group, logits: Tensor) -> Tensor:
            return multinomial.variational_bound(
                logits.softmax(-1), group.of(clean), group.of(noisy), group.prior, self.schedule.keep, timestep
            )

        if self.settings.prior == "mask":
            return self.levels.map(cross_entropy, logits) * (noisy == self.levels.counts)
        return self.levels.map(bound, logits) * ~self.is_label
