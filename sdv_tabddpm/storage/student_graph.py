"""The student as an int8 ONNX graph that draws a whole row in one run.

It is built node by node: tracing an unrolled network takes minutes on a wide table, and onnxruntime
fuses only one exact pattern of quantisation nodes. All scales are fixed here, so no row depends on its batch.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from tabddpm_onnx.core.columns.layout import NOT_NULL

from ..model.graphs.builder import Builder
from ..model.speed.network import Student
from ..model.speed.tokens import BINS, TUKEY_LAMBDA, TUKEY_SCALE, Tokens, bin_edges, inner_edges

WEIGHT_LIMIT = 63  # seven bits: processors without VNNI overflow 16-bit sums of full int8 weights
ONE_RUN = 48  # tokens
PADDING_LOGIT = -50.0


def _dense(add: Builder, inputs: str, peak: float, weights: Tensor, bias: Tensor) -> str:
    """`relu(inputs) @ weights.T + bias`. Rounding to uint8 is itself the ReLU."""
    scale = np.float32(max(peak, 1e-6) / 255)
    scales = weights.abs().amax(1).clamp(min=1e-3).numpy() / np.float32(WEIGHT_LIMIT)
    # After a layer that is always near zero, the bias is all there is, and must still fit 32 bits.
    scales = np.maximum(scales, bias.abs().numpy() / (scale * 2**30))
    rounded = add("DequantizeLinear", add("QuantizeLinear", inputs, scale, np.uint8(0)), scale, np.uint8(0))
    whole_weights = np.round(weights.numpy().T / scales).astype(np.int8)
    whole_bias = np.round(bias.numpy() / (scale * scales)).astype(np.int32)
    matrix = add("DequantizeLinear", whole_weights, scales, np.zeros(len(scales), np.int8), axis=1)
    return add("Gemm", rounded, matrix, add("DequantizeLinear", whole_bias, scale * scales, axis=0))


def tensors_of(tokens: Tokens) -> list[dict[str, Any]]:
    numbers, codes = tokens.layout.numbers, len(tokens.layout.level_counts)
    rows = [
        ("numbers", "state", numbers, "float32", "uniform"),  # at first, each number's place within its bin
        ("codes", "state", codes, "int64", "zeros"),
        ("known_numbers", "known", numbers, "float32", "unknown"),
        ("known_codes", "known", codes, "int64", "unknown"),
        ("token_noise", "fixed", len(tokens.counts), "float32", "uniform"),
    ]
    return [dict(zip(("name", "role", "width", "dtype", "fill"), row, strict=True)) for row in rows]


def _known_tokens(add: Builder, tokens: Tokens) -> str:
    """(rows, fields): each known token, and a negative value for the others."""
    has_code = np.array([slot is not None for slot in tokens.code_slots])
    has_number = np.array([slot is not None for slot in tokens.number_slots])
    codes = add("Gather", "known_codes", [slot or 0 for slot in tokens.code_slots], axis=1)
    codes = add("Where", has_code, add.to_float(codes), -1.0)
    numbers = add("Gather", "known_numbers", [slot or 0 for slot in tokens.number_slots], axis=1)
    is_past = add("GreaterOrEqual", add("Unsqueeze", numbers, [2]), inner_edges())
    first_bins = np.array([field.states - 1.0 for field in tokens.fields])
    binned = add("Add", add("ReduceSum", add.to_float(is_past), [2], keepdims=0), first_bins)
    # "Somewhere on the curve" is what imputation says of a nullable number, and names no token.
    is_open = add("And", has_number, add("Equal", codes, first_bins))
    codes = add("Where", is_open, float(NOT_NULL), codes)
    return add("Where", add("And", has_number, add("Not", add("IsNaN", numbers))), binned, codes)


def _grid(count: int) -> tuple[int, int]:
    """Many tokens are drawn in two goes: one of so many runs, and then one of so many tokens in it."""
    length = count if count <= ONE_RUN else math.ceil(math.sqrt(count))
    return math.ceil(count / length), length


def _pick(add: Builder, shares: str, count: int, noise: str) -> tuple[str, str]:
    """For each row, as a float, how many running sums lie below the noise. Also the sum before each share."""
    # At these widths, products with ones are faster than CumSum and ReduceSum.
    before = add("MatMul", shares, np.tri(count, k=-1).T)
    but_first = np.sign(np.arange(count, dtype=float))[:, None]
    return add("MatMul", add.to_float(add("LessOrEqual", before, noise)), but_first), before


def _draw(add: Builder, logits: str, count: int, noise: str, known: str, nullable: bool) -> str:
    """One token for each row, as a float. `logits` fill the whole of `_grid(count)`."""
    shares, (runs, length) = add("Softmax", logits, axis=1), _grid(count)
    if nullable:
        null_share = add("Where", add("Equal", known, float(NOT_NULL)), add("Slice", shares, [0], [1], [1]), 0.0)
        noise = add("Add", noise, add("Mul", null_share, add("Sub", 1.0, noise)))
    if runs == 1:
        drawn = _pick(add, shares, count, noise)[0]
    else:
        shares = add("Reshape", shares, [0, runs, length])
        run, before = _pick(add, add("ReduceSum", shares, [2], keepdims=0), runs, noise)
        index = add.to_int(run)
        rest = add("Sub", noise, add("GatherElements", before, index, axis=1))
        within = _pick(add, add("GatherND", shares, index, batch_dims=1), length, rest)[0]
        drawn = add("Min", add("Add", add("Mul", run, float(length)), within), count - 1.0)
    return add("Where", add("Less", known, 0.0), drawn, known)


def _scores(add: Builder, shares: str) -> str:
    """The graph's side of `inner_edges`."""
    shares = add("Clip", shares, 1e-7, 1 - 1e-7)
    below, above = (
        add("Exp", add("Mul", add("Log", each), TUKEY_LAMBDA)) for each in (shares, add("Sub", 1.0, shares))
    )
    return add("Mul", add("Sub", below, above), TUKEY_SCALE)


