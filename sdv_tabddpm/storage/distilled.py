"""The speed model as a synthesizer keeps it: an ONNX graph, with all that it takes to draw from that."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from tabddpm_onnx.core.columns.layout import CHANCE, Floats, Layout
from tabddpm_onnx.core.drawing.chain import Chain, open_session
from tabddpm_onnx.core.formats.records import Data, Record, read_layout


@dataclass(frozen=True)
class Distilled:
    graph: bytes
    chain: Data
    layout: Data
    loss: Data  # how its rows differ from the full model's

    @cached_property
    def _opened(self) -> tuple[Chain, Layout]:
        return Chain(open_session(self.graph, "cpu"), self.chain, "cpu"), read_layout(self.layout)

    def draw(self, rows: int, random: np.random.Generator) -> dict[str, Floats]:
        """Processed columns of rows about which nothing is known, on as many threads as torch would use."""
        chain, layout = self._opened
        numbers, codes = chain.run_blocks(layout.unknown(rows), random, torch.get_num_threads())
        return layout.decode(numbers, codes) | {CHANCE: random.random(rows)}


DISTILLED = Record(Distilled, "graph chain layout loss")
