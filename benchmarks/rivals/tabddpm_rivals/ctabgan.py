"""Our implementation of CTAB-GAN (arXiv 2102.08369) and CTAB-GAN+ (arXiv 2204.00401), from the papers' method.

A row is coded as scalars and one-hot groups, and folded into a square for a convolutional GAN. The generator is given
one level of one group as a condition. Its loss adds three terms to the adversarial one: keeping that condition,
matching the moments of the critic's features, and agreeing with a predictor of the target. CTAB-GAN+ changes the
adversarial loss to Wasserstein's with a gradient penalty, predicts numeric targets too, and can scale a column whole.
"""

from __future__ import annotations

import itertools
import math
import time
import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import BayesianGaussianMixture
from torch import Tensor, nn
from torch.nn import functional

MAX_MODES, LEAST_MODE_WEIGHT, MODE_DEVIATIONS = 10, 0.005, 4
LEAST_ZERO_SHARE = 0.1  # the papers have the user declare such "mixed" columns
GUMBEL_TEMPERATURE, PENALTY_WEIGHT = 0.2, 10


@dataclass(frozen=True)
class Settings:
    """Sized for a CPU. The authors' defaults are a batch of 500, 64 channels, a rate of 2e-4 and 4 layers of 256."""

    plus: bool
    steps: int = 3000
    batch: int = 128
    channels: int = 16
    learning_rate: float = 1e-3
    noise: int = 100
    predictor_layers: tuple[int, ...] = (128, 128)
    scaled_whole: Collection[str] = ()  # columns with one mode, for CTAB-GAN+'s "general transform"


class Labels:
    """One group, with a level for each label."""

    scalars = 0

    def __init__(self, values: pd.Series) -> None:
        codes, self.labels = pd.factorize(values, use_na_sentinel=False)
        self.levels = len(self.labels)
        self.coded = np.eye(self.levels)[codes]

    def decode(self, coded: Tensor) -> Any:
        return self.labels[coded.argmax(1).numpy()]


