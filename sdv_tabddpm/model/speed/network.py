"""A small network that draws a row's tokens one after another, each knowing the ones before it.

Its first layer is a running sum of looked-up vectors, so a token costs two or three small products and a softmax.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from ...diffusion.levels import Levels
from ...diffusion.muon import Muon
from ...diffusion.precision import has_native_bfloat16
from ...diffusion.training import keep_freed_memory
from .tokens import Tokens

FEW_FIELDS = 24
RESOLUTIONS = (4, 12, 36)  # neighbouring tokens share vectors at these, so that little data goes far
BATCH = 512
LEARNING_RATE = 0.01
KNOWN_ROW_SHARE = 0.15


def widths_for(fields: int) -> tuple[int, ...]:
    """Of the running sum, then of each hidden layer. In equal time a small network learns few fields no worse."""
    return (64, 48) if fields <= FEW_FIELDS else (192, 128, 128)


def _sum_of(vectors: Tensor, index: Tensor, weights: Tensor) -> Tensor:
    return nn.functional.embedding_bag(index, vectors, per_sample_weights=weights.float(), mode="sum")


class SmoothTable(nn.Module):
    """One vector for each token: its own, plus straight lines through coarser grids over its field."""

    field: Tensor  # of each token
    index: Tensor
    share: Tensor

    def __init__(self, levels: Levels, width: int, scale: float) -> None:
        super().__init__()
        counts = levels.counts.tolist()
        place = levels.flatten([torch.linspace(0, 1, count) for count in counts])
        field = levels.flatten([torch.full((count,), column) for column, count in enumerate(counts)])
        index, share, first = [torch.arange(len(place))], [torch.full_like(place, 0.5)], len(place)
        for resolution in RESOLUTIONS:
            below = (place * resolution).long().clamp(max=resolution - 1)
            above_share = place * resolution - below
            index += [first + field * (resolution + 1) + below + side for side in (0, 1)]
            share += [1 - above_share, above_share]
            first += len(counts) * (resolution + 1)
        self.register_buffer("field", field)
        self.register_buffer("index", torch.stack(index, 1))
        self.register_buffer("share", torch.stack(share, 1))
        self.vectors = nn.Parameter(scale * torch.randn(first, width))

    def forward(self) -> Tensor:
        return _sum_of(self.vectors, self.index, self.share)


class Student(nn.Module):
    """`counts` must ascend, which keeps the fields of a `Levels` group next to each other."""

    offsets: Tensor
    context_offsets: Tensor

    def __init__(self, counts: Sequence[int], context_counts: Sequence[int]) -> None:
        super().__init__()
        self.levels, widths = Levels(counts), widths_for(len(counts) + len(context_counts))
        self.register_buffer("offsets", self.levels.starts)
        self.drawn = SmoothTable(self.levels, widths[0], 0.2 / math.sqrt(len(counts)))
        self.stage = nn.Parameter(0.3 * torch.randn(len(counts), widths[0]))
        self.given = SmoothTable(self.levels, widths[0], 0.0)
        context = Levels(context_counts) if context_counts else None
        self.context = context and SmoothTable(context, widths[0], 0.2 / math.sqrt(len(context_counts)))
        self.register_buffer("context_offsets", context.starts if context else torch.zeros(0, dtype=torch.long))
        self.hidden = nn.ModuleList(map(nn.Linear, widths, widths[1:]))
        self.head = SmoothTable(self.levels, widths[-1], 0.0)
        self.head_bias = nn.Parameter(torch.zeros(sum(self.levels.sizes)))

    def increments(self) -> Tensor:
        """What each token adds to the running sum: its own vector, and the way from its stage's to the next one's."""
        increments: Tensor = self.drawn() + (self.stage.roll(-1, 0) - self.stage)[self.drawn.field]
        return increments

    def activations(self, tokens: Tensor, is_known: Tensor) -> list[Tensor]:
        """Each layer's (stages, rows, width) output. `is_known` covers the first few rows."""
        index = tokens[:, : len(self.offsets)] + self.offsets
        drawn = nn.functional.embedding(index.T[:-1], self.increments())
        given = _sum_of(self.given(), index[: len(is_known)], is_known)
        running = [self.stage[0] + nn.functional.pad(given, (0, 0, 0, len(tokens) - len(is_known)))]
        if self.context:
            told = tokens[:, len(self.offsets) :]
            running[0] = running[0] + _sum_of(self.context(), told.clamp(min=0) + self.context_offsets, told >= 0)
        for vectors in drawn.unbind():
            running.append(running[-1] + vectors)
        layers = [torch.cat(running).relu_()]
        for layer in self.hidden:
            layers.append(layer(layers[-1]).relu_())
        return [layer.unflatten(0, (-1, len(tokens))) for layer in layers]

    def logits(self, last: Tensor) -> list[Tensor]:
        """For each group of fields, (fields, rows, tokens)."""
        groups, sizes = self.levels.groups, self.levels.sizes
        hidden = last.split([len(group.columns) for group in groups])
        parts = zip(groups, hidden, self.head().split(sizes), self.head_bias.split(sizes), strict=True)
        return [
            torch.bmm(inputs, weights.unflatten(0, group.prior.shape).mT).float()
            + (bias.view_as(group.prior) + group.padding).unsqueeze(1)
            for group, inputs, weights, bias in parts
        ]

    def loss(self, tokens: Tensor, is_known: Tensor) -> Tensor:
        logits = self.logits(self.activations(tokens, is_known)[-1])
        targets = tokens.T[: len(self.offsets)].clone()
        targets[:, : len(is_known)].masked_fill_(is_known.T, -100)
        parts = zip(logits, targets.split([len(part) for part in logits]), strict=True)
        losses = [
            nn.functional.cross_entropy(part.flatten(0, 1), target.flatten(), reduction="sum") for part, target in parts
        ]
        return torch.stack(losses).sum() / len(tokens)


def some_known(rows: int, fields: int) -> Tensor:
    # Squared, because conditions more often name a few columns than most of them.
    return torch.rand(rows, fields) < torch.rand(rows, 1) ** 2


def train_student(tokens: Tensor, view: Tokens, steps: int, advance: Callable[[], object]) -> Student:
    """Draws from torch's global stream, which the caller forks."""
    keep_freed_memory()
    student, counts = Student(view.counts, view.context_counts), view.counts
    frequencies = [
        torch.bincount(column, minlength=count) / len(tokens)
        for column, count in zip(tokens.T[: len(counts)], counts, strict=True)
    ]
    student.head_bias.data = student.levels.flatten([(share + 1e-7).log() for share in frequencies])
    is_fast = has_native_bfloat16(torch.device("cpu"))
    matrices = [value for value in student.hidden.parameters() if value.dim() == 2]
    others = [value for value in student.parameters() if not any(value is matrix for matrix in matrices)]
    optimizers = [
        torch.optim.AdamW(others, LEARNING_RATE, (0.9, 0.99), weight_decay=0.0, fused=True),
        Muon(matrices, LEARNING_RATE),
    ]
    for step in range(steps):
        batch = tokens[torch.randint(len(tokens), (BATCH,))].long()
        with torch.autocast("cpu", torch.bfloat16, enabled=is_fast):
            loss = student.loss(batch, some_known(int(KNOWN_ROW_SHARE * BATCH), len(counts)))
        loss.backward()
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = LEARNING_RATE * min((step + 1) / 20, 1 - step / steps)
            optimizer.step()
            optimizer.zero_grad()
        advance()
    return student.requires_grad_(False)
