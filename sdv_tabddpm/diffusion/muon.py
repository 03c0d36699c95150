"""Muon (Jordan et al., 2024): momentum, orthogonalised by Newton-Schulz iteration.

`torch.optim.Muon` always iterates in bfloat16, which most laptops only emulate, and takes one
matrix at a time. This one stacks matrices of one shape, and keeps the iteration small.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.95
ITERATIONS = 5
BLOCK_ROWS = 64  # blocks of rows learn as well as whole matrices, at a sixth of the cost


def orthogonalize(matrices: Tensor) -> Tensor:
    """Move every singular value of a stack of matrices to about 1, keeping the singular vectors.

    Each iteration multiplies a matrix by a polynomial of its Gram matrix. So the small Gram matrix
    is iterated alone, and the product of the polynomials is applied once.
    """
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    gram = matrices @ matrices.mT
    squared_norm = gram.diagonal(dim1=1, dim2=2).sum(1).view(-1, 1, 1) + 1e-14
    gram /= squared_norm
    product = factor = _polynomial(gram)
    for _ in range(ITERATIONS - 1):
        gram = factor @ gram @ factor
        factor = _polynomial(gram)
        product = factor @ product
    return (product * squared_norm.rsqrt()) @ matrices


def _polynomial(gram: Tensor) -> Tensor:
    result = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
    result.diagonal(dim1=1, dim2=2).add_(3.4445)
    return result


class Muon(torch.optim.Optimizer):
    """Updates are scaled to the size of AdamW's, so that both can share a learning rate."""

    def __init__(self, matrices: Iterable[Tensor], lr: float) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        super().__init__([{"params": group} for group in by_shape.values()], {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            matrices = group["params"]
            gradients = torch.stack([matrix.grad for matrix in matrices])
            state = self.state[matrices[0]]
            if not state:
                state["momentum"] = torch.zeros_like(gradients)
            state["momentum"].lerp_(gradients, 1 - MOMENTUM)
            blocks = gradients.lerp_(state["momentum"], MOMENTUM)
            if blocks.shape[1] % BLOCK_ROWS == 0:
                blocks = blocks.view(-1, BLOCK_ROWS, blocks.shape[2])
            updates = orthogonalize(blocks).reshape(gradients.shape)
            scale = 0.2 * max(blocks.shape[1:]) ** 0.5
            for matrix, update in zip(matrices, updates, strict=True):
                matrix.add_(update, alpha=-group["lr"] * scale)
