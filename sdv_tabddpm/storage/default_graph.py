"""The default recipe's reverse step, written as a graph. Tracing it takes seconds for each network.

It follows `ReverseStep` and `ResidualMLP`, and every export checks it against them.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto
from torch import Tensor, nn

from ..diffusion.denoisers import CodeEmbedding, ResidualMLP
from ..diffusion.levels import IMPOSSIBLE
from ..diffusion.multinomial import HIGHEST, LONG_SUM
from ..diffusion.reverse import NOT_FIRST_LEVEL, ReverseStep
from .builder import Builder


def is_default(step: ReverseStep) -> bool:
    settings = step.model.settings
    return type(step.model.denoiser) is ResidualMLP and (settings.prior, settings.solver) == ("mask", "multistep")


class _Writer:
    def __init__(self, step: ReverseStep) -> None:
        self.add, self.step, self.model = Builder(), step, step.model
        self.network: Any = step.model.denoiser
        self.timesteps, self.next_timesteps = step.timesteps[:-1], step.timesteps[1:]

    def now(self, for_each_step: Tensor) -> str:
        return self.add("Gather", for_each_step, "step")

    def linear(self, inputs: str, layer: nn.Linear) -> str:
        return self.add("Gemm", inputs, layer.weight.T, layer.bias)

    def normed(self, inputs: str, norm: nn.LayerNorm) -> str:
        return self.add("LayerNormalization", inputs, norm.weight, norm.bias, epsilon=norm.eps)

    def features(self, numbers: str, is_known: str) -> str:
        add, frequencies = self.add, self.network.frequencies
        count = len(frequencies)
        fades = self.network.fade(
            self.model.schedule.angle[self.timesteps, None].sin().expand(-1, self.model.shape.numbers)
        )
        known = add.to_float(is_known)
        fade = add("Max", add("Concat", *[known] * count, axis=1), self.now(fades.flatten(1)))
        phase = add("Mul", add("Concat", *[numbers] * count, axis=1), frequencies.expand(fades.shape[1:]).flatten())
        waves = (add("Mul", fade, add(wave, phase)) for wave in ("Sin", "Cos"))
        return add("Concat", numbers, known, *waves, axis=1)

    def with_codes(self, state: str, codes: str) -> str:
        add, embed = self.add, self.network.embed
        index = add("Add", codes, embed.offsets)
        if len(embed.table) > CodeEmbedding.ONE_HOT_LEVELS * len(embed.offsets):
            return add("Add", state, add("ReduceSum", add("Gather", embed.table, index), [1], keepdims=0))
        shape = add("Concat", add("Shape", codes, end=1), [len(embed.table)], axis=0)
        ones = add("Expand", 1.0, add("Shape", codes))
        return add(
            "Gemm", add("ScatterElements", add("ConstantOfShape", shape), index, ones, axis=1), embed.table, state
        )

    def output(self, numbers: str, is_known: str, codes: str) -> str:
        add, network = self.add, self.network
        start = network.project.bias + network.at_time(self.timesteps[:, None] / self.model.settings.timesteps)
        state = add("Gemm", self.features(numbers, is_known), network.project.weight.T, self.now(start))
        state = self.with_codes(state, codes)
        for block in network.hidden:
            normed = self.normed(state, block.norm)
            gate = self.linear(normed, block.gate)
            inner = add("Mul", add("Mul", gate, add("Sigmoid", gate)), self.linear(normed, block.expand))
            state = add("Add", state, self.linear(inner, block.contract))
        return self.linear(self.normed(state, network.norm), network.head)

    def drawn(self, logits: str, width: int, known: str, noise: str) -> str:
        """`logits` have one axis more than the others."""
        add = self.add
        penalty = add("Unsqueeze", add("Where", add("Equal", known, NOT_FIRST_LEVEL), IMPOSSIBLE, 0.0), [-1])
        weights = add("Softmax", add("Add", logits, add("Mul", penalty, np.eye(1, width)[0])), axis=-1)
        weights = add("Cast", weights, to=TensorProto.DOUBLE if width > LONG_SUM else TensorProto.FLOAT)
        running = add.to_float(add("CumSum", weights, -1))
        threshold = add(
            "Mul", add("Unsqueeze", add("Min", noise, HIGHEST), [-1]), add("Gather", running, [-1], axis=-1)
        )
        return add.to_int(add("ReduceSum", add.to_float(add("LessOrEqual", running, threshold)), [-1], keepdims=0))

    def codes(self, output: str, changes: str) -> str:
        add, levels, frequencies = self.add, self.model.levels, self.model.log_frequencies
        (places, padding), first, given = levels.windows(), self.model.shape.numbers, ("known_codes", "code_noise")
        if self.step.reveals_one:
            column = add("ArgMax", add.to_float(changes), axis=1, keepdims=0)
            logits = add("GatherElements", output, add("Gather", first + places, column), axis=1)
            logits = add("Add", logits, add("Gather", frequencies[places] + padding, column))
            own = (add("GatherElements", each, add("Unsqueeze", column, [1]), axis=1) for each in given)
            return self.drawn(add("Unsqueeze", logits, [1]), levels.widest, *own)
        parts = []
        for group in levels.groups:
            places_of_group = places[group.columns, : (width := group.padding.shape[1])]
            logits = add("Gather", output, first + places_of_group, axis=1)
            logits = add("Add", logits, frequencies[places_of_group] + group.padding)
            parts.append(self.drawn(logits, width, *(add("Gather", each, group.columns, axis=1) for each in given)))
        return add("Gather", add("Concat", *parts, axis=1), levels.order, axis=1)

    def graph(self) -> onnx.ModelProto:
        add, schedule, masked = self.add, self.model.schedule, self.model.levels.counts
        is_known = add("Not", add("IsNaN", "known_numbers"))
        numbers = add("Where", is_known, "known_numbers", "numbers")
        codes = add("Where", add("Equal", "step", 0), masked, "codes")
        codes = add("Where", add("GreaterOrEqual", "known_codes", 0), "known_codes", codes)
        is_due = add("LessOrEqual", "prior_noise", self.now(schedule.keep[self.next_timesteps]))
        changes = add("And", add("Equal", codes, masked), is_due)
        output = self.output(numbers, is_known, codes)

        velocity = add("Slice", output, [0], [self.model.shape.numbers], [1])
        bend = add("Mul", self.now(self.step.stride_ratios / 2), add("Sub", velocity, "velocity"))
        stride = self.now(schedule.angle[self.timesteps] - schedule.angle[self.next_timesteps])
        numbers = add("Sub", numbers, add("Mul", stride, add("Add", velocity, bend)))
        numbers = add("Where", is_known, "known_numbers", numbers)
        return add.step(
            self.step.tensors(), [numbers, velocity, add("Where", changes, self.codes(output, changes), codes)]
        )


@torch.no_grad()
def written(step: ReverseStep) -> onnx.ModelProto:
    return _Writer(step).graph()
