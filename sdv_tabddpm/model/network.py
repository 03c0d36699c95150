"""A diffusion with its layout: from noise to processed columns."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn
from torch.quasirandom import SobolEngine

from tabddpm_onnx.core.columns.layout import Floats, Known, Layout
from tabddpm_onnx.core.drawing.chain import Chain, open_session
from tabddpm_onnx.core.drawing.noise import fill

from ..diffusion.denoisers import BUILT_IN, DenoiserShape
from ..diffusion.model import Diffusion
from ..diffusion.reverse import ReverseStep, run_chain
from ..diffusion.rows import Rows
from ..diffusion.settings import Settings
from ..hookspecs import plugin_manager
from .graphs.reverse_step import can_be_written, written

CELLS_PER_BATCH = 2**21  # rows times the network's widest layer; more would only fall out of the cache


def choose_device(enable_gpu: bool) -> torch.device:
    return torch.device("cuda" if enable_gpu and torch.cuda.is_available() else "cpu")


def build_diffusion(settings: Settings, layout: Layout, label: int | None, seed: int) -> Diffusion:
    def build_denoiser(shape: DenoiserShape) -> nn.Module:
        if settings.denoiser in BUILT_IN:
            return BUILT_IN[settings.denoiser](shape)
        denoiser: nn.Module | None = plugin_manager().hook.tabddpm_denoiser(name=settings.denoiser, shape=shape)
        if denoiser is None:
            raise ValueError(
                f"No installed plugin supplies the denoiser {settings.denoiser!r}. Built in: {', '.join(BUILT_IN)}."
            )
        return denoiser

    # Layers draw their first weights from the global stream, which is the user's.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return Diffusion(settings, layout.numbers, layout.level_counts, label, build_denoiser)


def known_context(layout: Layout, rows: Rows) -> Known:
    known = layout.unknown(len(rows))
    if numbers := rows.context_numbers:
        known.numbers[:, -numbers:] = rows.low[:, -numbers:].cpu().numpy()
    if codes := rows.context_codes:
        known.codes[:, -codes:] = rows.codes[:, -codes:].cpu().numpy()
    return known


def _quasi_random_noise(shape: DenoiserShape, random: np.random.Generator) -> Callable[[int], dict[str, torch.Tensor]]:
    """Sobol points are even over all columns together and from batch to batch, where `fill` evens out each alone."""
    sobol = SobolEngine(shape.numbers + len(shape.level_counts), scramble=True, seed=int(random.integers(2**62)))

    def noise(rows: int) -> dict[str, torch.Tensor]:
        points = sobol.draw(rows)[random.permutation(rows)].clamp(1e-7, 1 - 1e-7)
        return {"numbers": torch.special.ndtri(points[:, : shape.numbers]), "code_noise": points[:, shape.numbers :]}

    return noise


@dataclass(frozen=True)
class Network:
    """The weights rest on the CPU, so that a saved synthesizer loads anywhere."""

    diffusion: Diffusion
    layout: Layout

    def __post_init__(self) -> None:
        self.diffusion.cpu().eval()

    @property
    def cost_of_a_row(self) -> float:
        """Of drawing one, in rows of training: a training row costs about four passes through the network."""
        return ReverseStep(self.diffusion).steps / 4

    @property
    def graph(self) -> tuple[onnx.ModelProto, dict[str, Any]] | None:
        """Its reverse step and how to run that, unless it would have to be traced."""
        return written(step) if can_be_written(step := ReverseStep(self.diffusion)) else None

    @cached_property
    def _chain(self) -> Chain | None:
        return (
            Chain(open_session(graph[0].SerializeToString(), "cpu"), graph[1], "cpu") if (graph := self.graph) else None
        )

    def draw(self, known: Known, device: torch.device, random: np.random.Generator) -> dict[str, Floats]:
        """Processed columns for each row of `known`. On a CPU onnxruntime is the faster, with torch's threads."""
        if device.type == "cpu" and self._chain:
            return self.layout.decode(*self._chain.run_blocks(known, random, torch.get_num_threads()), known)
        return self.layout.decode(*self.draw_raw(known, device, random), known)

    def draw_raw(
        self,
        known: Known,
        device: torch.device,
        random: np.random.Generator,
        *,
        is_rough: bool = False,
        on_rows: Callable[[int], object] = lambda _: None,
    ) -> tuple[Any, Any]:
        """Numbers and codes. A rough draw is for statistics of many rows: it may use bfloat16, and its noise is
        quasi-random. Any other is drawn as the export draws it.
        """
        step = ReverseStep(self.diffusion if device.type == "cpu" else copy.deepcopy(self.diffusion).to(device))
        shape = self.diffusion.shape
        batch = max(
            64, CELLS_PER_BATCH * (1 if device.type == "cpu" else 16) // max(shape.outputs, 4 * max(shape.layers))
        )
        quasi_random = _quasi_random_noise(shape, random) if is_rough else None

        def run(part: Known) -> tuple[torch.Tensor, torch.Tensor]:
            even = quasi_random(len(part)) if quasi_random else {}

            def supply(tensor: Mapping[str, Any]) -> torch.Tensor:
                is_even = tensor["name"] in even and tensor["role"] != "fresh"
                return even[tensor["name"]] if is_even else torch.from_numpy(fill(tensor, part, random))

            drawn = run_chain(step, supply)
            on_rows(len(part))
            return drawn

        with torch.autocast(device.type, torch.bfloat16, enabled=is_rough and self.diffusion.suits_bfloat16(device)):
            parts = [run(known[first : first + batch]) for first in range(0, len(known), batch)]
        numbers, codes = (torch.cat(tensors).numpy() for tensors in zip(*parts, strict=True))
        return numbers, codes
