"""The networks. Each maps a noisy row and its timestep to velocities followed by logits."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class DenoiserShape:
    """What a denoiser is built for.

    It is called with `numbers` (rows, numbers), `noise_level` (the same shape: the standard
    deviation of the noise in each number, 0 where it is known), `codes` (rows, categorical
    columns; a column's level count stands for "masked") and `time` (rows or 1, 1; in (0, 1]).
    It returns (rows, outputs).
    """

    numbers: int
    level_counts: tuple[int, ...]
    outputs: int
    layers: tuple[int, ...]
    timesteps: int
    label: int | None  # the categorical column that is always given, if any


class CodeEmbedding(nn.Module):
    """The sum of one learned vector for each column's code: a linear map of one-hot rows."""

    ONE_HOT_LEVELS = 32  # a column, on average; up to here onnxruntime multiplies faster than it looks up

    offsets: Tensor

    def __init__(self, level_counts: tuple[int, ...], width: int, bound: float) -> None:
        super().__init__()
        sizes = torch.tensor(level_counts) + 1
        self.register_buffer("offsets", sizes.cumsum(0) - sizes, persistent=False)
        self.table = nn.Parameter(torch.empty(int(sizes.sum()), width).uniform_(-bound, bound))

    def forward(self, codes: Tensor, table: Tensor | None = None) -> Tensor:
        table = self.table if table is None else table
        index = codes + self.offsets
        if not torch.compiler.is_exporting():
            return nn.functional.embedding_bag(index, table, mode="sum")  # in ONNX this would be a loop over rows
        if len(table) > self.ONE_HOT_LEVELS * len(self.offsets):
            return nn.functional.embedding(index, table).sum(1)
        flags = table.new_zeros(index.shape[0], len(table))
        return flags.scatter(1, index, torch.ones_like(index, dtype=table.dtype)) @ table


def _zeroed(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class PaperMLP(nn.Module):
    """The paper's network: a projection, plus time and label embeddings, through Linear-ReLU layers."""

    EMBEDDING = 128
    LOG_ZERO = math.log(1e-30)  # the paper feeds in the logarithm of one-hot rows, clamped to this

    frequencies: Tensor
    is_input: Tensor

    def __init__(self, shape: DenoiserShape) -> None:
        super().__init__()
        self.timesteps, self.label = shape.timesteps, shape.label
        # 128 as published, unless that is too narrow to carry the columns.
        width = max(self.EMBEDDING, shape.numbers + len(shape.level_counts))
        half = self.EMBEDDING // 2
        self.register_buffer("frequencies", 10_000 ** (-torch.arange(half) / half), persistent=False)
        # The embedding also has rows for the label and for "masked", which the paper's input lacks.
        levels = [
            torch.arange(count + 1) < count * (column != shape.label) for column, count in enumerate(shape.level_counts)
        ]
        self.register_buffer("is_input", torch.cat(levels).unsqueeze(1), persistent=False)
        self.project = nn.Linear(shape.numbers, width)
        self.embed = CodeEmbedding(shape.level_counts, width, (shape.numbers + sum(shape.level_counts)) ** -0.5)
        self.embed_time = nn.Sequential(nn.Linear(self.EMBEDDING, width), nn.SiLU(), nn.Linear(width, width))
        if shape.label is not None:
            self.embed_label = nn.Embedding(shape.level_counts[shape.label], width)
        widths = (width, *shape.layers)
        hidden = [(nn.Linear(*sizes), nn.ReLU(inplace=True)) for sizes in itertools.pairwise(widths)]
        self.hidden = nn.Sequential(*itertools.chain(*hidden))
        self.head = _zeroed(nn.Linear(widths[-1], shape.outputs))

    def forward(self, numbers: Tensor, noise_level: Tensor, codes: Tensor, time: Tensor) -> Tensor:
        phase = (time * self.timesteps - 1) * self.frequencies
        weights = self.embed.table * self.is_input
        log_one_hot = self.LOG_ZERO * (weights.sum(0) - self.embed(codes, weights))
        state = self.project(numbers) + log_one_hot + self.embed_time(torch.cat([phase.cos(), phase.sin()], 1))
        if self.label is not None:
            state = state + nn.functional.silu(self.embed_label(codes[:, self.label]))
        output: Tensor = self.head(self.hidden(state))
        return output


class ResidualBlock(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, inner)
        self.gate = nn.Linear(width, inner)
        self.contract = _zeroed(nn.Linear(inner, width))

    def forward(self, state: Tensor) -> Tensor:
        normed = self.norm(state)
        update: Tensor = self.contract(nn.functional.silu(self.gate(normed)) * self.expand(normed))
        return state + update


class ResidualMLP(nn.Module):
    """The default network: periodic features of each number, through gated residual blocks."""

    WAVES, TOP_FREQUENCY = 8, 32.0
    PERIODIC_FEATURES = 1024  # over all columns, so that wide tables stay affordable

    frequencies: Tensor
    time_frequencies: Tensor

    def __init__(self, shape: DenoiserShape) -> None:
        super().__init__()
        width = shape.layers[0]
        count = max(1, min(self.WAVES, self.PERIODIC_FEATURES // (2 * shape.numbers)))
        frequencies = self.TOP_FREQUENCY ** (torch.arange(count) / (self.WAVES - 1))
        self.register_buffer("frequencies", frequencies.unsqueeze(1))
        self.register_buffer("time_frequencies", torch.arange(1, 9) * math.pi / 2)
        self.project = nn.Linear(shape.numbers * (2 + 2 * count), width)
        self.embed = CodeEmbedding(shape.level_counts, width, 0.5 * len(shape.level_counts) ** -0.5)
        self.embed_time = nn.Linear(16, width)
        self.hidden = nn.Sequential(*(ResidualBlock(width, inner) for inner in shape.layers))
        self.norm = nn.LayerNorm(width)
        self.head = _zeroed(nn.Linear(width, shape.outputs))

    def fade(self, noise_level: Tensor) -> Tensor:
        """A wave shorter than the noise carries only noise. It stops short of subnormal floats, which are slow."""
        return torch.exp(-((noise_level.unsqueeze(1) * self.frequencies / 2).clamp(max=4.5) ** 2))

    def at_time(self, time: Tensor) -> Tensor:
        clock = time * self.time_frequencies
        embedded: Tensor = self.embed_time(torch.cat([clock.sin(), clock.cos()], 1))
        return embedded

    def forward(self, numbers: Tensor, noise_level: Tensor, codes: Tensor, time: Tensor) -> Tensor:
        phase, fade = numbers.unsqueeze(1) * self.frequencies, self.fade(noise_level)
        waves = [(fade * phase.sin()).flatten(1), (fade * phase.cos()).flatten(1)]
        features = torch.cat([numbers, (noise_level == 0).to(numbers.dtype), *waves], 1)
        state = self.project(features) + self.at_time(time)
        state = state + self.embed(codes).to(state.dtype)
        output: Tensor = self.head(self.norm(self.hidden(state)))
        return output


# Stored models name these, so a changed network needs a new name.
BUILT_IN = {"mlp": PaperMLP, "residual": ResidualMLP}
