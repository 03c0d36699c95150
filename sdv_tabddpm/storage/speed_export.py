"""`optimize="speed"`: the student's graph, checked against torch and measured against its teacher."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
import pandas as pd
import torch

from tabddpm_onnx.core.columns.layout import Known
from tabddpm_onnx.core.drawing.noise import fill
from tabddpm_onnx.core.formats.records import write_layout

from ..measures import fidelity
from ..model.fitted_table import FittedTable
from ..model.network import choose_device
from ..model.speed.network import Student
from ..model.speed.teaching import some_of, teach
from ..model.speed.tokens import Tokens
from .distilled import Distilled
from .graph import open_chain
from .student_graph import tensors_of, to_graph

CHECKED_ROWS, MEASURED_ROWS = 256, 8_000
MEASURED_CELLS = 300_000
AGREEMENT = 0.98  # of drawn tokens lie within TOLERANCE of torch's, in cumulative probability
TOLERANCE = 0.1


def _check_against_torch(
    student: Student, graph: onnx.ModelProto, chain: dict[str, Any], tokens: Tokens, known: Known
) -> None:
    """Each token that onnxruntime drew must be the one that torch would draw from the same noise and prefix."""
    drawn = tokens.of(*open_chain(graph, chain).run(known, np.random.default_rng(0)), known)
    random = np.random.default_rng(0)
    noise = [fill(tensor, known, random) for tensor in chain["tensors"]][-1]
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


def _compare(tokens: Tokens, theirs: dict[str, Any], ours: dict[str, Any]) -> dict[str, Any]:
    fields = [field for field in tokens.fields[: len(tokens.counts)] if not field.identity]
    frames = [pd.DataFrame({field.column: field.read(side) for field in fields}) for side in (theirs, ours)]
    categorical = {field.column for field in fields if not field.scores}
    return {
        "rows": len(frames[0]),
        "shape": round(fidelity.shape_error(frames[0], frames[1], categorical), 2),
        "trend": round(fidelity.trend_error(frames[0], frames[1], categorical, max_pairs=2_000), 2),
        "detection": round(fidelity.detect(frames[0], frames[1], categorical, trees=100).auc, 3),
    }


def distil(fitted: FittedTable, contexts: Known | None = None) -> Distilled:
    """One of related tables is taught in the `contexts` that it meets."""
    teacher, device = fitted.network, choose_device(fitted.options.enable_gpu)
    tokens, random = Tokens(teacher.layout), np.random.default_rng(0)
    measured = min(MEASURED_ROWS, max(1_000, MEASURED_CELLS // len(tokens.fields)))
    contexts = contexts or teacher.layout.unknown(1)
    student, peaks = teach(fitted, tokens, contexts, random)
    graph = to_graph(student, tokens, peaks)
    chain = {"steps": 1, "is_rowwise": True, "tensors": tensors_of(tokens)}
    _check_against_torch(student, graph, chain, tokens, some_of(contexts, CHECKED_ROWS, random))

    ours = tokens.layout.decode(*open_chain(graph, chain).run(some_of(contexts, measured, random), random))
    theirs = teacher.draw(some_of(contexts, measured, random), device, random)
    loss = _compare(tokens, theirs, ours)
    return Distilled(graph.SerializeToString(), chain, write_layout(tokens.layout), loss)
