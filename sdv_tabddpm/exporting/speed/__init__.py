"""`optimize="speed"`: distil the fitted model's own rows into a small int8 student."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import pandas as pd
import torch
from tqdm.auto import tqdm

from tabddpm_onnx._layout import Layout
from tabddpm_onnx._noise import fill

from ..._model import FittedModel
from ...evaluation import fidelity
from ..graph import open_chain
from . import student as network
from .student_graph import tensors_of, to_graph
from .tokens import Tokens

# Shares of the fit's work, which keep the export shorter than the fit.
DRAWING, TRAINING = 0.3, 0.35
TEACHER_ROWS = (10_000, 500_000)
STEPS = (200, 6_000)
MEASURED_ROWS = 8_000
MEASURED_CELLS = 300_000
AGREEMENT = 0.98  # of drawn tokens lie within TOLERANCE of torch's, in cumulative probability
TOLERANCE = 0.1


@dataclass(frozen=True)
class Distilled:
    graph: onnx.ModelProto
    chain: dict[str, Any]
    layout: Layout
    loss: dict[str, Any]


def _training_steps(fitted: FittedModel, tokens: Tokens, trained_rows: int) -> int:
    widths = (network.STATE_WIDTH, *network.HIDDEN)
    products = len(tokens.counts) * sum(map(math.prod, itertools.pairwise(widths)))
    teacher = sum(weights.numel() for weights in fitted.diffusion.parameters())
    cost = 1.6 * (products + widths[-1] * sum(tokens.counts)) / teacher  # narrow layers run less efficiently
    return int(np.clip(TRAINING * trained_rows / (cost * network.BATCH), *STEPS))


def _check_against_torch(
    student: network.Student, graph: onnx.ModelProto, chain: dict[str, Any], tokens: Tokens
) -> None:
    """Each token that onnxruntime drew must be the one that torch would draw from the same noise and prefix."""
    rows = 256
    drawn = tokens.of(*open_chain(graph, chain).run(tokens.layout.unknown(rows), np.random.default_rng(0)))
    random = np.random.default_rng(0)
    noise = [fill(tensor, tokens.layout.unknown(rows), random) for tensor in chain["tensors"]][-1]
    prefixes = torch.from_numpy(drawn).long()
    logits = student.logits(student.activations(prefixes, torch.zeros(1, len(tokens.counts), dtype=torch.bool))[-1])
    gaps = []
    for stage, shares in enumerate(field.softmax(1) for group in logits for field in group):
        end, share = (part.gather(1, prefixes[:, [stage]])[:, 0].numpy() for part in (shares.cumsum(1), shares))
        gaps.append(np.maximum(noise[:, stage] - end, end - share - noise[:, stage]))
    if (agreement := np.mean(np.array(gaps) < TOLERANCE)) < AGREEMENT:
        raise RuntimeError(
            f"The int8 graph agrees with torch on only {agreement:.0%} of cells, so nothing was written."
        )


def _compare(layout: Layout, theirs: dict[str, Any], ours: dict[str, Any]) -> dict[str, Any]:
    fields = [field for field in layout.fields if (field.scores or field.states > 1) and not field.identity]
    frames = [pd.DataFrame({field.column: field.read(side) for field in fields}) for side in (theirs, ours)]
    categorical = {field.column for field in fields if not field.scores}
    return {
        "rows": len(frames[0]),
        "shape": round(fidelity.shape_error(frames[0], frames[1], categorical), 2),
        "trend": round(fidelity.trend_error(frames[0], frames[1], categorical, max_pairs=2_000), 2),
        "detection": round(fidelity.detect(frames[0], frames[1], categorical, trees=100).auc, 3),
    }


def distil(fitted: FittedModel, trained_rows: int, device: torch.device, *, verbose: bool) -> Distilled:
    """Needs no real rows. `trained_rows`, every row of every step of the fit, sets how much work this may do."""
    tokens, random = Tokens(fitted.layout), np.random.default_rng(0)
    measured = min(MEASURED_ROWS, max(1_000, MEASURED_CELLS // len(tokens.counts)))
    count = int(np.clip(DRAWING * trained_rows / fitted.cost_of_a_row, *TEACHER_ROWS))
    steps, parts = _training_steps(fitted, tokens, trained_rows), []
    with tqdm(total=count, desc="Drawing from the full model", unit=" rows", disable=not verbose) as bar:
        for _ in range(0, count, TEACHER_ROWS[0]):
            known = fitted.layout.unknown(TEACHER_ROWS[0])
            parts.append(tokens.of_teacher(*fitted.draw_raw(known, device, random, is_rough=True)))
            bar.update(min(len(known), count - bar.n))
    examples = torch.from_numpy(np.concatenate(parts))

    with (
        torch.random.fork_rng(devices=[]),
        tqdm(total=steps, desc="Training the fast model", disable=not verbose) as bar,
    ):
        torch.default_generator.manual_seed(0)
        student = network.train_student(examples, tokens.counts, steps, bar.update)
        layers = student.activations(examples[:512].long(), network.some_known(128, len(tokens.counts)))
    # Clipping the rarest peaks buys finer steps for all other values.
    graph = to_graph(student, tokens, [float(np.quantile(layer.numpy(), 0.99995)) for layer in layers])
    chain = {"steps": 1, "tensors": tensors_of(tokens)}
    _check_against_torch(student, graph, chain, tokens)

    ours = tokens.layout.decode(*open_chain(graph, chain).run(tokens.layout.unknown(measured), random))
    theirs = fitted.draw(fitted.layout.unknown(measured), device, random)
    return Distilled(graph, chain, tokens.layout, _compare(fitted.layout, theirs, ours))
