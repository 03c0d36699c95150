"""Speed models for related tables. Each is taught in the contexts that made-up families give it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.cells import Request
from tabddpm_onnx.core.columns.layout import CHANCE, Floats, Known, Layout, Positions
from tabddpm_onnx.core.drawing.completion import complete
from tabddpm_onnx.core.drawing.described import DescribedPipeline
from tabddpm_onnx.core.drawing.pipeline import is_context
from tabddpm_onnx.core.families.drawing import Drawing
from tabddpm_onnx.core.families.orders import Order, sizes_at
from tabddpm_onnx.core.families.turns import Drawer

from ..model.families import FittedFamilies
from ..model.network import choose_device
from ..model.speed.tokens import Tokens
from .distilled import Distilled
from .speed_export import distil

PILOT_ROWS = 30_000  # of all tables together
BUSY = 0.05  # a network that draws a smaller share of the rows would gain nothing

Job = tuple[str, str]  # a table, and what a network draws of it


def _pilot(fitted: FittedFamilies, described: Mapping[Job, dict[str, Any]]) -> dict[Job, list[Known]]:
    """What each network is told while some families are drawn. No key is spent, and no stream moves."""
    networks, random = fitted.networks, np.random.default_rng(0)
    told: dict[Job, list[Known]] = {job: [] for job in networks}
    pipelines = {job: DescribedPipeline(table) for job, table in described.items()}

    def rows(job: Job, request: Request) -> pd.DataFrame:
        def draw(known: Known, rows: Positions, attempt: int) -> dict[str, Floats]:
            told[job].append(known)
            device = choose_device(networks[job].options.enable_gpu)
            return networks[job].network.draw(known, device, random) | {CHANCE: random.random(len(known))}

        return complete(pipelines[job], request, draw).rows if job in networks else pd.DataFrame()

    drawers = {
        name: Drawer(
            pipelines[name, "rows"],
            partial(rows, (name, "rows")),
            partial(rows, (name, "wishes")),
            lambda *_: pd.Series(),
        )
        for name in fitted.tables
    }
    sizes = sizes_at(fitted.plan, PILOT_ROWS / sum(fitted.plan[name].rows for name in drawers), {})
    Drawing.start(fitted.plan, fitted.kept, drawers, random).draw_plain(
        {name: Order(sizes[name], True) for name in drawers}
    )
    return told


def _contexts(layout: Layout, told: list[Known]) -> Known:
    known = layout.unknown(sum(map(len, told)))
    numbers, codes = np.concatenate([each.numbers for each in told]), np.concatenate([each.codes for each in told])
    for slots, kept, given in ((layout.number_slots, known.numbers, numbers), (layout.code_slots, known.codes, codes)):
        columns = [slot for name, slot in slots.items() if is_context(name)]
        kept[:, columns] = given[:, columns]
    return known


def distil_families(fitted: FittedFamilies, described: Mapping[Job, dict[str, Any]]) -> dict[Job, Distilled]:
    told = _pilot(fitted, described)
    rows = {job: sum(map(len, each)) for job, each in told.items()}
    return {
        job: distil(table, _contexts(table.network.layout, told[job]))
        for job, table in fitted.networks.items()
        if rows[job] > BUSY * sum(rows.values()) and Tokens(table.network.layout).counts
    }
