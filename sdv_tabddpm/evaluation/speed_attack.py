"""What the weights of a speed model say of each row: its exact likelihood, read from the graph that ships."""

from __future__ import annotations

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from tabddpm_onnx.core.columns.layout import Floats
from tabddpm_onnx.core.drawing.chain import open_session
from tabddpm_onnx.core.drawing.noise import fill

from ..diffusion.rows import Rows
from ..model.fitted_table import FittedTable
from ..model.speed.tokens import Tokens
from ..storage.distilled import Distilled
from ..storage.speed_export import distil

LEAST_SHARE = 1e-6  # of a token, so that one cell cannot outweigh its row


def _log_likelihoods(model: Distilled, tokens: Tokens, wanted: NDArray[np.int32]) -> Floats:
    """The graph draws each token by its own noise, so the noise can steer it along a row, one token at a time."""
    graph, rows, random = onnx.load_from_string(model.graph), np.arange(len(wanted)), np.random.default_rng(0)
    stages = [node.output[0] for node in graph.graph.node if node.op_type == "Softmax"]
    graph.graph.output.extend(onnx.ValueInfoProto(name=name) for name in stages)
    session, nothing = open_session(graph.SerializeToString(), "cpu"), tokens.layout.unknown(len(rows))
    inputs = {tensor["name"]: fill(tensor, nothing, random) for tensor in model.chain["tensors"]}
    inputs["step"], total = np.zeros(1, np.int64), np.zeros(len(rows))
    for stage, (name, token) in enumerate(zip(stages, wanted.T, strict=True)):
        [shares] = session.run([name], inputs)
        inputs["token_noise"][:, stage] = shares.cumsum(axis=1)[rows, token] - shares[rows, token] / 2
        total += np.log(shares[rows, token] + LEAST_SHARE)
    return total


def speed_clues(model: Distilled, reference: FittedTable, suspects: Rows) -> Floats:
    """How much likelier it makes each suspect than a speed model does that the `reference` taught."""
    tokens = Tokens(reference.network.layout)
    wanted = tokens.of(suspects.scores(torch.Generator().manual_seed(0)).numpy(), suspects.codes.long().numpy())
    return _log_likelihoods(model, tokens, wanted) - _log_likelihoods(distil(reference), tokens, wanted)
