"""Train a student on its teacher's rows. No real row is needed."""

from __future__ import annotations

import itertools
import math

import numpy as np
import torch
from tqdm.auto import tqdm

from tabddpm_onnx.core.columns.layout import Known

from ..fitted_table import FittedTable
from ..network import choose_device
from . import network
from .tokens import Tokens

# Shares of the student's work, which keep the export within half the fit's time.
DRAWING, TRAINING = 0.2, 0.45
TEACHER_ROWS = (10_000, 500_000)
STEPS = (200, 6_000)
# As measured, in the teacher's multiplications: one of the student's, and the rest of the teacher's work on a row.
NARROW_PRODUCT, BESIDE_PRODUCTS = 3, 150_000


def _training_steps(fitted: FittedTable, tokens: Tokens) -> int:
    widths = network.widths_for(len(tokens.fields))
    products = len(tokens.counts) * sum(map(math.prod, itertools.pairwise(widths)))
    teacher = sum(weights.numel() for weights in fitted.network.diffusion.parameters())
    cost = NARROW_PRODUCT * (products + widths[-1] * sum(tokens.counts)) / (teacher + BESIDE_PRODUCTS)
    return int(np.clip(TRAINING * fitted.training_cost / (cost * network.BATCH), *STEPS))


def some_of(contexts: Known, rows: int, random: np.random.Generator) -> Known:
    return contexts[random.integers(len(contexts), size=rows)]


def teach(
    fitted: FittedTable, tokens: Tokens, contexts: Known, random: np.random.Generator
) -> tuple[network.Student, list[float]]:
    """The student, and the largest value to expect at the input of each of its layers."""
    teacher, device, verbose = fitted.network, choose_device(fitted.options.enable_gpu), fitted.options.verbose
    count = int(np.clip(DRAWING * fitted.training_cost / teacher.cost_of_a_row, *TEACHER_ROWS))
    steps, parts = _training_steps(fitted, tokens), []
    with tqdm(total=count, desc="Drawing from the full model", unit=" rows", disable=not verbose) as bar:
        for _ in range(0, count, TEACHER_ROWS[0]):
            known = some_of(contexts, TEACHER_ROWS[0], random)
            parts.append(tokens.of(*teacher.draw_raw(known, device, random, is_rough=True), known))
            bar.update(min(len(known), count - bar.n))
    examples = torch.from_numpy(np.concatenate(parts))

    with (
        torch.random.fork_rng(devices=[]),
        tqdm(total=steps, desc="Training the fast model", disable=not verbose) as bar,
    ):
        torch.default_generator.manual_seed(0)
        student = network.train_student(examples, tokens, steps, bar.update)
        layers = student.activations(examples[:512].long(), network.some_known(128, len(tokens.counts)))
    # Clipping the rarest peaks buys finer steps for all other values.
    return student, [float(np.quantile(layer.numpy(), 0.99995)) for layer in layers]