class Numbers:
    """A group that picks a mode, and a scalar for the place in it. Null and a common zero are modes of no width."""

    scalars = 1

    def __init__(self, values: pd.Series, whole: bool) -> None:
        numbers = values.to_numpy(float, na_value=np.nan)
        self.low, self.high = values.min(), values.max()
        self.is_integer = bool((values.dropna() % 1 == 0).all())
        is_null, is_zero = np.isnan(numbers), (numbers == 0) & ((numbers == 0).mean() >= LEAST_ZERO_SHARE and not whole)
        is_spread = ~is_null & ~is_zero
        centres, widths, spread_modes = self._modes(numbers[is_spread], whole)
        modes = np.zeros(len(numbers), int)
        modes[is_spread] = spread_modes
        for is_point in filter(np.any, (is_zero, is_null)):
            modes[is_point], centres, widths = len(centres), np.append(centres, 0.0), np.append(widths, 0.0)
        self.null_mode = len(centres) - 1 if is_null.any() else -1
        self.centres, self.widths = torch.tensor(centres), torch.tensor(widths)
        self.levels = len(centres) if len(centres) > 1 or not whole else 0
        places = np.divide(numbers - centres[modes], widths[modes], np.zeros(len(modes)), where=widths[modes] > 0)
        self.coded = np.column_stack([places.clip(-0.99, 0.99), np.eye(len(centres))[modes, : self.levels]])

    @staticmethod
    def _modes(numbers: np.ndarray, whole: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Their centres and half-widths, and one drawn for each number."""
        if not len(numbers):
            return np.empty(0), np.empty(0), np.empty(0, int)
        half, distinct = np.ptp(numbers) / 2, len(np.unique(numbers))
        if whole or distinct == 1:
            return np.array([numbers.min() + half]), np.array([half]), np.zeros(len(numbers), int)
        mixture = BayesianGaussianMixture(
            n_components=min(MAX_MODES, distinct), weight_concentration_prior=1e-3, random_state=0
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the method caps the iterations
            likeliest = mixture.fit_predict(numbers[:, None])
        kept = np.intersect1d(likeliest, np.flatnonzero(mixture.weights_ > LEAST_MODE_WEIGHT))
        drawn = torch.multinomial(torch.tensor(mixture.predict_proba(numbers[:, None])[:, kept] + 1e-6), 1)
        widths = MODE_DEVIATIONS * np.sqrt(mixture.covariances_.ravel())
        return mixture.means_.ravel()[kept], widths[kept], drawn.numpy().ravel()

    def value(self, coded: Tensor) -> Tensor:
        """Differentiable: soft modes give a weighted mean."""
        in_each_mode = self.centres + self.widths * coded[:, :1]
        return (in_each_mode * coded[:, 1:] if self.levels else in_each_mode).sum(1)

    def decode(self, coded: Tensor) -> Any:
        numbers = self.value(coded).numpy().clip(self.low, self.high)
        if self.null_mode >= 0 and self.levels:
            numbers[coded[:, 1 + self.null_mode].numpy() > 0.5] = np.nan
        return numbers.round() if self.is_integer else numbers


def _slices(widths: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(widths, initial=0))]


class Conditions:
    """Each level of each group is a condition. Every group is as likely as any other."""

    def __init__(self, flags: Tensor, sizes: list[int]) -> None:
        self.counts = flags.sum(0).long()
        self.rows_by_level, self.starts = flags.T.nonzero()[:, 1], self.counts.cumsum(0) - self.counts
        # Training goes by the logarithm of the counts, so that rare levels are learned.
        self.in_training, self.in_sampling = (
            torch.cat([group / group.sum() for group in weights.split(sizes)])
            for weights in (self.counts.log1p(), self.counts.float())
        )

    def draw(self, count: int, weights: Tensor) -> Tensor:
        return functional.one_hot(torch.multinomial(weights, count, replacement=True), len(weights)).float()

    def rows_that_keep(self, conditions: Tensor) -> Tensor:
        levels = conditions.argmax(1)
        return self.rows_by_level[self.starts[levels] + (torch.rand(len(levels)) * self.counts[levels]).long()]


def _pyramid(width: int, channels: int) -> list[tuple[int, int]]:
    """The channels and side of each layer, from the square that holds `width` values down."""
    halvings = 2 if width <= 16**2 else 3
    side = math.ceil(math.sqrt(width) / 2**halvings) << halvings
    return [(1, side), *((channels << depth, side >> depth + 1) for depth in range(halvings))]


def _norm(channels: int, side: int, plus: bool) -> nn.Module:
    """A gradient penalty is taken row by row, which rules out statistics of the batch."""
    return nn.LayerNorm([channels, side, side]) if plus else nn.BatchNorm2d(channels)


def _initialised(layers: list[nn.Module]) -> nn.Sequential:
    for layer in layers:
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            nn.init.normal_(layer.weight, std=0.02)
    return nn.Sequential(*layers)


def _generator(inputs: int, width: int, settings: Settings) -> nn.Sequential:
    shapes = _pyramid(width, settings.channels)[::-1]
    depth, side = shapes[0]
    layers = [nn.Linear(inputs, depth * side**2, bias=False), nn.Unflatten(1, (depth, side, side))]
    for (before, side), (after, _) in itertools.pairwise(shapes):
        layers += [_norm(before, side, settings.plus), nn.ReLU(), nn.ConvTranspose2d(before, after, 4, 2, 1)]
    return _initialised([*layers, nn.Flatten(), nn.ZeroPad1d((0, width - shapes[-1][1] ** 2))])  # less than 0 crops


def _critic(width: int, settings: Settings) -> nn.Sequential:
    """All but its last layer give the features."""
    shapes = _pyramid(width, settings.channels)
    side = shapes[0][1]
    layers = [nn.ZeroPad1d((0, side**2 - width)), nn.Unflatten(1, (1, side, side))]
    for (before, _), (after, side) in itertools.pairwise(shapes):
        layers += [nn.Conv2d(before, after, 4, 2, 1, bias=False), _norm(after, side, settings.plus), nn.LeakyReLU(0.2)]
    return _initialised([*layers, nn.Flatten(), nn.Linear(after * side**2, 1)])


def _gradient_penalty(critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
    """Taken on the arc between each pair of rows."""
    angle = functional.cosine_similarity(real, fake).clamp(-0.999, 0.999).acos()[:, None]
    turn = torch.rand_like(angle) * angle
    between = (((angle - turn).sin() * real + turn.sin() * fake) / angle.sin()).requires_grad_()
    (slope,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    return PENALTY_WEIGHT * (slope.norm(dim=1) - 1).square().mean()


class Predictor(nn.Module):
    """Learns the target from real rows, and then tells how badly a fake row's target suits the rest of it."""

    def __init__(self, column: Labels | Numbers, place: slice, real: Tensor, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.column, self.place = column, place
        self.others = torch.ones(real.shape[1])
        self.others[place] = 0
        if isinstance(column, Numbers):
            self.deviation, self.mean = torch.std_mean(column.value(real[:, place]))
        pairs = itertools.pairwise((real.shape[1], *widths))
        hidden = [layer for pair in pairs for layer in (nn.Linear(*pair), nn.LeakyReLU(0.2), nn.Dropout(0.5))]
        self.layers = nn.Sequential(*hidden, nn.Linear(widths[-1], 1 if column.scalars else column.levels))

    def forward(self, rows: Tensor) -> Tensor:
        guess, stated = self.layers(rows * self.others), rows[:, self.place]
        if isinstance(self.column, Labels):
            return functional.cross_entropy(guess, stated.argmax(1))
        standardised = (self.column.value(stated) - self.mean) / self.deviation.clamp(min=1e-12)
        return functional.smooth_l1_loss(guess.squeeze(1), standardised.float())


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward(inputs=optimizer.param_groups[0]["params"])
    optimizer.step()


class CTABGAN:
    def __init__(self, columns: dict[str, Labels | Numbers], settings: Settings) -> None:
        self.columns, self.settings = columns, settings
        self.real = torch.tensor(np.hstack([column.coded for column in columns.values()]), dtype=torch.float32)
        self.places = dict(zip(columns, _slices(each.scalars + each.levels for each in columns.values()), strict=True))
        parts = [part for each in columns.values() for part in ((each.scalars, False), (each.levels, True)) if part[0]]
        self.sizes, self.is_group = zip(*parts, strict=True)
        self.is_flag = torch.tensor(self.is_group).repeat_interleave(torch.tensor(self.sizes))
        self.group_sizes = list(itertools.compress(self.sizes, self.is_group))
        self.conditions = Conditions(self.real[:, self.is_flag], self.group_sizes)
        self.generator = _generator(settings.noise + sum(self.group_sizes), self.real.shape[1], settings)
        self.notes: dict[str, Any] = {}

    def _generate(self, conditions: Tensor) -> tuple[Tensor, Tensor]:
        """The generator's raw output, and the coded rows made of it."""
        raw = self.generator(torch.cat([torch.randn(len(conditions), self.settings.noise), conditions], 1))
        parts = [
            functional.gumbel_softmax(part, GUMBEL_TEMPERATURE, hard=not self.generator.training)
            if is_group
            else part.tanh()
            for part, is_group in zip(raw.split(self.sizes, 1), self.is_group, strict=True)
        ]
        return raw, torch.cat(parts, 1)

    def _critic_loss(self, critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
        if self.settings.plus:
            return critic(fake).mean() - critic(real).mean() + _gradient_penalty(critic, real, fake)
        return (functional.softplus(-critic(real)) + functional.softplus(critic(fake))).mean()

    def _generator_loss(self, critic: nn.Sequential, real: Tensor, fake: Tensor) -> Tensor:
        with torch.no_grad():
            wanted = torch.stack(torch.std_mean(critic[:-1](real), 0))
        features = critic[:-1](fake)
        doubt = -critic[-1](features)
        adversarial = (doubt if self.settings.plus else functional.softplus(doubt)).mean()
        return adversarial + (torch.stack(torch.std_mean(features, 0)) - wanted).norm(dim=1).sum()

    def _condition_loss(self, raw: Tensor, conditions: Tensor) -> Tensor:
        groups = raw[:, self.is_flag].split(self.group_sizes, 1)
        return -(torch.cat([group.log_softmax(1) for group in groups], 1) * conditions).sum(1).mean()

    def train(self, target: str | None, seconds: float | None) -> None:
        settings, started = self.settings, time.thread_time()
        critic = _critic(self.real.shape[1] + sum(self.group_sizes), settings)
        networks = [self.generator, critic]
        predictor = None
        if target is not None and (settings.plus or isinstance(self.columns[target], Labels)):
            predictor = Predictor(self.columns[target], self.places[target], self.real, settings.predictor_layers)
            networks.append(predictor)
        adam = {"lr": settings.learning_rate, "betas": (0.5, 0.9), "eps": 1e-3, "weight_decay": 1e-5, "fused": True}
        optimizers = {network: torch.optim.Adam(network.parameters(), **adam) for network in networks}
        step = 0
        while step < settings.steps and time.thread_time() - started < (seconds or math.inf):
            conditions = self.conditions.draw(settings.batch, self.conditions.in_training)
            real_rows = self.real[self.conditions.rows_that_keep(conditions)]
            raw, fake_rows = self._generate(conditions)
            real, fake = (torch.cat([rows, conditions], 1) for rows in (real_rows, fake_rows))
            _descend(optimizers[critic], self._critic_loss(critic, real, fake.detach()))
            loss = self._generator_loss(critic, real, fake) + self._condition_loss(raw, conditions)
            if predictor is not None:
                _descend(optimizers[predictor], predictor(real_rows))
                loss = loss + predictor(fake_rows)
            _descend(optimizers[self.generator], loss)
            step += 1
        self.generator.eval()
        self.notes = {"steps": step, "ended_by": "step limit" if step == settings.steps else "time limit"}

    @torch.no_grad()
    def sample(self, count: int) -> pd.DataFrame:
        conditions = self.conditions.draw(count, self.conditions.in_sampling)
        coded = torch.cat([self._generate(batch)[1] for batch in conditions.split(2048)])
        coded[:, self.is_flag] = coded[:, self.is_flag].round()  # a hard Gumbel draw is only nearly 0 or 1
        return pd.DataFrame({name: column.decode(coded[:, self.places[name]]) for name, column in self.columns.items()})


def fit(
    rows: pd.DataFrame, columns: dict[str, Any], target: str | None, seconds: float | None, **options: Any
) -> CTABGAN:
    settings = Settings(**options)
    torch.manual_seed(0)
    coded: dict[str, Labels | Numbers] = {}
    for name, entry in columns.items():
        if entry["sdtype"] == "numerical":
            coded[name] = Numbers(pd.to_numeric(rows[name]), whole=settings.plus and name in settings.scaled_whole)
        elif entry["sdtype"] in ("categorical", "boolean", "ordinal"):
            coded[name] = Labels(rows[name])
        else:
            raise ValueError(f"CTAB-GAN takes numbers and labels only, and {name!r} is of sdtype {entry['sdtype']}.")
    model = CTABGAN(coded, settings)
    model.train(target, seconds)
    return model
