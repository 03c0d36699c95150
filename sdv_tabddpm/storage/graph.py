"""Any reverse step as a traced ONNX graph, and the check that onnxruntime agrees with torch about it."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
import torch

from tabddpm_onnx.core.columns.layout import Known
from tabddpm_onnx.core.drawing.chain import Chain, open_session
from tabddpm_onnx.core.drawing.noise import fill

from ..diffusion.reverse import ReverseStep, TensorSpec, run_chain
from ..model.graphs.builder import OPSET
from ..model.graphs.reverse_step import can_be_written

AGREEMENT = 0.95  # of cells; rounding can tip a draw, and the rest of that row then differs


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """The exporter's remarks are about torch's own insides, and nothing that a user can act on."""
    loggers = [logging.getLogger(name) for name in ("torch.onnx", "onnxscript", "onnx_ir")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def traced(step: ReverseStep, known: Known) -> onnx.ModelProto:
    """`known` gives example inputs, of at least two rows."""
    tensors, random = step.tensors(), np.random.default_rng(0)
    examples = [torch.from_numpy(fill(tensor, known, random)) for tensor in tensors]
    rows = torch.export.Dim("rows")
    with _quiet_exporter():
        program = torch.onnx.export(
            step.eval(),
            (torch.zeros(1, dtype=torch.int64), *examples),
            input_names=["step", *(tensor["name"] for tensor in tensors)],
            output_names=[f"next_{tensor['name']}" for tensor in tensors if tensor["role"] == "state"],
            dynamic_shapes=(None, *({0: rows} for _ in tensors)),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    # These hold stack traces, and with them paths of the machine that exported.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]
        part.ClearField("doc_string")
    return model


def open_chain(model: onnx.ModelProto, chain: dict[str, Any]) -> Chain:
    return Chain(open_session(model.SerializeToString(), "cpu"), chain, "cpu")


def torch_rows(step: ReverseStep, known: Known, random: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    """What its graph must draw from that noise. In a written one, all rows take the first one's order of codes."""

    def supply(tensor: TensorSpec) -> torch.Tensor:
        values = torch.from_numpy(fill(tensor, known, random))
        return values[:1].expand_as(values) if tensor["name"] == "prior_noise" and can_be_written(step) else values

    return run_chain(step, supply)


def check_against_torch(model: onnx.ModelProto, chain: dict[str, Any], step: ReverseStep, known: Known) -> None:
    numbers, codes = open_chain(model, chain).run(known, np.random.default_rng(0))
    expected = torch_rows(step, known, np.random.default_rng(0))
    agreement = min(np.isclose(numbers, expected[0].numpy(), atol=0.02).mean(), (codes == expected[1].numpy()).mean())
    if agreement < AGREEMENT:
        raise RuntimeError(
            f"The exported graph agrees with torch on only {agreement:.0%} of cells, so nothing was written. "
            "If the denoiser is a plugin's, it may use an operation that ONNX cannot express."
        )