def _rows_from(add: Builder, drawn: str, tokens: Tokens) -> tuple[str, str]:
    layout, edges = tokens.layout, bin_edges()
    numbers, codes = add("Identity", "numbers"), "codes"
    if layout.number_fields:
        stages = [tokens.number_slots.index(slot) for slot in range(layout.numbers)]
        first_bins = np.array([field.states - 1.0 for field in layout.number_fields])
        bins = add.to_int(add("Clip", add("Sub", add("Gather", drawn, stages, axis=1), first_bins), 0.0, BINS - 1.0))
        within = add("Mul", add("Gather", np.diff(edges), bins), numbers)
        numbers = _scores(add, add("Add", add("Gather", edges, bins), within))
    if layout.code_fields:
        stages = [tokens.code_slots.index(slot) for slot in range(len(layout.level_counts))]
        codes = add.to_int(add("Min", add("Gather", drawn, stages, axis=1), np.array(layout.level_counts) - 1.0))
    return numbers, codes


def to_graph(student: Student, tokens: Tokens, peaks: list[float]) -> onnx.ModelProto:
    """`peaks` are the largest values to expect at the input of each layer."""
    add, stages = Builder(), len(tokens.counts)
    offsets, start = student.offsets.numpy(), student.stage[:1].numpy()
    increments, head = student.increments().numpy(), student.head()

    # Most calls know nothing, and skip this part.
    is_told = add(
        "Concat", add("Not", add("IsNaN", "known_numbers")), add("Not", add("Equal", "known_codes", -1)), axis=1
    )
    any_told = add("Greater", add("ReduceMax", add.to_float(is_told), keepdims=0), 0.0)
    unknown = add("Add", add("Mul", add("Slice", "token_noise", [0], [1], [1]), 0.0), np.full(len(tokens.fields), -1.0))
    known = add.only_if(any_told, len(add.nodes), _known_tokens(add, tokens), unknown)
    first_node = len(add.nodes)
    tables = [student.given(), *([student.context()] if student.context else [])]
    starts = np.append(offsets, len(tables[0]) + student.context_offsets.numpy())
    index = add("Where", add("Less", known, 0.0), -1, add("Add", add.to_int(known), starts))
    given_table = torch.cat([*tables, torch.zeros(1, start.shape[1])]).numpy()
    given = add("ReduceSum", add("Gather", given_table, index), [1], keepdims=0)
    state = add.only_if(any_told, first_node, add("Add", given, start), start)

    drawn = []
    known_tokens = add.columns(known, len(tokens.fields))
    columns = zip(add.columns("token_noise", stages), known_tokens[:stages], strict=True)
    for stage, (noise, known_token) in enumerate(columns):
        count, values = tokens.counts[stage], state
        span = slice(offsets[stage], offsets[stage] + count)
        for layer, peak in zip(student.hidden, peaks, strict=False):
            values = _dense(add, values, peak, *layer.parameters())
        padding = math.prod(_grid(count)) - count
        weights = nn.functional.pad(head[span], (0, 0, 0, padding))
        bias = nn.functional.pad(student.head_bias[span], (0, padding), value=PADDING_LOGIT)
        logits = _dense(add, values, peaks[-1], weights, bias)
        if not stage:  # where nothing is known, one row has stood for all so far
            logits = add("Expand", logits, add("Shape", noise))
        drawn.append(_draw(add, logits, count, noise, known_token, tokens.fields[stage].nullable))
        if stage + 1 < stages:
            state = add("Add", state, add("Gather", increments[span], add("Squeeze", add.to_int(drawn[-1]), [1])))

    drawn += [add("Relu", context) for context in known_tokens[stages:]]
    return add.step(tensors_of(tokens), _rows_from(add, add("Concat", *drawn, axis=1), tokens))
