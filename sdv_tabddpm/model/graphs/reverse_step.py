"""The default recipe's reverse step. It follows `ReverseStep` and `ResidualMLP`, and every export checks that.

It differs from them in one way: all rows of a run reveal their codes in the first row's order. Each row is distributed
as before, and a step needs the head and the embedding of only one column.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto
from torch import nn

from ...diffusion.denoisers import ResidualMLP
from ...diffusion.levels import IMPOSSIBLE
from ...diffusion.multinomial import HIGHEST, LONG_SUM
from ...diffusion.reverse import NOT_FIRST_LEVEL, ReverseStep, TensorSpec
from .builder import Builder


def can_be_written(step: ReverseStep) -> bool:
    return type(step.model.denoiser) is ResidualMLP and step.model.settings.solver == "corrected" and step.reveals_one


class _Writer:
    def __init__(self, step: ReverseStep, network: Any) -> None:
        self.add, self.step, self.model = Builder(), step, step.model
        self.network = network
        self.timesteps, self.counts = step.timesteps[:-1], step.model.levels.counts
        embed = self.network.embed
        masked = embed.table[embed.offsets + self.counts]
        # What a code adds once it is revealed. So a masked one adds nothing.
        self.vectors = self.add.halved(embed.table - masked.repeat_interleave(self.counts + 1, 0))
        times = self.network.at_time(self.timesteps[:, None] / self.model.settings.timesteps)
        self.start, self.ticks = self.network.project.bias + masked.sum(0) + times[:1], times.roll(-1, 0) - times

    def now(self, for_each_step: Any) -> str:
        return self.add("Gather", for_each_step, "step")

    def linear(self, inputs: str, layer: nn.Linear) -> str:
        return self.add("Gemm", inputs, self.add.halved(layer.weight.T), layer.bias)

    def normed(self, inputs: str, norm: nn.LayerNorm) -> str:
        return self.add("LayerNormalization", inputs, norm.weight, norm.bias, epsilon=norm.eps)

    def features(self, numbers: str, known: str) -> str:
        add, frequencies, count = self.add, self.network.frequencies, self.model.shape.numbers
        fades = self.network.fade(self.model.schedule.angle[self.timesteps, None].sin().expand(-1, count))
        fade = add("Max", add("Concat", *[known] * len(frequencies), axis=1), self.now(fades.flatten(1)))
        repeated = add("Concat", *[numbers] * len(frequencies), axis=1)
        phase = add("Mul", repeated, frequencies.expand(-1, count).flatten())
        waves = (add("Mul", fade, add(wave, phase)) for wave in ("Sin", "Cos"))
        return add("Concat", numbers, known, *waves, axis=1)

    def embedded(self) -> str:
        """The first layer's sum over the time and the codes, which each step hands on to the next."""
        add = self.add
        is_first, first_node = add("Equal", "step", 0), len(add.nodes)
        codes = add("Where", add("Less", "known_codes", 0), self.counts, "known_codes")
        vectors = add("Gather", self.vectors, add("Add", codes, self.network.embed.offsets))
        first = add("Add", add("ReduceSum", vectors, [1], keepdims=0), self.start)
        return add.only_if(is_first, first_node, first, "embedded")

    def hidden(self, features: str, embedded: str) -> str:
        add = self.add
        state = add("Gemm", features, add.halved(self.network.project.weight.T), embedded)
        for block in self.network.hidden:
            normed = self.normed(state, block.norm)
            gate = self.linear(normed, block.gate)
            inner = add("Mul", add("Mul", gate, add("Sigmoid", gate)), self.linear(normed, block.expand))
            state = add("Add", state, self.linear(inner, block.contract))
        return self.normed(state, self.network.norm)

    def turn(self) -> tuple[str, str]:
        """For each column, 1 if it is revealed now. Also which one that is, or else the narrowest, in vain."""
        add, keep = self.add, self.model.schedule.keep[self.step.timesteps].index_fill(0, torch.tensor(0), -1)
        order = add("Gather", "prior_noise", 0)
        is_due = add("And", add("Greater", order, self.now(keep[:-1])), add("LessOrEqual", order, self.now(keep[1:])))
        return add.to_int(is_due), add("ArgMax", add("Add", add.to_float(is_due), 0.5 / self.counts))

    def part(self, table: Any, starts: torch.Tensor, sizes: torch.Tensor, column: str) -> str:
        return self.add("Slice", table, self.add("Gather", starts, column), self.add("Gather", starts + sizes, column))

    def drawn(self, hidden: str, column: str, known: str) -> str:
        """(rows, 1). The levels run down the first axis, where onnxruntime sums and compares them the fastest."""
        add, head, levels, first = self.add, self.network.head, self.model.levels, self.model.shape.numbers
        weights, bias = (
            self.part(each, levels.starts, self.counts, column)
            for each in (add.halved(head.weight[first:]), head.bias[first:] + self.model.log_frequencies)
        )
        logits = add("Gemm", hidden, weights, bias, transB=1)
        is_first = add("Slice", np.eye(1, levels.widest), [0], add("Gather", self.counts, column), [1])
        penalty = add.to_float(add("Equal", known, NOT_FIRST_LEVEL))
        shares = add("Softmax", add("Gemm", penalty, is_first, logits, alpha=IMPOSSIBLE), axis=1)
        shares = add(
            "Cast", add("Transpose", shares), to=TensorProto.DOUBLE if levels.widest > LONG_SUM else TensorProto.FLOAT
        )
        running = add.to_float(add("CumSum", shares, 0))
        noise = add("Min", add("Reshape", add("Gather", "code_noise", column, axis=1), [-1]), HIGHEST)
        is_below = add("LessOrEqual", running, add("Mul", noise, add("Gather", running, -1)))
        return add("Unsqueeze", add.to_int(add("ReduceSum", add.to_float(is_below), [0], keepdims=0)), [1])

    def revealed(self, hidden: str, embedded: str) -> tuple[str, str]:
        """The next codes, and the next embedding."""
        add, (is_due, column) = self.add, self.turn()
        known = add("Gather", "known_codes", column, axis=1)
        is_open, drawn = add("Less", known, 0), self.drawn(hidden, column, known)
        codes = add("Add", "codes", add("Mul", add("Where", is_open, drawn, known), is_due))
        is_new = add("And", is_open, add("Cast", add("Gather", is_due, column), to=TensorProto.BOOL))
        index = add("Squeeze", add("Where", is_new, drawn, add("Gather", self.counts, column)), [1])
        vectors = self.part(self.vectors, self.network.embed.offsets, self.counts + 1, column)
        return codes, add("Add", embedded, add("Gather", add("Add", vectors, self.now(self.ticks)), index))

    def tensors(self) -> list[TensorSpec]:
        embedded = {
            "name": "embedded",
            "role": "state",
            "width": self.start.shape[1],
            "dtype": "float32",
            "fill": "zeros",
        }
        return [*self.step.tensors(), embedded]

    def graph(self) -> onnx.ModelProto:
        add, head, count = self.add, self.network.head, self.model.shape.numbers
        is_open = add("IsNaN", "known_numbers")
        numbers, moves, embedded = (
            add("Where", is_open, "numbers", "known_numbers"),
            add.to_float(is_open),
            self.embedded(),
        )
        hidden = self.hidden(self.features(numbers, add("Sub", 1.0, moves)), embedded)
        velocity = add("Gemm", hidden, head.weight[:count].T, head.bias[:count])
        velocities = add("Concat", velocity, "velocity", axis=1)
        weighted = add("Mul", velocities, self.now(self.step.weights.repeat_interleave(count, 1)))
        stride = add("Sum", *add.many("Split", 3, weighted, axis=1, num_outputs=3))
        numbers = add("Add", numbers, add("Mul", stride, moves))
        kept = add("Slice", velocities, [0], [2 * count], [1])
        return add.step(self.tensors(), [numbers, kept, *self.revealed(hidden, embedded)])


@torch.no_grad()
def written(step: ReverseStep) -> tuple[onnx.ModelProto, dict[str, Any]]:
    """The graph, and how to run it."""
    writer = _Writer(step, step.model.denoiser)
    return writer.graph(), {"steps": step.steps, "tensors": writer.tensors()}
