"""Where each categorical column's logits lie in the network's output."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

IMPOSSIBLE = -1e4  # a logit whose exponential is exactly zero


class Group(nn.Module):
    """Columns with about as many levels each, padded to one width."""

    columns: Tensor
    prior: Tensor  # (columns, width): uniform over each column's levels
    padding: Tensor  # (columns, width): added to the logits

    def __init__(self, columns: list[int], counts: Sequence[int]) -> None:
        super().__init__()
        sizes = torch.tensor([counts[column] for column in columns]).unsqueeze(1)
        is_level = torch.arange(int(sizes.max())) < sizes
        self.register_buffer("columns", torch.tensor(columns), persistent=False)
        self.register_buffer("prior", is_level / sizes, persistent=False)
        self.register_buffer("padding", ~is_level * IMPOSSIBLE, persistent=False)

    def of(self, per_column: Tensor) -> Tensor:
        return per_column.index_select(1, self.columns)


class Levels(nn.Module):
    """Each column gets its own softmax, yet the work is a few tensor operations per group.

    Padding every column to the widest would let one column of 10,000 levels exhaust memory.
    Widths grow geometrically from group to group, so there are at most about twenty.
    """

    counts: Tensor
    order: Tensor
    starts: Tensor  # of each column's logits

    def __init__(self, counts: Sequence[int]) -> None:
        super().__init__()
        members: list[list[int]] = []
        by_size = sorted(range(len(counts)), key=counts.__getitem__)
        for column in by_size:
            if not members or counts[column] > 1.5 * counts[members[-1][0]] + 4:
                members.append([])
            members[-1].append(column)
        self.groups = [Group(columns, counts) for columns in members]
        self.registered = nn.ModuleList(self.groups)
        self.sizes = [group.prior.numel() for group in self.groups]
        self.register_buffer("counts", torch.tensor(counts), persistent=False)
        self.register_buffer("order", torch.tensor(by_size).argsort(), persistent=False)
        self.widest = max(counts)
        widths = torch.tensor([group.prior.shape[1] for group in self.groups for _ in group.columns])
        self.register_buffer("starts", (widths.cumsum(0) - widths)[self.order], persistent=False)

    def _by_group(self, logits: Tensor) -> list[tuple[Group, Tensor]]:
        parts = zip(self.groups, logits.split(self.sizes, dim=1), strict=True)
        return [(group, part.unflatten(1, group.padding.shape) + group.padding) for group, part in parts]

    def map(self, function: Callable[[Group, Tensor], Tensor], logits: Tensor) -> Tensor:
        """Reduce each group's (rows, columns, width) logits, and return (rows, all columns)."""
        results = [function(group, part) for group, part in self._by_group(logits)]
        return torch.cat(results, dim=1).index_select(1, self.order)

    def shares(self, logits: Tensor) -> Tensor:
        """Each column's softmax, laid out as the logits are."""
        return torch.cat([part.softmax(2).flatten(1) for _, part in self._by_group(logits)], 1)

    def windows(self) -> tuple[Tensor, Tensor]:
        """For each column, where its logits lie, and the padding to add to them. Both are (columns, most levels)."""
        level = torch.arange(self.widest, device=self.counts.device)
        counts = self.counts.unsqueeze(1)
        return self.starts.unsqueeze(1) + torch.minimum(level, counts - 1), (level >= counts) * IMPOSSIBLE

    def flatten(self, per_level: Sequence[Tensor]) -> Tensor:
        """Lay one vector for each column out as the logits are."""
        widths = {column: group.prior.shape[1] for group in self.groups for column in group.columns.tolist()}
        padded = [nn.functional.pad(per_level[each], (0, widths[each] - len(per_level[each]))) for each in widths]
        return torch.cat(padded)
